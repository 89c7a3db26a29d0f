"""What the models of an outcome share: one posterior per outcome, credible sets, and prediction from draws."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._design.study import Study
from .._errors import InputError
from .base import Columns, Findings, Model, State
from .credible_sets import credible_sets
from .outcome_scale import OutcomeScale, outcome_scale

MOST_SLAB_VARIANCE = 1e4  # far above any real effect; beyond it, rounding would spoil the samplers' updates


@dataclass(frozen=True)
class Regressors:
    """A study's columns x samples, shared by its outcomes: an intercept, `adjust`, any others, and last the taxa."""

    design: np.ndarray
    scales: np.ndarray  # each taxon's row is its log abundance divided by this
    fitted: Columns  # for each feature, what `log_abundances` needs


class OutcomeModel(Model):
    """A linear regression of one outcome on log abundances. Draws are in the units of `scale`."""

    prior_defaults: ClassVar[Mapping[str, Any]] = {"transform": "auto"}  # a subclass must keep this option
    coefficients: ClassVar[str] = "effect"  # the draws that multiply the log abundances
    draw_axes: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "effect": ("feature", "contrast"),
        "baseline": ("baseline_column", "term"),  # the intercept, then the columns of `adjust`
        "residual_sd": ("term",),  # of a new sample from a new subject
    }

    def __init__(self, study: Study, priors: Mapping[str, Any], outcome: str, regressors: Regressors) -> None:
        super().__init__(study, priors)
        self.terms, self.contrasts = [outcome], [study.outcome_contrast(outcome)]
        self.contrast_terms = np.zeros(1, np.intp)
        self.regressors = regressors
        self.taxa, self.baseline = len(study.feature_ids), 1 + study.adjust.matrix.shape[1]
        self.used = ~np.isnan(study.outcome_values(outcome))
        transform = priors["transform"]  # cross-validation gives one for each outcome
        self.transform = transform if isinstance(transform, str) else transform[outcome]
        scale = self.scale(study, outcome, self.transform)
        self.binary, self.values = scale.binary, scale.forward(study.outcome_values(outcome)[self.used])
        self.centre, self.sd = (0.0, 1.0) if self.binary else _centre_and_sd(self.values)

    @classmethod
    def for_study(cls, study: Study, priors: Mapping[str, Any]) -> Sequence["OutcomeModel"]:
        regressors = cls.regressors_of(study, priors)
        return [cls(study, priors, outcome, regressors) for outcome in study.outcomes]

    @classmethod
    @abstractmethod
    def regressors_of(cls, study: Study, priors: Mapping[str, Any]) -> Regressors:
        """Fit the transform of the table."""

    @classmethod
    @abstractmethod
    def log_abundances(cls, study: Study, fitted: Columns) -> np.ndarray:
        """Transform samples x features with the fitted values, each sample on its own."""

    @classmethod
    def excess_variances(cls, study: Study, logs: np.ndarray, fitted: Columns) -> np.ndarray:
        """Return how much less certain these log abundances are than those of the average fitted sample."""
        return np.zeros_like(logs)

    @classmethod
    def scale(cls, study: Study, outcome: str, transform: str) -> OutcomeScale:
        """Return the scale on which an outcome is modelled. Prediction calls it with the transform that was chosen."""
        return outcome_scale(outcome, study.outcome_values(outcome), transform, study.outcome_contrast(outcome))

    @classmethod
    def linear_predictor(cls, draws: Columns, logs: np.ndarray, adjust: np.ndarray) -> np.ndarray:
        """Return draws x samples, from one outcome's draws with a single leading axis."""
        baseline = draws["baseline"].astype(float)
        return baseline[:, :1] + baseline[:, 1:] @ adjust.T + draws[cls.coefficients] @ logs.T

    def findings(self, states: Sequence[State], sweeps: int, draws: Columns) -> Findings:
        scale = self.scale(self.study, self.terms[0], self.transform)
        draws = pooled_draws(draws, 0)
        probability = np.mean([state["evidence"][:, 0] for state in states], axis=0) / sweeps
        rows = self.regressors.design[-self.taxa :, self.used]
        labels, coverage = np.full((self.taxa, 1), "", dtype=object), np.full((self.taxa, 1), np.nan)
        for number, (members, chance) in enumerate(credible_sets(probability, draws["effect"] != 0, rows), 1):
            labels[members], coverage[members] = f"set {number}", min(chance, 1)
        if not scale.binary:  # the mean is then linear in the draws
            draws = {name: values.mean(axis=0, dtype=float, keepdims=True) for name, values in draws.items()}
        linear = self.linear_predictor(draws, rows.T * self.regressors.scales, self.study.adjust.matrix[self.used])
        observed, fitted = np.full((2, len(self.used), 1), np.nan)
        observed[self.used, 0] = self.values
        fitted[self.used, 0] = (scale.back(linear / draws["residual_sd"][:, None]) if self.binary else linear).mean(0)
        terms = {
            "samples": np.array([self.used.sum()]),
            "transform": np.array([scale.transform], dtype=object),
            "unit": np.array([f"{scale.unit} per unit of natural-log abundance"], dtype=object),
            "scale": np.array([scale.unit], dtype=object),
        }
        return Findings(
            associations={"credible_set": labels, "credible_set_probability": coverage},
            terms=terms,
            features=dict(self.regressors.fitted),
            samples={"observed": observed, "fitted": fitted},
        )


def pooled_draws(draws: Columns, outcome: int) -> Columns:
    """Return one outcome's draws, with the chains end to end."""
    return {name: np.concatenate(values[..., outcome]) for name, values in draws.items()}


def inclusion_prior(option: float | str, taxa: int, samples: int) -> tuple[float, float]:
    """Return the fixed rate, or 0 if it is learned, and the b of its Beta(1, b) prior.

    The prior is nearly flat over the number of contributors, unless samples are so few that a handful of taxa
    would fit any outcome: it expects about 1 among 20 samples, 8 among 50 and 50 among 120 or more.
    """
    expected = np.clip(samples**2 / 300, 1, 50)
    return 0.0 if option == "learn" else float(option), max(1.0, taxa / expected)


def checked_slab(variance: float) -> float:
    if variance > MOST_SLAB_VARIANCE:
        raise InputError(
            f"A slab variance of {variance:g} is too large: the outcome is standardised, and the limit is "
            f"{MOST_SLAB_VARIANCE:g}."
        )
    return variance


def baseline_rows(study: Study) -> np.ndarray:
    return np.vstack([np.ones(len(study.sample_ids)), study.adjust.matrix.T])


def _centre_and_sd(values: np.ndarray) -> tuple[float, float]:
    """Return the mean and the standard deviation (divisor n), without squaring values that may be huge or tiny."""
    centre, width = values.mean(), np.ptp(values)
    return float(centre), float(width * np.std((values - centre) / width))
