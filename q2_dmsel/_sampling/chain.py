"""One chain: its state, its generator and what it has recorded."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np

from .._models.base import Columns, Model, State

# Records kept over all chains. Each series also has a budget of values, so that a large fit stays bounded.
MOST_DRAWS, DRAW_BUDGET = 1024, 32_000_000
MOST_BATCHES, BATCH_BUDGET = 128, 32_000_000
CALL_SECONDS = 0.05  # how long a kernel runs before Python looks for a request to stop


@dataclass(frozen=True)
class Series:
    """Records taken every `stride` sweeps. The stride doubles as a run grows, so their number is bounded."""

    capacity: int
    stride: int = 1
    records: list[Columns] = field(default_factory=list)

    def with_room_for(self, sweeps: int) -> "Series":
        series = self
        while sweeps // series.stride > series.capacity:
            series = replace(series, stride=2 * series.stride, records=series.records[1::2])
        return series

    def stacked(self) -> Columns:
        names = self.records[0] if self.records else ()
        return {name: np.array([record[name] for record in self.records]) for name in names}


@dataclass
class Chain:
    """`series` holds "draws", "traces" and "totals": the tallies so far, whose differences are batch sums."""

    state: State
    generator: np.random.BitGenerator
    series: dict[str, Series]
    warmed: int = 0
    sweeps: int = 0

    @classmethod
    def start(cls, model: Model, seed: np.random.SeedSequence, chains: int, shares: int) -> "Chain":
        """Start one of `chains` chains, of one of `shares` models that divide the budgets."""
        generator = np.random.SFC64(seed)
        state = model.start(np.random.Generator(generator))

        def series(most: int, budget: int, record: Columns) -> Series:
            affordable = budget // (shares * sum(values.size for values in record.values()))
            return Series(capacity=max(8, min(most, affordable) // chains))

        return cls(
            state,
            generator,
            {
                "draws": series(MOST_DRAWS, DRAW_BUDGET, _draw(model, state)),
                "traces": Series(capacity=max(32, MOST_DRAWS // chains)),
                "totals": series(MOST_BATCHES, BATCH_BUDGET, _totals(model, state)),
            },
        )

    def with_room_for(self, sweeps: int) -> "Chain":
        return replace(self, series={name: series.with_room_for(sweeps) for name, series in self.series.items()})

    def fork(self) -> "Chain":
        """Copy what a worker needs to go on. The original stays whole if the worker is lost or interrupted."""
        empty = {name: replace(series, records=[]) for name, series in self.series.items()}
        return replace(self, state=copy.deepcopy(self.state), generator=copy.deepcopy(self.generator), series=empty)

    def joined(self, fork: "Chain") -> "Chain":
        """Return the chain that results from a fork's work."""
        series = {name: replace(s, records=s.records + fork.series[name].records) for name, s in self.series.items()}
        return replace(fork, series=series)


def advance(
    model: Model, chain: Chain, warmup: int, target: int, seconds: float = math.inf, stop: Event | None = None
) -> Chain:
    """Run a chain until it has kept `target` sweeps, `seconds` have passed or `stop` is set."""
    if stop and stop.is_set():
        return chain
    kernel = model.kernel(chain.state, chain.generator)
    recorders = [(series, _RECORDERS[name]) for name, series in chain.series.items()]
    stride = min(series.stride for series in chain.series.values())  # strides are powers of two
    began, done, most = time.perf_counter(), 0, 1
    while chain.sweeps < target:
        if chain.warmed < warmup:
            step = min(most, warmup - chain.warmed)
            kernel.warm_up(step)
            chain.warmed += step
        else:
            step = min(most, target - chain.sweeps, stride - chain.sweeps % stride)
            kernel.advance(step)
            chain.sweeps += step
            for series, record in recorders:
                if chain.sweeps % series.stride == 0:
                    series.records.append(record(model, chain.state))
        done += step
        elapsed = time.perf_counter() - began
        if elapsed > seconds or (stop and stop.is_set()):
            break
        most = math.ceil(done * CALL_SECONDS / (elapsed + 1e-6))
    return chain


def _draw(model: Model, state: State) -> Columns:
    return {name: np.array(values, np.float32) for name, values in model.draw(state).items()}


def _trace(model: Model, state: State) -> Columns:
    return {name: np.array(value, np.float64) for name, value in model.trace(state).items()}


def _totals(model: Model, state: State) -> Columns:
    return {"evidence": state["evidence"].astype(np.float32), "moments": state["moments"][:, :2].astype(np.float32)}


_RECORDERS: dict[str, Callable[[Model, State], Columns]] = {"draws": _draw, "traces": _trace, "totals": _totals}
