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
    room_for,
    sign_color,
    styled,
)

MOST_NAMED, MOST_EDGES = 70, 50
_MOST_COLUMNS = 40
_LINE = 0.135  # the height of a line of small text
_NOTHING = "Nothing was selected."
_MOST_CLADED_TAXA = 2000
_MOST_VECTOR_CELLS = 2500


@styled
def association_map(digest: Digest, most_named: int = MOST_NAMED) -> Plot:
    title = f"Map of taxa and {digest.noun}s"
    if digest.discoveries.empty:
        return blank(title, _NOTHING)
    cells = digest.rows[digest.rows["selected"]]
    if "contrast_credible" in cells:
        cells = cells[cells["contrast_credible"] | cells.index.isin(digest.discoveries.index)]
    all_columns, all_taxa = cells["column"].nunique(), cells["feature"].nunique()
    columns = np.sort(cells.groupby("column").size().nlargest(_MOST_COLUMNS).index.to_numpy())
    cells = cells[cells["column"].isin(columns)]
    ranked = digest.leading(len(digest.discoveries))
    ranked = ranked.take(np.argsort(ranked.groupby("term").cumcount().to_numpy(), kind="stable"))
    taxa = ranked.loc[ranked["feature"].isin(cells["feature"]), "feature"].unique()
    by_clade = len(taxa) > most_named and any(digest.study.lineages[taxon] for taxon in taxa)
    lineup = digest.lineup.among(taxa[: _MOST_CLADED_TAXA if by_clade else most_named])
    cells = cells[cells["feature"].isin(lineup.features)]

    count = len(lineup.features)
    height = min(count, most_named) * _LINE
    runs = _clades(digest, lineup, count / most_named) if by_clade else _single_taxa(cells, lineup)
    headers = digest.contrasts["label"].take(columns).tolist()
    names, branches = room_for([name for name, _, _ in runs], 2.5) * 7 / 8, lineup.branches()
    left, overhang = 1.15 if branches else 0.1, room_for(headers, 2.4) * 7 / 8
    step = min(0.4, (WIDTH - left - max(names + 0.25, overhang * 0.5 + 0.1)) / len(columns))
    top, right = 0.45 + overhang * 0.87, left + step * len(columns)
    sheet = Sheet(top + height + 0.1, min(WIDTH, max(5.6, right + max(names + 0.25, overhang * 0.5 + 0.1))))
    if branches:
        tree = sheet.panel(0.08, top, left - 0.12, height, bare=True)
        tree.plot(*_one_line(branches), color=MUTED, linewidth=0.35 if by_clade else 0.7, clip_on=False)
        tree.set(xlim=(0, 1), ylim=(count - 0.5, -0.5))
    _paint_cells(digest, sheet, (left, top, right - left, height), cells, columns, lineup)
    for index, header in enumerate(headers):
        sheet.write(left + (index + 0.5) * step, top - 0.05, header, 2.1, rotation=60, size=7)
    for name, start, stop in runs:
        sheet.write(right + 0.12, top + (start + stop) / 2 / count * height, name, names + 0.01, size=7)
    if by_clade:
        brackets = sheet.panel(right + 0.03, top, 0.06, height, bare=True)
        inset = 0.015 * count / height
        brackets.vlines([0] * len(runs), [r[1] + inset for r in runs], [r[2] - inset for r in runs], color=MUTED)
        brackets.set_ylim(count, 0)

    source = digest.lineup.source
    caption = (
        "Each coloured cell is a selected association"
        + "; of a category, it is a contrast whose own interval excludes zero, or else the clearest one"
        * ("contrast_credible" in cells)
        + "."
        + f" The tree is the {source}, without branch lengths." * bool(branches)
        + f" {count - lineup.placed:,} of the taxa are not in the {source}, and come last."
        * bool(source and count > lineup.placed)
        + f" There are too many taxa ({count:,}) to name, so their larger groups are named." * by_clade
        + f" It shows {count:,} of the {all_taxa:,} selected taxa." * (count < all_taxa)
        + f" It shows the {len(columns)} fullest of {all_columns:,} columns." * (len(columns) < all_columns)
        + phrases.unsettled_note(cells) * (not by_clade)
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
    sizes = np.nan_to_num(edges["estimate"].abs().to_numpy() * digest.scales(edges)[0])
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
    caption = (
        f"A line joins each {digest.noun} to its taxa. Its colour is the direction, and its width grows with the "
        f"size of the {'standardised ' * digest.scales(edges)[1]}effect. {digest.describe_leading(len(edges))}"
        f"{phrases.unsettled_note(edges)}"
    )
    return Plot(sheet, title, caption)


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


def _single_taxa(cells: pd.DataFrame, lineup: Lineup) -> list[tuple[str, int, int]]:
    return [(name, row, row + 1) for row, name in enumerate(_marked_names(cells)[lineup.features])]


def _clades(digest: Digest, lineup: Lineup, least: float) -> list[tuple[str, int, int]]:
    """Name runs of at least `least` neighbours by the rank they share, the finest first. Runs do not overlap."""
    ranks = [rank_names(digest.study.lineages[feature]) for feature in lineup.features]
    free, runs = np.ones(len(ranks), dtype=bool), []
    for depth in reversed(range(max(map(len, ranks)))):
        start = 0
        keys = [names[depth] if is_free and depth < len(names) else "" for names, is_free in zip(ranks, free)]
        for name, members in groupby(keys):
            stop = start + len(list(members))
            if name and stop - start >= least:
                runs.append((name, start, stop))
                free[start:stop] = False
            start = stop
    return runs


def _one_line(segments: list) -> np.ndarray:
    """Join segments with gaps, which makes one SVG path of them all. Returns x and y."""
    return np.concatenate([segments, np.full((len(segments), 1, 2), np.nan)], axis=1).reshape(-1, 2).T


def _untangle(edges: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Spread both sides of the graph from 0 to 1, each node near the mean of its neighbours."""

    def spread(order: pd.Series) -> pd.Series:
        return (order.rank(method="first") - 0.5) / len(order)

    terms = spread(edges.groupby("column")["column"].first())
    for _ in range(4):
        taxa = spread((edges["column"].map(terms) - 1e-6 * edges["direction"]).groupby(edges["feature"]).mean())
        terms = spread(edges["feature"].map(taxa).groupby(edges["column"]).mean())
    return terms, taxa
