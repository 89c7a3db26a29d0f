"""Usage examples, which QIIME 2 shows in the help of each interface and which the tests run."""

from collections.abc import Callable
from typing import Any

import biom
import numpy as np
import pandas as pd
import qiime2
from qiime2.sdk.usage import Usage, UsageVariable

_SAMPLES, _FEATURES = 60, 12


def _simulate() -> tuple[biom.Table, pd.DataFrame]:
    """Make a study in which a high-fibre diet raises otu1, and butyrate rises with otu2."""
    rng = np.random.default_rng(0)
    diet = np.resize(["control", "fibre"], _SAMPLES)
    logs = rng.normal(4, 0.5, (_SAMPLES, _FEATURES))
    logs[:, 0] += 1.5 * (diet == "fibre")
    columns = {
        "diet": diet,
        "age": rng.integers(6, 30, _SAMPLES).astype(float),
        "cage": [f"cage{sample // 4 + 1}" for sample in range(_SAMPLES)],
        "butyrate": (5 * logs[:, 1] + rng.normal(size=_SAMPLES)).round(2),
    }
    samples = pd.Index([f"rat{sample + 1}" for sample in range(_SAMPLES)], name="sample-id")
    features = [f"otu{feature + 1}" for feature in range(_FEATURES)]
    return biom.Table(rng.poisson(np.exp(logs)).T, features, list(samples)), pd.DataFrame(columns, samples)


def _table() -> qiime2.Artifact:
    return qiime2.Artifact.import_data("FeatureTable[Frequency]", _simulate()[0])


def _metadata() -> qiime2.Metadata:
    return qiime2.Metadata(_simulate()[1])


def _study(use: Usage) -> dict[str, UsageVariable]:
    return {"table": use.init_artifact("table", _table), "metadata": use.init_metadata("metadata", _metadata)}


def _posterior(use: Usage, fit: str = "fit", **question: Any) -> UsageVariable:
    def fitted() -> qiime2.Artifact:
        action = use.UsageAction(plugin_id="dmsel", action_id=fit).get_action()
        return action(_table(), _metadata(), **question or {"formula": "diet + age"}).posterior

    return use.init_artifact("posterior", fitted)


def _run(use: Usage, action_id: str, **inputs: Any) -> Any:
    action = use.UsageAction(plugin_id="dmsel", action_id=action_id)
    names = {name: name for name in action.get_action().signature.outputs}
    return use.action(action, use.UsageInputs(**inputs), use.UsageOutputNames(**names))


def _assert_selected(selection: UsageVariable, feature: str, term: str) -> None:
    selection.assert_has_line_matching("selection.tsv", rf"^{feature}\t{term}\t([^\t]*\t){{5}}True")


def fit_diet_and_age(use: Usage) -> None:
    (posterior,) = _run(use, "fit", **_study(use), formula="diet + age", subject=["cage"])
    posterior.assert_output_type("DMSelPosterior")


def fit_butyrate(use: Usage) -> None:
    (posterior,) = _run(use, "fit_outcome", **_study(use), outcome=["butyrate"], adjust="age")
    posterior.assert_output_type("DMSelPosterior")


def add_draws(use: Usage) -> None:
    (posterior,) = _run(use, "extend", posterior=_posterior(use), draws=500)
    posterior.assert_output_type("DMSelPosterior")


def select_by_fdr(use: Usage) -> None:
    selection, differentials = _run(use, "select", posterior=_posterior(use), fdr=0.05)
    _assert_selected(selection, "otu1", "diet")
    differentials.assert_output_type("FeatureData[Differential]")


def write_report(use: Usage) -> None:
    (report,) = _run(use, "summarize", posterior=_posterior(use), fdr=0.05)
    report.assert_has_line_matching("index.html", "otu1")


def predict_butyrate(use: Usage) -> None:
    posterior = _posterior(use, "fit_outcome", outcome=["butyrate"])
    (predictions,) = _run(use, "predict", posterior=posterior, table=use.init_artifact("table", _table))
    predictions.assert_has_line_matching("predictions.tsv", r"^rat1\tbutyrate\t\d")


def score_butyrate(use: Usage) -> None:
    (scores,) = _run(use, "cross_validate", **_study(use), outcome=["butyrate"], subject=["cage"])
    scores.assert_has_line_matching("scores.tsv", r"^butyrate\tR2\t0\.[5-9]")


def count_false_discoveries(use: Usage) -> None:
    (posterior,) = _run(use, "calibrate", posterior=_posterior(use), refits=10)
    posterior.assert_output_type("DMSelPosterior")


def plan_a_study(use: Usage) -> None:
    pilot = use.init_artifact("pilot", _table)
    (page,) = _run(use, "power", table=pilot, sample_sizes=[20, 40], effect_sizes=[4.0], replicates=3)
    page.assert_has_line_matching("power.tsv", r"^40\tpilot\t4\t")


def implant_effects(use: Usage) -> None:
    results = _run(use, "simulate", generator="implant", template=use.init_artifact("pilot", _table))
    results.truth.assert_has_line_matching("truth.tsv", r"\tgroup\tTrue\t")


def analyze_diet_and_age(use: Usage) -> None:
    results = _run(use, "analyze", **_study(use), formula="diet + age")
    _assert_selected(results.selection, "otu1", "diet")


def analyze_butyrate(use: Usage) -> None:
    results = _run(use, "analyze_outcome", **_study(use), outcome=["butyrate"])
    _assert_selected(results.selection, "otu2", "butyrate")


EXAMPLES: dict[str, list[Callable[[Usage], None]]] = {
    "fit": [fit_diet_and_age],
    "fit_outcome": [fit_butyrate],
    "extend": [add_draws],
    "select": [select_by_fdr],
    "summarize": [write_report],
    "predict": [predict_butyrate],
    "cross_validate": [score_butyrate],
    "calibrate": [count_false_discoveries],
    "power": [plan_a_study],
    "simulate": [implant_effects],
    "analyze": [analyze_diet_and_age],
    "analyze_outcome": [analyze_butyrate],
}
