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
from ._sampling.workers import spread

_PROBIT_RIDGE = 1 / 25  # keeps the baseline finite when `adjust` separates the outcome


@dataclass(frozen=True)
class _Plan:
    """What every fold needs. It can be pickled for a cluster."""

    aligned: Aligned
    model: str
    options: Mapping[str, Any]
    scored: dict[str, tuple[str, bool]]  # each outcome's transform in the whole study, and whether it is binary
    samples: np.ndarray
    folds: np.ndarray  # of each sample, from 1


def held_out_predictions(
    aligned: Aligned, whole: Study, model: str, options: Mapping[str, Any], folds: int, resources: Resources
) -> pd.DataFrame:
    """Predict each fold from a study that is filtered, transformed and fitted without it."""
    scales, samples = whole_scales(whole, model, options), np.array(whole.sample_ids, object)
    scored = {name: (scale.transform, scale.binary) for name, scale in scales.items()}
    plan = _Plan(
        aligned, model, options, scored, samples, 1 + assign_folds(whole, scales, folds, options["random_seed"])
    )
    parts = [
        part
        for part in spread(_predict_fold, plan, range(1, folds + 1), resources, "Cross-validating")
        if part is not None
    ]
    if not parts:
        raise InputError("No held-out sample has any of the features that its fold was fitted with.")
    table = pd.concat(parts)
    if unsettled := sorted(set(table.loc[~table["converged"], "term"])):
        message = f"Some folds did not converge for {listing(unsettled)}. Raise draws or max_draws."
        warnings.warn(message, UnsettledWarning, stacklevel=4)
    order = np.lexsort([pd.Index(samples).get_indexer(table["sample_id"]), table["term"].map(whole.outcomes.index)])
    return table.take(order).reset_index(drop=True)


def _predict_fold(plan: _Plan, fold: int, resources: Resources) -> pd.DataFrame | None:
    try:
        study = build_study(plan.aligned, plan.samples[plan.folds != fold])
    except InputError as error:
        raise InputError(f"Without fold {fold} of {plan.folds.max()}: {error}") from error
    new = held_out_samples(plan.aligned, study, plan.samples[plan.folds == fold])
    if not new.sample_ids:
        return None
    kind, scales = outcome_model(plan.model), {}
    for name in study.outcomes:
        scales[name] = kind.scale(study, name, plan.options["transform"])
        transform, binary = plan.scored.get(name, ("", scales[name].binary))
        if scales[name].binary != binary:  # one score cannot pool probabilities and values
            scales[name] = kind.scale(study, name, transform)
    transforms = {name: scale.transform for name, scale in scales.items()}
    posterior = fit_study(study, plan.model, {**plan.options, "transform": transforms}, resources)
    table = predict_samples(posterior, new, 0.95).assign(
        baseline=np.concatenate([_without_taxa(study, new, name, scale) for name, scale in scales.items()]),
        fold=fold,
        converged=np.repeat(posterior.diagnostics["converged"].to_numpy(), len(new.sample_ids)),
    )
    return table[table["term"].isin(plan.scored)]


def whole_scales(whole: Study, model: str, options: Mapping[str, Any]) -> dict[str, OutcomeScale]:
    """Return the scales on which predictions are scored, which are those of a fit to all samples."""
    return {name: outcome_model(model).scale(whole, name, options["transform"]) for name in whole.outcomes}


def assign_folds(study: Study, scales: Mapping[str, OutcomeScale], folds: int, seed: int) -> np.ndarray:
    """Give each sample a fold. Samples linked by any subject column share one, and a lone binary outcome is spread."""
    groups = _linked_groups(study)
    sizes = np.bincount(groups)
    if len(sizes) < folds:
        columns, remedy = study.subject_columns, "Use fewer folds" if len(sizes) > 1 else "Name fewer subject columns"
        what = f"groups of samples that share no {listing(columns)}" if columns else "samples"
        raise InputError(f"{folds} folds need at least {folds} {what}, and there are {len(sizes)}. {remedy}.")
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
