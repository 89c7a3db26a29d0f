"""The default model of an outcome: a sparse regression on log abundances relative to a robust reference."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, cast

import numpy as np

from .._design.study import Study
from .._kernels.log_ratio import Kernel
from .base import Columns, Findings, State
from .log_abundances import as_reads, counting_variances, fit_log_normals, log_ratios
from .outcome import MOST_SLAB_VARIANCE, OutcomeModel, Regressors, baseline_rows, checked_slab, inclusion_prior
from .subject_means import subject_means

LEAST_SLAB_INFORMATION = 8.0  # slab variance x samples: a typical effect is then at least 2.8 standard errors
LEAST_PREDICTOR_SD = 0.05  # a taxon that hardly varies is not blown up to the size of the others
PILOT_STEPS, PILOT_STRIDE = 20, 10  # sweeps of the run that sets the weights, in calls short enough to interrupt
LEAST_SHARED_NOISE = 0.25  # of the mean noise variance; keeps a few deep samples from outweighing all others
_SLAB, _SUBJECT = 0, 1  # places in the state's "variances"


@dataclass(frozen=True)
class Prior:
    """Variances of coefficients are relative to the noise variance. Pairs are inverse-gamma shapes and scales."""

    rate: float
    sparsity: float
    learns_slab: bool
    slab_range: tuple[float, float]
    standing_variance: float
    slab: tuple[float, float] = (1.0, 0.1)
    noise: tuple[float, float] = (0.5, 1e-4)
    subject_range: tuple[float, float] = (1e-4, 1e3)


@dataclass(frozen=True)
class Data:
    """One outcome's regression, as _ext/log_ratio_state.pxd describes it."""

    design: np.ndarray  # columns x samples
    sources: np.ndarray  # each standing column's place in the state's "variances", or -1 for `standing_variance`
    favour: np.ndarray  # multiplies each column's prior odds
    units: np.ndarray  # turns each taxon's coefficient into the reported effect
    outcome: np.ndarray
    binary: bool
    weights: np.ndarray
    subject_of: np.ndarray  # empty without subjects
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
        values = np.zeros(len(self.used))
        values[self.used] = (self.values - self.centre) / self.sd
        groupings, design, witnesses = _groupings(study.subjects), regressors.design, self.used
        self.means = subject_means(study, study.outcome_values(outcome))
        if self.means:
            groupings, witnesses = _groupings(self.means.groupings), self.means.first
            design = self.means.of(_design(study, groupings, design[-self.taxa :]))
        values *= witnesses
        further = [np.full(codes.max() + 1, _SUBJECT + number) for number, codes in enumerate(groupings[1:], 1)]
        learns_slab = priors["slab_variance"] == "learn"
        prior = Prior(
            *inclusion_prior(priors["prior_inclusion"], self.taxa, witnesses.sum()),
            learns_slab=learns_slab,
            slab_range=(min(LEAST_SLAB_INFORMATION / witnesses.sum(), 2.0), 4.0 if self.binary else MOST_SLAB_VARIANCE),
            standing_variance=25.0 if self.binary else 1e4,
            subject_range=(1e-4, 25.0 if self.binary else 1e3),
        )
        self.variances = 1 + max(1, len(groupings))
        sources = np.concatenate([np.full(self.baseline, -1), *further]).astype(np.intp)
        favour = np.ones(len(design))
        if not prior.rate:
            prevalence = np.count_nonzero(study.counts[self.used], axis=0).clip(1)
            favour[len(sources) :] = prevalence / prevalence.mean()
        self.data = Data(
            design=design,
            sources=sources,
            favour=favour,
            units=self.sd / regressors.scales,
            outcome=values,
            binary=self.binary,
            weights=witnesses.astype(float),
            subject_of=np.ascontiguousarray(groupings[0] if groupings else [], np.intp),
            prior=prior,
        )

    @classmethod
    def for_study(cls, study: Study, priors: Mapping[str, Any]) -> Sequence["LogRatio"]:
        models = cast(Sequence[LogRatio], super().for_study(study, priors))
        regressors = models[0].regressors
        ratios = regressors.design[-len(regressors.scales) :].T * regressors.scales
        errors = _counting_variances(study, ratios, regressors.fitted)
        for model in models:
            if not (model.data.binary or model.means):
                model.data = replace(model.data, weights=model._sample_weights(errors))
        return models

    def _sample_weights(self, errors: np.ndarray) -> np.ndarray:
        """Trust a sample less where the contributors were counted poorly, as judged by a short unweighted run."""
        generator = np.random.SFC64(0)  # the weights are part of the model, so they must not vary with the seed
        state = self.start(np.random.Generator(generator))
        kernel, noise = self.kernel(state, generator), 0.0
        for _ in range(PILOT_STEPS // 4):
            kernel.warm_up(PILOT_STRIDE)
        for _ in range(PILOT_STEPS):
            kernel.advance(PILOT_STRIDE)
            noise += state["noise"][0] / PILOT_STEPS
        counting = errors[self.used] @ state["moments"][0, 2, :, 0] / (PILOT_STEPS * PILOT_STRIDE * self.sd**2)
        variances = counting + max(noise - counting.mean(), LEAST_SHARED_NOISE * noise)
        weights = np.zeros(len(self.used))
        weights[self.used] = variances.mean() / variances
        return weights

    @classmethod
    def regressors_of(cls, study: Study, priors: Mapping[str, Any]) -> Regressors:
        mean, variance = fit_log_normals(as_reads(study.counts, study.is_counts))
        fitted = {"log_mean": mean, "log_variance": variance}
        logs = cls.log_abundances(study, fitted)
        fitted["counting_variance"] = _counting_variances(study, logs, fitted).mean(axis=0)
        # Halfway between effects that are alike per standard deviation, and alike per fold change.
        sd = logs.std(axis=0, ddof=1).clip(LEAST_PREDICTOR_SD)
        scales = np.sqrt(sd * np.median(sd))
        logs /= scales
        return Regressors(_design(study, _groupings(study.subjects), logs.T), scales, fitted)

    @classmethod
    def log_abundances(cls, study: Study, fitted: Columns) -> np.ndarray:
        return log_ratios(as_reads(study.counts, study.is_counts), fitted["log_mean"], fitted["log_variance"])

    @classmethod
    def excess_variances(cls, study: Study, logs: np.ndarray, fitted: Columns) -> np.ndarray:
        return _counting_variances(study, logs, fitted) - fitted["counting_variance"]

    def start(self, rng: np.random.Generator) -> State:
        data, standing = self.data, len(self.data.sources)
        most = min(self.taxa, int(np.count_nonzero(data.weights)))
        chosen = standing + rng.choice(self.taxa, rng.integers(min(most, 5) + 1), replace=False)
        members = np.zeros(standing + most, np.intp)
        members[: standing + len(chosen)] = [*range(standing), *chosen]
        variances = np.exp(rng.uniform(-2, 0, self.variances))
        learned = np.clip(variances[_SLAB], *data.prior.slab_range)
        variances[_SLAB] = learned if data.prior.learns_slab else checked_slab(self.priors["slab_variance"])
        return self.empty_tallies() | {
            "members": members,  # the columns in the model, of which the first "size" count
            "size": np.array([standing + len(chosen)], np.intp),
            "response": data.weights * (2 * data.outcome - 1) if data.binary else data.outcome.copy(),
            "coefficients": np.zeros(len(data.design)),
            "noise": np.array([1.0 if data.binary else rng.uniform(0.3, 1)]),
            "variances": variances,
        }

    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        return Kernel(self.data, state, bit_generator)

    def draw(self, state: State) -> Columns:
        baseline = state["coefficients"][: self.baseline, None] * self.sd
        baseline[0] += self.centre
        between = sum(state["variances"][_SUBJECT:].tolist()) if len(self.data.subject_of) else 0
        variance = state["noise"] * (1 + between)
        if self.means:  # one new sample is a noisy witness of its subject's mean
            active = np.flatnonzero(state["coefficients"][-self.taxa :]) - self.taxa
            deviations = self.regressors.design[active] - self.data.design[active]
            variance = variance + np.mean((state["coefficients"][active] @ deviations)[self.used] ** 2)
        return {
            "effect": (state["coefficients"][-self.taxa :] * self.data.units)[:, None],
            "baseline": baseline,
            "residual_sd": self.sd * variance**0.5,
        }

    def trace(self, state: State) -> dict[str, float]:
        trace = {"model_size": state["size"][0] - len(self.data.sources), "slab_variance": state["variances"][_SLAB]}
        if len(self.data.subject_of):
            trace["subject_variance"] = state["variances"][_SUBJECT:].sum()
        return trace | {"noise_variance": state["noise"][0]}

    def findings(self, states: Sequence[State], sweeps: int, draws: Columns) -> Findings:
        findings = super().findings(states, sweeps, draws)
        if self.means:
            findings.terms["unit"] += f", averaged within {self.means.column}"
        return findings


def _design(study: Study, groupings: Sequence[np.ndarray], taxa: np.ndarray) -> np.ndarray:
    indicators = [codes == np.arange(codes.max() + 1)[:, None] for codes in groupings[1:]]
    return np.ascontiguousarray(np.vstack([baseline_rows(study), *indicators, taxa]))


def _counting_variances(study: Study, ratios: np.ndarray, fitted: Columns) -> np.ndarray:
    return counting_variances(as_reads(study.counts, study.is_counts), ratios, fitted["log_variance"])


def _groupings(subjects: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Return the subject columns that have repeats, with the finest first. The kernel takes the rest as indicators."""
    repeated = [codes for codes in subjects if codes.max() + 1 < len(codes)]
    return sorted(repeated, key=lambda codes: -codes.max())
