"""Tables 1 and 2 and the ROC curves of Wadsworth et al. (2017), BMC Bioinformatics 18:94."""

import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from methods import AT_FDR, COUNT_MODELS, FALSE_RATES, scored, selections
from output import by_method, draw_roc, markdown, mean, means, name, picture
from parts import Part, Row, Trial, grid

import q2_dmsel as dmsel

OVERDISPERSIONS, INCLUSIONS, SLABS = (0.01, 0.1), (0.005, 0.01, 0.05), (1, 10, 100)
DIGITS = {"mcc": 3, "fnr": 3, "fpr": 4, "accuracy": 4}

# The paper's MCC, FNR, FPR and accuracy: overall, and by taxon.
TABLE_1 = {
    0.01: {
        "DMBVS": ((0.93, 0.05, 0.00, 1.00), (0.89, 0.00, 0.05, 0.96)),
        "CORTEST": ((0.73, 0.31, 0.00, 1.00), (0.85, 0.02, 0.06, 0.95)),
        "MAPBL": ((0.64, 0.10, 0.01, 0.99), (0.66, 0.46, 0.01, 0.91)),
        "C&L": ((0.67, 0.12, 0.01, 0.99), (0.50, 0.43, 0.09, 0.85)),
    },
    0.1: {
        "DMBVS": ((0.72, 0.39, 0.00, 1.00), (0.73, 0.24, 0.05, 0.92)),
        "CORTEST": ((0.56, 0.63, 0.00, 1.00), (0.70, 0.37, 0.02, 0.92)),
        "MAPBL": ((0.42, 0.58, 0.01, 0.99), (0.40, 0.73, 0.01, 0.86)),
        "C&L": ((0.54, 0.28, 0.01, 0.99), (0.38, 0.52, 0.12, 0.81)),
    },
}
# The paper's columns: each slab variance within each prior inclusion.
TABLE_2 = {
    0.01: {
        "mcc": (0.69, 0.93, 0.96, 0.69, 0.93, 0.95, 0.69, 0.93, 0.95),
        "fnr": (0.02, 0.04, 0.08, 0.02, 0.05, 0.09, 0.02, 0.05, 0.08),
        "fpr": (0.01, 0.00, 0.00, 0.01, 0.00, 0.00, 0.01, 0.00, 0.00),
        "auc": (1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00, 1.00),
    },
    0.1: {
        "mcc": (0.53, 0.73, 0.72, 0.53, 0.73, 0.71, 0.52, 0.73, 0.72),
        "fnr": (0.26, 0.37, 0.46, 0.26, 0.37, 0.47, 0.26, 0.37, 0.47),
        "fpr": (0.01, 0.00, 0.00, 0.01, 0.00, 0.00, 0.01, 0.00, 0.00),
        "auc": (0.96, 0.96, 0.93, 0.96, 0.96, 0.93, 0.95, 0.95, 0.93),
    },
}


def measure(trial: Trial, overdispersion: float, **priors: float) -> Iterator[Row]:
    table, metadata, truth = dmsel.simulate("wadsworth", overdispersion=overdispersion, random_seed=trial.seed)
    for rule, selection in selections(trial, table, metadata, threshold=0.5, test_level=0.05, **priors).items():
        yield {"rule": rule} | scored(selection, truth)


def measure_as_dmbvs(trial: Trial, overdispersion: float, slab_variance: float) -> Iterator[Row]:
    """Fit with the prior that the paper's program in effect has.

    It proposes an effect from the slab and leaves that density out of the ratio, in which m cancels too. So an
    included effect has the weight N(0, r²)², which is N(0, r² / 2) with prior odds of 1 / sqrt(4π r²).
    """
    inclusion = 1 / (1 + math.sqrt(4 * math.pi * slab_variance))
    for row in measure(trial, overdispersion, prior_inclusion=inclusion, slab_variance=slab_variance / 2):
        yield row | {"effective_inclusion": inclusion}


def table_1(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    results = results[results["rule"] != AT_FDR]
    for level, (title, prefix) in enumerate({"Overall": "", "By taxon": "taxon_"}.items()):
        rows = []
        for psi, scenario in results.groupby("overdispersion"):
            rows += [{"ψ": psi} | row | means(runs, DIGITS | {"auc": 3}, prefix) for row, runs in by_method(scenario)]
            rows += [
                {"ψ": psi, "Method": f"Paper: {method}", "Replicates": 30}
                | {name(measure): f"{value:.2f}" for measure, value in zip(DIGITS, values[level])}
                for method, values in TABLE_1[psi].items()
            ]
        yield f"{title}:\n\n{markdown(rows)}"
    with picture(folder / "wadsworth-roc.png", 1, len(OVERDISPERSIONS)) as panels:
        for axes, (psi, scenario) in zip(panels.flat, results.groupby("overdispersion")):
            draw_roc(axes, scenario, [*COUNT_MODELS, "spearman"])
            axes.set(title=f"ψ = {psi}", xscale="log", xlim=(FALSE_RATES[1], 1))


def table_2(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    groups = results[results["rule"] != AT_FDR].groupby(["overdispersion", "prior_inclusion", "slab_variance"])
    yield "The paper's figures are in brackets.\n\n" + markdown(
        {"ψ": psi, "m": inclusion, "r²": slab} | _beside_table_2(runs, psi, inclusion, slab)
        for (psi, inclusion, slab), runs in groups
    )


def table_2_as_dmbvs(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    groups = results[results["rule"] != AT_FDR].groupby(["overdispersion", "slab_variance"])
    yield "The paper's figures for m = 0.01 are in brackets.\n\n" + markdown(
        {"ψ": psi, "r²": slab, "m in effect": f"{runs['effective_inclusion'].iloc[0]:.3f}"}
        | _beside_table_2(runs, psi, 0.01, slab)
        | {"FPR by taxon": mean(runs["taxon_fpr"], 3)}
        for (psi, slab), runs in groups
    )


def _beside_table_2(runs: pd.DataFrame, psi: float, inclusion: float, slab: float) -> Row:
    column = INCLUSIONS.index(inclusion) * len(SLABS) + SLABS.index(slab)
    return {
        name(measure): f"{mean(runs[measure], DIGITS.get(measure, 3))} ({values[column]:.2f})"
        for measure, values in TABLE_2[psi].items()
    }


PARTS = {
    "wadsworth-1": Part(
        "Wadsworth's Table 1 and ROC curves",
        [*COUNT_MODELS, "spearman"],
        30,
        grid(overdispersion=OVERDISPERSIONS),
        measure,
        table_1,
    ),
    "wadsworth-2": Part(
        "Wadsworth's Table 2",
        ["dm"],
        30,
        grid(overdispersion=OVERDISPERSIONS, prior_inclusion=INCLUSIONS, slab_variance=SLABS),
        measure,
        table_2,
    ),
    "wadsworth-dmbvs": Part(
        "Wadsworth's Table 2, with the prior that its program in effect has",
        ["dm"],
        30,
        grid(overdispersion=OVERDISPERSIONS, slab_variance=SLABS),
        measure_as_dmbvs,
        table_2_as_dmbvs,
    ),
}
