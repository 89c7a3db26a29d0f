"""When sampling stops, and what it says about itself."""

import io
import sys

import numpy as np
import pytest
from support import assert_same_posterior, small_study

import q2_dmsel as dmsel
from q2_dmsel._models.dm import DirichletMultinomial
from q2_dmsel._results import assembly
from q2_dmsel._sampling import chain, diagnostics, limits

quiet = pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")


def fit(formula="dose + group + noise", **options):
    return dmsel.fit(*small_study(), formula, model="dm", prior_inclusion=0.3, slab_variance=0.3, **options)


def test_sampling_goes_on_until_the_diagnostics_pass():
    (run,) = fit(chains=1).diagnostics.itertuples()
    assert run.converged
    assert run.draws > 256
    assert run.r_hat <= 1.05
    assert run.effective_size >= 200
    assert run.probability_error <= 0.02
    assert abs(run.geweke_z) <= 3


def test_reaching_the_cap_is_said_everywhere_and_extend_finishes_the_job():
    with pytest.warns(dmsel.UnsettledWarning, match="Not converged after 40 sweeps"):
        posterior = fit(max_draws=40)
    with pytest.warns(dmsel.UnsettledWarning):
        assert not dmsel.select(posterior)["settled"].all()
    assert "unsettled" in repr(posterior)
    assert dmsel.extend(posterior).converged
    assert posterior.diagnostics["draws"].item() == 40


@quiet
def test_the_default_cap_falls_with_the_size_of_the_table(monkeypatch):
    monkeypatch.setattr(diagnostics, "MOST_PROBABILITY_ERROR", 1e-9)
    monkeypatch.setattr(DirichletMultinomial, "cell_sweeps", 40 * 8 * 1200)
    assert fit().diagnostics["draws"].item() == 1200


@quiet
@pytest.mark.parametrize("options", [{"draws": 1, "chains": 1}, {"draws": 3, "warmup": 0}, {"draws": 9, "chains": 40}])
def test_very_short_runs_work_and_are_not_called_converged(options):
    posterior = fit(**options)
    assert not posterior.converged
    assert dmsel.select(posterior)["probability"].between(0, 1).all()
    assert "Not converged" in repr(posterior)


@quiet
def test_reported_errors_are_the_spread_between_seeds():
    runs = [fit(chains=2, warmup=100, draws=500, random_seed=seed).associations for seed in range(25)]

    def column(name):
        return np.array([rows[name] for rows in runs])

    ratio = column("probability").var(axis=0, ddof=1).sum() / (column("probability_error") ** 2).mean(axis=0).sum()
    assert 0.7 < ratio < 1.5
    sure = column("probability").min(axis=0) > 0.9
    variance = ((column("effect_high") - column("effect_low")).mean(axis=0) / 3.92) ** 2
    ratio = (variance / column("effect").var(axis=0, ddof=1) / column("effective_size").mean(axis=0))[sure]
    assert 0.5 < ratio.mean() < 2


@quiet
def test_stored_draws_are_bounded_and_intervals_survive_having_few(monkeypatch):
    many = fit("dose", draws=3000)
    assert 512 <= np.prod(many.draws["effect"].shape[:2]) <= 1024
    monkeypatch.setattr(chain, "DRAW_BUDGET", 1)
    few = fit("dose", draws=3000)
    assert few.draws["effect"].shape[1] <= 8
    for bound in ("effect_low", "effect_high"):
        assert few.associations[bound][0] == pytest.approx(many.associations[bound][0], rel=0.06)


def test_intervals_are_the_quantiles_of_the_draws_that_include_the_effect():
    rng = np.random.default_rng(0)
    draws = rng.exponential(size=(4, 5000, 1, 1)) * (rng.random((4, 5000, 1, 1)) < 0.5)
    interval = assembly._interval(draws, np.ones((1, 1)), np.ones((1, 1)))
    np.testing.assert_allclose(interval.ravel(), -np.log([0.975, 0.025]), rtol=0.1)


@quiet
def test_reference_level_only_turns_contrasts_round():
    first, second = (fit("group", draws=300, reference_levels=f"group::{level}").associations for level in "ac")
    assert set(first["contrast"]) != set(second["contrast"])
    np.testing.assert_array_equal(first["probability"], second["probability"])
    np.testing.assert_allclose(np.sort(first["effect"].abs()), np.sort(second["effect"].abs()))


@quiet
def test_each_outcome_stops_by_itself_and_can_be_extended(tmp_path):
    table, metadata = small_study()
    both = dmsel.fit_outcome(table, metadata, ["dose", "noise"], draws=100, output=tmp_path / "both.h5")
    longer = dmsel.fit_outcome(table, metadata, ["dose", "noise"], draws=700)
    assert both.diagnostics["run"].tolist() == ["dose", "noise"]
    assert_same_posterior(dmsel.extend(tmp_path / "both.h5", draws=600), longer)


def test_a_run_that_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "machine_memory", lambda: 1000)
    with pytest.raises(dmsel.InputError, match="Raise min_prevalence"):
        fit()


@pytest.mark.parametrize("where", ["terminal", "notebook", "pipe"])
def test_progress_and_summary_reach_only_a_person(where, monkeypatch):
    stream = type("Stream", (io.StringIO,), {"__module__": "ipykernel.iostream" if where == "notebook" else "io"})()
    stream.isatty = lambda: where == "terminal"
    monkeypatch.setattr(sys, "stderr", stream)
    fit()
    for text in ("Sampling", "40 samples, 8 features and 3 terms", "The 4 chains agree"):
        assert (text in stream.getvalue()) == (where != "pipe")
