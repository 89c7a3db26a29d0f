"""Handing a study to another program, and taking back its runs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import q2_dmsel as dmsel

from ..measure import command

DRIVERS = Path(__file__).resolve().parent / "drivers"
UNFILTERED = {"min_prevalence": 0, "min_depth": 0}  # so that every program sees the same table


class Runs(NamedTuple):
    seconds: np.ndarray  # of CPU, for each run
    estimates: np.ndarray  # runs x quantities


def counts_of(study: dmsel.Simulation) -> pd.DataFrame:
    return study.table.to_dataframe(dense=True).T.astype(int)


def drive(interpreter: Path, driver: str, study: dmsel.Simulation, *arguments: object) -> Runs:
    counts_of(study).to_csv("counts.tsv", sep="\t")
    study.metadata.to_csv("metadata.tsv", sep="\t")
    command(interpreter, DRIVERS / driver, *arguments)
    rows = np.loadtxt("runs.txt", ndmin=2)
    return Runs(rows[:, 0], rows[:, 1:])
