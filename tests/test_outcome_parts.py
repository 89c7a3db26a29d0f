"""The transforms of outcomes and abundances, and credible sets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from outcome_support import community
from scipy import stats

from q2_dmsel._models.credible_sets import credible_sets
from q2_dmsel._models.log_abundances import as_reads, counting_variances, fit_log_normals, log_ratios
from q2_dmsel._models.outcome_scale import outcome_scale

NORMAL = stats.norm.ppf((np.arange(100) + 0.5) / 100)
quickly = settings(max_examples=60)


@pytest.mark.parametrize(
    ("values", "transform"),
    [
        (NORMAL, "none"),
        (np.arange(100.0) % 3, "none"),
        (np.exp(1.5 * NORMAL), "log"),
        (np.r_[NORMAL, 100], "clip"),
        (np.where(NORMAL > 0, np.exp(NORMAL), 0), "rank"),
        (np.where(NORMAL > 1, np.exp(NORMAL), 0), "presence"),
        (np.where(NORMAL > 1, -np.exp(NORMAL), 0), "presence"),
    ],
)
def test_the_mildest_transform_that_tames_an_outcome_is_chosen(values, transform):
    scale = outcome_scale("y", np.r_[values, np.nan], "auto")
    assert scale.transform == transform
    if scale.binary:
        assert min(np.bincount(scale.forward(values).astype(int))) == 16


@quickly
@given(st.lists(st.integers(0, 10**9), min_size=5, max_size=40).filter(lambda values: len(set(values)) > 1))
def test_transforms_keep_order_and_can_be_undone(values):
    values = np.sort(values) / 1000
    for transform in ("auto", "log", "rank", "presence"):
        scale = outcome_scale("y", values, transform)
        modelled = scale.forward(values)
        assert (np.diff(modelled) >= 0).all()
        assert np.ptp(modelled) > 0
        if transform in ("log", "rank"):
            np.testing.assert_allclose(scale.back(modelled), values, rtol=1e-9, atol=1e-6)


def test_log_ratios_beat_a_pseudocount_and_know_their_error():
    counts, logs = community(np.random.default_rng(0), samples=300, taxa=100, depth=400)
    reads = counts.astype(float)
    mean, variance = fit_log_normals(reads)
    ratios, padded = log_ratios(reads, mean, variance), np.log(reads + 0.5)
    error = np.var(ratios - logs, axis=0).mean()
    assert error < 0.92 * np.var(padded - padded.mean(axis=1, keepdims=True) - logs, axis=0).mean()
    assert counting_variances(reads, ratios, variance).mean() == pytest.approx(error, rel=0.2)
    assert np.median(variance) == pytest.approx(1, rel=0.15)


def test_a_bloom_hardly_moves_the_other_taxa():
    reads = community(np.random.default_rng(0), taxa=40)[0].astype(float)
    fitted = fit_log_normals(reads)
    change = log_ratios(reads * np.r_[1e6, np.ones(39)], *fitted) - log_ratios(reads, *fitted)
    assert np.abs(change[:, 1:]).mean() < np.log(1e6) / 40 / 4  # a quarter of what the centred log ratio would show


@quickly
@given(arrays(np.int64, (6, 5), elements=st.integers(0, 3) | st.integers(0, 10**9)), st.booleans())
def test_each_sample_is_placed_on_its_own(counts, is_counts):
    counts[:, 0] += 1
    reads = as_reads(counts.astype(float), is_counts)
    fitted = fit_log_normals(reads)
    ratios = log_ratios(reads, *fitted)
    assert np.isfinite(ratios).all()
    np.testing.assert_allclose(log_ratios(reads[2:3], *fitted), ratios[2:3], atol=1e-9)


def alternating(chances, draws=1000):
    """Draws in which exactly one taxon is included, each with its chance."""
    return np.repeat(np.eye(len(chances), dtype=bool), (np.array(chances) * draws).round().astype(int), axis=0)


@pytest.mark.parametrize(
    ("chances", "correlated", "expected"),
    [
        ([0.5, 0.3, 0.17, 0.03], 4, [([0, 1, 2], 0.97)]),
        ([0.5, 0.3, 0.17, 0.03], 2, []),
        ([0.04, 0.96], 0, [([1], 0.96)]),
    ],
)
def test_a_credible_set_is_the_fewest_correlated_taxa_that_suffice(chances, correlated, expected):
    rng = np.random.default_rng(0)
    included, predictors = alternating(chances + [0] * 40), rng.normal(size=(len(chances) + 40, 50))
    predictors[:correlated] += 3 * rng.normal(size=50)
    assert credible_sets(included.mean(axis=0), included, predictors) == expected


def test_a_set_that_chance_alone_would_fill_is_not_credible():
    rng = np.random.default_rng(0)
    included = rng.random((1000, 30)) < 0.4
    assert credible_sets(included.mean(axis=0), included, rng.normal(size=(30, 50)) + 3 * rng.normal(size=50)) == []
