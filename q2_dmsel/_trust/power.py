"""Power and the realised false discovery rate, from effects implanted into studies drawn from a pilot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from .._errors import InputError
from .._options import Cut, Resources
from .._results.selection import select_associations
from .._sampling.workers import spread
from . import implants
from .generators import check_cells
from .pilot import Pilot
from .refitting import refit
from .scores import measures

FOLD_CHANGES = (1.5, 2.0, 4.0, 8.0, 16.0)
SLOPES = (0.2, 0.3, 0.5, 1.0)
LEAST_SAMPLES = 6
MOST_FITS = 1_000_000


@dataclass(frozen=True)
class Experiment:
    """What all the fits of one table of power have in common."""

    pilot: Pilot
    model: str
    options: Mapping[str, Any]
    cut: Cut
    candidates: np.ndarray
    associations: int
    part: str
    pattern: str

    @classmethod
    def of(
        cls,
        pilot: Pilot,
        model: str,
        options: Mapping[str, Any],
        cut: Cut,
        associations: int | None,
        implanting: Mapping[str, Any],
    ) -> "Experiment":
        for_outcome, prevalence = bool(pilot.aligned.request.outcomes), implanting["target_prevalence"]
        if for_outcome and (implanting["part"] or implanting["pattern"]):
            raise InputError(f"part and pattern describe a difference between groups, and {model} fits an outcome.")
        prevalence = implants.TARGET_PREVALENCE if prevalence is None else prevalence
        candidates = implants.candidates_of(pilot.counts, prevalence)
        most = implants.MOST_CONTRIBUTORS if for_outcome else np.inf
        count = implants.target_count(associations, candidates, pilot.counts.shape[1], most)
        part, pattern = implanting["part"] or "abundance", implanting["pattern"] or "balanced"
        return cls(pilot, model, options, cut, candidates, count, part, pattern)

    @property
    def for_outcome(self) -> bool:
        return bool(self.pilot.aligned.request.outcomes)


def power_table(
    experiment: Experiment,
    sample_sizes: Sequence[int] | None,
    effect_sizes: Sequence[float] | None,
    replicates: int,
    target_power: float,
    resources: Resources,
) -> pd.DataFrame:
    sizes, effects = _sample_sizes(experiment.pilot, sample_sizes), _effect_sizes(experiment, effect_sizes)
    if len(sizes) * len(effects) * replicates > MOST_FITS:
        raise InputError(f"This would take over {MOST_FITS:,} fits. Use fewer sizes or replicates.")
    items = list(product(sizes[::-1], effects, range(replicates)))  # the longest first, so that workers end together
    trials = pd.DataFrame(items, columns=["samples", "effect_size", "replicate"])
    trials[["power", "fdr", "discoveries"]] = spread(_trial, experiment, items, resources, "Fitting")
    cells = trials.groupby(["samples", "effect_size"])
    means, errors = cells.mean(), cells.sem()
    table = means[["power", "fdr", "discoveries"]].reset_index()
    table.insert(1, "source", np.where(table["samples"] > experiment.pilot.independent, "synthetic", "pilot"))
    for name in ("power", "fdr"):
        table.insert(table.columns.get_loc(name) + 1, f"{name}_error", errors[name].to_numpy())
    detectable = {size: detectable_effect(effects, means.loc[size, "power"].to_numpy(), target_power) for size in sizes}
    return table.assign(
        detectable_effect=table["samples"].map(detectable),
        unit="standardised slope" if experiment.for_outcome else f"fold change in {experiment.part}",
        associations=experiment.associations,
        target_power=target_power,
        target_fdr=experiment.cut.fdr if experiment.cut.threshold is None else np.nan,
    )


def detectable_effect(effects: Sequence[float], powers: np.ndarray, target: float) -> float:
    """Interpolate, on a log scale, the effect from which on the power stays at its target. It is never extrapolated."""
    short = np.flatnonzero(~(powers >= target))
    if not len(short):
        return effects[0]
    pair = slice(short[-1], short[-1] + 2)
    return (
        np.nan
        if short[-1] == len(effects) - 1
        else float(np.exp(np.interp(target, powers[pair], np.log(effects[pair]))))
    )


def _sample_sizes(pilot: Pilot, given: Sequence[int] | None) -> list[int]:
    real, adjusted = pilot.independent, bool(pilot.aligned.request.adjust)
    if real < LEAST_SAMPLES:
        raise InputError(f"The pilot has {real} independent samples, and power needs at least {LEAST_SAMPLES}.")
    sizes = sorted(set(given or [max(real // 2, LEAST_SAMPLES), real, real if adjusted else 2 * real]))
    if adjusted and sizes[-1] > real:
        raise InputError(
            f"{sizes[-1]:,} samples are more than the pilot's {real:,} independent ones, and synthetic samples have "
            "no metadata to adjust for. Leave out adjust, or the larger sizes."
        )
    check_cells(sizes[-1], pilot.counts.shape[1])
    return sizes


def _effect_sizes(experiment: Experiment, given: Sequence[float] | None) -> list[float]:
    if not experiment.associations:
        return [0.0 if experiment.for_outcome else 1.0]
    return sorted(set((given or SLOPES) if experiment.for_outcome else implants.checked_folds(given or FOLD_CHANGES)))


def _trial(experiment: Experiment, item: tuple[int, float, int], resources: Resources) -> tuple[float, float, float]:
    """Fit one study, and return the share of its effects that were found, the false share, and the discoveries."""
    (samples, effect, replicate), pilot = item, experiment.pilot
    # A replicate has the same taxa at every size and the same samples for every effect, which makes curves smooth.
    seed = [experiment.options["random_seed"], replicate]
    choosing, rng = np.random.default_rng([*seed, 0]), np.random.default_rng([*seed, samples])
    targets = implants.choose_targets(
        pilot.counts, experiment.candidates, experiment.associations, experiment.pattern, choosing
    )
    (counts, rows), sizes = pilot.draw(samples, rng), np.full(len(targets), effect)
    if experiment.for_outcome:
        implanted, effects = implants.draw_outcome(counts, targets, sizes, rng)
    else:
        counts, implanted, effects = implants.thin(counts, targets, sizes, experiment.part, experiment.pattern, rng)
    try:
        study = pilot.study(counts, rows, implanted)
    except InputError as error:
        raise InputError(f"In a study of {samples:,} samples: {error}") from error
    selection = select_associations(refit(study, experiment.model, experiment.options, rng, resources), experiment.cut)
    selected = pd.Index(pilot.aligned.table.feature_ids).isin(selection.loc[selection["selected"], "feature_id"])
    scores = measures(selected, effects != 0)
    return scores["tpr"], scores["fdr"], float(selected.sum())
