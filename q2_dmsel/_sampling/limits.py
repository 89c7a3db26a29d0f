"""Refusing, before it starts, a run that plainly cannot fit in memory."""

import os

from .._design.study import Study
from .._errors import InputError

MOST_ROWS = 10_000_000  # of the selection table
_HELP = "Raise min_prevalence, sum to a taxonomic level, or use fewer terms or chains."


def check_size(study: Study, chains: int, effects: int) -> None:
    samples, features = study.counts.shape
    rows = features * (len(study.outcomes) or len(study.selectable.contrasts))
    if rows > MOST_ROWS:
        raise InputError(f"This fit would test {rows:,} associations, and the limit is {MOST_ROWS:,}. {_HELP}")
    # Each chain has two copies of its tallies, a few draws and batches, and a few values for each cell of the table.
    needed = chains * (rows * (250 + 100 * effects) + (0 if study.outcomes else 24 * samples * features))
    memory = machine_memory()
    if needed > memory:
        raise InputError(f"This fit needs over {needed / 1e9:.1f} GB, and the machine has {memory / 1e9:.1f}. {_HELP}")


def machine_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
