"""Figures of the probabilities of all the associations, selected or not."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .. import phrases
from ..digest import Digest
from ..sheet import (
    FAINT,
    HIGHER,
    INK,
    LOWER,
    MUTED,
    PAPER,
    WIDTH,
    Plot,
    Sheet,
    distinct_points,
    dots,
    guide,
    one_line,
    room_for,
    styled,
)

_MOST_STEMS = 700  # about one for each pixel
_MOST_NAMED_TERMS = 45
_NAMES_PER_SIDE = 6


@styled
def probabilities(digest: Digest) -> Plot:
    pairs, features, terms = digest.pairs, len(digest.study.feature_ids), digest.terms.index
    x = terms.get_indexer(pairs["term"]) + (digest.lineup.positions[pairs["feature"]] + 0.5) / features
    left, width, height = 0.68, WIDTH - 0.83, 2.1
    step = width / len(terms)
    named = _spaced_terms(digest, gap=0.13 / step)
    longest = room_for(terms[named].tolist(), 1.5, size=7)
    upright = room_for(terms[named].tolist(), WIDTH) > step - 0.05 and step < 1.5
    sheet = Sheet(0.3 + height + (0.15 + longest if upright else 0.32))
    axes = sheet.panel(left, 0.3, width, height)
    axes.set(xlim=(0, len(terms)), ylim=(0, 1.04), xticks=[])
    if len(terms) <= 200:
        bands = [(term, 1) for term in range(1, len(terms), 2)]
        axes.broken_barh(bands, (0, 1.04), color=PAPER, linewidth=0, zorder=0)
    # Pairs come in order of probability, so the first in a bin is its tallest.
    tallest = np.unique((x / len(terms) * _MOST_STEMS).astype(int), return_index=True)[1]
    tips = np.c_[x, pairs["probability"]][tallest]
    axes.plot(*one_line(np.stack([tips * (1, 0), tips], axis=1)), color=FAINT, linewidth=0.7, solid_capstyle="butt")
    _mark_selected(digest, sheet, axes, x, pairs, left)
    sheet.name_axes(axes, y="Probability")
    for term in named:
        centre, top = left + (term + 0.5) * step, 0.3 + height
        if upright:
            sheet.write(centre, top + 0.06, terms[term], 1.5, "right", rotation=90, size=7)
        else:
            sheet.write(centre, top + 0.14, terms[term], step, "center")
    caption = phrases.sentences(
        f"The posterior probability of each of the {len(pairs):,} possible associations, by {digest.noun}.",
        (f"Taxa are in the order of the {digest.lineup.source}.", digest.lineup.source),
        _cut_note(digest),
        (f"Only the {digest.noun}s with the most probable associations are named.", len(named) < len(terms)),
    )
    return Plot(sheet, "Probability of every association", caption)


@styled
def probability_against_effect(digest: Digest) -> Plot:
    pairs = digest.pairs
    x = pairs["effect"].to_numpy() * digest.scales(pairs)[0]
    label, unit = phrases.effect_axis(digest, pairs)
    sheet, left, width, top, height = Sheet(3.5), 2.3, WIDTH - 4.3, 0.3, 2.7
    axes = sheet.panel(left, top, width, height)
    others = ~pairs["selected"].to_numpy()
    dots(axes, *distinct_points(x[others], pairs["probability"].to_numpy()[others]), FAINT, 3)
    _mark_selected(digest, sheet, axes, x, pairs, left + 0.3)
    guide(axes.axvline, 0)
    reach = 1.08 * np.nanmax(np.abs(x), initial=0) or 1
    axes.set(xlim=(-reach, reach), ylim=(-0.02, 1.04))
    sheet.name_axes(axes, x=label)
    sheet.write(left, top - 0.15, "Probability", ha="right")

    several, labels = len(digest.contrasts) > 1, digest.contrasts["label"]
    leading = digest.leading(2 * _NAMES_PER_SIDE)
    leading = leading[leading["selected"] | (leading["probability"] >= phrases.LEAST_HINT)]
    leading = leading.join(pd.Series(x, pairs.index, name="x")).dropna(subset="x")
    spacing = 0.3 if several else 0.22
    for sign, edge, align in ((-1, left - 0.35, "right"), (1, left + width + 0.1, "left")):
        side = leading[(leading["x"] < 0) == (sign < 0)].head(_NAMES_PER_SIDE)
        side = side.take(np.lexsort((-side["x"].abs(), -side["probability"].round(2))))
        first = top + min(0.1 + height * (1 - side["probability"].max()) / 1.06, height - spacing * len(side))
        for rank, row in enumerate(side.itertuples()):
            y = first + spacing * rank
            sheet.write(edge + 0.04 * sign, y, phrases.taxon_name(row), 1.85, align, size=7)
            if several:
                sheet.write(edge + 0.04 * sign, y + 0.115, labels[row.column], 1.85, align, size=6, color=MUTED)
            end = ((edge - left) / width * 2 - 1) * reach, 1.04 - (y - top) / height * 1.06
            axes.plot([row.x, end[0]], [row.probability, end[1]], color=FAINT, linewidth=0.4, clip_on=False, zorder=1)
    caption = phrases.sentences(
        f"Each point is one taxon and {digest.noun}. The effect is the posterior mean given an association, so it "
        "means little where the probability is low.",
        unit,
        ("A triangle points as the stronger part does, which may be presence.", "prevalence_effect" in pairs),
        _cut_note(digest),
        phrases.unsettled_note(leading),
    )
    return Plot(sheet, "Probability against effect", caption)


@styled
def discoveries(digest: Digest) -> Plot:
    pairs, cut, found = digest.pairs, digest.cut, len(digest.discoveries)
    by_rate = cut.threshold is None
    rate = cut.fdr if by_rate else digest.expected_fdr
    eligible = pairs["probability"] >= (0.5 if by_rate else 0)
    reach = min(1, max(0.3, 1.2 * rate))
    levels = np.union1d(np.linspace(0, reach, 301), [rate])
    counts = np.searchsorted(np.sort(pairs.loc[eligible, "q_value"]), levels + 1e-12)
    sheet = Sheet(2.6, 5.0)
    axes = sheet.panel(0.68, 0.15, 4.1, 1.95)
    axes.plot(levels, counts, drawstyle="steps-post", color=LOWER, linewidth=1.5, clip_on=False)
    guide(axes.axvline, rate)
    dots(axes, [rate], [found], INK, 6, clip_on=False)
    axes.set(xlim=(0, reach), ylim=(0, max(4, 1.08 * counts[-1])))
    axes.locator_params(axis="y", integer=True)
    sheet.name_axes(axes, "False discovery rate", "Associations selected")
    caption = phrases.sentences(
        "How many of the most probable associations can be taken at each false discovery rate.",
        f"The point is this report's cut, with {found:,}.",
        ("Only probabilities of 0.5 or more are ever selected, so the curve ends flat.", by_rate),
    )
    return Plot(sheet, "Discoveries against the false discovery rate", caption)


def _mark_selected(digest: Digest, sheet: Sheet, axes: Axes, x: np.ndarray, pairs: pd.DataFrame, left: float) -> None:
    if digest.discoveries.empty:
        return
    guide(axes.axhline, digest.discoveries["probability"].min())
    entries = []
    for name, sign, color, marker in zip(phrases.directions(digest), (1, -1), (HIGHER, LOWER), "^v"):
        own = (pairs["selected"] & (pairs["direction"] == sign)).to_numpy()
        dots(axes, *distinct_points(x[own], pairs["probability"].to_numpy()[own]), color, 4.5, marker=marker)
        entries.append((f"selected, {name}", {"color": color, "marker": marker}))
    sheet.key(left, 0.13, entries)


def _cut_note(digest: Digest) -> str:
    if digest.discoveries.empty:
        return "Nothing was selected."
    lowest = phrases.probability(digest.discoveries["probability"].min())
    return f"The horizontal dashed line is the lowest selected probability, {lowest}."


def _spaced_terms(digest: Digest, gap: float) -> list[int]:
    """Choose the terms to name, the most probable first, so that no two names are closer than `gap` terms."""
    named: list[int] = []
    for term in digest.terms.index.get_indexer(digest.pairs["term"].unique()):
        if len(named) < _MOST_NAMED_TERMS and all(abs(term - other) >= gap for other in named):
            named.append(term)
    return named
