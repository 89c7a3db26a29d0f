"""predict and cross_validate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from outcome_support import community, outcome_study
from scipy import special, stats
from support import frames, small_study

import q2_dmsel as dmsel
from q2_dmsel._cross_validation import area_under_curve
from q2_dmsel._models import OUTCOME_MODELS
from q2_dmsel._prediction import ESTIMATES, mixture_quantile

BRIEF = {"chains": 1, "warmup": 100, "draws": 500, "threads": 1}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::q2_dmsel.UnsettledWarning")


@pytest.fixture(scope="module")
def study():
    return outcome_study(samples=900)


@pytest.fixture(scope="module")
def posterior(study):
    return dmsel.fit_outcome(study[0][:150], study[1], "y", **BRIEF)


def covered(rows, values):
    return np.mean((rows["prediction_low"] < np.asarray(values)) & (np.asarray(values) < rows["prediction_high"]))


@pytest.mark.parametrize(("model", "skew"), [("log-ratio", False), ("log-ratio", True), ("bracod", False)])
def test_intervals_from_the_store_cover_new_samples(study, model, skew, tmp_path):
    table, metadata = study[0], np.exp(study[1]) if skew else study[1]
    dmsel.fit_outcome(table[:150], metadata, "y", model=model, output=tmp_path / "fit.h5", **BRIEF)
    rows = dmsel.predict(tmp_path / "fit.h5", table[150:], metadata, coverage=0.8)
    np.testing.assert_array_equal(rows["observed"], metadata["y"][150:])
    assert covered(rows, rows["observed"]) == pytest.approx(0.8, abs=0.07)
    guess = np.log(rows["prediction"]) if skew else rows["prediction"]
    assert np.sqrt(np.mean((guess - study[1]["y"].to_numpy()[150:]) ** 2)) < 1.15


def test_shallow_samples_get_wider_intervals(study, posterior):
    table = study[0][150:]
    shallow = pd.DataFrame(np.random.default_rng(0).binomial(table, 0.003), table.index, table.columns)
    rows = dmsel.predict(posterior, shallow, coverage=0.8)
    assert covered(rows, study[1]["y"][150:]) == pytest.approx(0.8, abs=0.07)


def test_fitted_samples_are_predicted_as_they_were_fitted(study, posterior):
    rows = dmsel.predict(posterior, study[0][:150])
    np.testing.assert_allclose(rows["prediction"], posterior.samples["fitted"], rtol=1e-5)


def test_a_prediction_depends_on_ids_and_not_on_other_samples(study, posterior):
    among = dmsel.predict(posterior, study[0][200:300])
    alone = dmsel.predict(posterior, study[0].iloc[200:201, ::-1].assign(unknown=5000))
    np.testing.assert_allclose(alone[ESTIMATES], among[ESTIMATES][:1], rtol=1e-6)


def test_missing_features_and_skipped_samples_are_on_record(study, posterior):
    table = study[0][200:203].drop(columns="f0009")
    table.iloc[1] = 0
    rows = dmsel.predict(posterior, table).set_index("sample_id")
    assert "lacks 1 of the 30" in rows["note"]["s0200"]
    assert rows["note"]["s0201"].startswith("Not predicted")
    assert rows["prediction"].isna().to_dict() == {"s0200": False, "s0201": True, "s0202": False}


def test_probabilities_of_a_binary_outcome_are_calibrated(study):
    table, sick = study[0], study[1]["y"] > 11
    fit = dmsel.fit_outcome(table[:300], pd.DataFrame({"y": np.where(sick, "yes", "no")}, table.index), "y", **BRIEF)
    rows = dmsel.predict(fit, table[300:])
    assert set(rows["meaning"]) == {"probability that y is yes"}
    by_risk = rows.assign(sick=sick.to_numpy()[300:]).groupby(np.digitize(rows["prediction"], [0.1, 0.5, 0.9]))
    np.testing.assert_allclose(by_risk["sick"].mean(), by_risk["prediction"].mean(), atol=0.1)


def test_adjusted_terms_enter_the_prediction(study):
    table, metadata = study[0][:100], study[1][:100].assign(diet=np.resize(["a", "b"], 100))
    metadata["y"] += 5 * (metadata["diet"] == "b")
    fit = dmsel.fit_outcome(table, metadata, "y", adjust="diet", **BRIEF)
    a, b = (dmsel.predict(fit, table, metadata.assign(diet=diet))["prediction"] for diet in "ab")
    np.testing.assert_allclose(b - a, 5, atol=0.5)
    with pytest.raises(dmsel.InputError, match="need metadata"):
        dmsel.predict(fit, table)


def test_a_posterior_without_an_outcome_is_refused():
    table, metadata = small_study()
    with pytest.raises(dmsel.InputError, match="has no outcome"):
        dmsel.predict(dmsel.fit(table, metadata, "dose", model="dm", chains=1, warmup=2, draws=4), table)


@given(
    arrays(float, (5, 3), elements=st.floats(-100, 100)),
    arrays(float, (5, 3), elements=st.floats(0.01, 50)),
    st.floats(0.001, 0.999),
)
def test_mixture_quantiles_leave_the_right_mass_below(means, sds, level):
    below = special.ndtr((mixture_quantile(means, sds, level) - means) / sds).mean(axis=0)
    np.testing.assert_allclose(below, level, atol=1e-4)


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_cross_validation_scores_taxa_against_the_adjustment_alone(model):
    table, metadata = outcome_study(samples=103)
    rng = np.random.default_rng(1)
    metadata = metadata.assign(age=rng.normal(size=103), noise=rng.normal(size=103))
    metadata["y"] += 2 * metadata["age"]
    metadata["sick"] = np.where(metadata["y"] > 10, "yes", "no")
    options = {"adjust": "age", "model": model, "folds": 4, **BRIEF}
    scores = dmsel.cross_validate(table, metadata, ["y", "noise", "sick"], **options).set_index("term")
    assert scores["measure"].to_dict() == {"y": "R2", "noise": "R2", "sick": "AUC"}
    assert (scores["samples"] == 103).all()
    assert scores["score"]["y"] == pytest.approx(10.25 / 11.25, abs=0.05)
    assert scores["baseline"]["y"] == pytest.approx(4 / 11.25, abs=0.15)
    assert scores["score"]["noise"] < 0.03
    assert 0.65 < scores["baseline"]["sick"] < 0.88 < scores["score"]["sick"]


def test_nothing_of_a_held_out_sample_reaches_its_folds_fit():
    table, metadata = outcome_study(samples=40)
    options = {"per_sample": True, "folds": 2, "min_prevalence": 0.02, "transform": "rank", **BRIEF}
    before = dmsel.cross_validate(table, metadata, "y", **options).set_index("sample_id")
    kept, *changed = before.index[before["fold"] == 1]
    table.loc[changed] = table.loc[changed].to_numpy()[:, ::-1]
    table["novel"] = 1000 * table.index.isin(changed)
    metadata.loc[changed, "y"] *= 7
    after = dmsel.cross_validate(table, metadata, "y", **options).set_index("sample_id")
    pd.testing.assert_series_equal(after.loc[kept], before.loc[kept])


def test_a_cage_and_its_mice_stay_in_one_fold():
    table, metadata = outcome_study(samples=61)
    metadata = metadata.assign(mouse=np.arange(61) // 3, cage=np.arange(61) // 9)
    options = {"subject": ["mouse", "cage"], "per_sample": True, **BRIEF}
    folds = dmsel.cross_validate(table, metadata, "y", folds=3, **options).set_index("sample_id")["fold"]
    assert (folds.groupby(metadata["cage"]).nunique() == 1).all()
    assert sorted(folds.value_counts()) == [18, 18, 25]
    with pytest.raises(dmsel.InputError, match="8 folds need at least 8 groups"):
        dmsel.cross_validate(table, metadata, "y", folds=8, **options)


def test_rare_cases_are_spread_over_the_folds_and_a_constant_scores_a_half():
    table, metadata = frames(community(np.random.default_rng(0), 50, 10)[0], y=["yes"] * 5 + ["no"] * 45)
    rows = dmsel.cross_validate(table, metadata, "y", per_sample=True, **BRIEF)
    assert rows.groupby("fold")["observed"].sum().tolist() == [1] * 5
    assert dmsel.cross_validate(table, metadata, "y", **BRIEF)["baseline"].item() == 0.5


@pytest.mark.parametrize("fold", [np.zeros(60), np.arange(60)], ids=["one fold", "one sample in each"])
def test_area_under_curve_is_the_mann_whitney_statistic(fold):
    rng = np.random.default_rng(0)
    case = rng.random(60) < 0.3
    guess = np.round(case + rng.normal(size=60))
    expected = stats.mannwhitneyu(guess[case], guess[~case]).statistic / (case.sum() * (~case).sum())
    assert area_under_curve(1.0 * case, guess, fold) == pytest.approx(expected)
