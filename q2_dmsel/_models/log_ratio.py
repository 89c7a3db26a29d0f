"""The default model of an outcome: a sparse regression on log abundances relative to a robust reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from .._design.study import Study
from .._kernels.log_ratio import LogRatioKernel
from .base import Columns, Kernel, State
from .log_abundances import as_reads, fit_log_normals, log_ratios
from .outcome import OutcomeModel, Regressors, baseline_rows, centre_and_sd, inclusion_prior

LEAST_SLAB_INFORMATION = 8.0  # slab variance x samples: a typical effect is then at least 2.8 standard errors
LEAST_PREDICTOR_SD = 0.05  # a taxon that hardly varies is not blown up to the size of the others
_SLAB, _SUBJECT = 0, 1  # places in the state's "variances"


@dataclass(frozen=True)
class Prior:
    """Variances of coefficients are relative to the noise variance. Pairs are inverse-gamma shapes and scales."""

    rate: float
    sparsity: float
    learns_slab: bool
    slab_range: tuple[float, float]
    standing_variance: float
    slab: tuple[float, float] = (1.0, 0.2)
    noise: tuple[float, float] = (0.5, 1e-4)
    subject_range: tuple[float, float] = (1e-4, 1e3)


@dataclass(frozen=True)
class Data:
    """One outcome's regression, as _ext/log_ratio.pyx describes it."""

    design: np.ndarray
    sources: np.ndarray
    used: np.ndarray
    outcome: np.ndarray
    binary: bool
    units: np.ndarray
    squares: np.ndarray
    subject_of: np.ndarray
    subject_sizes: np.ndarray
    distinct_sizes: np.ndarray
    subject_squares: np.ndarray
    prior: Prior


class LogRatio(OutcomeModel):
    description = (
        "a regression on log abundances relative to a robust per-sample reference, with a point-mass spike-and-slab "
        "prior on each taxon's effect"
    )
    prior_defaults: ClassVar = {"prior_inclusion": "learn", "slab_variance": "learn", "transform": "auto"}
    warmup = 200
    first_check = 512

    def __init__(self, study: Study, priors: Mapping[str, Any], outcome: str, regressors: Regressors) -> None:
        super().__init__(study, priors, outcome, regressors)
        scale = self.scale(study, outcome, self.transform)
        self.centre, self.sd = (0.0, 1.0) if scale.binary else centre_and_sd(scale.values)
        design, used, values = regressors.design, self.used.astype(float), np.zeros(len(self.used))
        values[self.used] = (scale.values - self.centre) / self.sd
        groupings = _groupings(study)
        further = [np.full(codes.max() + 1, _SUBJECT + number) for number, codes in enumerate(groupings[1:], 1)]
        learns_slab = priors["slab_variance"] == "learn"
        prior = Prior(
            *inclusion_prior(priors["prior_inclusion"], self.taxa),
            learns_slab=learns_slab,
            slab_range=(LEAST_SLAB_INFORMATION / used.sum(), 10.0 if scale.binary else 1e4),
            standing_variance=25.0 if scale.binary else 1e4,
            subject_range=(1e-4, 25.0 if scale.binary else 1e3),
        )
        self.variances = 1 + max(1, len(groupings))
        self.data = Data(
            design=design,
            sources=np.concatenate([np.full(self.baseline, -1), *further]).astype(np.intp),
            used=used,
            outcome=values,
            binary=scale.binary,
            units=self.sd / regressors.scales,
            squares=np.einsum("ci,ci,i->c", design, design, used),
            prior=prior,
            **_subject_sums(design, used, groupings[0] if groupings else None),
        )

    @classmethod
    def regressors_of(cls, study: Study, priors: Mapping[str, Any]) -> Regressors:
        mean, variance = fit_log_normals(as_reads(study.counts, study.is_counts))
        fitted = {"log_mean": mean, "log_variance": variance}
        logs = cls.log_abundances(study.counts, study.is_counts, fitted)
        scales = logs.std(axis=0, ddof=1).clip(LEAST_PREDICTOR_SD)
        logs /= scales
        indicators = [codes == np.arange(codes.max() + 1)[:, None] for codes in _groupings(study)[1:]]
        return Regressors(np.ascontiguousarray(np.vstack([baseline_rows(study), *indicators, logs.T])), scales, fitted)

    @classmethod
    def log_abundances(cls, abundances: np.ndarray, is_counts: bool, fitted: Columns) -> np.ndarray:
        return log_ratios(as_reads(abundances, is_counts), fitted["log_mean"], fitted["log_variance"])

    def start(self, rng: np.random.Generator) -> State:
        data, standing = self.data, len(self.data.sources)
        most = min(self.taxa, int(self.used.sum()))
        chosen = standing + rng.choice(self.taxa, rng.integers(min(most, 5) + 1), replace=False)
        members = np.zeros(standing + most, np.intp)
        members[: standing + len(chosen)] = [*range(standing), *chosen]
        variances = np.exp(rng.uniform(-2, 0, self.variances))
        learned = np.clip(variances[_SLAB], *data.prior.slab_range)
        variances[_SLAB] = learned if data.prior.learns_slab else self.priors["slab_variance"]
        return self.empty_tallies() | {
            "members": members,  # the columns in the model, of which the first "size" count
            "size": np.array([standing + len(chosen)], np.intp),
            "response": data.used * (2 * data.outcome - 1) if data.binary else data.outcome.copy(),
            "coefficients": np.zeros(len(data.design)),
            "noise": np.array([1.0 if data.binary else rng.uniform(0.3, 1)]),
            "variances": variances,
        }

    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        return LogRatioKernel(self.data, state, bit_generator)

    def draw(self, state: State) -> Columns:
        baseline = state["coefficients"][: self.baseline, None] * self.sd
        baseline[0] += self.centre
        between = sum(state["variances"][_SUBJECT:].tolist()) if len(self.data.subject_sizes) else 0
        return {
            "effect": (state["coefficients"][-self.taxa :] * self.data.units)[:, None],
            "baseline": baseline,
            "residual_sd": self.sd * (state["noise"] * (1 + between)) ** 0.5,
        }

    def trace(self, state: State) -> dict[str, float]:
        trace = {"model_size": state["size"][0] - len(self.data.sources), "slab_variance": state["variances"][_SLAB]}
        if len(self.data.subject_sizes):
            trace["subject_variance"] = state["variances"][_SUBJECT:].sum()
        return trace | {"noise_variance": state["noise"][0]}


def _groupings(study: Study) -> list[np.ndarray]:
    """Return the subject columns that have repeats, with the finest first. The kernel takes the rest as indicators."""
    repeated = [codes for codes in study.subjects if codes.max() + 1 < len(codes)]
    return sorted(repeated, key=lambda codes: -codes.max())


def _subject_sums(design: np.ndarray, used: np.ndarray, codes: np.ndarray | None) -> dict[str, np.ndarray]:
    if codes is None:
        codes, sizes, distinct, squares = np.zeros(0, np.intp), np.zeros(0), np.zeros(0), np.zeros((0, len(design)))
    else:
        sizes = np.bincount(codes, used)
        distinct, kinds = np.unique(sizes, return_inverse=True)
        sums = sparse.csr_matrix((used, (codes, np.arange(len(codes))))) @ design.T
        squares = np.ascontiguousarray((kinds == np.arange(len(distinct))[:, None]) @ sums**2)
    codes = np.ascontiguousarray(codes, np.intp)
    return {"subject_of": codes, "subject_sizes": sizes, "distinct_sizes": distinct, "subject_squares": squares}
