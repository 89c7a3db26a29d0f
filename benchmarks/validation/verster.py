"""The simulations of Verster et al. (2022), PLoS Computational Biology 18(7): e1010108."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from methods import AT_FDR, OUTCOME_MODELS, fit, scored, selections
from output import by_method, draw_means, draw_roc, markdown, mean, means, name, picture
from parts import Part, Row, Trial, grid
from scipy import stats

import q2_dmsel as dmsel

RAT = Path(__file__).parents[2] / "data" / "rat"
CUT, CONTRIBUTORS, OTHERS, SAMPLES = 0.3, 20, 100, 119
METHODS = [*OUTCOME_MODELS, "clr-lasso", "spearman"]
WARMUPS, LONG_WARMUP = (0, 10, 100, 1000), 10_000
CUTS = np.arange(1, 20) / 20
DIGITS = {"tpr": 3, "fpr": 3, "precision": 3, "accuracy": 3}


def study(trial: Trial, contributors: int = CONTRIBUTORS, **settings: Any) -> Any:
    return dmsel.simulate(
        "verster",
        RAT / "table.biom",
        features=contributors + OTHERS,
        associations=contributors,
        random_seed=trial.seed,
        **settings,
    )


def usual(results: pd.DataFrame) -> pd.DataFrame:
    """Keep bracod at the paper's cut, and log-ratio at its default."""
    return results[
        ~results["method"].isin(OUTCOME_MODELS) | ((results["method"] == "bracod") != (results["rule"] == AT_FDR))
    ]


def measure_runs(trial: Trial) -> Iterator[Row]:
    """Compare runs that have seeds of their own with one that had a long warm-up."""
    table, metadata, _ = study(trial)
    warmups = (LONG_WARMUP, *WARMUPS)
    reference, *runs = (
        dmsel.select(fit(trial, table, metadata, warmup=warmup, random_seed=trial.seed * len(warmups) + index))
        .sort_values("feature_id")["probability"]
        .to_numpy()
        for index, warmup in enumerate(warmups)
    )
    for warmup, run in zip(WARMUPS, runs):
        line = stats.linregress(reference, run)
        yield {
            "warmup": warmup,
            "slope": line.slope,
            "intercept": line.intercept,
            "r2": 1 - (1 - line.rvalue**2) * (len(run) - 1) / (len(run) - 2),
            "difference": np.sqrt(np.mean((run - reference) ** 2)),
            "reference": reference.tolist(),
            "run": run.tolist(),
        }


def figure_2(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    columns = {"slope": "Slope", "intercept": "Intercept", "r2": "Adjusted r²", "difference": "RMS difference"}
    rows = [
        {"Method": f"`{method}`", "Warm-up": f"{warmup:,}"}
        | {title: mean(runs[key], 4) for key, title in columns.items()}
        for (method, warmup), runs in results.groupby(["method", "warmup"])
    ]
    yield markdown([*rows, {"Method": "Paper: BRACoD", "Slope": 0.994, "Intercept": -0.0083, "Adjusted r²": 0.981}])
    shown = results[results["method"] == results["method"].iloc[0]].explode(["reference", "run"])
    shown = shown.astype({"reference": float, "run": float})
    with picture(folder / "verster-2.png", 1, 2) as panels:
        last, (left, right) = shown[shown["warmup"] == WARMUPS[-1]], panels.flat
        left.plot(last["reference"], last["run"], ".", markersize=3, label=shown["method"].iloc[0])
        left.set(xlabel="Probability in one run", ylabel="In another")
        right.boxplot([runs["run"] - runs["reference"] for _, runs in shown.groupby("warmup")], sym=".")
        right.set(xticklabels=WARMUPS, xlabel="Warm-up sweeps", ylabel=f"Difference from {LONG_WARMUP:,}")


def measure(trial: Trial, **settings: Any) -> Iterator[Row]:
    table, metadata, truth = study(trial, **settings)
    for rule, selection in selections(trial, table, metadata, CUT).items():
        pairs = truth.merge(selection[["feature_id", "probability", "selected"]], how="left")
        row = (
            {"rule": rule} | scored(selection, truth) | {key: pairs[key].tolist() for key in ("effect", "probability")}
        )
        if "correlated_with" in pairs:
            row["followers"] = pairs.loc[pairs["correlated_with"] != "", "selected"].eq(True).mean()
        yield row


def figure_3(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    rows = [row | means(runs, DIGITS | {"auc": 3}) for row, runs in by_method(results)]
    yield markdown(
        [
            *rows,
            {"Method": "Paper: BRACoD", "Rule": f"p ≥ {CUT}", "TPR": "about 0.65", "FPR": "under 0.05"}
            | {"Precision": "about 0.65", "AUC": 0.9114},
            {"Method": "Paper: clr-LASSO", "AUC": 0.8798},
            {"Method": "Paper: clr-SS", "AUC": 0.8162},
        ]
    )
    cuts = pd.DataFrame(
        {"method": run.method, "cut": cut} | _rates(np.array(run.probability, float) >= cut, np.array(run.effect) != 0)
        for run in usual(results[results["method"].isin(OUTCOME_MODELS)]).itertuples()
        for cut in CUTS
    )
    with picture(folder / "verster-3.png", 1, 4) as panels:
        for axes, key in zip(panels.flat, ["tpr", "fpr", "precision"] if len(cuts) else []):
            draw_means(axes, cuts, "cut", key)
            axes.axvline(CUT, color="grey", linestyle=":")
        draw_roc(panels[0, -1], usual(results), METHODS)


def _rates(selected: np.ndarray, associated: np.ndarray) -> Row:
    precision = associated[selected].mean() if selected.any() else np.nan
    return {"tpr": selected[associated].mean(), "fpr": selected[~associated].mean(), "precision": precision}


def figure_4(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    results = usual(results)
    varied = {"contributors": results[results["samples"] == SAMPLES], "samples": results[results["samples"] != SAMPLES]}
    with picture(folder / "verster-4.png", len(varied), len(DIGITS), sharey="col") as panels:
        for row, (setting, runs) in zip(panels, varied.items()):
            for axes, key in zip(row, DIGITS):
                draw_means(axes, runs, setting, key)
    for setting, series in varied.items():
        yield markdown(
            {"Method": row["Method"], name(setting): value} | means(chosen, DIGITS)
            for row, runs in by_method(series)
            for value, chosen in runs.groupby(setting)
        )


def figure_5(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    yield "The share of correlated non-contributors that were selected:\n\n" + markdown(
        row | {f"ρ = {value}": mean(chosen["followers"], 3) for value, chosen in runs.groupby("correlation")}
        for row, runs in by_method(usual(results))
    )


SIZES = [
    *grid(contributors=(5, 10, 20, 30, 40), samples=[SAMPLES]),
    *grid(contributors=[CONTRIBUTORS], samples=(50, 75, 100, 150, 200)),
]
CORRELATIONS = grid(correlated=[CONTRIBUTORS], correlation=(0.1, 0.3, 0.5, 0.7))
PARTS = {
    "verster-2": Part("Verster's Figure 2: two runs, and the warm-up", OUTCOME_MODELS, 3, [{}], measure_runs, figure_2),
    "verster-3": Part("Verster's Figure 3A: the cut, and ROC curves", METHODS, 100, [{}], measure, figure_3),
    "verster-4": Part("Verster's Figure 4: contributors and samples", METHODS[:3], 20, SIZES, measure, figure_4),
    "verster-5": Part("Verster's Figure 5: correlated non-contributors", METHODS, 20, CORRELATIONS, measure, figure_5),
}
