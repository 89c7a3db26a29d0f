"""Markdown tables and small pictures of results."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from methods import FALSE_RATES
from parts import Row

NAMES = {"mcc": "MCC", "tpr": "TPR", "fpr": "FPR", "fnr": "FNR", "fdr": "FDR", "auc": "AUC"}
COLOURS = {"dm": "C0", "bracod": "C0", "logistic-normal": "C1", "log-ratio": "C1", "spearman": "C2", "clr-lasso": "C4"}


def name(measure: str) -> str:
    return NAMES.get(measure, measure.capitalize())


def mean(values: pd.Series, digits: int = 2) -> str:
    """Return the mean and its standard error."""
    values = values.dropna().astype(float)
    if len(values) < 2:
        return "".join(f"{value:.{digits}f}" for value in values)
    return f"{values.mean():.{digits}f} ± {values.sem():.{digits}f}"


def means(runs: pd.DataFrame, digits: Mapping[str, int], prefix: str = "") -> Row:
    return {name(measure): mean(runs[prefix + measure], places) for measure, places in digits.items()}


def by_method(results: pd.DataFrame) -> Iterator[tuple[Row, pd.DataFrame]]:
    """Yield the first cells of a row and its runs, for each method and rule."""
    for (method, rule), runs in results.groupby(["method", "rule"], sort=False):
        yield {"Method": f"`{method}`", "Rule": rule, "Replicates": runs["seed"].nunique()}, runs


def markdown(rows: Iterable[Row]) -> str:
    table = pd.DataFrame(list(rows), dtype=object).fillna("")
    header, *body = ("| " + " | ".join(map(str, cells)) + " |" for cells in [table.columns, *table.to_numpy()])
    return "\n".join([header, "|---" * table.shape[1] + "|", *body])


@contextmanager
def picture(path: Path, rows: int, columns: int, **options: Any) -> Iterator[np.ndarray]:
    """Give the panels of a figure, and save it with a palette, which makes the file a third of the size."""
    from PIL import Image

    figure = Figure(figsize=(min(3.6 * columns, 10), 0.4 + 2.5 * rows), dpi=90, layout="constrained")
    yield figure.subplots(rows, columns, squeeze=False, **options)
    legend = {label: line for axes in figure.axes for line, label in zip(*axes.get_legend_handles_labels())}
    if legend:
        figure.suptitle(" ")  # room for the legend
        figure.legend(legend.values(), legend, loc="upper center", ncols=len(legend), frameon=False, borderaxespad=0)
    figure.savefig(path)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)


def draw_means(axes: Axes, results: pd.DataFrame, x: str, measure: str) -> None:
    """Draw each method's mean, with bars of one standard error."""
    for method, runs in results.groupby("method", sort=False):
        values = runs.groupby(x)[measure]
        axes.errorbar(
            values.mean().index, values.mean(), values.sem().fillna(0), marker=".", c=COLOURS[method], label=method
        )
    axes.set(xlabel=name(x), ylabel=name(measure))


def draw_roc(axes: Axes, results: pd.DataFrame, methods: Sequence[str]) -> None:
    """Draw each method's mean true positive rate at each false positive rate."""
    for method, runs in results[results["method"].isin(methods)].groupby("method", sort=False):
        axes.plot(FALSE_RATES, np.mean(runs["roc"].tolist(), axis=0), c=COLOURS[method], label=method)
    axes.set(xlabel="FPR", ylabel="TPR", ylim=(0, 1.02))
