"""Check `calibrate` on noise and on true effects, and `power` against samples that it has not seen.

Usage: python benchmarks/trust.py noise | signal | power TABLE METADATA SUBJECT_COLUMN [REPLICATES]
"""

import sys
import warnings
from pathlib import Path

import biom
import numpy as np
import pandas as pd

import q2_dmsel as dmsel

RAT = Path(__file__).parent.parent / "data" / "rat" / "table.biom"
SEEDS = range(10)
FEATURES, SMALL_PILOT, SIZES, FOLDS = 120, 40, [50, 100], [2.0, 6.0]


def noise() -> None:
    """Count the discoveries of dm on the rat table with 20 covariates of noise."""
    table = biom.load_table(str(RAT))
    for seed in SEEDS:
        covariates = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(table.ids()), 20)), table.ids())
        posterior = dmsel.fit(table, covariates.add_prefix("x"), ".", model="dm", draws=1000, random_seed=seed)
        before, after = (
            dmsel.select(fitted)["selected"].sum()
            for fitted in (posterior, dmsel.calibrate(posterior, random_seed=seed))
        )
        print(f"seed {seed}: {before} discoveries, {after} after calibrate", flush=True)


def signal() -> None:
    """Count the true and false discoveries of dm on Wadsworth's simulation."""
    totals = np.zeros((2, 2), int)
    for seed in SEEDS:
        table, metadata, truth = dmsel.simulate("wadsworth", random_seed=seed)
        posterior = dmsel.fit(table, metadata, ".", model="dm", draws=1000, random_seed=seed)
        for total, fitted in zip(totals, (posterior, dmsel.calibrate(posterior, random_seed=seed))):
            scores = dmsel.score(dmsel.select(fitted), truth)
            total += scores.loc["overall", ["true_positives", "false_positives"]].to_numpy(int)
    print("true and false discoveries: {} and {}; after calibrate, {} and {}".format(*totals.ravel()))


def power(table: str, metadata: str, subject: str, replicates: str = "15") -> None:
    """Predict from half of a study's subjects, and from a few of those; then implant into the other half."""
    counts, rng = biom.load_table(table).to_dataframe(dense=True).T, np.random.default_rng(0)
    counts = counts[(counts > 0).sum().nlargest(FEATURES).index]
    subjects = pd.read_csv(metadata, sep="\t", index_col=0, dtype=str)[subject]
    samples = subjects[rng.permutation(counts.index[counts.sum(axis=1) >= 500])].drop_duplicates().index
    pilot, other = counts.loc[samples[::2]], counts.loc[samples[1::2]]
    print(f"{len(pilot)} subjects in the pilot and {len(other)} in the other half")
    options = {"effect_sizes": FOLDS, "associations": FEATURES // 10, "replicates": int(replicates)}
    predicted = [
        dmsel.power(pilot, sample_sizes=SIZES, **options),
        dmsel.power(pilot[:SMALL_PILOT], sample_sizes=SIZES[-1], **options),
    ]
    rows = pd.concat(predicted)[["samples", "source", "effect_size", "power", "power_error", "fdr"]]
    found = [
        {"samples": size, "effect_size": fold, **_implanted(other, size, fold, int(replicates))}
        for size in SIZES
        for fold in FOLDS
    ]
    print(rows.merge(pd.DataFrame(found)).round(3).to_string(index=False))


def _implanted(counts: pd.DataFrame, samples: int, fold: float, replicates: int) -> dict[str, float]:
    scores = []
    for seed in range(replicates):
        settings = {"samples": samples, "effect_size": fold, "associations": FEATURES // 10}
        table, metadata, truth = dmsel.simulate("implant", counts, random_seed=seed, **settings)
        posterior = dmsel.fit(table, metadata, "group", chains=1, draws=500, random_seed=seed)
        scores.append(dmsel.score(dmsel.select(posterior), truth).loc["overall"])
    runs = pd.DataFrame(scores)
    return {"other_power": runs["tpr"].mean(), "other_error": runs["tpr"].sem(), "other_fdr": runs["fdr"].mean()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", dmsel.UnsettledWarning)
    checks = {"noise": noise, "signal": signal, "power": power}
    if len(sys.argv) < 2 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    checks[sys.argv[1]](*sys.argv[2:])
