"""The posterior predictive check of the count models: do tables drawn from the fit look like the real one?"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from .base import Columns, State

MOST_REPLICATES, LEAST_REPLICATES = 20, 8
_CELL_BUDGET = 4_000_000  # simulated cells, past which a large table gets fewer replicates


def predictive_check(
    counts: np.ndarray, states: Sequence[State], replicate: Callable[[State, np.random.Generator], np.ndarray]
) -> Columns:
    """Compare each feature's share of zeros and its spread with those of tables drawn from the chains' last states.

    `replicate` draws a samples x features table. The spread is the standard deviation of log(1 + count), with every
    sample scaled to the median depth. The bounds are two standard deviations of the replicates.
    """
    rng = np.random.default_rng(0)
    number = int(np.clip(_CELL_BUDGET // counts.size, LEAST_REPLICATES, MOST_REPLICATES))
    depth = float(np.median(counts.sum(axis=1)))
    simulated = np.array([_statistics(replicate(states[k % len(states)], rng), depth) for k in range(number)])
    means, margins = simulated.mean(axis=0), 2 * simulated.std(axis=0, ddof=1)
    columns: Columns = {}
    for name, most, seen, mean, margin in zip(
        ("zeros", "spread"), (1, np.inf), _statistics(counts, depth), means, margins
    ):
        columns |= {
            f"observed_{name}": seen,
            f"fitted_{name}": mean,
            f"fitted_{name}_low": (mean - margin).clip(0),
            f"fitted_{name}_high": np.minimum(mean + margin, most),
        }
    return columns


def draw_dirichlet(shapes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw shares for each row, from gamma variates on the log scale: those of a small shape underflow."""
    logs = np.log(rng.standard_gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes
    return special.softmax(logs, axis=1)


def _statistics(counts: np.ndarray, depth: float) -> tuple[np.ndarray, np.ndarray]:
    scaled = counts * (depth / counts.sum(axis=1, keepdims=True).clip(1))
    return (counts == 0).mean(axis=0), np.log1p(scaled).std(axis=0)
