"""The error that users see, and help with wording it."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


class InputError(ValueError):
    """A file or an option cannot be used. The message names the cause and the remedy."""


class UnsettledWarning(RuntimeWarning):
    """Sampling stopped before every diagnostic had passed."""


def listing(names: Sequence[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """Build the error for a misspelt column, level, rank or choice, with the nearest matches."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = [by_folded[match] for match in get_close_matches(name.casefold(), by_folded)]
    hint = f"Did you mean {listing(nearest)}?" if nearest else f"The choices are {listing(list(by_folded.values()))}."
    return InputError(f"There is no {kind} {name!r}. {hint}")
