"""What could a study like mine detect?"""

from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from .._models import COUNT_MODELS, OUTCOME_MODELS
from .._options import (
    Cut,
    Implanting,
    OptionalMetadata,
    Output,
    Positive,
    Preparation,
    Priors,
    Probability,
    Refitting,
    Resources,
    Sampling,
    TableSource,
)
from .._signature import Action, Range

if TYPE_CHECKING:
    import pandas as pd

ModelName: TypeAlias = Literal[tuple(COUNT_MODELS | OUTCOME_MODELS)]  # type: ignore[valid-type]
DEFAULT_MODEL = next(iter(COUNT_MODELS))


@Action
def power(
    table: TableSource,
    metadata: OptionalMetadata = None,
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
