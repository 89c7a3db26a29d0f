"""Counting what noise gives on a user's own table, by refitting with decoys."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from .._design.study import Design, Study
from .._io.store import Variable
from .._options import Resources
from .._prediction import outcome_model
from .._results.decoys import LEAST_KEPT, with_decoys
from .._results.posterior import Posterior, term_probabilities
from .._sampling.workers import serial_blas, spread
from .permutations import Shuffler
from .refitting import refit

RATE_RATIO = 3  # terms whose learned inclusion rates are within about this factor share a refit
MOST_RATE = 0.5


@dataclass(frozen=True)
class _Plan:
    """One fit of each refit: the real terms that it holds, those that get a decoy, and the priors that it fixes."""

    real: Sequence[int]
    copied: Sequence[int]
    priors: Mapping[str, float]


@dataclass(frozen=True)
class _Job:
    study: Study
    model: str
    options: Mapping[str, Any]
    shufflers: Sequence[Shuffler]  # one for each term or outcome


def calibrate_posterior(
    posterior: Posterior, refits: int, sampling: Mapping[str, Any], resources: Resources
) -> Posterior:
    """Return the posterior with the groups "decoys" and "calibration" added, or replaced."""
    study, observed = posterior.study, term_probabilities(posterior)
    options = posterior.options | {name: value for name, value in sampling.items() if value is not None}
    with serial_blas():
        job = _Job(study, posterior.model, options, _shufflers(posterior))
    items = [(number, plan) for number in range(refits) for plan in _plans(posterior, observed)]
    found = spread(_decoy_probabilities, job, items, resources, "Calibrating")
    features, terms, probability = map(np.concatenate, zip(*found))
    refit_of = np.repeat([number for number, _ in items], [len(part[0]) for part in found])
    columns = {"probability": probability, "refit": refit_of, "feature_index": features, "term_index": terms}
    decoys = {name: Variable(("decoy",), values) for name, values in columns.items()}
    settings = {"refits": refits} | {name: options[name] for name in sampling}
    return with_decoys(posterior, decoys, settings)


def _shufflers(posterior: Posterior) -> list[Shuffler]:
    study, design = posterior.study, posterior.study.selectable
    if not study.outcomes:
        return [Shuffler(study, name, values) for name, values in zip(design.terms, design.blocks)]
    model, shufflers = outcome_model(posterior.model), []
    for name in study.outcomes:
        values = study.outcome_values(name)
        known = np.flatnonzero(~np.isnan(values))
        scaled = model.scale(study, name, posterior.options["transform"]).forward(values[known])
        shufflers.append(Shuffler(study, name, scaled[:, None] / np.ptp(scaled), known))
    return shufflers


def _plans(posterior: Posterior, observed: np.ndarray) -> list[_Plan]:
    """Give each decoy the prior that its original had.

    A decoy would learn an inclusion rate near zero, while the null taxa of a term with real effects enjoy that
    term's higher rate. So terms with discoveries are refitted with the rate fixed at what they learned. A term
    without any is no different from its decoy, and both learn as before.
    """
    terms = np.arange(observed.shape[1])
    if posterior.study.outcomes or posterior.options.get("prior_inclusion") != "learn":
        return [_Plan(terms.tolist(), terms.tolist(), {})]
    active, rates = observed.max(axis=0) >= 0.5, observed.mean(axis=0).clip(1e-12, MOST_RATE)
    plans = [] if active.all() else [_Plan(terms.tolist(), terms[~active].tolist(), {})]
    slab = {}
    if posterior.options.get("slab_variance") == "learn" and "slab_variance" in posterior.traces:
        slab["slab_variance"] = float(np.median(posterior.traces["slab_variance"]))
    bands = np.floor(np.log(rates[active].max(initial=1e-12) / rates) / math.log(RATE_RATIO))
    for band in np.unique(bands[active]):
        members = active & (bands == band)
        priors = {"prior_inclusion": float(rates[members].max()), **slab}
        plans.append(_Plan(terms[active].tolist(), terms[members].tolist(), priors))
    return plans


def _decoy_probabilities(job: _Job, item: tuple[int, _Plan], resources: Resources) -> tuple[np.ndarray, ...]:
    """Refit once, and return the feature, the term and the probability of each decoy that is worth keeping."""
    number, plan = item
    moves, chains = np.random.SeedSequence([job.options["random_seed"], number]).spawn(2)
    # Terms of the same design get the same permutation, so their decoys are correlated as they are.
    donors = [job.shufflers[term].donors(np.random.default_rng(moves)) for term in plan.copied]
    if job.study.outcomes:
        study = _with_permuted_outcomes(job.study, donors)
    else:
        study = replace(job.study, selectable=_with_decoys(job.study.selectable, plan, donors))
    fitted = refit(study, job.model, {**job.options, **plan.priors}, np.random.default_rng(chains), resources)
    probability = term_probabilities(fitted)[:, -len(plan.copied) :]
    features, places = np.nonzero(probability >= LEAST_KEPT)
    return features, np.array(plan.copied)[places], probability[features, places]


def _with_permuted_outcomes(study: Study, donors: Sequence[np.ndarray]) -> Study:
    columns = {name: study.metadata[name].to_numpy(copy=True) for name in study.metadata}
    for name, order in zip(study.outcomes, donors):
        known = np.flatnonzero(study.metadata[name].notna())
        columns[name][known] = columns[name][known[order]]
    return replace(study, metadata=pd.DataFrame(columns, study.metadata.index))


def _with_decoys(design: Design, plan: _Plan, donors: Sequence[np.ndarray]) -> Design:
    """Return the plan's real terms, followed by its decoys."""
    columns = design.blocks
    blocks = [columns[term] for term in plan.real]
    for term, order in zip(plan.copied, donors):
        decoy = columns[term][order]  # subjects of unequal size change its centre and its spread
        blocks.append((decoy - decoy.mean(axis=0)) / np.sqrt(decoy.var(axis=0, ddof=1).mean()))
    terms = [*plan.real, *plan.copied]
    contrasts = [np.arange(*design.contrast_starts[term : term + 2]) for term in terms]
    rows = np.concatenate(contrasts)
    return Design(
        matrix=np.ascontiguousarray(np.hstack(blocks)),
        terms=[f"term {place}" for place in range(len(terms))],
        term_starts=np.cumsum([0, *(block.shape[1] for block in blocks)], dtype=np.intp),
        contrasts=[design.contrasts[row] for row in rows],
        contrast_starts=np.cumsum([0, *map(len, contrasts)], dtype=np.intp),
        contrast_weights=design.contrast_weights[rows, : max(block.shape[1] for block in blocks)],
        recipe=[design.recipe[term] for term in terms],
    )
