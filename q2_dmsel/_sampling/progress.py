"""Feedback for a person who is watching. Scripts and pipes get none."""

import sys
from typing import Any


def is_watched() -> bool:
    # Ask the stream: some libraries import ipykernel outside any notebook.
    return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()


class ProgressBar:
    """A bar whose total may grow, as it does when chains turn out to need more sweeps."""

    def __init__(self, wanted: bool, description: str = "Sampling", unit: str = " sweeps") -> None:
        self._bar: Any = None
        if wanted and is_watched():
            from tqdm import tqdm

            self._bar = tqdm(desc=description, unit=unit, leave=False, miniters=0, dynamic_ncols=True)

    def show(self, done: int, total: int) -> None:
        if self._bar is not None:
            self._bar.total = total
            self._bar.update(done - self._bar.n)

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
