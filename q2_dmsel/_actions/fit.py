"""Which covariates go with which taxa?"""

from typing import TYPE_CHECKING, Annotated, Literal

from .._models import COUNT_MODELS
from .._options import MetadataSource, PosteriorSource, Preparation, Priors, Resources, Sampling, Saving, TableSource
from .._signature import Action, Range

if TYPE_CHECKING:
    from .._results.posterior import Posterior


@Action
def fit(
    table: TableSource,
    metadata: MetadataSource,
    formula: str,
    *,
    model: Literal[tuple(COUNT_MODELS)] = next(iter(COUNT_MODELS)),  # type: ignore[valid-type]
    preparation: Preparation,
    priors: Priors,
    sampling: Sampling,
    resources: Resources,
    saving: Saving,
) -> "Posterior":
    """Find which covariates go with which taxa.

    Fits a regression of all the counts on the metadata, in which each pair of a taxon and a term may be
    associated or not, and gives the posterior probability of each association.

    Parameters
    ----------
    table
        Read counts of the features in each sample.
    metadata
        A row for each sample, with the columns that the formula names.
    formula
        The terms open to selection, such as 'diet + log(age) + diet:sex'. '.' is every column not otherwise used.
    model
        'logistic-normal' suits real tables. 'dm' is the Dirichlet-multinomial model of Wadsworth et al. (2017).

    Returns
    -------
    Posterior
        For `select` and `summarize`.

    Examples
    --------
    >>> posterior = dmsel.fit("table.biom", "metadata.tsv", "diet + age", subject="mouse")  # doctest: +SKIP
    """
    from .._design.prepare import prepare_study
    from .._fitting import announced, fit_options, fit_study

    options = {"formula": formula} | fit_options(model, preparation, priors, sampling)
    study = prepare_study(table, metadata, preparation, formula=formula)
    return announced(fit_study(study, model, options, resources, saving), resources)


@Action
def extend(
    posterior: PosteriorSource,
    draws: Annotated[int, Range(1)] | None = None,
    *,
    resources: Resources,
    saving: Saving,
) -> "Posterior":
    """Sample a finished fit for longer.

    The chains go on from where they stopped, with the data and options that the posterior holds.

    Parameters
    ----------
    posterior
        The result of a fit.
    draws
        Sweeps to add to each chain. By default sampling goes on until the diagnostics pass.

    Returns
    -------
    Posterior
        A new posterior, with the old sweeps and the new.
    """
    from .._fitting import announced, extend_posterior
    from .._results.posterior import as_posterior

    return announced(extend_posterior(as_posterior(posterior), draws, resources, saving), resources)
