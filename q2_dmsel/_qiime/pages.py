"""The files of each visualization."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

import q2_dmsel as dmsel

from .signatures import call


def write_report(folder: Path, values: dict[str, Any]) -> None:
    call(dmsel.summarize, values | {"output": folder / "index.html"})


def write_power(folder: Path, values: dict[str, Any]) -> None:
    table = call(dmsel.power, values | {"output": folder / "power.tsv", "plot": folder / "power.svg"})
    template = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True).get_template("power.html")
    rows = table.to_html(index=False, na_rep="", float_format="{:.3g}".format, border=0)
    (folder / "index.html").write_text(template.render(table=rows), encoding="utf-8")
