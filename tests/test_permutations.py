"""Decoys keep the design of their originals."""

from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from support import UNFILTERED, frames

import q2_dmsel as dmsel
from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._options import Preparation
from q2_dmsel._trust.permutations import Shuffler


def shuffler(x, adjust=None, subject=None, **columns):
    table, metadata = frames(np.ones((len(x), 2), int), x=x, **columns)
    study = prepare_study(table, metadata, Preparation(adjust=adjust, subject=subject, **UNFILTERED), formula="x")
    return Shuffler(study, "x", study.selectable.matrix)


def decoys(x, count=50, **design):
    moves, rng = shuffler(x, **design), np.random.default_rng(0)
    return np.array([np.asarray(x)[moves.donors(rng)] for _ in range(count)])


def names(codes):
    return [f"g{code}" for code in codes]


@settings(max_examples=20)
@given(st.lists(st.integers(1, 5), min_size=6, max_size=12), st.integers(0, 2**32))
def test_a_term_of_subjects_moves_between_whole_subjects(sizes, seed):
    rng = np.random.default_rng(seed)
    mouse, values = rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), rng.normal(size=len(sizes))
    for decoy in decoys(values[mouse], 5, subject=["mouse"], mouse=names(mouse)):
        by_mouse = pd.Series(decoy).groupby(mouse)
        assert (by_mouse.nunique() == 1).all()
        assert sorted(by_mouse.first()) == sorted(values)
        assert (decoy != values[mouse]).any()


@settings(max_examples=20)
@given(st.lists(st.integers(3, 6), min_size=4, max_size=8), st.integers(0, 2**32))
def test_a_term_that_varies_stays_within_its_subjects(sizes, seed):
    rng = np.random.default_rng(seed)
    mouse = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x, z = rng.normal(size=(2, len(mouse)))
    for decoy in decoys(x, 5, subject=["mouse"], adjust="z", mouse=names(mouse), z=z):
        assert sorted(zip(mouse, decoy)) == sorted(zip(mouse, x))
        assert (decoy != x).any()


def test_with_mice_in_cages_each_term_moves_at_its_own_level():
    rng, mouse = np.random.default_rng(1), np.arange(72) // 3
    design = {"subject": ["cage", "mouse"], "mouse": names(mouse), "cage": names(cage := mouse // 4)}
    of_cage, of_mouse, of_sample = rng.normal(size=6)[cage], rng.normal(size=24)[mouse], rng.normal(size=72)
    assert (np.ptp(decoys(of_cage, **design).reshape(50, 6, 12), axis=2) == 0).all()
    moved = decoys(of_mouse, **design)
    assert (np.ptp(moved.reshape(50, 24, 3), axis=2) == 0).all()
    assert (np.sort(moved.reshape(50, 6, 12)) == np.sort(of_mouse.reshape(6, 12))).all()
    assert (np.sort(decoys(of_sample, **design).reshape(50, 24, 3)) == np.sort(of_sample.reshape(24, 3))).all()


def test_a_term_that_hardly_varies_within_subjects_is_not_left_in_place():
    rng, mouse = np.random.default_rng(2), np.arange(120) // 4
    weight = rng.normal(size=30)[mouse] + 0.05 * rng.normal(size=120)
    moved = decoys(weight, subject=["mouse"], mouse=names(mouse))
    assert abs(np.corrcoef(weight, moved)[0, 1:].mean()) < 0.1
    assert np.ptp(moved.reshape(50, 30, 4), axis=2).max() < 0.5


def test_a_category_in_adjust_keeps_its_exact_table_with_the_term():
    rng, batch = np.random.default_rng(3), np.arange(60) % 3
    x = np.where(rng.random(60) < 0.2 + 0.3 * batch, "case", "control")
    for decoy in decoys(x, adjust="batch", batch=names(batch)):
        assert Counter(zip(batch, decoy)) == Counter(zip(batch, x))


@pytest.mark.parametrize("shape", [np.asarray, np.exp, np.sign])
def test_a_number_in_adjust_keeps_its_correlation_and_the_residual_is_shuffled(shape):
    z, noise = np.random.default_rng(4).normal(size=(2, 300))
    x = shape(0.6 * z + 0.5 * noise)
    moved = decoys(x, adjust="z", z=z)
    assert (np.sort(moved) == np.sort(x)).all()
    assert np.corrcoef(z, moved)[0, 1:].mean() == pytest.approx(np.corrcoef(z, x)[0, 1], abs=0.1)
    assert abs(np.corrcoef(noise, moved)[0, 1:].mean()) < 0.1


def test_arrangements_are_drawn_in_proportion_to_their_likelihood():
    x, z = np.array([0.0, 1.0, 3.0, 2.5]), np.array([0.0, 2.0, 3.0, 0.5])
    line = stats.linregress(z, x)
    fitted = line.intercept + line.slope * z
    orders = list(permutations(range(4)))
    expected = special.softmax([-np.sum((x[list(o)] - fitted) ** 2) / np.sum((x - fitted) ** 2) for o in orders])
    moves, rng = shuffler(x, adjust="z", z=z), np.random.default_rng(0)
    seen = Counter(tuple(moves._arrangement(rng)) for _ in range(800))
    assert stats.chisquare([seen[order] for order in orders], 800 * expected).pvalue > 0.001


def test_a_term_with_no_other_arrangement_is_refused():
    with pytest.raises(dmsel.InputError, match="'x' cannot be permuted"):
        decoys(["a"] * 4 + ["b"] * 4, subject=["mouse"], mouse=names(np.arange(8) // 4))
