"""Single cells and IDs: their text, and the words that stand for a missing value."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any
from unicodedata import normalize

import pandas as pd

from .._errors import InputError, listing

# With the INSDC vocabulary, and what R, pandas, SQL and Excel write.
MISSING = re.compile(
    r"|na|n/a|n\.a\.|nan|<na>|null|#n/a|missing(?::.*)?|not[ _](?:applicable|collected|provided|available|recorded)"
    r"|restricted[ _]access",
    re.IGNORECASE,
)
_INVISIBLE = "\ufeff\u200b\u200e\u200f"


def as_text(cell: Any) -> str:
    """Write a cell as a spreadsheet shows it: 3.0 as 3, a date without its midnight, and nothing for a gap."""
    if isinstance(cell, str):
        return cell.strip() if cell.isascii() else normalize("NFC", cell.strip().strip(_INVISIBLE).strip())
    if cell is None or pd.isna(cell) is True:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return cell.decode(errors="replace").strip() if isinstance(cell, bytes) else str(cell)


def check_names(names: Sequence[str], kind: str, source: str) -> None:
    """Refuse empty and repeated IDs or column names."""
    distinct = set(names)
    if "" in distinct:
        place = names.index("")
        where = f"after {names[place - 1]!r}" if place else "that comes first"
        raise InputError(f"In {source}, the {kind} {where} is empty.")
    if len(distinct) < len(names):
        repeated = [name for name, uses in Counter(names).items() if uses > 1]
        raise InputError(f"In {source}, each {kind} must be unique, but these are duplicated: {listing(repeated)}.")


def respelling(unmatched: Sequence[str], candidates: Sequence[str]) -> str:
    """Point to an ID that R or a spreadsheet has rewritten: 007 as 7, 1-a as X1.a."""

    def skeleton(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold().removesuffix(".0"))).lstrip("x").strip("0")

    by_skeleton = {skeleton(name): name for name in candidates}
    for name in unmatched:
        if skeleton(name) in by_skeleton:
            return f" IDs are compared as text, so {name!r} is not {by_skeleton[skeleton(name)]!r}; make them the same."
    return ""
