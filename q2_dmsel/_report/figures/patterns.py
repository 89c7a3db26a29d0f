"""Figures of which taxa go with which terms: the map and the graph."""

from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.path import Path

from ..._design.labels import rank_names
from .. import phrases
from ..digest import Digest
from ..lineup import Lineup
from ..sheet import (
    HIGHER,
    INK,
    LOWER,
    MUTED,
    PALE_HIGHER,
    PALE_LOWER,
    PAPER,
    WIDTH,
    Plot,
    Sheet,
    blank,
    dots,
    one_line,
    room_for,
    sign_color,
    styled,
)

Run = tuple[str, int, int]  # a name, and the first row and the end of the rows that it names

MOST_NAMED, MOST_EDGES = 70, 50
_MOST_COLUMNS = 80
_LINE = 0.135  # the height of a line of small text
_NOTHING = "Nothing was selected."
_MOST_CLADED_TAXA = 800  # about one for each line of pixels
_MOST_VECTOR_CELLS = 2500


@styled
def association_map(digest: Digest, most_named: int = MOST_NAMED) -> Plot:
    title = f"Map of taxa and {digest.noun}s"
    if digest.discoveries.empty:
        return blank(title, _NOTHING)
    selected = digest.rows[digest.rows["selected"]]
    if "contrast_credible" in selected:
        selected = selected[selected["contrast_credible"] | selected.index.isin(digest.discoveries.index)]
    columns = np.sort(selected.groupby("column").size().nlargest(_MOST_COLUMNS).index.to_numpy())
    cells = selected[selected["column"].isin(columns)]
    ranked = pd.concat([digest.leading(most_named)["feature"], digest.discoveries["feature"]])
    taxa = ranked[ranked.isin(cells["feature"])].unique()
    by_clade = len(taxa) > most_named and any(digest.study.lineages[taxon] for taxon in taxa)
    lineup = digest.lineup.among(taxa[: _MOST_CLADED_TAXA if by_clade else most_named])
    cells, count = cells[cells["feature"].isin(lineup.features)], len(lineup.features)
    runs = _clades(digest, lineup, count / most_named) if by_clade else _single_taxa(cells, lineup)

    sheet, box = _map_frame(digest.contrasts["label"].take(columns).tolist(), runs, lineup, min(count, most_named))
    _paint_cells(digest, sheet, box, cells, columns, lineup)
    source, all_taxa, all_columns = lineup.source, selected["feature"].nunique(), selected["column"].nunique()
    caption = phrases.sentences(
        "Each coloured cell is a selected association.",
        (
            "A category shows its clearest contrast, and those whose intervals exclude zero.",
            "contrast_credible" in cells,
        ),
        (f"The tree is the {source}, without branch lengths.", lineup.placed > 1),
        (f"The last {count - lineup.placed:,} of the taxa are not in the {source}.", source and count > lineup.placed),
        (f"There are too many taxa ({count:,}) to name, so their larger groups are named.", by_clade),
        (f"It shows {count:,} of the {all_taxa:,} selected taxa.", count < all_taxa),
        (f"It shows the {len(columns)} fullest of {all_columns:,} columns.", len(columns) < all_columns),
        (phrases.unsettled_note(cells), not by_clade),
    )
    return Plot(sheet, title, caption)


@styled
def association_graph(digest: Digest, most: int = MOST_EDGES) -> Plot:
    title = "Graph of associations"
    if digest.discoveries.empty:
        return blank(title, _NOTHING)
    edges = digest.leading(most)
    term_y, taxon_y = _untangle(edges)
    terms = digest.contrasts["label"].take(term_y.index).tolist()
    taxa = _marked_names(edges)[taxon_y.index].tolist()
    left, right = 0.2 + room_for(terms, 2.6), WIDTH - 0.2 - room_for(taxa, 2.6)
    top, height = 0.35, max(len(terms), len(taxa), 3) * 0.155
    sheet = Sheet(top + height + 0.1)
    axes = sheet.panel(left, top, right - left, height, bare=True)
    scales, mixed = digest.scales(edges)
    sizes = np.nan_to_num(edges["estimate"].abs().to_numpy() * scales)
    curves = [
        Path([(0, a), (0.5, a), (0.5, b), (1, b)], [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4])
        for a, b in zip(term_y[edges["column"]], taxon_y[edges["feature"]])
    ]
    colors = [sign_color(direction) for direction in edges["direction"]]
    widths = 0.5 + 3 * sizes / (sizes.max() or 1)
    axes.add_collection(PathCollection(curves, facecolors="none", edgecolors=colors, linewidths=widths, alpha=0.8))
    for x, positions, names, edge, align in (
        (0, term_y, terms, left - 0.1, "right"),
        (1, taxon_y, taxa, right + 0.1, "left"),
    ):
        dots(axes, [x] * len(names), positions, INK, 4.5, clip_on=False)
        for y, name in zip(positions, names):
            sheet.write(edge, top + y * height, name, 2.6, align)
    axes.set(xlim=(0, 1), ylim=(1, 0))
    line = {"marker": "_", "markeredgewidth": 2.5, "markersize": 8}
    sheet.key(left, 0.15, [(name, line | {"color": c}) for name, c in zip(phrases.directions(digest), (HIGHER, LOWER))])
    caption = phrases.sentences(
        f"A line joins each {digest.noun} to its taxa. Its colour is the direction, and its width grows with the "
        f"size of the {'standardised effect' if mixed else 'effect'}.",
        digest.describe_leading(len(edges)),
        phrases.unsettled_note(edges),
    )
    return Plot(sheet, title, caption)


def _map_frame(headers: list[str], runs: list[Run], lineup: Lineup, lines: int) -> tuple[Sheet, tuple[float, ...]]:
    """Draw the tree and the names around a map that is `lines` high, and return the box that is left for it."""
    count, height, branches = len(lineup.features), lines * _LINE, lineup.branches()
    names, longest = room_for([name for name, _, _ in runs], 2.5, size=7), room_for(headers, 2.2, size=7)
    left, margin = 1.15 if branches else 0.1, max(names + 0.25, longest / 2 + 0.1)
    step = float(np.clip((WIDTH - left - margin) / len(headers), 0.12, 0.4))
    angle = 60 if step >= 0.16 else 90
    top, right = 0.45 + longest * np.sin(np.radians(angle)), left + step * len(headers)
    sheet = Sheet(top + height + 0.1, max(5.8, right + margin))
    if branches:
        tree = sheet.panel(0.08, top, left - 0.12, height, bare=True)
        tree.plot(*one_line(branches), color=MUTED, linewidth=0.35 if count > lines else 0.7, clip_on=False)
        tree.set(xlim=(0, 1), ylim=(count - 0.5, -0.5))
    for index, header in enumerate(headers):
        sheet.write(left + (index + 0.5) * step, top - 0.05, header, longest, rotation=angle, size=7)
    for name, start, stop in runs:
        sheet.write(right + 0.12, top + (start + stop) / 2 / count * height, name, names, size=7)
    if count > lines:
        brackets, inset = sheet.panel(right + 0.03, top, 0.06, height, bare=True), 0.015 * count / height
        brackets.vlines([0] * len(runs), [r[1] + inset for r in runs], [r[2] - inset for r in runs], color=MUTED)
        brackets.set_ylim(count, 0)
    return sheet, (left, top, right - left, height)


def _paint_cells(
    digest: Digest, sheet: Sheet, box: tuple[float, ...], cells: pd.DataFrame, columns: np.ndarray, lineup: Lineup
) -> None:
    count = len(lineup.features)
    axes = sheet.panel(*box, bare=True)
    axes.set(xlim=(0, len(columns)), ylim=(count, 0))
    axes.axhspan(0, count, color=PAPER, linewidth=0)
    x, y = np.searchsorted(columns, cells["column"]), pd.Index(lineup.features).get_indexer(cells["feature"])
    squares = np.c_[x, y][:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
    presence, rises = (cells["part"] == "prevalence").to_numpy(), cells["direction"].to_numpy() > 0
    higher, lower = phrases.directions(digest) if digest.study.outcomes else ("more abundant", "less abundant")
    kinds = [
        (higher, HIGHER, rises & ~presence),
        ("more often present", PALE_HIGHER, rises & presence),
        (lower, LOWER, ~rises & ~presence),
        ("less often present", PALE_LOWER, ~rises & presence),
    ]
    kinds = [kind for kind in kinds if kind[2].any()]
    for _, color, own in kinds:
        patches = PathCollection([Path.make_compound_path_from_polys(squares[own])], facecolors=color, linewidths=0)
        patches.set_rasterized(len(cells) > _MOST_VECTOR_CELLS)
        axes.add_collection(patches, autolim=False)
    rules = [((x, 0), (x, count)) for x in range(1, len(columns))]
    if box[3] / count > _LINE - 1e-6:
        rules += [((0, y), (len(columns), y)) for y in range(1, count)]
    axes.add_collection(LineCollection(rules, colors="white", linewidths=0.8), autolim=False)
    sheet.key(0.1, 0.15, [(name, {"color": color, "marker": "s", "markersize": 7}) for name, color, _ in kinds])


def _marked_names(rows: pd.DataFrame) -> pd.Series:
    """Name each feature of these rows, as unsettled if any of its rows is."""
    taxa = rows.groupby("feature").agg({"taxon": "first", "settled": "all"})
    return pd.Series([phrases.taxon_name(row) for row in taxa.itertuples()], taxa.index)


def _single_taxa(cells: pd.DataFrame, lineup: Lineup) -> list[Run]:
    return [(name, row, row + 1) for row, name in enumerate(_marked_names(cells)[lineup.features])]


def _clades(digest: Digest, lineup: Lineup, least: float) -> list[Run]:
    """Name runs of at least `least` neighbours by the rank they share, the finest first. Runs do not overlap."""
    ranks = [rank_names(digest.study.lineages[feature]) for feature in lineup.features]
    free = np.ones(len(ranks), dtype=bool)
    runs: list[Run] = []
    for depth in range(max(map(len, ranks)) - 1, -1, -1):
        if runs and len({tuple(names[: depth + 1]) for names in ranks if len(names) > depth}) == 1:
            break  # a rank that all share tells nothing
        start = 0
        keys = [names[depth] if is_free and depth < len(names) else "" for names, is_free in zip(ranks, free)]
        for name, members in groupby(keys):
            stop = start + len(list(members))
            if name and not name[0].islower() and stop - start >= least:  # a species epithet says little alone
                runs.append((name, start, stop))
                free[start:stop] = False
            start = stop
    return runs


def _untangle(edges: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Spread both sides of the graph from 0 to 1, each node near the mean of its neighbours."""

    def spread(order: pd.Series) -> pd.Series:
        return (order.rank(method="first") - 0.5) / len(order)

    terms = spread(edges.groupby("column")["column"].first())
    for _ in range(4):
        taxa = spread((edges["column"].map(terms) - 1e-6 * edges["direction"]).groupby(edges["feature"]).mean())
        terms = spread(edges["feature"].map(taxa).groupby(edges["column"]).mean())
    return terms, taxa
