"""BRACoD (Verster et al. 2022): the posterior that its program, version 0.3.6, samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._design.study import Study
from .._errors import InputError
from .._kernels.bracod import Kernel
from .base import Columns, State
from .outcome import OutcomeModel, Regressors, baseline_rows, checked_slab, inclusion_prior
from .outcome_scale import OutcomeScale, outcome_scale

MOST_ROWS = 2000  # the smaller of samples and taxa; a sweep costs its cube
_SPIKE, _VARIANCE, _NOISE_CAP, _NOISE = range(4)  # places in the state's "scales", all of them variances


@dataclass(frozen=True)
class Prior:
    rate: float
    sparsity: float
    learns_spike: bool
    slab_ratio: float  # g
    spike_scale: float
    noise_scale: float
    total_variance: float
    standing_variance: float
    least_variance: float = 1e-8  # bounds v, and v over the slab's variance: an exact fit has no proper posterior


@dataclass(frozen=True)
class Data:
    """One outcome's regression, rotated as _ext/bracod_state.pxd describes."""

    design: np.ndarray
    outcome: np.ndarray
    samples: int
    standing: int
    unit: float
    standing_spread: np.ndarray
    spike_spread: np.ndarray
    spike_sums: np.ndarray
    prior: Prior
    widest_block: int


def rotated(design: np.ndarray, outcome: np.ndarray, standing: int, prior: Prior, unit: float = 1.0) -> Data:
    """Rotate columns x samples onto at most columns + 1 rows, with the intercept's huge variance all in the first."""
    joined = np.ascontiguousarray(np.transpose(np.linalg.qr(np.vstack([design, outcome]).T, mode="r")))
    fixed, taxa = joined[:standing], joined[standing:-1]
    return Data(
        design=joined[:-1],
        outcome=joined[-1],
        samples=len(outcome),
        standing=standing,
        unit=unit,
        standing_spread=prior.standing_variance * fixed.T @ fixed,
        spike_spread=taxa.T @ taxa,
        spike_sums=taxa.sum(axis=0),
        prior=prior,
        widest_block=min(len(taxa), max(256, joined.shape[1])),
    )


class Bracod(OutcomeModel):
    description = (
        "BRACoD, a regression on log relative abundances with an unobserved total abundance and a continuous "
        "spike-and-slab prior on each taxon's effect"
    )
    citations = ("verster2022",)
    caution = (
        "This is the published model. Its prior expects a quarter of all taxa to contribute, so on real tables it "
        "often reports taxa for an outcome that is pure noise. Run `calibrate` before you report its discoveries, "
        "or use the default model, log-ratio."
    )
    prior_defaults: ClassVar = {
        "prior_inclusion": 0.25,
        "slab_variance": "learn",
        "transform": "none",
        "spike_sd": "learn",
        "slab_ratio": 500.0,
        "spike_scale": 1.0,
        "noise_scale": 5.0,
        "intercept_sd": 100.0,
        "total_mean": 5.0,
        "total_variance": 1.0,
        "pseudocount": 0.1,
    }
    coefficients = "coefficient"  # an excluded taxon's is small, not zero
    draw_axes: ClassVar = {**OutcomeModel.draw_axes, "coefficient": ("feature", "contrast")}
    warmup = 150

    def __init__(self, study: Study, priors: Mapping[str, Any], outcome: str, regressors: Regressors) -> None:
        super().__init__(study, priors, outcome, regressors)
        self.spike_variance = _fixed_spike_variance(priors)
        self.prior = Prior(
            *inclusion_prior(priors["prior_inclusion"], self.taxa, len(self.values)),
            learns_spike=self.spike_variance is None,
            standing_variance=priors["intercept_sd"] ** 2,
            **{name: priors[name] for name in ("slab_ratio", "spike_scale", "noise_scale", "total_variance")},
        )

    @property
    def data(self) -> Data:
        """Made for each kernel and not kept, since many outcomes would each hold a copy of the table."""
        design = self.regressors.design[:, self.used]
        design[self.baseline :] += self.priors["total_mean"]
        return rotated(design, (self.values - self.centre) / self.sd, self.baseline, self.prior, self.sd)

    @classmethod
    def regressors_of(cls, study: Study, priors: Mapping[str, Any]) -> Regressors:
        if study.subject_columns:
            raise InputError("The bracod model has no subject effects. Use the model log-ratio for repeated samples.")
        if min(study.counts.shape) > MOST_ROWS:
            raise InputError(
                f"The bracod model takes at most {MOST_ROWS:,} samples or at most {MOST_ROWS:,} features, and this "
                "table has more of both. Filter the features, or use the model log-ratio."
            )
        shares = _closed(study.counts)
        fitted = {"pseudocount": np.full(shares.shape[1], priors["pseudocount"] * shares[shares > 0].min())}
        logs = cls.log_abundances(study, fitted)
        return Regressors(np.vstack([baseline_rows(study), logs.T]), np.ones(shares.shape[1]), fitted)

    @classmethod
    def log_abundances(cls, study: Study, fitted: Columns) -> np.ndarray:
        return np.log(_closed(np.where(study.counts > 0, _closed(study.counts), fitted["pseudocount"])))

    @classmethod
    def scale(cls, study: Study, outcome: str, transform: str) -> OutcomeScale:
        """The published model has no link function, so a binary outcome is the numbers 0 and 1."""
        values, contrast = study.outcome_values(outcome), study.outcome_contrast(outcome)
        if contrast:
            return OutcomeScale("none", f"probability of {outcome} ({contrast})", back=lambda mean: mean.clip(0, 1))
        if transform == "presence":
            raise InputError("The transform 'presence' needs the model log-ratio.")
        scale = outcome_scale(outcome, values, transform)
        return outcome_scale(outcome, values, "rank") if scale.binary else scale

    def start(self, rng: np.random.Generator) -> State:
        rate = self.prior.rate or 1 / (1 + self.prior.sparsity)
        slab = np.exp(rng.uniform(-2, 0)) / max(1, rate * self.taxa)
        scales = np.zeros(4)
        scales[_SPIKE] = self.spike_variance or slab / self.prior.slab_ratio**2
        scales[_VARIANCE] = scales[_NOISE_CAP] = min(self.prior.noise_scale, 1) * rng.uniform(0.3, 1)
        return self.empty_tallies() | {
            "included": (rng.random(self.taxa) < rate).astype(np.int8),
            "scales": scales,
            "coefficients": np.zeros(self.baseline + self.taxa),
            "steps": np.array([1.0, 0.5]),
            "jump_rates": np.full(self.taxa, rate),
            "adapted": np.zeros(3),  # how often each step, and the jump rates, have been
        }

    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        return Kernel(self.data, state, bit_generator)

    def draw(self, state: State) -> Columns:
        coefficients = self.sd * state["coefficients"][:, None]
        baseline, taxa = coefficients[: self.baseline], coefficients[self.baseline :]
        baseline[0] += self.centre + self.priors["total_mean"] * taxa.sum()
        return {
            "effect": taxa * state["included"][:, None],
            "baseline": baseline,
            "residual_sd": self.sd * state["scales"][_VARIANCE : _VARIANCE + 1] ** 0.5,
            "coefficient": taxa,
        }

    def trace(self, state: State) -> dict[str, float]:
        scales = state["scales"]
        size = np.count_nonzero(state["included"])
        return {"model_size": size, "spike_sd": scales[_SPIKE] ** 0.5, "noise_variance": scales[_NOISE]}


def _closed(abundances: np.ndarray) -> np.ndarray:
    return abundances / abundances.sum(axis=1, keepdims=True)


def _fixed_spike_variance(priors: Mapping[str, Any]) -> float | None:
    spike_sd, slab = priors["spike_sd"], priors["slab_variance"]
    if "learn" not in (spike_sd, slab):
        raise InputError("Give spike_sd or slab_variance, not both: the slab's variance is (slab_ratio * spike_sd)^2.")
    if spike_sd == slab:
        return None
    return checked_slab((priors["slab_ratio"] * spike_sd) ** 2 if slab == "learn" else slab) / priors["slab_ratio"] ** 2
