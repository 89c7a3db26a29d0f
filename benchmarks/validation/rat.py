"""The rat study of Verster et al. (2022): butyrate against OTUs, genera and families."""

from collections.abc import Iterator
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from methods import OUTCOME_MODELS, fit
from output import markdown, mean, picture
from parts import Part, Row, Trial, grid
from verster import CUT, RAT

import q2_dmsel as dmsel

LEVELS = {"OTU": None, "genus": "genus", "family": "family"}
BUTYRATE_FAMILIES = "Lachnospiraceae|Ruminococcaceae"
COLUMNS = {
    "passed": f"p ≥ {CUT}",
    "positive": "Positive",
    "abundant": "Above 0.1% of reads",
    "producers": "In the two families",
    "selected": "Selected at FDR 0.1",
}
PAPER = [
    {"Level": "OTU", "Features": 469, f"p ≥ {CUT}": 47, "Positive": 31, "Above 0.1% of reads": 8}
    | {"In the two families": "most"},
    {"Level": "genus", f"p ≥ {CUT}": 11},
]


def measure(trial: Trial, level: str, shuffled: bool) -> Iterator[Row]:
    """Fit with chains four times as long, since there are few fits and their single features are read."""
    table, metadata = biom.load_table(str(RAT / "table.biom")), pd.read_csv(RAT / "metadata.tsv", sep="\t", index_col=0)
    if shuffled:
        metadata["butyric"] = np.random.default_rng(trial.seed).permutation(metadata["butyric"])
    posterior = fit(trial, table, metadata, taxonomy=RAT / "taxonomy.tsv", level=LEVELS[level], draws=4 * trial.draws)
    study, rows = posterior.study, dmsel.select(posterior).set_index("feature_id")
    rows = rows.loc[list(study.feature_ids)].assign(
        share=(study.counts / study.counts.sum(axis=1, keepdims=True)).mean(axis=0), lineage=list(study.lineages)
    )
    rows["coefficient"] = rows["probability"] * rows["effect"] / metadata["butyric"].std(ddof=0)
    passed = rows[rows["probability"] >= CUT]
    yield {
        "features": len(rows),
        "passed": len(passed),
        "positive": (passed["direction"] > 0).sum(),
        "abundant": (passed["share"] > 0.001).sum(),
        "producers": passed["lineage"].str.contains(BUTYRATE_FAMILIES).sum(),
        "selected": rows["selected"].sum(),
    } | {key: rows[key].tolist() for key in ("taxon", "share", "probability", "coefficient")}


def report(results: pd.DataFrame, folder: Path) -> Iterator[str]:
    real, rows = results[~results["shuffled"]], []
    for (method, level), runs in results.groupby(["method", "level"], sort=False):
        own, noise = runs[~runs["shuffled"]], runs[runs["shuffled"]]
        rows.append(
            {"Method": f"`{method}`", "Level": level, "Features": own["features"].iloc[0]}
            | {title: mean(own[key], 1) for key, title in COLUMNS.items()}
            | {f"p ≥ {CUT}, butyrate shuffled": mean(noise["passed"], 1)}
        )
    yield markdown(rows + [{"Method": "Paper: BRACoD"} | row for row in PAPER])
    averaged = {key: _averaged(runs) for key, runs in real.groupby(["method", "level"], sort=False)}
    yield "Taxa that reach the cut, with their probability and share of the reads:\n\n" + markdown(
        {"Method": f"`{method}`", "Level": level, "Taxa": _listed(taxa)}
        for (method, level), taxa in averaged.items()
        if LEVELS[level]
    )
    method = real["method"].iloc[0]
    with picture(folder / "verster-rat.png", 1, len(LEVELS), sharey=True) as panels:
        for axes, level in zip(panels.flat, LEVELS):
            axes.plot("coefficient", "probability", ".", data=averaged[method, level], label=method)
            axes.axhline(CUT, color="grey", linestyle=":")
            axes.set(title=level, xlabel="Mean coefficient", ylabel="Probability", ylim=(0, 1.02))


def _averaged(runs: pd.DataFrame) -> pd.DataFrame:
    columns = {key: np.mean(runs[key].tolist(), axis=0) for key in ("share", "probability", "coefficient")}
    return pd.DataFrame(columns, runs["taxon"].iloc[0])


def _listed(taxa: pd.DataFrame) -> str:
    passed = taxa[taxa["probability"] >= CUT].sort_values("probability", ascending=False)
    return ", ".join(f"{row.Index} ({row.probability:.2f}, {row.share:.2%})" for row in passed.itertuples()) or "None"


PARTS = {
    "rat": Part(
        "Verster's rat study and Figure 3B",
        OUTCOME_MODELS,
        5,
        grid(level=list(LEVELS), shuffled=(False, True)),
        measure,
        report,
    )
}
