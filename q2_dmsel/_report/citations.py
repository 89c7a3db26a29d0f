"""The references of citations.bib, as a reader sees them."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Reference(NamedTuple):
    bibtex: str
    fields: dict[str, str]

    @property
    def short(self) -> str:
        first, *others = (author.partition(",")[0] for author in self.fields["author"].split(" and "))
        names = f"{first} et al." if len(others) > 1 else " and ".join([first, *others])
        return f"{names} {self.fields['year']}"

    @property
    def full(self) -> str:
        fields = self.fields
        authors = [author.partition(", ") for author in fields["author"].split(" and ")]
        names = ", ".join(f"{family} {''.join(name[0] for name in given.split())}" for family, _, given in authors)
        source = fields.get("journal") or f"In {fields['booktitle']}, {fields['publisher']}"
        place = f"{source} {fields.get('volume', '')}".strip()
        return f"{names} ({fields['year']}). {fields['title']}. {place}: {fields['pages'].replace('--', '–')}."

    @property
    def link(self) -> str:
        return f"https://doi.org/{self.fields['doi']}" if "doi" in self.fields else ""


@cache
def references() -> dict[str, Reference]:
    """Read the package's own file, which has one field on each line."""
    text = files("q2_dmsel").joinpath("citations.bib").read_text(encoding="utf-8")
    return {
        entry[1]: Reference(entry[0], dict(re.findall(r"^ +(\w+) = \{(.*)\},?$", entry[0], re.MULTILINE)))
        for entry in re.finditer(r"^@\w+\{(\w+),.*?^\}", text, re.MULTILINE | re.DOTALL)
    }
