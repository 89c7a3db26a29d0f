"""The record of everything that is dropped, changed or assumed on the way from files to a study."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Ledger:
    """Dropped samples, features and columns with their reasons, and notes in whole sentences."""

    dropped: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, kind: str, names: Iterable[str], reason: str) -> None:
        self.dropped.extend((kind, name, reason) for name in names)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def __add__(self, other: "Ledger") -> "Ledger":
        return Ledger(self.dropped + other.dropped, list(dict.fromkeys(self.notes + other.notes)))

    def dropped_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.dropped, columns=["kind", "name", "reason"], dtype=object)
