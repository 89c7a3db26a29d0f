"""A study in which the truth is known."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from .._options import Implanting, Output, Seed
from .._signature import Action, File, Range

if TYPE_CHECKING:
    import biom
    import pandas as pd

    from .._options import FilePath


class Simulation(NamedTuple):
    """A table and its metadata, ready for a fit, and a row of truth for each feature and term."""

    table: "biom.Table"
    metadata: "pd.DataFrame"
    truth: "pd.DataFrame"


@dataclass(frozen=True)
class Settings(Implanting):
    """The settings of the generators. None stands for the generator's own default.

    Parameters
    ----------
    samples
        Number of samples. The default is the template's, or the paper's.
    features
        Number of features; of a template, the most abundant. The default is the template's, or the paper's.
    associations
        Number of true associations. The default is 25 for wadsworth, 20 for verster, and as in power for implants.
    effect_size
        The size of an effect, or the two ends of a range. For wadsworth a coefficient, 0.5 to 1 by default; for
        verster a coefficient, 0 to 5; for implant a fold change, 2 to 8; for implant-outcome a standardised
        slope, 0.3 to 1.
    depth
        Reads per sample, or the two ends of a range. The default is 1,000 to 2,000 for wadsworth and 100,000 for
        verster.
    overdispersion
        Of the Dirichlet-multinomial counts (psi); 0 is a multinomial. The default is 0.01 for wadsworth and 0 for
        verster.
    correlation
        For wadsworth, between neighbouring covariates; the default is 0.4. For verster, between a correlated
        non-contributor and its contributor; the default is 0.5.
    covariates
        For wadsworth: number of covariates. The default is 50.
    associated_covariates
        For wadsworth: how many covariates share the associations. The default is 5.
    associated_features
        For wadsworth: how many features share the associations. The default is 9.
    correlated
        For verster: number of non-contributors that are each correlated with a contributor. The default is 0.
    noise_sd
        For verster: standard deviation of the outcome's noise. The default is 1.
    """

    samples: Annotated[int, Range(4)] | None = None
    features: Annotated[int, Range(2)] | None = None
    associations: Annotated[int, Range(0)] | None = None
    effect_size: list[Annotated[float, Range(0, 1000)]] | None = None
    depth: list[Annotated[int, Range(1, 10**12)]] | None = None
    overdispersion: Annotated[float, Range(0, 0.99)] | None = None
    correlation: Annotated[float, Range(-1, 1, open=True)] | None = None
    covariates: Annotated[int, Range(1)] | None = None
    associated_covariates: Annotated[int, Range(1)] | None = None
    associated_features: Annotated[int, Range(1)] | None = None
    correlated: Annotated[int, Range(0)] | None = None
    noise_sd: Annotated[float, Range(0)] | None = None


@Action
def simulate(
    generator: Literal["wadsworth", "verster", "implant", "implant-outcome"] = "wadsworth",
    template: Annotated["FilePath | biom.Table | pd.DataFrame | None", File("table")] = None,
    *,
    settings: Settings,
    random_seed: Seed = 0,
    output_table: Output = None,
    output_metadata: Output = None,
    output_truth: Output = None,
) -> Simulation:
    """Make a study in which the true associations are known.

    Uses the generator of either paper, or implants effects into a real table.

    Parameters
    ----------
    generator
        'wadsworth' draws counts from covariates x1, x2, ... and 'implant' makes two groups of real samples differ;
        both are for fit. 'verster' draws log-normal taxa and an outcome, and 'implant-outcome' draws an outcome from
        real samples; both are for fit_outcome.
    template
        A real table: the one to implant into, or the one whose abundances a paper's generator imitates.
    random_seed
        The same seed gives the same study.
    output_table
        The BIOM file to write the table to.
    output_metadata
        The TSV file to write the metadata to.
    output_truth
        The TSV file to write the truth to.

    Returns
    -------
    Simulation
        The table, the metadata, and the truth, which `score` compares a selection with.

    Examples
    --------
    >>> table, metadata, truth = dmsel.simulate("wadsworth", overdispersion=0.1)  # doctest: +SKIP
    >>> dmsel.score(dmsel.select(dmsel.fit(table, metadata, ".")), truth)  # doctest: +SKIP
    """
    from .._trust.simulation import simulate_study, write_simulation

    simulation = Simulation(*simulate_study(generator, template, vars(settings), random_seed))
    write_simulation(*simulation, paths=(output_table, output_metadata, output_truth))
    return simulation
