"""Figures with a line for each taxon, under headings: effects with their intervals, and credible sets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..._errors import InputError
from .. import phrases
from ..digest import Digest
from ..sheet import MUTED, PAPER, ROW, WIDTH, Plot, Sheet, blank, dots, guide, room_for, sign_color, styled

MOST_ROWS = 40
NO_SETS = "No small group of correlated taxa is probable enough to form a credible set."
_MOST_HEADINGS = 12
_TOP, _BOTTOM = 0.28, 0.5


class _Listing:
    """A sheet that names the rows' taxa down its left side.

    Each run of rows has a heading: above it, or beside it if there are so many that they would fill the page.
    """

    def __init__(self, rows: pd.DataFrame, headings: Sequence[str], *, beside: bool = False) -> None:
        starts = np.array([k == 0 or heading != headings[k - 1] for k, heading in enumerate(headings)])
        self.y = _TOP + ROW * (np.arange(len(rows)) + (0.5 if beside else 1.25 * np.cumsum(starts) + 0.3))
        self.end = self.y[-1] + 0.7 * ROW
        self.sheet = Sheet(self.end + _BOTTOM)
        names, room = [phrases.taxon_name(row) for row in rows.itertuples()], 1.9 if beside else 2.4
        indent = 0.2 + (room_for(headings, room) if beside else 0)
        self.left = max(indent + room_for(names, room), 1.13 * room_for(headings, 2.2)) + 0.15
        for name, y in zip(names, self.y):
            self.sheet.write(indent, y, name, room)
        for first in np.flatnonzero(starts).tolist():
            if beside:
                self.sheet.write(0.05, self.y[first], headings[first], room)
            else:
                self.sheet.write(0.05, self.y[first] - 1.05 * ROW, headings[first], WIDTH - 0.1, weight="bold")
        shaded = self.y[np.cumsum(starts) % 2 == 1] if beside else self.y[starts] - 1.05 * ROW
        bands = self.sheet.panel(0, _TOP, WIDTH, self.end - _TOP, bare=True)
        bands.set(xlim=(0, 1), ylim=(self.end, _TOP))
        bands.hlines(shaded, 0, 1, color=PAPER, linewidth=72 * ROW + 0.3)

    def panel(self, left: float, width: float, label: str) -> Axes:
        axes = self.sheet.panel(left, _TOP, width, self.end - _TOP)
        axes.set(ylim=(self.end, _TOP), yticks=[])
        axes.spines["left"].set_visible(False)
        self.sheet.name_axes(axes, x=label)
        return axes

    def column(self, right: float, title: str, cells: Sequence[str]) -> None:
        for y, cell in zip([_TOP - 0.1, *self.y], [title, *cells]):
            self.sheet.write(right, y, cell, ha="right", color=MUTED, size=7.5)


@styled
def effects(digest: Digest, most: int = MOST_ROWS) -> Plot:
    rows = digest.leading(most).sort_values(["column", "estimate"], ascending=[True, False])
    scales, mixed = digest.scales(rows)
    label, unit = phrases.effect_axis(digest, rows)
    headings = digest.contrasts["label"].take(rows["column"]).tolist()
    beside = rows["column"].nunique() > _MOST_HEADINGS
    if mixed and not digest.study.outcomes and not beside:
        headings = [name if scale == 1 else f"{name}, per SD ({scale:.3g})" for name, scale in zip(headings, scales)]
    listing = _Listing(rows, headings, beside=beside)
    parts = {"effect": ("abundance", label)}
    if "prevalence_effect" in rows:
        parts["prevalence_effect"] = ("prevalence", "Presence (probit)")
    step = (WIDTH - 1.35 - listing.left) / len(parts)
    for index, (name, (part, axis_label)) in enumerate(parts.items()):
        axes = listing.panel(listing.left + index * step, step - 0.25, axis_label)
        guide(axes.axvline, 0)
        mean, low, high = (rows[name + end].to_numpy() * scales for end in ("", "_low", "_high"))
        solid = (rows["selected"] & (rows["part"] == part)).to_numpy()
        axes.hlines(listing.y, low, high, colors=[sign_color(value) for value in mean], linewidth=0.6 + 0.7 * solid)
        for sign in (1, -1):
            own, color = (mean < 0) == (sign < 0), sign_color(sign)
            dots(axes, mean[own & solid], listing.y[own & solid], color, 5)
            dots(axes, mean[own & ~solid], listing.y[own & ~solid], color, 4, markeredgewidth=0.8, markerfacecolor="w")
    listing.column(WIDTH - 0.85, "Probability", [phrases.probability(value) for value in rows["probability"]])
    listing.column(WIDTH - 0.05, "Mean share", [phrases.percent(digest.mean_abundance[k]) for k in rows["feature"]])
    caption = phrases.sentences(
        "Posterior means and 95% intervals, given that there is an association.",
        unit,
        ("In “b vs a”, a is the baseline.", any(rows["contrast"])),
        ("A category is shown by the taxon's clearest contrast.", "contrast_credible" in rows),
        ("A filled point marks the part with the stronger evidence.", len(parts) > 1 and rows["selected"].any()),
        ("A row with no point was in no sweep's model.", rows["estimate"].isna().any()),
        digest.describe_leading(len(rows)),
        phrases.unsettled_note(rows),
    )
    return Plot(listing.sheet, "Effects", caption)


def set_members(digest: Digest) -> pd.DataFrame:
    """Return the rows of the credible sets of several taxa, set by set, with the sets numbered in `set`.

    A set of one says no more than its taxon's own probability does.
    """
    rows = digest.rows
    if "credible_set" not in rows:
        raise InputError("This posterior has no credible sets; they come with `fit_outcome`.")
    rows = rows[rows["credible_set"] != ""]
    rows = rows.assign(set=rows.groupby(["column", "credible_set"], sort=False).ngroup())
    return rows[rows["set"].duplicated(keep=False)].sort_values("set", kind="stable")


@styled
def credible_sets(digest: Digest, most: int = MOST_ROWS) -> Plot:
    members = set_members(digest)
    if members.empty:
        return blank("Credible sets", NO_SETS)
    ends = np.cumsum(members.groupby("set").size().to_numpy())
    rows = members.head(ends[ends <= most].max(initial=ends[0]))
    headings = [
        f"{row.term}, {row.credible_set}: probability {phrases.probability(row.credible_set_probability)}"
        for row in rows.itertuples()
    ]
    listing = _Listing(rows, headings)
    axes = listing.panel(listing.left, WIDTH - 0.3 - listing.left, "Probability of each taxon")
    colors = [sign_color(direction) for direction in rows["direction"]]
    axes.hlines(listing.y, 0, rows["probability"].to_numpy(), colors=colors, linewidth=7)
    axes.set_xlim(0, 1)
    names = phrases.directions(digest)
    listing.sheet.key(listing.left, 0.12, [(name, {"color": sign_color(s)}) for name, s in zip(names, (1, -1))])
    caption = phrases.sentences(
        "Correlated taxa share their probability, so that none may pass alone. A credible set is a small group of "
        "them that very probably holds a contributor, though the data may not tell which.",
        (f"It shows {rows['set'].nunique()} of the {len(ends):,} sets.", len(rows) < len(members)),
        phrases.unsettled_note(rows),
    )
    return Plot(listing.sheet, "Credible sets", caption)
