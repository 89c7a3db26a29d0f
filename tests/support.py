"""Helpers shared by the tests."""

from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import stats

import q2_dmsel as dmsel
from q2_dmsel import _cli
from q2_dmsel._models import COUNT_MODELS, OUTCOME_MODELS

DATA = Path(__file__).parent.parent / "data"
UNFILTERED = {"min_prevalence": 0, "min_depth": 0}
MODELS = [*COUNT_MODELS, *OUTCOME_MODELS]


def frames(counts, **columns):
    """Label a samples x features array and its metadata, with IDs whose sorted order is the given one."""
    samples = pd.Index([f"s{i:04}" for i in range(len(counts))], name="sample-id")
    features = [f"f{j:04}" for j in range(counts.shape[1])]
    return pd.DataFrame(counts, samples, features), pd.DataFrame(columns, samples)


def small_study(seed=0, samples=40, features=8):
    """Return a table in which f0000 rises with `dose` and f0001 is raised in group "c", and its metadata."""
    rng = np.random.default_rng(seed)
    dose, group = rng.normal(10, 2, samples), np.resize(["a", "b", "c"], samples)
    logs = np.tile(rng.uniform(1, 2, features), (samples, 1))
    logs[:, 0] += 0.4 * (dose - 10)
    logs[:, 1] += 1.5 * (group == "c")
    latent = rng.gamma(np.exp(logs))
    counts = rng.multinomial(3000, latent / latent.sum(axis=1, keepdims=True))
    mouse = [f"m{i // 4}" for i in range(samples)]
    return frames(counts, dose=dose, group=group, noise=rng.normal(size=samples), mouse=mouse)


def joint_distribution_scores(trial, replicates, seed=0):
    """Test that a kernel keeps the joint distribution of parameters and data (Geweke 2004).

    `trial(rng)` draws parameters from the prior and data given them, starts the kernel there, runs some sweeps and
    returns two dicts of statistics, from before and after. For an exact kernel both have the same distribution.
    Trials are independent, so the Monte Carlo error of each mean difference is known. Returns z-scores by name.
    """
    rng = np.random.default_rng(seed)
    before, after = (pd.DataFrame(list(rows)).astype(float) for rows in zip(*(trial(rng) for _ in range(replicates))))
    change = after - before
    stuck = list(change.columns[change.std() == 0])
    assert not stuck, f"never changed: {stuck}"
    assert np.isfinite(change.to_numpy()).all()
    return change.mean() / change.sem()


def z_limit(scores):
    """Return the bound that all of an exact kernel's scores stay within, for 999 seeds of 1,000."""
    return stats.norm.isf(0.0005 / len(scores))


def assert_keeps_joint_distribution(trial, replicates, seed=0):
    scores = joint_distribution_scores(trial, replicates, seed)
    assert scores.abs().max() < z_limit(scores), scores.round(1).to_dict()


def assert_breaks_joint_distribution(trial, replicates):
    """Show that the test has the power to notice a kernel that samples another model."""
    scores = joint_distribution_scores(trial, replicates)
    assert scores.abs().max() > z_limit(scores), scores.round(1).to_dict()


def fit_any(model, table, metadata, formula="dose + group", outcome="dose", **options):
    """Fit a model of either kind."""
    if model in COUNT_MODELS:
        return dmsel.fit(table, metadata, formula, model=model, **options)
    return dmsel.fit_outcome(table, metadata, outcome, model=model, **options)


def assert_same_posterior(first, second):
    for name in ("associations", "terms", "features", "samples", "diagnostics"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    np.testing.assert_equal(first.draws, second.draws)
    np.testing.assert_equal(first.traces, second.traces)


def run_command(*arguments):
    """Run `dmsel` in this process."""
    return CliRunner().invoke(_cli.dmsel, list(map(str, arguments)), catch_exceptions=False)


def write_study(folder, table, metadata):
    """Save a study as text, and return the options that name its files on the command line."""
    table.T.rename_axis("feature-id").to_csv(folder / "table.tsv", sep="\t")
    metadata.to_csv(folder / "metadata.tsv", sep="\t")
    return ["--table", str(folder / "table.tsv"), "--metadata", str(folder / "metadata.tsv")]
