"""Designs in which the logistic-normal chains could agree on a wrong answer, or fail to move."""

import numpy as np
import pytest
from support import frames

import q2_dmsel as dmsel

pytestmark = pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")


def counts_of(rng, effects, noise=0.5):
    latent = np.exp(effects + rng.normal(0, noise, effects.shape))
    return rng.multinomial(20_000, latent / latent.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("formula", ["first + second", "second + first"])
def test_of_two_nearly_equal_categories_the_true_one_wins_in_either_order(formula):
    rng = np.random.default_rng(0)
    second = np.resize(np.arange(3), 120)
    first = np.r_[(second[:3] + 1) % 3, second[3:]]
    effects = np.c_[rng.normal(0, 1, (3, 6))[second], np.zeros((120, 24))]
    study = frames(counts_of(rng, effects), first=np.array(list("zxy"))[first], second=np.array(list("abc"))[second])
    for seed in range(3):
        rows = dmsel.select(dmsel.fit(*study, formula, chains=1, draws=1500, random_seed=seed))
        assert set(rows.loc[rows["selected"], "term"]) == {"second"}


def test_a_term_of_whole_cages_gets_one_answer_in_either_order_of_the_subjects():
    rng = np.random.default_rng(3)
    mouse, cage = np.arange(96) // 2, np.arange(96) // 8
    effects = np.outer(rng.normal(3.0 * (cage % 2)), np.linspace(-1, 1, 24)) + rng.normal(size=(12, 24))[cage]
    study = frames(counts_of(rng, effects, 0.3), diet=np.where(cage % 2, "b", "a"), mouse=mouse, cage=cage)
    first, second = (
        dmsel.fit(*study, "diet", subject=subject, chains=2, draws=3000).associations["probability"]
        for subject in (["mouse", "cage"], ["cage", "mouse"])
    )
    assert abs(first - second).max() < 0.15


def test_an_interaction_with_empty_cells_is_fitted():
    site = np.resize(list("abc"), 48)
    diet = np.where(site != "c", "w", np.array(list("uv"))[np.arange(48) // 3 % 2])
    counts = counts_of(np.random.default_rng(0), np.outer(diet == "u", [1.5, -1.5, *[0] * 8]))
    rows = dmsel.fit(*frames(counts, site=site, diet=diet), "site:diet", draws=300).associations
    assert np.isfinite(rows[["probability", "effect", "effect_low", "effect_high"]]).all(axis=None)
