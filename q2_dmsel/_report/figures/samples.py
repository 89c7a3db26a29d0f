"""Figures with a point for each sample: the raw data behind associations, and observed against fitted outcomes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis

from ..._errors import InputError
from .. import phrases
from ..digest import Digest, contrast_levels
from ..sheet import INK, LOWER, MUTED, SERIES, WIDTH, Plot, Sheet, dots, grid, guide, room_for, styled

MOST_ASSOCIATIONS, MOST_OUTCOMES = 9, 6
_MOST_GROUPS = 8
_SHARE = "Share of the sample"


@styled
def raw_data(digest: Digest, most: int = MOST_ASSOCIATIONS) -> Plot:
    rows = digest.leading(most if len(digest.discoveries) else min(most, 6))
    sheet, panels = grid(len(rows), 3, height=1.45, top=0.45, bottom=0.62)
    for axes, row in zip(panels, rows.itertuples()):
        left, top, _, _ = sheet.box(axes)
        sheet.write(left - 0.55, top - 0.3, phrases.taxon_name(row), 2.45, weight="bold")
        subtitle = f"probability {phrases.probability(row.probability)} with {row.term}"
        sheet.write(left - 0.55, top - 0.15, subtitle, 2.45, color=MUTED, size=7)
        (_against_outcome if digest.study.outcomes else _against_term)(digest, sheet, axes, row)
    caption = phrases.sentences(
        "Each point is a sample, with no adjustment for other terms or subjects. Shares are on a log scale, with "
        "the samples that lack the taxon in a band of their own at 0.",
        (
            "Above a group is the share of its samples that have the taxon, and the black bar is their median.",
            any(axes.collections for axes in panels),
        ),
        digest.describe_leading(len(rows)),
        phrases.unsettled_note(rows),
    )
    return Plot(sheet, "The data behind the associations", caption)


@styled
def observed_against_predicted(digest: Digest, most: int = MOST_OUTCOMES) -> Plot:
    arrays, outcomes = digest.posterior.arrays("samples"), digest.terms.index
    if "fitted" not in arrays:
        raise InputError("This posterior has no fitted outcomes; they come with `fit_outcome`.")
    found = digest.discoveries["term"].value_counts().reindex(outcomes, fill_value=0)
    chosen = np.argsort(-found.to_numpy(), kind="stable")[:most]
    sheet, panels = grid(len(chosen), 3 if len(chosen) > 2 else 2, 1.8 if len(chosen) > 2 else 2.8, 0.3, 0.55)
    for axes, index in zip(panels, chosen):
        name, observed, predicted = outcomes[index], arrays["observed"][:, index], arrays["fitted"][:, index]
        used = np.isfinite(observed) & np.isfinite(predicted)
        observed, predicted = observed[used], predicted[used]
        if levels := digest.outcome_levels(name):
            _strips(sheet, axes, observed.astype(int), levels, predicted)
            sheet.name_axes(axes, y=f"Predicted chance of {levels[1]}", title=name)
            continue
        _cloud(axes, predicted, observed, LOWER)
        guide(axes.axline, (observed.mean(),) * 2, slope=1)
        transform = digest.terms["transform"][name]
        scale = f" ({transform})" * (transform != "none")
        sheet.name_axes(axes, f"Predicted{scale}", f"Observed{scale}", name)
        explained = 1 - np.mean((observed - predicted) ** 2) / observed.var()
        left, top, _, _ = sheet.box(axes)
        sheet.write(left + 0.08, top + 0.08, f"R² {explained:.2f} in sample", color=MUTED, size=7)
    caption = phrases.sentences(
        "Each point is a sample. These samples were used in the fit, so the agreement is better than new samples "
        "would give; cross-validation measures that.",
        (f"The {len(chosen)} outcomes with the most discoveries are shown.", len(chosen) < len(outcomes)),
    )
    return Plot(sheet, "Observed against predicted", caption)


def _against_outcome(digest: Digest, sheet: Sheet, axes: Axes, row: Any) -> None:
    values = digest.study.outcome_values(row.term)
    values, shares = values[~np.isnan(values)], digest.abundance(row.feature)[~np.isnan(values)]
    if levels := digest.study.outcome_levels.get(row.term):
        _strips(sheet, axes, values.astype(int), levels, _log_scale(axes.yaxis, shares, share=True), shares > 0)
        sheet.name_axes(axes, y=_SHARE)
    else:
        _cloud(axes, _log_scale(axes.xaxis, shares, share=True), _readable_scale(axes.yaxis, values), LOWER)
        sheet.name_axes(axes, _SHARE, row.term)


def _against_term(digest: Digest, sheet: Sheet, axes: Axes, row: Any) -> None:
    recipe, metadata, shares = digest.recipe(row.term), digest.study.metadata, digest.abundance(row.feature)
    parts = recipe.get("parts", [recipe])
    numbers = [part["columns"][0] for part in parts if part["kind"] == "numeric"]
    groupings = [
        pd.Categorical(metadata[part["columns"][0]], sorted(part["levels"], key=part["reference"].__ne__))
        for part in parts
        if part["kind"] == "category"
    ]
    for name in numbers[1:]:
        above = (metadata[name] > metadata[name].median()).to_numpy(int)
        groupings.append(pd.Categorical.from_codes(above, [f"low {name}", f"high {name}"]))
    if recipe["kind"] == "category" and len(recipe["levels"]) > _MOST_GROUPS:
        groupings = [groupings[0].set_categories(contrast_levels(row.contrast, recipe["levels"])[::-1])]
    codes, names = _groups(groupings, len(shares), len(SERIES) // 2 + 1 if numbers else _MOST_GROUPS)
    y = _log_scale(axes.yaxis, shares, share=True)
    if not numbers:
        _strips(sheet, axes, codes, names, y, shares > 0)
        sheet.name_axes(axes, y=_SHARE)
        return
    x = _readable_scale(axes.xaxis, metadata[numbers[0]].to_numpy(float))
    for code, color in enumerate(SERIES[: len(names)]):
        _cloud(axes, x[codes == code], y[codes == code], color)
    sheet.name_axes(axes, numbers[0], _SHARE)
    if groupings:
        left, top, _, _ = sheet.box(axes)
        entries = [(name, {"color": color}) for name, color in zip(names, SERIES)]
        sheet.key(left - 0.55, top + 1.94, entries, room=2.6 / len(names) - 0.32)


def _groups(groupings: Sequence[pd.Categorical], samples: int, most: int) -> tuple[np.ndarray, list[str]]:
    """Number the largest combinations of levels, and name them. Samples in none of them get -1."""
    if not groupings:
        return np.zeros(samples, dtype=int), [""]
    keys, codes, sizes = np.unique([g.codes for g in groupings], axis=1, return_inverse=True, return_counts=True)
    whole = np.flatnonzero((keys >= 0).all(axis=0))
    kept = np.sort(whole[np.argsort(-sizes[whole], kind="stable")[:most]])
    names = [", ".join(g.categories[code] for g, code in zip(groupings, keys[:, key])) for key in kept]
    return pd.Index(kept).get_indexer(codes.ravel()), names


def _strips(
    sheet: Sheet, axes: Axes, codes: np.ndarray, names: list[str], y: np.ndarray, present: np.ndarray | None = None
) -> None:
    """Draw groups side by side with their medians; with `present`, those of the samples that have the taxon."""
    shown = codes >= 0
    counted = shown if present is None else shown & present
    _cloud(axes, (codes + 0.6 * _jitter(len(codes)))[shown], y[shown], LOWER)
    medians = pd.Series(y[counted]).groupby(codes[counted]).median()
    axes.hlines(medians.to_numpy(), medians.index - 0.38, medians.index + 0.38, color=INK, linewidth=1.4, zorder=3)
    low, high = axes.get_ylim()
    axes.set(xlim=(-0.55, len(names) - 0.45), xticks=[], ylim=(low, high + 0.1 * (high - low)))
    left, top, width, height = sheet.box(axes)
    step = width / (len(names) + 0.1)
    slanted = room_for(names, WIDTH, size=7) > step - 0.03 and len(names) > 2
    style: dict[str, Any] = {"ha": "right", "rotation": 30} if slanted else {"ha": "center"}
    for code, name in enumerate(names):
        x, group = left + (code + 0.55) * step, codes == code
        sheet.write(x, top + height + 0.1, name, 0.85 if slanted else step - 0.03, size=7, **style)
        if present is not None:
            share = f"{present[group].mean():.0%}"
            sheet.write(x, top + 0.05, share, ha="center", size=6 if step > 0.32 else 4.8, color=MUTED)


def _cloud(axes: Axes, x: np.ndarray, y: np.ndarray, color: str) -> None:
    crowded = len(x) > 300
    dots(axes, x, y, color, 2.2 if crowded else 3.5, alpha=0.4 if crowded else 0.65, rasterized=crowded)


def _readable_scale(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Use a log scale for amounts that a linear one would press against zero."""
    positive = values[values > 0]
    skewed = values.min() >= 0 and positive.max() > 8 * np.median(positive)
    return _log_scale(axis, values, share=False) if skewed else values


def _log_scale(axis: Axis, values: np.ndarray, *, share: bool) -> np.ndarray:
    """Label an axis with powers of ten, and return the values' places on it. Zeros get a band below the rest."""
    seen = values > 0
    places = np.log10(values, where=seen, out=np.zeros(len(values)))
    low, high = (places[seen].min(), places[seen].max()) if seen.any() else (-1, 0)
    low, high = (low - 0.3, high + 0.3) if high - low < 0.6 else (low, high)
    across = isinstance(axis, XAxis)
    steps = np.log10([1, 2, 5] if high - low < 1 else [1, 3] if high - low < 2 else [1])
    candidates = np.add.outer(np.arange(np.floor(low), high + 1), steps).ravel()
    powers = candidates[(candidates >= low - 0.05) & (candidates <= high + 0.05)]
    powers = powers[:: -int(np.ceil(len(powers) / (3 if across else 5)))]
    ticks = {power: f"{100 * 10**power:g}%" if share else f"{10**power:g}" for power in powers}
    if not seen.all():
        band = low - 0.24 * (high - low)
        places[~seen] = band + 0.1 * (high - low) * _jitter(len(values), across=across)[~seen]
        ticks[band] = "0"
    axis.set_ticks(list(ticks), list(ticks.values()))
    return places


def _jitter(count: int, *, across: bool = True) -> np.ndarray:
    """Return offsets from -0.5 to 0.5, always the same, and unrelated between the axes."""
    return np.random.default_rng(int(across)).uniform(-0.5, 0.5, count)
