"""Runs as plain arrays, for a checkpoint or for the store. Nothing is pickled."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._errors import InputError
from .._models.base import Columns, Model
from .chain import Chain, Series
from .runner import Run


def pack(runs: Sequence[Run], leave_out: tuple[str, ...] = ()) -> Columns:
    """Flatten runs into named arrays. The series in `leave_out` keep their strides, but not their records."""
    arrays: Columns = {}
    manifest = []
    for number, run in enumerate(runs):
        described = []
        for index, chain in enumerate(run.chains):
            parts = {name: series.stacked() for name, series in chain.series.items() if name not in leave_out}
            for part, columns in (parts | {"state": chain.state}).items():
                arrays |= {f"{number}/{index}/{part}/{name}": values for name, values in columns.items()}
            series = {name: [series.capacity, series.stride] for name, series in chain.series.items()}
            counters = {"warmed": chain.warmed, "sweeps": chain.sweeps}
            described.append({"generator": chain.generator.state, "series": series, **counters})
        manifest.append({"warmup": run.warmup, "target": run.target, "chains": described})
    return arrays | {"manifest": np.array(json.dumps(manifest, default=np.ndarray.tolist))}


def unpack(arrays: Mapping[str, np.ndarray], models: Sequence[Model]) -> list[Run]:
    parts: dict[str, Columns] = {}
    for key in arrays:
        part, _, name = key.rpartition("/")
        parts.setdefault(part, {})[name] = arrays[key]
    runs = []
    for number, (model, described) in enumerate(zip(models, json.loads(str(arrays["manifest"])), strict=True)):
        chains = [_chain(chain, parts, f"{number}/{index}") for index, chain in enumerate(described["chains"])]
        # A kernel does not check bounds, so it must never see a state of another layout.
        expected = _layout(model.start(np.random.default_rng(0)))
        if any(_layout(chain.state) != expected for chain in chains):
            raise InputError("This run was made by a version of q2-dmsel with another sampler. Fit it again.")
        runs.append(Run(model, chains, described["warmup"], described["target"]))
    return runs


def with_records(series: Series, columns: Columns) -> Series:
    return replace(series, records=[dict(zip(columns, values)) for values in zip(*columns.values())])


def _chain(described: dict[str, Any], parts: dict[str, Columns], prefix: str) -> Chain:
    generator = np.random.SFC64(0)
    generator.state = described["generator"]
    series = {
        name: with_records(Series(capacity, stride), parts.get(f"{prefix}/{name}", {}))
        for name, (capacity, stride) in described["series"].items()
    }
    return Chain(parts[f"{prefix}/state"], generator, series, described["warmed"], described["sweeps"])


def _layout(state: Columns) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    return {name: (values.shape, values.dtype) for name, values in state.items()}
