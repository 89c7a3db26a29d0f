"""Noise and implanted effects in real tables. Groups and outcomes are drawn at random, so no metadata is needed."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from methods import COUNT_MODELS, OUTCOME_MODELS, scored, selections
from output import by_method, markdown, mean
from parts import Part, Row, Trial, grid
from verster import CUT

import q2_dmsel as dmsel

MOST_FEATURES, MOST_SAMPLES, LEAST_SAMPLES, LEAST_DEPTH, LEAST_PREVALENCE = 120, 120, 40, 500, 0.1
FOLDS, SLOPES = [2.0, 4.0, 8.0], [0.3, 0.5, 1.0]
DESIGNS: dict[str, Row] = {
    "Random groups": {"generator": "implant", "associations": 0},
    "Abundance": {"generator": "implant"},
    "Prevalence": {"generator": "implant", "part": "prevalence"},
    "Noise outcome": {"generator": "implant-outcome", "associations": 0},
    "Contributors": {"generator": "implant-outcome"},
}


def read_tables(folder: Path) -> dict[str, biom.Table]:
    """Return the most prevalent features in the deep samples of each study that has enough of them."""
    tables = {}
    for path in sorted(folder.glob("*/table.biom")):
        table = biom.load_table(str(path))
        table.filter(table.ids()[table.sum("sample") >= LEAST_DEPTH])
        present = pd.Series(table.nonzero_counts("observation"), table.ids("observation"))
        table.filter(present[present >= LEAST_PREVALENCE * table.length()].nlargest(MOST_FEATURES).index, "observation")
        table.filter(table.ids()[table.sum("sample") >= LEAST_DEPTH])
        if table.length() >= LEAST_SAMPLES:
            tables[path.parent.name] = table
    return tables


def _seeded(trial: Trial, study: str) -> Trial:
    """Give each table seeds of its own, so that their runs are independent."""
    return Trial(trial.method, int(np.random.default_rng([trial.seed, *study.encode()]).integers(2**31)), trial.draws)


def measure(tables: Mapping[str, biom.Table], trial: Trial, study: str, design: str) -> Iterator[Row]:
    trial, samples = _seeded(trial, study), min(tables[study].length(), MOST_SAMPLES)
    table, metadata, truth = dmsel.simulate(
        template=tables[study], samples=samples, random_seed=trial.seed, **DESIGNS[design]
    )
    for rule, selection in selections(trial, table, metadata, CUT if trial.method == "bracod" else None).items():
        scores = scored(selection, truth)
        yield {"rule": rule, "tpr": scores["tpr"], "fdr": scores["fdr"]}


def report(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    rows = []
    for row, runs in by_method(results):
        for design, chosen in runs.groupby("design", sort=False):
            if "associations" in DESIGNS[design]:
                row[f"{design}: any discovery"] = mean(chosen["fdr"])
            else:
                row |= {f"{design}: found": mean(chosen["tpr"]), f"{design}: FDR": mean(chosen["fdr"])}
        rows.append(row)
    yield f"Replicates are for each of {', '.join(results['study'].unique())}.\n\n{markdown(rows)}"
    yield "Found and FDR, by table:\n\n" + markdown(
        row | {study: f"{own['tpr'].mean():.2f}, {own['fdr'].mean():.2f}" for study, own in runs.groupby("study")}
        for row, runs in by_method(results[results["design"].isin(["Abundance", "Contributors"])])
    )


def measure_power(tables: Mapping[str, biom.Table], trial: Trial, study: str) -> Iterator[Row]:
    """Ask `power` for its least number of studies, two; the errors come from the spread over calls."""
    result = dmsel.power(
        tables[study],
        model=trial.method,
        sample_sizes=min(tables[study].length(), MOST_SAMPLES),
        effect_sizes=FOLDS if trial.method in COUNT_MODELS else SLOPES,
        replicates=2,
        draws=trial.draws,
        random_seed=_seeded(trial, study).seed,
        threads=1,
        progress=False,
    )
    yield from result[["unit", "effect_size", "power", "fdr"]].to_dict("records")


def report_power(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    yield "Power at each effect size, and the FDR over all:\n\n" + markdown(
        {"Method": f"`{method}`", "Studies per size": 2 * len(runs) // len(FOLDS)}
        | {"Effects": f"{unit}: {', '.join(f'{size:g}' for size in runs['effect_size'].unique())}"}
        | dict(zip(["Small", "Medium", "Large"], runs.groupby("effect_size")["power"].agg(mean)))
        | {"FDR": mean(runs.groupby(["study", "seed"])["fdr"].mean())}
        for (method, unit), runs in results.groupby(["method", "unit"], sort=False)
    )


def parts(tables: Mapping[str, biom.Table]) -> dict[str, Part]:
    studies, designs, implanted = list(tables), list(DESIGNS), partial(measure, tables)
    return {
        "real-groups": Part(
            "Real tables: two groups",
            [*COUNT_MODELS, "clr-t-test", "ancom-bc"],
            5,
            grid(study=studies, design=designs[:3]),
            implanted,
            report,
        ),
        "real-outcome": Part(
            "Real tables: an outcome",
            [*OUTCOME_MODELS, "clr-lasso", "spearman"],
            5,
            grid(study=studies, design=designs[3:]),
            implanted,
            report,
        ),
        "real-power": Part(
            "Real tables: power by effect size",
            COUNT_MODELS + OUTCOME_MODELS,
            1,
            grid(study=studies),
            partial(measure_power, tables),
            report_power,
        ),
    }
