"""Attach lineages to features, and sum features to a taxonomic rank."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from .._errors import InputError, listing, unknown
from .._io.ledger import Ledger
from .._io.lineages import RANK_LETTERS, lineage_in_id
from .._io.table import Table
from .._io.taxonomy import read_taxonomy
from .._options import TaxonomySource

UNASSIGNED = "Unassigned"
_STANDARD_RANKS = "dpcofgst"
_PREFIXES = ("sk", *"dkpcofgst")
_DOMAINS = {"bacteria", "archaea", "eukaryota", "eukarya", "fungi", "viruses"}


def with_taxonomy(
    table: Table, taxonomy: TaxonomySource, level: int | str | None, ledger: Ledger
) -> tuple[Table, dict[str, list[str]]]:
    """Label the features, and with `level` sum them. Also return the features that each sum is made of."""
    rank_names = table.rank_names
    if taxonomy is not None:
        known = read_taxonomy(taxonomy, table.feature_ids)
        rank_names = known.attrs.get("ranks", [])
        table = replace(table, lineages=_look_up(table.feature_ids, known.to_dict(), ledger))
    elif not any(table.lineages):
        table = replace(table, lineages=[lineage_in_id(name) for name in table.feature_ids])
    if level is None:
        return table, {}
    if not any(table.lineages):
        raise InputError(f"Summing to the level {level!r} needs lineages, and the table has none. Give a taxonomy.")
    letters = _prefix_order(table.lineages)
    lineages = [_in_place(lineage, letters) for lineage in table.lineages]
    depth = _depth(level, lineages, rank_names)
    groups: dict[str, list[str]] = {}
    names = [_group_name(ranks, depth) for ranks in lineages]
    for feature_id, name in zip(table.feature_ids, names):
        groups.setdefault(name, []).append(feature_id)
    ledger.note(f"{len(names):,} features were summed to {len(groups):,} taxa at the level {level!r}.")
    summed = table.summed(names, sorted(groups))
    return replace(summed, lineages=[name.replace(";", "; ") for name in summed.feature_ids]), groups


def groups_like(fitted: Sequence[str], lineages: Iterable[str]) -> list[str]:
    """Name each lineage's taxon at the rank of the `fitted` sums, or "" where there is no lineage."""
    places = list(zip(*(name.split(";") for name in fitted)))
    letters = [next(filter(None, map(_letter, place)), "") for place in places]
    return [lineage and _group_name(_in_place(lineage, letters), len(places)) for lineage in lineages]


def _group_name(ranks: list[str], depth: int) -> str:
    """The ID of a taxon at this depth, as `qiime taxa collapse` writes it."""
    return ";".join((ranks + ["__"] * depth)[:depth])


def _letter(rank: str) -> str:
    prefix, marked, _ = rank.partition("__")
    return prefix if marked and prefix in _PREFIXES else ""


def _prefix_order(lineages: Iterable[str]) -> list[str]:
    used = {_letter(rank) for lineage in set(lineages) for rank in lineage.split("; ")}
    return [letter for letter in _PREFIXES if letter in used]


def _in_place(lineage: str, letters: Sequence[str]) -> list[str]:
    """Split a lineage. Kraken leaves out ranks that a taxon lacks, so prefixed ranks go to their prefix's place."""
    ranks = (lineage or UNASSIGNED).split("; ")
    by_letter = {_letter(rank): rank for rank in ranks}
    if "" in by_letter or len(by_letter) < len(ranks) or _letter(ranks[0]) not in letters:
        return ranks
    placed = [by_letter.get(letter, "__") for letter in letters]
    return placed[: max(place for place, rank in enumerate(placed, 1) if rank != "__")]


def _longest(lineages: Sequence[Sequence[str]]) -> str:
    return "; ".join(sorted(lineages, key=len)[-1])


def _look_up(feature_ids: Sequence[str], known: Mapping[str, str], ledger: Ledger) -> list[str]:
    absent = [name for name in feature_ids if name not in known]
    if len(absent) == len(feature_ids):
        raise InputError(
            f"No feature ID of the table ({listing(feature_ids, 3)}) is in the taxonomy ({listing(list(known), 3)})."
        )
    if absent:
        ledger.note(f"The taxonomy lacks {len(absent):,} features, which count as unassigned: {listing(absent)}.")
    return [known.get(name, "") for name in feature_ids]


def _depth(level: int | str, lineages: list[list[str]], rank_names: Sequence[str]) -> int:
    deepest, name = max(map(len, lineages)), str(level).strip().casefold()
    if name.isdecimal():
        depth = int(name)
    elif name in rank_names:
        depth = rank_names.index(name) + 1
    elif name in RANK_LETTERS:
        depth = _locate(name, lineages)
    else:
        raise unknown("rank", str(level), dict.fromkeys([*rank_names, *RANK_LETTERS]))
    if not 1 <= depth <= deepest:
        raise InputError(
            f"The taxonomy does not have the level {level!r}. Its lineages have up to {deepest} ranks, as in "
            f"{_longest(lineages)!r}."
        )
    return depth


def _locate(rank: str, lineages: list[list[str]]) -> int:
    """Find a rank's place from prefixes (g__), or else from where families (-aceae) or domains stand."""

    def commonest_place(pattern: str) -> int | None:
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        places = Counter(place for ranks in lineages for place, name in enumerate(ranks, 1) if matches(name))
        return places.most_common(1)[0][0] if places else None

    letter = RANK_LETTERS[rank]
    for prefix in (letter, *{"d": ("sk", "k"), "k": ("d",)}.get(letter, ())):
        if place := commonest_place(rf"{prefix}(?:__|:).*"):
            return place
    if commonest_place(r"[pcofgs]__.*"):
        return 0
    standard = _STANDARD_RANKS.index(letter.replace("k", "d"))
    domain = commonest_place(rf"(?:D_0__)?(?:{'|'.join(_DOMAINS)})")
    if domain and standard == 0:
        return domain
    if family := commonest_place(r".*aceae"):
        return family + standard - _STANDARD_RANKS.index("f")
    if domain:
        return domain + standard
    raise InputError(
        f"Cannot tell which rank is the {rank} in lineages such as {_longest(lineages)!r}. "
        "Give the level as a number, counting from 1."
    )
