"""The outcomes of new samples, from a posterior's draws."""

import numpy as np
import pandas as pd
from scipy import special

from ._design.study import Study
from ._errors import InputError
from ._models import model_class
from ._models.base import Columns
from ._models.outcome import OutcomeModel, pooled_draws
from ._models.outcome_scale import OutcomeScale
from ._results.posterior import Posterior

ESTIMATES = ["prediction", "prediction_low", "prediction_high"]
_SAMPLES_AT_ONCE = 500


def outcome_model(name: str) -> type[OutcomeModel]:
    kind = model_class(name)
    if not issubclass(kind, OutcomeModel):
        raise InputError(f"This posterior is of the {name} model, which has no outcome. Make one with fit-outcome.")
    return kind


def predict_samples(posterior: Posterior, new: Study, coverage: float) -> pd.DataFrame:
    """Return a row for each outcome and sample. `new` is the posterior's study with other samples in it."""
    kind, fitted = outcome_model(posterior.model), posterior.arrays("features")
    logs = kind.log_abundances(new, fitted)
    excess = kind.excess_variances(new, logs, fitted)
    tails = np.array([1 - coverage, 1 + coverage]) / 2
    parts = []
    for index, (outcome, transform) in enumerate(zip(new.outcomes, posterior.arrays("terms")["transform"])):
        scale, draws = kind.scale(posterior.study, outcome, transform), pooled_draws(posterior.draws, index)
        extra = (excess @ np.mean(np.square(draws["effect"], dtype=float), axis=0)).clip(0)
        estimates = np.empty((3, len(logs)))
        for start in range(0, len(logs), _SAMPLES_AT_ONCE):
            rows = slice(start, start + _SAMPLES_AT_ONCE)
            linear = kind.linear_predictor(draws, logs[rows], new.adjust.matrix[rows])
            estimates[:, rows] = _estimates(scale, linear, draws, extra[rows], tails)
        observed = new.outcome_values(outcome)
        parts.append(
            pd.DataFrame(
                {
                    "sample_id": new.sample_ids,
                    "term": outcome,
                    **dict(zip(ESTIMATES, estimates)),
                    "observed": scale.forward(observed) if scale.binary else observed,
                    "meaning": _meaning(new, outcome, scale),
                }
            )
        )
    return pd.concat(parts, ignore_index=True)


def with_notes(predictions: pd.DataFrame, new: Study) -> pd.DataFrame:
    """Say what was assumed in reading the samples, and add empty rows that say why the others have no prediction."""
    dropped = new.dropped[new.dropped["kind"] == "sample"]
    skipped = pd.DataFrame({"sample_id": dropped["name"], "note": "Not predicted: " + dropped["reason"] + "."})
    skipped = predictions[["term", "meaning"]].drop_duplicates().merge(skipped, how="cross")
    predictions = predictions.assign(note=" ".join(new.notes))
    return pd.concat([predictions, skipped], ignore_index=True) if len(skipped) else predictions


def _meaning(study: Study, outcome: str, scale: OutcomeScale) -> str:
    if outcome in study.outcome_levels:
        return f"probability that {outcome} is {study.outcome_levels[outcome][1]}"
    return scale.unit.replace("probit", "probability", 1) if scale.binary else f"value of {outcome}"


def _estimates(
    scale: OutcomeScale, linear: np.ndarray, draws: Columns, extra: np.ndarray, tails: np.ndarray
) -> np.ndarray:
    """Return the prediction and its bounds: those of a probability, or those of a new measurement."""
    sd = draws["residual_sd"].astype(float)[:, None]
    if scale.binary:
        chances = scale.back(linear / sd)
        return np.vstack([chances.mean(axis=0), np.quantile(chances, tails, axis=0)])
    sd = np.sqrt(sd**2 + extra)
    return scale.back(np.vstack([linear.mean(axis=0), *(mixture_quantile(linear, sd, tail) for tail in tails)]))


def mixture_quantile(means: np.ndarray, sds: np.ndarray, level: float) -> np.ndarray:
    """Return a quantile of each column's equal mixture of normals, by Newton's method kept within a bracket."""
    own = means + sds * special.ndtri(level)
    low, high = own.min(axis=0), own.max(axis=0)
    spread = np.sqrt(means.var(axis=0) + np.mean(sds**2, axis=0))
    guess = (means.mean(axis=0) + spread * special.ndtri(level)).clip(low, high)
    for _ in range(60):
        z = (guess - means) / sds
        surplus = special.ndtr(z).mean(axis=0) - level
        settled = np.abs(surplus) < 1e-4 * min(level, 1 - level)
        if settled.all():
            break
        low, high = np.where(surplus < 0, guess, low), np.where(surplus > 0, guess, high)
        density = np.mean(np.exp(-0.5 * np.minimum(z * z, 200)) / sds, axis=0) / np.sqrt(2 * np.pi)
        step = guess - surplus / density
        guess = np.where(settled, guess, np.where((low < step) & (step < high), step, (low + high) / 2))
    return guess
