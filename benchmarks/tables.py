"""Results as Markdown tables, and their places in the manual."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "benchmarks.md"


@dataclass
class Table:
    name: str  # its place in the manual is the comment <!-- name -->
    header: list[str]
    clock: str = "cpu"
    keys: int = 1  # how many leading cells identify a row
    rows: list[list[str]] = field(default_factory=list)

    @property
    def caption(self) -> str:
        processor = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M) or ["this machine"]
        cores = len(os.sched_getaffinity(0))
        time = "CPU time" if self.clock == "cpu" else f"Wall time on {cores} core{'s' * (cores > 1)}"
        return f"*{time}, {processor[0]}.*"

    def add(self, *cells: str) -> None:
        self.rows.append(list(cells))
        print(" ", *cells, sep="  ", file=sys.stderr, flush=True)  # as progress

    def markdown(self) -> str:
        header, *rows = (f"| {' | '.join(cells)} |" for cells in [self.header, *self.rows])
        return "\n".join(
            [f"<!-- {self.name} -->", self.caption, "", header, "|---" * len(self.header) + "|", *rows, ""]
        )

    def write_into(self, page: Path) -> None:
        """Replace the page's table. Rows not measured again stay, if the caption and the header are the same."""
        text = page.read_text(encoding="utf-8")
        place = re.search(rf"^<!-- {self.name} -->\n(?:(\*.*\*)\n\n((?:\|.*\n)+))?", text, re.M)
        if place is None:
            raise ValueError(f"{page} has no line <!-- {self.name} -->.")
        old = [line[2:-2].split(" | ") for line in (place[2] or "").splitlines()]
        kept = old[2:] if place[1] == self.caption and old[0] == self.header else []
        rows = {tuple(row[: self.keys]): row for row in kept + self.rows}
        merged = Table(self.name, self.header, self.clock, self.keys, list(rows.values()))
        page.write_text(text[: place.start()] + merged.markdown() + text[place.end() :], encoding="utf-8")


def figure(value: float, digits: int = 3) -> str:
    """Round to significant digits, without an exponent."""
    return f"{float(f'{value:.{digits}g}'):,f}".rstrip("0").rstrip(".")
