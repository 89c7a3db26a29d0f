"""Lineages in one form, whichever tool wrote them."""

import re
from collections.abc import Iterable, Sequence

RANK_LETTERS = {
    "domain": "d",
    "kingdom": "k",
    "phylum": "p",
    "class": "c",
    "order": "o",
    "family": "f",
    "genus": "g",
    "species": "s",
    "strain": "t",
}
_LINEAGE_HEADER = re.compile(r"taxon|taxonomy|(?:consensus ?)?lineage|classification", re.IGNORECASE)
_CONFIDENCE = re.compile(r"\(\d+(?:\.\d+)?\)$")  # mothur's Bacteroides(100)
_PREFIXED = re.compile(r"[a-z]{1,2}__")


def lineage_columns(headers: Sequence[str]) -> tuple[list[int], list[str]]:
    """Find the column of lineages, or else the columns of ranks from the highest down, with those ranks' names."""
    whole = [place for place, header in enumerate(headers) if _LINEAGE_HEADER.fullmatch(header)]
    found = {header.casefold(): place for place, header in enumerate(headers)}
    ranks = [rank for main in RANK_LETTERS for rank in (f"super{main}", main, f"sub{main}") if rank in found]
    return (whole[:1], []) if whole and len(ranks) < 2 else ([found[rank] for rank in ranks], ranks)


def looks_like_lineage(cell: str) -> bool:
    return ";" in cell or bool(_PREFIXED.match(cell)) or cell == "Unassigned"


def clean_lineage(lineage: str | Iterable[str]) -> str:
    """Join ranks with "; ". A gap inside the lineage becomes "__", and gaps at its end go."""
    text = lineage if isinstance(lineage, str) else ";".join(lineage)
    ranks = [_CONFIDENCE.sub("", rank.strip()).strip('" ') for rank in text.split(";" if ";" in text else "|")]
    ranks = ["__" if rank in ("", "NA") else rank for rank in ranks]
    while ranks and ranks[-1] == "__":
        ranks.pop()
    return "; ".join(ranks)


def lineage_in_id(feature_id: str) -> str:
    """The lineage that a collapsed table or MetaPhlAn uses as an ID, or ""."""
    if ";" in feature_id and "size=" not in feature_id:
        return "; ".join(rank.strip() or "__" for rank in feature_id.rstrip(";").split(";"))
    return clean_lineage(feature_id) if _PREFIXED.match(feature_id) else ""
