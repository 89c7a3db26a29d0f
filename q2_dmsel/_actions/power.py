"""What could a study like mine detect?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from .._models import COUNT_MODELS, OUTCOME_MODELS
from .._options import Cut, Output, Positive, Preparation, Priors, Probability, Resources, Share, TableSource
from .._signature import Action, File, Range
from .calibrate import Refitting

if TYPE_CHECKING:
    import pandas as pd

    from .._options import FilePath

ModelName: TypeAlias = Literal[tuple(COUNT_MODELS | OUTCOME_MODELS)]  # type: ignore[valid-type]
DEFAULT_MODEL = next(iter(COUNT_MODELS))


@dataclass(frozen=True)
class Implanting:
    """Which effects are implanted into a real table.

    Parameters
    ----------
    part
        What differs between two groups: the 'abundance' of a taxon, the default, or its 'prevalence'.
    pattern
        Which taxa differ between two groups: 'balanced', the default, has random ones go up and down; 'one-sided'
        has them all go down; 'guild' has a set of correlated ones go down.
    target_prevalence
        Implant effects only into features that are present in at least this share of the samples. The default is 0.25.
    """

    part: Literal["abundance", "prevalence"] | None = None
    pattern: Literal["balanced", "one-sided", "guild"] | None = None
    target_prevalence: Share | None = None


@Action
def power(
    table: TableSource,
    metadata: Annotated["FilePath | pd.DataFrame | None", File("metadata")] = None,
    *,
    model: ModelName = DEFAULT_MODEL,
    sample_sizes: list[Annotated[int, Range(6, 100_000)]] | None = None,
    effect_sizes: list[Positive] | None = None,
    associations: Annotated[int, Range(0)] | None = None,
    implanting: Implanting,
    replicates: Annotated[int, Range(2, 10_000)] = 20,
    target_power: Probability = 0.8,
    cut: Cut,
    preparation: Preparation,
    priors: Priors,
    refitting: Refitting,
    resources: Resources,
    output: Output = None,
    plot: Output = None,
) -> "pd.DataFrame":
    """Estimate what a study like a pilot could detect.

    Implants known effects into samples of the pilot table, fits them, and counts what is found. Studies larger than
    the pilot are made of synthetic samples that resemble it, and are marked so.

    Parameters
    ----------
    table
        The pilot: read counts of the features in each sample.
    metadata
        Needed for subject, of which each then gives one sample, and for adjust.
    model
        A model of fit, for a difference between two equal groups; or of fit_outcome, for a numeric outcome.
    sample_sizes
        Total numbers of samples to try. The default is half, all and twice those of the pilot.
    effect_sizes
        Between groups, fold changes; the default is 1.5, 2, 4, 8 and 16. For an outcome, its change in standard
        deviations of its noise, per standard deviation of a taxon's log abundance; the default is 0.2, 0.3, 0.5 and 1.
    associations
        Number of taxa that get an effect. The default is a tenth of the features, and at most 5 for an outcome.
        With 0, the false discovery rate is the share of studies in which noise gives any discovery.
    replicates
        Number of studies to fit for each sample size and effect size.
    target_power
        The share of effects that must be found for their size to count as detectable.
    output
        A TSV file to write the table to.
    plot
        A PNG, SVG or PDF file to draw the table in.

    Returns
    -------
    pandas.DataFrame
        A row for each sample size and effect size, with the power, the realised false discovery rate, their
        standard errors, and the smallest effect that the sample size can detect.

    Examples
    --------
    >>> dmsel.power("pilot.biom", sample_sizes=[40, 80], effect_sizes=[2, 4, 8])  # doctest: +SKIP
    """
    from .._fitting import fit_options
    from .._io.exports import write_tsv
    from .._options import Sampling
    from .._report.figures.power import check_plot_path, save_plot
    from .._trust.pilot import read_pilot
    from .._trust.power import Experiment, power_table

    check_plot_path(plot)
    options = fit_options(model, preparation, priors, Sampling(**vars(refitting)))
    pilot = read_pilot(table, metadata, preparation, for_outcome=model in OUTCOME_MODELS)
    experiment = Experiment.of(pilot, model, options, cut, associations, vars(implanting))
    result = write_tsv(power_table(experiment, sample_sizes, effect_sizes, replicates, target_power, resources), output)
    save_plot(result, plot)
    return result
