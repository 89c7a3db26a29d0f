"""The order of features on a page, from their taxonomy or a phylogeny, and the branches that join them."""

from dataclasses import dataclass
from itertools import pairwise, takewhile
from operator import eq

import numpy as np

from .._design.study import Study
from .._errors import InputError, listing
from .._options import TreeSource

Segment = tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Lineup:
    """Features in the order of a tree's tips. Those that it does not place come last."""

    source: str  # "taxonomy", "phylogeny" or ""
    features: np.ndarray
    forks: np.ndarray  # the depth of the last ancestor that each placed feature shares with the next
    placed: int

    @property
    def positions(self) -> np.ndarray:
        return np.argsort(self.features)

    def among(self, features: np.ndarray) -> "Lineup":
        """Prune the tree to these features."""
        kept = np.flatnonzero(np.isin(self.features, features))
        placed = kept[kept < self.placed]
        forks = np.array([self.forks[first:last].min() for first, last in pairwise(placed)], dtype=int)
        return Lineup(self.source, self.features[kept], forks, len(placed))

    def branches(self) -> list[Segment]:
        """Lay out a cladogram: x runs from 0 at the root to 1 at the tips, and y is the tip's position."""
        if self.placed < 2:
            return []
        depths, steps = np.unique(self.forks, return_inverse=True)
        segments: list[Segment] = []
        open_nodes: list[tuple[float, list[tuple[float, float]]]] = []  # x, and the ends of the children so far
        for tip, fork in enumerate([*(steps / len(depths)), -1.0]):
            end = (1.0, float(tip))
            while open_nodes and open_nodes[-1][0] > fork:
                x, children = open_nodes.pop()
                segments += [((x, child[1]), child) for child in [*children, end]]
                segments.append(((x, children[0][1]), (x, end[1])))
                end = (x, (children[0][1] + end[1]) / 2)
            if not open_nodes or open_nodes[-1][0] < fork:
                open_nodes.append((fork, []))
            open_nodes[-1][1].append(end)
        return segments


def by_taxonomy(study: Study) -> Lineup:
    ranks = [tuple(lineage.split("; ")) if lineage else () for lineage in study.lineages]
    order = sorted(range(len(ranks)), key=lambda feature: (not ranks[feature], ranks[feature]))
    placed = [ranks[feature] for feature in order if ranks[feature]]
    forks = np.array([sum(takewhile(bool, map(eq, *pair))) for pair in pairwise(placed)], dtype=int)
    return Lineup("taxonomy" if placed else "", np.array(order), forks, len(placed))


def by_tree(study: Study, source: TreeSource) -> Lineup:
    """Follow a phylogeny. A sum of features, made by `level`, stands where its middle member does."""
    from .._io.trees import read_tree

    names, forks, shallowest = [], [], 0
    depths: dict[int, int] = {}
    for node in read_tree(source).preorder():
        depth = depths[id(node)] = depths.get(id(node.parent), -1) + 1
        shallowest = min(shallowest, depth - 1)
        if not node.children:
            names.append(node.name)
            forks.append(shallowest)
            shallowest = depth
    tips = {name: position for position, name in enumerate(names)}
    places = {}
    for feature, name in enumerate(study.feature_ids):
        members = [name] if name in tips else study.feature_groups.get(name, [name])
        # Newick writes a space as an underscore.
        spellings = (member if member in tips else member.replace(" ", "_") for member in members)
        if found := sorted(tips[member] for member in spellings if member in tips):
            places[feature] = found[len(found) // 2]
    if not places:
        raise InputError(
            f"No tip of the tree is a feature of this fit. The tips are {listing(names, 3)}, and the features are "
            f"{listing(study.feature_ids, 3)}. Give the tree that was built for this table."
        )
    order = sorted(places, key=places.__getitem__)
    between = [min(forks[places[a] + 1 : places[b] + 1], default=len(depths)) for a, b in pairwise(order)]
    rest = [feature for feature in range(len(study.feature_ids)) if feature not in places]
    return Lineup("phylogeny", np.array(order + rest), np.array(between, dtype=int), len(order))
