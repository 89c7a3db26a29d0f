"""What a model provides, so that sampling, the store, selection and the report need not know which it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from .._design.study import Study

State = dict[str, np.ndarray]
Columns = dict[str, np.ndarray]


class Kernel(Protocol):
    """One chain's sampler. It works in place on the arrays of a `State`.

    Everything that affects later sweeps is in that state or is recomputed from it bit for bit, so a run gives the
    same result however it is split among calls and kernel objects.
    """

    def warm_up(self, sweeps: int) -> None:
        """Sweep and adapt the proposals, without the GIL."""

    def advance(self, sweeps: int) -> None:
        """Sweep with fixed proposals and add each sweep to the tallies, without the GIL."""


@dataclass
class Findings:
    """What a model reports beyond probabilities and effects."""

    associations: Columns = field(default_factory=dict)  # features x contrasts; may replace "direction"
    terms: Columns = field(default_factory=dict)
    features: Columns = field(default_factory=dict)  # features x terms, or features alone for the whole study
    samples: Columns = field(default_factory=dict)  # samples x terms, NaN where a sample was not used


class Model(ABC):
    """One posterior to sample: a count model of a whole study, or an outcome model of one outcome.

    A model is read-only once built, is shared by its chains' threads, and can be pickled for a cluster.

    Two arrays of the state are sums over the sweeps of `advance`:

    - "evidence", of any shape: what `probability` needs. By default features x terms, the inclusion probability.
    - "moments", effects x 3 x features x contrasts: for each name in `effects`, the probability w that it is not
      zero, w times its mean and w times its mean square, in the user's units (see _ext/tally.pxd).
    """

    description: ClassVar[str]  # for the methods paragraph: "a Dirichlet-multinomial regression with ..."
    citations: ClassVar[tuple[str, ...]] = ()  # keys of citations.bib
    caution: ClassVar[str] = ""  # what its users should know before they report a result
    prior_defaults: ClassVar[Mapping[str, Any]] = {}  # the fields of `Priors` or `OutcomePriors` that it takes
    effects: ClassVar[tuple[str, ...]] = ("effect",)
    warmup: ClassVar[int] = 500
    first_check: ClassVar[int] = 256  # sweeps per chain before the diagnostics are first looked at
    longest: ClassVar[int] = 50_000  # sweeps per chain, by default
    cell_sweeps: ClassVar[float] = np.inf  # cells of the table x sweeps at which a default chain stops
    # The axes of each array of `draw`. An outcome model gives each a "term" or "contrast" axis, to join outcomes on.
    draw_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {"effect": ("feature", "contrast")}

    terms: list[str]
    contrasts: list[str]
    contrast_terms: np.ndarray

    def __init__(self, study: Study, priors: Mapping[str, Any]) -> None:
        self.study, self.priors = study, priors
        design = study.selectable
        self.terms, self.contrasts, self.contrast_terms = design.terms, design.contrasts, design.contrast_terms

    @classmethod
    def for_study(cls, study: Study, priors: Mapping[str, Any]) -> Sequence["Model"]:
        """Return the independent posteriors of a study."""
        return [cls(study, priors)]

    @property
    def most_sweeps(self) -> int:
        """The default cap on a chain's length."""
        return int(np.clip(self.cell_sweeps / self.study.counts.size, 1_000, self.longest))

    @abstractmethod
    def start(self, rng: np.random.Generator) -> State:
        """Return a chain's dispersed starting state, with tallies of zero."""

    @abstractmethod
    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        """Bind a sampler to a state."""

    @abstractmethod
    def draw(self, state: State) -> Columns:
        """Return the arrays of `draw_axes` for the present sweep. Each of `effects` is 0 where it is absent."""

    @abstractmethod
    def trace(self, state: State) -> dict[str, float]:
        """Return the present sweep's scalars, "model_size" first."""

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        """Map mean evidence to features x terms probabilities, keeping any leading axes."""
        return evidence

    def surest_effect(self, moments: np.ndarray) -> np.ndarray:
        """Given mean moments, say which of `effects` stands for each association, as features x contrasts."""
        return np.zeros(moments.shape[2:], int)

    def findings(self, states: Sequence[State], sweeps: int, draws: Columns) -> Findings:
        """Summarise what is particular to this model. `sweeps` is per chain, and draws are chains x draws x ..."""
        return Findings()

    def empty_tallies(self) -> State:
        """Return the default "evidence" and "moments", at zero."""
        features = len(self.study.feature_ids)
        return {
            "evidence": np.zeros((features, len(self.terms))),
            "moments": np.zeros((len(self.effects), 3, features, len(self.contrasts))),
        }
