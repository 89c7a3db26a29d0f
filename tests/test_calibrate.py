"""Calibration removes what noise gives, and keeps what is true."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, fit_any, frames, run_command, small_study

import q2_dmsel as dmsel
from q2_dmsel import plots
from q2_dmsel._models import COUNT_MODELS, OUTCOME_MODELS
from q2_dmsel._results.decoys import permutation_q_values
from q2_dmsel._trust import calibration

pytestmark = pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")
SHORT = {"draws": 100, "warmup": 100, "threads": 1}
PROBABILITIES = st.lists(st.integers(0, 20).map(lambda twentieths: twentieths / 20), max_size=30)


@cache
def fitted():
    return dmsel.fit(*small_study(), "dose + group + noise", model="dm", **SHORT)


@cache
def calibrated():
    return dmsel.calibrate(fitted(), **SHORT)


def found(posterior, **cut):
    rows = dmsel.select(posterior, **cut).query("selected")
    return set(zip(rows["feature_id"], rows["term"]))


@given(PROBABILITIES.filter(len), PROBABILITIES, st.integers(1, 20))
def test_permutation_q_values_follow_their_definition(observed, decoys, refits):
    def estimate(cut):
        return min(1, (sum(p >= cut for p in decoys) + 1) / refits / sum(p >= cut for p in observed))

    q_values = permutation_q_values(np.array(observed), np.array(decoys), refits)
    for probability, q_value in zip(observed, q_values):
        if probability >= 0.5:
            assert q_value == pytest.approx(min(estimate(cut) for cut in observed if 0.5 <= cut <= probability))
    assert (np.diff(q_values[np.argsort(observed)]) <= 0).all()


def test_select_takes_the_larger_q_value_and_changes_nothing_else():
    before, after = dmsel.select(fitted()), dmsel.select(calibrated())
    assert (after["bayesian_q_value"] == before["q_value"]).all()
    assert (after["q_value"] == after[["bayesian_q_value", "permutation_q_value"]].max(axis=1)).all()
    same = before.columns.drop(["q_value", "selected"])
    pd.testing.assert_frame_equal(after[same], before[same])
    assert not fitted().calibrated and fitted().calibration is None


def test_two_discoveries_cannot_pass_below_what_ten_refits_can_show():
    assert found(calibrated()) == found(fitted(), fdr=0.01) == {("f0000", "dose"), ("f0001", "group")}
    assert not found(calibrated(), fdr=0.04)
    assert calibrated().calibration.set_index("cut").loc[0.9, "observed"] == 2  # a category counts once


def test_noise_that_a_misfit_turns_into_discoveries_is_removed():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(40, 60)) * np.r_[np.full(20, 1.5), np.full(40, 0.05)]
    table, metadata = frames(rng.poisson(500 * np.exp(logs)), **{f"x{k}": rng.lognormal(size=40) for k in range(8)})
    posterior = dmsel.fit(table, metadata, ".", model="dm", **SHORT)
    assert len(found(posterior)) >= 3
    assert not found(dmsel.calibrate(posterior, **SHORT))


@pytest.mark.parametrize("model", COUNT_MODELS)
def test_true_associations_survive(model):
    table, metadata, truth = dmsel.simulate(samples=60, features=16, covariates=4, associations=6, effect_size=1)
    posterior = dmsel.fit(table, metadata, ".", model=model, chains=2, **SHORT)
    true = set(truth.query("associated")[["feature_id", "term"]].itertuples(index=False, name=None))
    assert len(true & found(posterior)) >= 5
    assert true & found(dmsel.calibrate(posterior, refits=5, **SHORT)) == true & found(posterior)


@pytest.mark.parametrize("model", COUNT_MODELS)
def test_decoys_are_coded_like_their_originals_in_a_design_with_subjects(model, monkeypatch):
    table, metadata = small_study(samples=48)
    metadata["diet"] = np.resize(np.repeat(["fat", "lean"], 4), 48)
    design = {"formula": "group + dose + diet + diet:group", "adjust": "noise", "subject": "mouse"}
    posterior = dmsel.fit(table[1:], metadata, model=model, prior_inclusion="learn", chains=1, **design, **SHORT)
    designs, refit = [], calibration.refit
    monkeypatch.setattr(calibration, "refit", lambda s, *rest: designs.append(s.selectable) or refit(s, *rest))
    assert ("f0000", "dose") in found(dmsel.calibrate(posterior, refits=2, **SHORT), fdr=0.5)
    copies = Counter(str(recipe["columns"]) for own in designs for recipe in own.recipe)
    assert len(copies) == 4 and min(copies.values()) >= 4  # in each refit, beside its original
    for own in designs:
        for block in own.blocks:
            assert np.allclose(block.mean(axis=0), 0) and block.var(axis=0, ddof=1).mean() == pytest.approx(1)


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_true_contributors_survive(model):
    table, metadata, truth = dmsel.simulate("verster", features=40, associations=4, effect_size=2)
    posterior = dmsel.calibrate(dmsel.fit_outcome(table, metadata, "outcome", model=model, **SHORT), **SHORT)
    assert dmsel.score(dmsel.select(posterior), truth).loc["overall", "true_positives"] == 4


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_outcomes_are_permuted_among_the_samples_that_have_them(model, monkeypatch):
    table, metadata = small_study()
    metadata = metadata.assign(ill=np.where(metadata["noise"] > 0, "yes", "no"), dose=metadata["dose"][3:])
    outcomes = ["dose", "ill"] if model == "log-ratio" else ["dose", "noise"]
    posterior = dmsel.fit_outcome(table, metadata, outcomes, model=model, adjust="group", **SHORT)
    studies, refit = [], calibration.refit
    monkeypatch.setattr(calibration, "refit", lambda study, *rest: studies.append(study) or refit(study, *rest))
    dmsel.calibrate(posterior, **SHORT)
    assert len(studies) == 10
    real = posterior.study.metadata
    for decoy in (study.metadata for study in studies):
        assert decoy["dose"].isna().equals(real["dose"].isna())
        for name in outcomes:
            assert not decoy[name].equals(real[name])
            assert (
                decoy.value_counts(["group", name]).sort_index().equals(real.value_counts(["group", name]).sort_index())
            )


def test_a_decoy_gets_the_inclusion_rate_that_its_original_learned():
    table, metadata, _ = dmsel.simulate(features=40, covariates=3, associations=16, associated_covariates=1)
    learned = dmsel.fit(table, metadata, ".", model="dm", prior_inclusion="learn", slab_variance=0.3, **SHORT)
    rate = learned.associations.query("term == 'x1'")["probability"].mean()
    fixed = dmsel.fit(table, metadata, "x1", model="dm", prior_inclusion=rate, slab_variance=0.3, **SHORT)
    decoys, reference = (
        dmsel.calibrate(posterior, refits=4, **SHORT).arrays("decoys") for posterior in (learned, fixed)
    )
    mass = np.bincount(decoys["term_index"], decoys["probability"], minlength=3)
    assert mass[0] == pytest.approx(reference["probability"].sum(), rel=0.25)
    assert mass[0] > 10 * mass[1:].max()


def test_threads_do_not_change_the_result_but_the_seed_does():
    posterior = dmsel.fit(*small_study(), "dose + noise", model="dm", prior_inclusion=0.5, **SHORT)

    def decoys(**options):
        return dmsel.calibrate(posterior, refits=6, chains=2, draws=20, warmup=20, **options).arrays("decoys")[
            "probability"
        ]

    assert np.array_equal(decoys(threads=1), decoys(threads=3))
    assert not np.array_equal(decoys(threads=1), decoys(threads=1, random_seed=1))


def test_the_command_needs_only_the_store_and_extend_keeps_the_calibration(tmp_path):
    fitted().save(first := tmp_path / "posterior.h5")
    arguments = ["calibrate", first, "--output", second := tmp_path / "calibrated.h5", "--draws=100", "--warmup=100"]
    result = run_command(*arguments)
    assert result.exit_code == 0 and "Calibrated by 10 refits" in result.output
    pd.testing.assert_frame_equal(dmsel.select(second), dmsel.select(calibrated()))
    pd.testing.assert_frame_equal(dmsel.load(second).calibration, calibrated().calibration)
    assert dmsel.extend(second, 10).calibration["noise"].equals(dmsel.load(second).calibration["noise"])


def test_a_calibration_in_which_no_decoy_is_probable_can_be_stored(tmp_path):
    posterior = dmsel.fit(*small_study(), "dose", model="dm", prior_inclusion=1e-9, **SHORT)
    dmsel.calibrate(posterior, refits=1, output=tmp_path / "calibrated.h5", **SHORT)
    assert (dmsel.load(tmp_path / "calibrated.h5").calibration["noise"] == 0).all()


@pytest.mark.parametrize("model", ["dm", "bracod"])
def test_users_of_the_published_models_are_pointed_to_calibrate_until_they_have_run_it(model):
    posterior = fit_any(model, *small_study(), "dose", **SHORT)
    assert "Run `calibrate`" in repr(posterior)
    assert "Run `calibrate`" not in repr(dmsel.calibrate(posterior, refits=1, **SHORT))


def test_the_report_and_its_figure_show_the_calibration(tmp_path):
    dmsel.summarize(calibrated(), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Discoveries against noise" in page and "refitted 10 times with a permuted copy of each term" in page
    observed, noise = (line.get_ydata()[0] for line in plots.calibration(calibrated()).axes[0].lines[:2])
    assert [observed, noise] == calibrated().calibration.loc[0, ["observed", "noise"]].tolist()
    with pytest.raises(dmsel.InputError, match="has not been calibrated"):
        plots.calibration(fitted())


@pytest.mark.slow
def test_the_rat_table_gives_nothing_for_noise():
    samples = pd.read_csv(DATA / "rat" / "metadata.tsv", sep="\t", index_col=0).index
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(samples), 20)), samples).add_prefix("x")
    posterior = dmsel.fit(DATA / "rat" / "table.biom", noise, ".", model="dm", draws=500)
    assert len(found(posterior)) >= 5
    assert not found(dmsel.calibrate(posterior))
