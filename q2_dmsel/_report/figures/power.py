"""The table of `power` as a figure."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..._errors import InputError, listing
from ..._io.outputs import atomic_output
from ..._options import FilePath
from ..sheet import MUTED, ROW, Plot, Sheet, guide, styled

FORMATS = ("png", "svg", "pdf")
_COLUMNS = ["samples", "source", "effect_size", "power", "power_error", "fdr", "fdr_error", "detectable_effect"]
_SETTINGS = ["unit", "target_power", "target_fdr"]


@styled
def power_curves(table: pd.DataFrame) -> Plot:
    if lacking := [name for name in _COLUMNS + _SETTINGS if name not in table]:
        raise InputError(f"This is not a table of `power`: it lacks the columns {listing(lacking)}.")
    unit, target_power, target_fdr = table[_SETTINGS].iloc[0]
    curves = list(table.sort_values("effect_size").groupby("samples"))
    sheet = Sheet(3.35 + ROW * len(curves))
    found, false = sheet.panel(0.68, 0.3, 3.15, 2.2), sheet.panel(4.68, 0.3, 3.15, 2.2)
    colors = colormaps["viridis"](np.linspace(0.8, 0.1, len(curves)))
    for line, ((samples, rows), color) in enumerate(zip(curves, colors)):
        synthetic = rows["source"].iloc[0] == "synthetic"
        style = {"color": color, "marker": "o", "markerfacecolor": "white" if synthetic else color}
        for axes, name in ((found, "power"), (false, "fdr")):
            x, y, error = (rows[column].to_numpy(float) for column in ("effect_size", name, f"{name}_error"))
            if np.isnan(y).all():  # there is no power where nothing was implanted
                continue
            axes.vlines(x, (y - error).clip(0), (y + error).clip(max=1), color=color, linewidth=0.8)
            axes.plot(x, y, linestyle="--" if synthetic else "-", linewidth=1.3, markersize=4, clip_on=False, **style)
        label = f"{samples:,} {'synthetic samples' if synthetic else 'samples of the pilot'}{_detects(rows)}"
        sheet.key(0.68, 3.08 + ROW * line, [(label, style)], room=7)
    guide(found.axhline, target_power)
    if not np.isnan(target_fdr):
        guide(false.axhline, target_fdr)
    found.set_ylim(0, 1)
    false.set_ylim(0, min(1, np.nanmax([0.25, 1.2 * target_fdr, 1.1 * (table["fdr"] + table["fdr_error"]).max()])))
    for axes, name, title in ((found, "Share of effects found", "Power"), (false, "Share false", "False discoveries")):
        _effect_axis(axes, np.unique(table["effect_size"]))
        sheet.name_axes(axes, unit.capitalize(), name, title)
    caption = "Bars are one standard error, and thin dashed lines are the targets."
    sheet.write(0.68, 3.15 + ROW * len(curves), caption, color=MUTED)
    return Plot(sheet, "Power and realised false discovery rate", caption)


def check_plot_path(path: FilePath | None) -> None:
    if path is not None and _format(path) not in FORMATS:
        raise InputError(f"The name of the plot {path} must end in .png, .svg or .pdf.")


def save_plot(table: pd.DataFrame, path: FilePath | None) -> None:
    if path is not None:
        with atomic_output(path) as partial:
            power_curves(table).sheet.savefig(partial, format=_format(path), dpi=200)


def _format(path: FilePath) -> str:
    return Path(path).suffix[1:].lower()


def _detects(rows: pd.DataFrame) -> str:
    smallest, target = rows["detectable_effect"].iloc[0], rows["target_power"].iloc[0]
    if rows["power"].isna().all():
        return ", with no effect implanted"
    if np.isnan(smallest):
        return f": no effect that was tried has a power of {target:g}"
    bound = " or less" if smallest == rows["effect_size"].min() else ""
    return f": a power of {target:g} from an effect of {smallest:.3g}{bound}"


def _effect_axis(axes: Axes, effects: np.ndarray) -> None:
    if effects[0] > 0:
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = effects[:: -(-len(effects) // 8)]
    axes.set_xticks(ticks, [f"{effect:.3g}" for effect in ticks])
