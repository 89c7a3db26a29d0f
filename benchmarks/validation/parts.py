"""A part of the validation: what it fits, and where its results are kept."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

Row = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """One method on one study. The seed makes the study too, so all methods meet the same ones."""

    method: str
    seed: int
    draws: int


@dataclass(frozen=True)
class Part:
    """`measure` takes a trial and a condition's items. `report` draws into a folder and yields Markdown."""

    title: str
    methods: Sequence[str]
    replicates: int
    conditions: Sequence[Row]
    measure: Callable[..., Iterator[Row]]
    report: Callable[[pd.DataFrame, Path], Iterator[str]]

    def run(self, method: str, seeds: range, draws: int, folder: Path) -> None:
        """Replace the method's results in the folder."""
        start = time.process_time()
        rows = [
            {"method": method, "seed": seed, "draws": draws} | condition | row
            for condition, seed in product(self.conditions, seeds)
            for row in self.measure(Trial(method, seed, draws), **condition)
        ]
        folder.mkdir(parents=True, exist_ok=True)
        results = pd.DataFrame(rows).assign(seconds=time.process_time() - start)
        results.to_json(folder / f"{method}.json", orient="records")

    def results(self, folder: Path) -> pd.DataFrame:
        """Return the results of every method that has any."""
        paths = [folder / f"{method}.json" for method in self.methods]
        frames = [pd.read_json(path, dtype=False, precise_float=True) for path in paths if path.exists()]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def grid(**values: Sequence[Any]) -> list[Row]:
    return [dict(zip(values, chosen)) for chosen in product(*values.values())]
