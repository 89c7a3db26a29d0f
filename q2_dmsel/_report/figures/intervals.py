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
_TOP, _BOTTOM = 0.28, 0.5


class _Listing:
    """A sheet that names the rows' taxa down its left side, with a heading above each run of rows."""

    def __init__(self, rows: pd.DataFrame, headings: Sequence[str]) -> None:
        starts = np.array([k == 0 or heading != headings[k - 1] for k, heading in enumerate(headings)])
        self.y = _TOP + ROW * (np.arange(len(rows)) + 1.25 * np.cumsum(starts) + 0.3)
        self.end = self.y[-1] + 0.7 * ROW
        self.sheet = Sheet(self.end + _BOTTOM)
        names = [phrases.taxon_name(row) for row in rows.itertuples()]
        self.left = 0.35 + room_for(names, 2.4)
        bands = self.sheet.panel(0, _TOP, WIDTH, self.end - _TOP, bare=True)
        bands.set(xlim=(0, 1), ylim=(self.end, _TOP), zorder=1)
        for name, heading, start, y in zip(names, headings, starts, self.y):
            if start:
                bands.axhspan(y - 1.55 * ROW, y - 0.55 * ROW, color=PAPER, linewidth=0)
                self.sheet.write(0.05, y - 1.05 * ROW, heading, WIDTH - 0.1, weight="bold")
            self.sheet.write(0.2, y, name, 2.4)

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
    if mixed and not digest.study.outcomes:
        headings = [name if scale == 1 else f"{name}, per SD ({scale:.3g})" for name, scale in zip(headings, scales)]
    listing = _Listing(rows, headings)
    parts = {"effect": ("abundance", label)}
    if "prevalence_effect" in rows:
        parts["prevalence_effect"] = ("prevalence", "Change in presence (probit)")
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
    caption = (
        f"Posterior means and 95% intervals, given that there is an association. {unit} "
        + "In “b vs a”, a is the baseline. " * any(rows["contrast"])
        + "A category is shown by the taxon's clearest contrast. " * ("contrast_credible" in rows)
        + "The filled point is the part, abundance or presence, that has the stronger evidence. "
        * (len(parts) > 1 and rows["selected"].any())
        + f"{digest.describe_leading(len(rows))}{phrases.unsettled_note(rows)}"
    )
    return Plot(listing.sheet, "Effects", caption)


def set_members(digest: Digest) -> pd.DataFrame:
    """Return the rows that are in a credible set, set by set, with the sets numbered from 0 in `set`."""
    rows = digest.rows
    if "credible_set" not in rows:
        raise InputError("This posterior has no credible sets; they come with `fit_outcome`.")
    rows = rows[rows["credible_set_probability"] > 0]
    rows = rows.assign(set=rows.groupby(["column", "credible_set"], sort=False).ngroup())
    return rows.sort_values("set", kind="stable")


@styled
def credible_sets(digest: Digest, most: int = MOST_ROWS) -> Plot:
    members = set_members(digest)
    if members.empty:
        return blank("Credible sets", "No small group of correlated taxa is likely enough to hold a contributor.")
    # A set of one says no more than its taxon's own probability, so groups come first.
    members = members.assign(size=members.groupby("set")["set"].transform("size"))
    members = members.take(np.argsort(members["size"].to_numpy() == 1, kind="stable"))
    rows = members[members.groupby("set").cumcount() < 8].head(most)
    headings = [
        f"{row.term}, {row.credible_set} ({row.size} {'taxon' if row.size == 1 else 'taxa'}): "
        f"probability {phrases.probability(row.credible_set_probability)}"
        for row in rows.itertuples()
    ]
    listing = _Listing(rows, headings)
    axes = listing.panel(listing.left, WIDTH - 0.3 - listing.left, "Probability of each taxon")
    colors = [sign_color(direction) for direction in rows["direction"]]
    axes.hlines(listing.y, 0, rows["probability"].to_numpy(), colors=colors, linewidth=7)
    axes.set_xlim(0, 1)
    names = phrases.directions(digest)
    listing.sheet.key(listing.left, 0.12, [(name, {"color": sign_color(s)}) for name, s in zip(names, (1, -1))])
    caption = (
        "Correlated taxa share their probability, so that none may pass alone. A credible set is a small group of "
        "them that very probably holds a contributor, though the data may not tell which."
        + f" {len(rows)} of the {len(members):,} members are shown." * (len(rows) < len(members))
        + phrases.unsettled_note(rows)
    )
    return Plot(listing.sheet, "Credible sets", caption)
