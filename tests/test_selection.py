"""From probabilities to discoveries."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import small_study

import q2_dmsel as dmsel
from q2_dmsel._io.exports import to_tsv
from q2_dmsel._results.selection import q_values


@pytest.fixture
def posterior():
    return dmsel.fit(*small_study(), "dose + group", model="dm")


def with_probabilities(posterior, dose, group):
    """Give the first features these probabilities, and the rest none."""
    values = posterior.group("associations")["probability"].values
    values[:] = 0
    values[: len(dose), 0], values[: len(group), 1:] = dose, np.reshape(group, (-1, 1))
    return posterior


@given(st.lists(st.floats(0, 1) | st.sampled_from([0.5, 1.0]), min_size=1, max_size=40))
def test_q_values_follow_their_definition(probabilities):
    p = np.round(probabilities, 12)
    np.testing.assert_allclose(q_values(p), [np.mean(1 - p[p >= own]) for own in p], atol=1e-12)


def test_certain_associations_are_selected_and_do_not_carry_improbable_ones(posterior):
    rows = dmsel.select(with_probabilities(posterior, [1] * 7 + [0.4], []))
    assert rows["q_value"][7] < 0.1
    assert rows["selected"].tolist() == [True] * 7 + [False] * 25


def test_ties_go_together(posterior):
    assert dmsel.select(with_probabilities(posterior, [1, 0.8, 0.8], []))["selected"].sum() == 1
    assert dmsel.select(posterior, threshold=0.8)["selected"].sum() == 3


def test_a_category_counts_once(posterior):
    rows = dmsel.select(with_probabilities(posterior, [0.7], [1]))
    assert rows["q_value"][:4].tolist() == pytest.approx([0, 0, 0, 0.15])


def test_each_contrast_says_whether_it_is_credible(posterior):
    rows = dmsel.select(posterior).query("feature_id == 'f0001' and term == 'group'").set_index("contrast")
    assert rows["selected"].all()
    assert rows["contrast_credible"].to_dict() == {"b vs a": False, "c vs a": True, "c vs b": True}
    assert rows.loc["c vs a", "effect_low"] < 1.5 < rows.loc["c vs a", "effect_high"]


def test_selecting_nothing_is_a_result(posterior):
    rows = dmsel.select(with_probabilities(posterior, [], []))
    assert len(rows) == 32
    assert not rows["selected"].any()


def test_a_spreadsheet_gets_text_and_not_formulas():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-80C vs +4", "-5", "plain", None], "number": -np.arange(6.0)})
    read = pd.read_csv(io.StringIO(to_tsv(table)), sep="\t", keep_default_na=False)
    assert read["'=name"].tolist() == ["'=1+1", "'@x", "'-80C vs +4", "-5", "plain", ""]
    assert read["number"].tolist() == table["number"].tolist()
