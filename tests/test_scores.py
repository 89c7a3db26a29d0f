"""Scores agree with their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import q2_dmsel as dmsel
from q2_dmsel._io.exports import write_tsv


def tables(associated, probability):
    pairs = pd.MultiIndex.from_product([[f"{j:03}" for j in range(len(associated) // 2)], ["a", "b"]])
    pairs = pairs.to_frame(index=False, name=["feature_id", "term"])
    return pairs.assign(probability=probability, selected=np.array(probability) >= 0.5), pairs.assign(
        associated=associated
    )


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_mcc_is_a_correlation_and_auc_a_rank_statistic(seed):
    rng = np.random.default_rng(seed)
    associated = rng.permutation(40) < 12
    probability = (rng.permutation(40) / 60 + 0.3 * associated).round(1)
    overall = dmsel.score(*tables(associated, probability)).loc["overall"]
    assert overall["mcc"] == pytest.approx(np.corrcoef(associated, probability >= 0.5)[0, 1])
    assert overall["auc"] == pytest.approx(
        stats.mannwhitneyu(probability[associated], probability[~associated])[0] / 336
    )


def test_a_worked_example_overall_and_by_taxon():
    selection, truth = tables([1, 0, 1, 1, 0, 0, 0, 0], [0.1, 0.9, 0.8, 0.2, 0.6, 0.0, 0.3, 0.0])
    scores = dmsel.score(selection, truth)[["fpr", "fnr", "accuracy", "precision", "fdr"]]
    assert scores.loc["overall"].tolist() == pytest.approx([2 / 5, 2 / 3, 4 / 8, 1 / 3, 2 / 3])
    assert scores.loc["taxon"].tolist() == pytest.approx([1 / 2, 0, 3 / 4, 2 / 3, 1 / 3])
    curve = dmsel.roc_curve(selection, truth).set_index("threshold")
    assert curve.loc[0.6].tolist() == pytest.approx([2 / 5, 1 / 3])
    assert curve.iloc[[0, -1]].to_numpy().tolist() == [[0, 0], [1, 1]]


def test_contrasts_count_once_and_filtered_features_are_missed(tmp_path):
    selection, truth = tables([1, 0, 1, 0], [0.9, 0.1, 0.9, 0.1])
    pd.concat([selection[:2], selection[:2]]).to_csv(tmp_path / "selection.tsv", sep="\t", index=False)
    overall = dmsel.score(tmp_path / "selection.tsv", truth).loc["overall"]
    assert overall[["true_positives", "false_negatives", "true_negatives", "auc"]].tolist() == [1, 1, 2, 0.625]


def test_names_that_a_file_shields_from_spreadsheets_still_match(tmp_path):
    selection, truth = (table.replace({"a": "-80C"}) for table in tables([1, 0, 1, 0], [0.9, 0.1, 0.9, 0.1]))
    write_tsv(truth, tmp_path / "truth.tsv")
    pd.testing.assert_frame_equal(dmsel.score(selection, tmp_path / "truth.tsv"), dmsel.score(selection, truth))


def test_selecting_nothing_without_a_ranking_has_scores():
    selection, truth = tables([1, 0, 0, 0], [0.0] * 4)
    overall = dmsel.score(selection.drop(columns="probability"), truth).loc["overall"]
    assert overall[["mcc", "fdr", "fnr"]].tolist() == [0, 0, 1] and overall[["precision", "auc"]].isna().all()


def test_the_wrong_tables_are_refused():
    selection, truth = tables([1, 0, 0, 0], [0.0] * 4)
    with pytest.raises(dmsel.InputError, match="does not have '001 with a'"):
        dmsel.score(selection, truth[:2])
    with pytest.raises(dmsel.InputError, match="lacks the columns 'selected'"):
        dmsel.score(truth, selection)
    with pytest.raises(dmsel.InputError, match="only True and False"):
        dmsel.score(selection.assign(selected="no"), truth)
