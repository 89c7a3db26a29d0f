"""How well outcomes are predicted for samples that the fit has not seen."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from ._design.align import Aligned
from ._design.new_samples import held_out_samples
from ._design.prepare import build_study
from ._design.study import Study
from ._errors import InputError, UnsettledWarning, listing
from ._fitting import fit_study
from ._models.outcome_scale import OutcomeScale
from ._options import Resources
from ._prediction import outcome_model, predict_samples
from ._results.wording import agreement
from ._sampling.workers import spread

_PROBIT_RIDGE = 1 / 25  # keeps the baseline finite when `adjust` separates the outcome


@dataclass(frozen=True)
class _Folds:
    aligned: Aligned
    samples: np.ndarray
    assigned: np.ndarray  # each sample's fold
    model: str
    options: Mapping[str, Any]
    pooled: Mapping[str, tuple[str, bool]]  # each outcome's transform in all samples, and whether it is binary


def held_out_predictions(
    aligned: Aligned, whole: Study, model: str, options: Mapping[str, Any], folds: int, resources: Resources
) -> pd.DataFrame:
    """Predict each fold from a study that is filtered, transformed and fitted without it."""
    scales = whole_scales(whole, model, options)
    assigned, samples = assign_folds(whole, scales, folds, options["random_seed"]), np.array(whole.sample_ids, object)
    pooled = {name: (scale.transform, scale.binary) for name, scale in scales.items()}
    job = _Folds(aligned, samples, assigned, model, options, pooled)
    parts, complaints = zip(*spread(_predict_fold, job, range(folds), resources, "Cross-validating"))
    for complaint in filter(None, complaints):
        warnings.warn(complaint, UnsettledWarning, stacklevel=4)
    table = pd.concat(parts)
    order = np.lexsort([pd.Index(samples).get_indexer(table["sample_id"]), table["term"].map(whole.outcomes.index)])
    return table.take(order).reset_index(drop=True)


def _predict_fold(job: _Folds, fold: int, resources: Resources) -> tuple[pd.DataFrame | None, str]:
    """Return a fold's predictions, and what to warn of if its fit did not converge."""
    kind, held_out = outcome_model(job.model), job.assigned == fold
    try:
        study = build_study(job.aligned, job.samples[~held_out])
    except InputError as error:
        raise InputError(f"Without fold {fold + 1} of {job.assigned.max() + 1}: {error}") from error
    new = held_out_samples(job.aligned, study, job.samples[held_out])
    if not new.sample_ids:
        return None, ""
    own = {}
    for name in study.outcomes:
        transform, binary = job.pooled[name]
        own[name] = kind.scale(study, name, job.options["transform"])
        if own[name].binary != binary:  # one score cannot pool probabilities and values
            own[name] = kind.scale(study, name, transform)
    transforms = {name: scale.transform for name, scale in own.items()}
    posterior = fit_study(study, job.model, {**job.options, "transform": transforms}, resources)
    baseline = np.concatenate([_without_taxa(study, new, name, scale) for name, scale in own.items()])
    predictions = predict_samples(posterior, new, 0.95).assign(baseline=baseline, fold=fold + 1)
    return predictions, "" if posterior.converged else agreement(posterior)


def whole_scales(whole: Study, model: str, options: Mapping[str, Any]) -> dict[str, OutcomeScale]:
    """Return the scales on which predictions are scored, which are those of a fit to all samples."""
    return {name: outcome_model(model).scale(whole, name, options["transform"]) for name in whole.outcomes}


def assign_folds(study: Study, scales: Mapping[str, OutcomeScale], folds: int, seed: int) -> np.ndarray:
    """Give each sample a fold. Samples linked by any subject column share one, and a lone binary outcome is spread."""
    groups = _linked_groups(study)
    sizes = np.bincount(groups)
    if len(sizes) < folds:
        what = (
            f"groups of samples that share no {listing(study.subject_columns)}" if study.subject_columns else "samples"
        )
        raise InputError(f"{folds} folds need at least {folds} {what}, and there are {len(sizes)}. Use fewer folds.")
    strata, (name, *others) = np.zeros(len(sizes), int), study.outcomes
    if not others and _is_binary(study, name, scales[name]):
        strata += np.bincount(groups, scales[name].forward(study.outcome_values(name))) > sizes / 2
    filled, fold_of = np.zeros((2, folds)), np.empty(len(sizes), int)
    for group in np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes]):
        totals = filled.sum(axis=0)
        fold_of[group] = np.lexsort([totals, filled[strata[group]], totals > 0])[0]
        filled[strata[group], fold_of[group]] += sizes[group]
    return fold_of[groups]


def score(predictions: pd.DataFrame, whole: Study, scales: Mapping[str, OutcomeScale]) -> pd.DataFrame:
    """Return a row for each outcome, with the model's score beside the baseline's."""
    rows = []
    for name, scale in scales.items():
        known = predictions[(predictions["term"] == name) & predictions["observed"].notna()]
        observed, fold = known["observed"].to_numpy(), known["fold"].to_numpy()
        guesses, binary = known[["prediction", "baseline"]].to_numpy().T, _is_binary(whole, name, scale)
        if binary:
            own, baseline = (area_under_curve(observed, guess, fold) for guess in guesses)
        else:
            own, baseline = (_r_squared(scale.forward(observed), scale.forward(guess)) for guess in guesses)
        rows.append((name, "AUC" if binary else "R2", own, baseline, len(known), len(set(fold)), scale.transform))
    return pd.DataFrame(rows, columns=["term", "measure", "score", "baseline", "samples", "folds", "transform"])


def area_under_curve(observed: np.ndarray, guess: np.ndarray, fold: np.ndarray) -> float:
    """Return the share of pairs of a case and a control that are put in the right order, with ties as halves.

    Pairs are taken within folds where there are any. Across folds, even a constant prediction scores below 0.5: it is
    lowest in the fold that holds out the most cases.
    """
    for blocks in (fold, np.zeros_like(fold)):
        table = pd.DataFrame({"case": observed == 1, "rank": pd.Series(guess).groupby(blocks).rank()})
        counts = table.groupby(blocks)["case"].agg(["sum", "size"])
        cases = counts["sum"]
        if pairs := (cases * (counts["size"] - cases)).sum():
            return float((table.loc[table["case"], "rank"].sum() - (cases * (cases + 1) / 2).sum()) / pairs)
    return np.nan


def _r_squared(observed: np.ndarray, guess: np.ndarray) -> float:
    if len(set(observed)) < 2:
        return np.nan
    return float(1 - np.mean((observed - guess) ** 2) / observed.var())


def _is_binary(study: Study, name: str, scale: OutcomeScale) -> bool:
    return scale.binary or name in study.outcome_levels


def _linked_groups(study: Study) -> np.ndarray:
    samples = np.arange(len(study.sample_ids))
    links = sparse.identity(len(samples), format="csr")
    for codes in study.subjects:
        first = np.unique(codes, return_index=True)[1]
        links += sparse.csr_matrix((np.ones(len(samples)), (samples, first[codes])), links.shape)
    return connected_components(links, directed=False)[1]


def _without_taxa(study: Study, new: Study, name: str, scale: OutcomeScale) -> np.ndarray:
    """Predict from `adjust` alone: by least squares, or by a probit regression."""
    values = study.outcome_values(name)
    known = ~np.isnan(values)
    design, target = np.insert(study.adjust.matrix[known], 0, 1, axis=1), scale.forward(values[known])
    weights = _probit(design, target) if scale.binary else np.linalg.lstsq(design, target, rcond=None)[0]
    return scale.back(weights[0] + new.adjust.matrix @ weights[1:])


def _probit(design: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    signed, weights = design * (2 * outcome - 1)[:, None], np.zeros(design.shape[1])
    for _ in range(25):  # Newton's method
        margin = signed @ weights
        hazard = np.sqrt(2 / np.pi) / special.erfcx(-margin / np.sqrt(2))
        curvature = (signed.T * (hazard * (hazard + margin))) @ signed + _PROBIT_RIDGE * np.eye(len(weights))
        weights += np.linalg.solve(curvature, hazard @ signed - _PROBIT_RIDGE * weights)
    return weights
