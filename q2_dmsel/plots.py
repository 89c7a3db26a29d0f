"""The figures of the report, each as a function that returns a matplotlib Figure.

Each takes a posterior or the path of one, and most take the `fdr` or `threshold` of `select`. None of them uses
pyplot or changes matplotlib's settings.

>>> from q2_dmsel import plots
>>> plots.effects(posterior, fdr=0.05).savefig("effects.pdf")  # doctest: +SKIP
"""

from collections.abc import Callable
from typing import Annotated, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from ._options import Cut, PosteriorSource, TreeSource
from ._report.calibration import against_noise
from ._report.digest import Digest
from ._report.figures import checks, evidence, intervals, patterns, samples
from ._report.figures.power import power_curves
from ._signature import Action, Range

__all__ = [
    "association_graph",
    "association_map",
    "calibration",
    "credible_sets",
    "diagnostics",
    "discoveries",
    "effects",
    "model_size",
    "observed_against_predicted",
    "power",
    "predictive_check",
    "probabilities",
    "probability_against_effect",
    "raw_data",
]

Rows: TypeAlias = Annotated[int, Range(1, 1000)]
Panels: TypeAlias = Annotated[int, Range(1, 120)]
_HELP = {
    "posterior": "The result of a fit.",
    "most": "Show at most this many.",
    "tree": "A phylogeny to order the taxa by. The default order is the taxonomy's.",
}


def _figure(function: Callable[..., Figure]) -> Action[Figure]:
    """Give a function the shared help, and the options and checks of an action."""
    entries = "".join(f"{name}\n    {text}\n" for name, text in _HELP.items())
    function.__doc__ = f"{function.__doc__}\n\nParameters\n----------\n{entries}"
    return Action(function)


@_figure
def effects(posterior: PosteriorSource, cut: Cut, *, most: Rows = intervals.MOST_ROWS) -> Figure:
    """Draw the selected effects with their 95% intervals, or the nearest candidates if nothing is selected."""
    return intervals.effects(Digest(posterior, cut), most).sheet


@_figure
def association_map(
    posterior: PosteriorSource, cut: Cut, *, tree: TreeSource = None, most: Rows = patterns.MOST_NAMED
) -> Figure:
    """Draw selected taxa by terms or outcomes, beside a tree. Past `most` taxa, groups are named instead."""
    return patterns.association_map(Digest(posterior, cut, tree), most).sheet


@_figure
def association_graph(posterior: PosteriorSource, cut: Cut, *, most: Rows = patterns.MOST_EDGES) -> Figure:
    """Draw the selected associations as a signed graph of terms and taxa."""
    return patterns.association_graph(Digest(posterior, cut), most).sheet


@_figure
def raw_data(posterior: PosteriorSource, cut: Cut, *, most: Panels = samples.MOST_ASSOCIATIONS) -> Figure:
    """Draw the samples behind each of the top associations."""
    return samples.raw_data(Digest(posterior, cut), most).sheet


@_figure
def probabilities(posterior: PosteriorSource, cut: Cut, *, tree: TreeSource = None) -> Figure:
    """Draw the probability of every association, term by term."""
    return evidence.probabilities(Digest(posterior, cut, tree)).sheet


@_figure
def probability_against_effect(posterior: PosteriorSource, cut: Cut) -> Figure:
    """Draw each association's probability against its effect."""
    return evidence.probability_against_effect(Digest(posterior, cut)).sheet


@_figure
def discoveries(posterior: PosteriorSource, cut: Cut) -> Figure:
    """Draw the number of discoveries against the false discovery rate."""
    return evidence.discoveries(Digest(posterior, cut)).sheet


@_figure
def credible_sets(posterior: PosteriorSource, *, most: Rows = intervals.MOST_ROWS) -> Figure:
    """Draw the members of each credible set of `fit_outcome`, with their probabilities."""
    return intervals.credible_sets(Digest(posterior, Cut()), most).sheet


@_figure
def observed_against_predicted(posterior: PosteriorSource, cut: Cut, *, most: Panels = samples.MOST_OUTCOMES) -> Figure:
    """Draw the outcomes of `fit_outcome` against their fitted values, those with the most discoveries first."""
    return samples.observed_against_predicted(Digest(posterior, cut), most).sheet


@_figure
def predictive_check(posterior: PosteriorSource) -> Figure:
    """Draw each taxon's zeros and spread against those of tables drawn from a model of `fit`."""
    return checks.predictive_check(Digest(posterior, Cut())).sheet


@_figure
def model_size(posterior: PosteriorSource) -> Figure:
    """Draw each chain's trace of the number of associations in the model."""
    return checks.model_size(Digest(posterior, Cut())).sheet


@_figure
def diagnostics(posterior: PosteriorSource) -> Figure:
    """Draw the Monte Carlo error of every probability, and the R-hat and effective size of the effects."""
    return checks.diagnostics(Digest(posterior, Cut())).sheet


@_figure
def calibration(posterior: PosteriorSource, cut: Cut) -> Figure:
    """Draw the associations that reach each probability beside those that noise gives, after `calibrate`."""
    return against_noise(Digest(posterior, cut)).sheet


def power(table: pd.DataFrame) -> Figure:
    """Draw the table that `power` returns: the power and the realised false discovery rate at each sample size."""
    return power_curves(table).sheet
