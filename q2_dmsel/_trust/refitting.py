"""Short fits, of which `calibrate` and `power` run many."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._design.study import Study
from .._fitting import fit_study
from .._options import Resources
from .._results.posterior import Posterior


def refit(
    study: Study, model: str, options: Mapping[str, Any], rng: np.random.Generator, resources: Resources
) -> Posterior:
    """Fit with chains that are seeded from `rng`."""
    return fit_study(study, model, {**options, "random_seed": int(rng.integers(2**63))}, resources)
