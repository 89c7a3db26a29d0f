"""Write docs/reference.md from the actions' own signatures and docstrings."""

from pathlib import Path

import q2_dmsel
from q2_dmsel._signature import REQUIRED, Action, Option

INTRODUCTION = """# Reference

Each action is a function of `q2_dmsel`, a `dmsel` command and a `qiime dmsel` action, with hyphens for underscores
outside Python. In Python a table may also be a `biom.Table` or a samples × features DataFrame, and metadata a
DataFrame indexed by sample ID. Bad input raises `InputError`, a `ValueError`. `load(path)` opens a stored
`Posterior`; see `help(Posterior)`. Python also has [`score` and `roc_curve`](calibration-and-power.md#simulate), and
[the figures](report.md#figures) in `q2_dmsel.plots`.

An option that several actions share is described under the first.
"""


def reference() -> str:
    sections, described = [INTRODUCTION], set()
    for action in (getattr(q2_dmsel, name) for name in q2_dmsel.__all__):
        if isinstance(action, Action):
            rows = {name: _row(option) for name, option in action.options.items()}
            own = "\n".join(row for row in rows.values() if row not in described)
            shared = ", ".join(f"`{name}`" for name, row in rows.items() if row in described)
            described.update(rows.values())
            table = f"| Option | Takes | Default | Meaning |\n|---|---|---|---|\n{own}\n"
            sections.append(f"## `{action.__name__}`\n\n{action.description}\n\n{table}")
            sections += [f"Also: {shared}.\n"] if shared else []
    return "\n".join(sections)


def _row(option: Option) -> str:
    takes = " or ".join(map(str, option.forms)) or ("a path" if hasattr(option.marker, "role") else "Python only")
    default = "required" if option.default is REQUIRED else "" if option.default is None else f"`{option.default}`"
    return f"| `{option.name}` | {takes} | {default} | {option.help} |"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
