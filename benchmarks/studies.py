"""Simulated studies of any shape, for any model, as files in the present folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import q2_dmsel as dmsel
from q2_dmsel._models import COUNT_MODELS, OUTCOME_MODELS

from .measure import apart

MODELS = list(COUNT_MODELS | OUTCOME_MODELS)
SEED = 20_270


class Shape(NamedTuple):
    samples: int
    taxa: int
    covariates: int = 5

    def __str__(self) -> str:
        return f"{self.samples:,} × {self.taxa:,}"


SIZES = {"small": Shape(100, 100), "large": Shape(500, 1000)}


def simulation(model: str, shape: Shape) -> dict[str, Any]:
    """Return options for `simulate`. Depth and precision grow with the taxa, so the share of zeros stays the same."""
    common = {"samples": shape.samples, "features": shape.taxa, "random_seed": SEED}
    if model in OUTCOME_MODELS:
        return {"generator": "verster", "depth": 1000 * shape.taxa, "associations": 10, **common}
    counts = {"depth": 30 * shape.taxa, "overdispersion": 0.5 / shape.taxa, "covariates": shape.covariates}
    return {"generator": "wadsworth", **counts, **common}


@dataclass(frozen=True)
class Study:
    """A count model selects among the covariates, and an outcome model adjusts for them."""

    model: str
    shape: Shape

    @classmethod
    def simulated(cls, model: str, shape: Shape) -> "Study":
        study = cls(model, shape)
        if not Path(study.inputs["table"]).exists():
            apart(study._write)
        return study

    @property
    def has_outcome(self) -> bool:
        return self.model in OUTCOME_MODELS

    @property
    def action(self) -> str:
        return "fit_outcome" if self.has_outcome else "fit"

    @property
    def inputs(self) -> dict[str, str]:
        stem = "-".join(map(str, [self.action, *self.shape]))
        return {"table": f"{stem}.biom", "metadata": f"{stem}.tsv"}

    @property
    def options(self) -> dict[str, Any]:
        terms = {"outcome": "outcome", "adjust": " + ".join(self._covariates)} if self.has_outcome else {"formula": "."}
        return {**self.inputs, **terms, "model": self.model, "min_prevalence": 0}

    def fit(self, **options: Any) -> dmsel.Posterior:
        return getattr(dmsel, self.action)(**self.options, progress=False, **options)

    @property
    def _covariates(self) -> list[str]:
        return [f"x{number}" for number in range(self.shape.covariates)]

    def _write(self) -> None:
        metadata = dmsel.simulate(**simulation(self.model, self.shape), output_table=self.inputs["table"]).metadata
        if self.has_outcome:
            metadata[self._covariates] = np.random.default_rng(SEED).normal(size=(len(metadata), self.shape.covariates))
        metadata.to_csv(self.inputs["metadata"], sep="\t")


def load_libraries(models: list[str]) -> None:
    """Fit and report a tiny study, so that no later call is charged for an import."""
    for model in models:
        posterior = Study.simulated(model, Shape(30, 30)).fit(chains=1, warmup=2, draws=8, output="tiny.h5")
    dmsel.summarize(posterior, "tiny.html")
