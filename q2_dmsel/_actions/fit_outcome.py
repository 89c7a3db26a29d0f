"""Which taxa go with this measurement?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from .._models import OUTCOME_MODELS
from .._options import MetadataSource, Positive, Preparation, Priors, Resources, Sampling, Saving, TableSource
from .._signature import Action, Range

if TYPE_CHECKING:
    from .._results.posterior import Posterior

OutcomeModelName: TypeAlias = Literal[tuple(OUTCOME_MODELS)]  # type: ignore[valid-type]
DEFAULT_MODEL = next(iter(OUTCOME_MODELS))


@dataclass(frozen=True)
class OutcomePriors(Priors):
    """Options of the models of an outcome. None stands for the model's own default.

    Parameters
    ----------
    transform
        What is done to a numeric outcome. 'auto', the default of log-ratio, leaves it alone unless it is skewed or
        has extreme values, and reports what it chose. 'clip' pulls in outliers, 'rank' takes normal scores, and
        'presence' asks only whether it is above its lowest value. The default of bracod is 'none'.
    spike_sd
        For bracod: the standard deviation of an excluded taxon's effect (tau), or 'learn', the default.
    slab_ratio
        For bracod: how many times larger the standard deviation of an included effect is (g). The default is 500.
    spike_scale
        For bracod: the scale of the half-normal prior on spike_sd. The default is 1.
    noise_scale
        For bracod: the scale of the half-normal prior on the noise variance. The default is 5.
    intercept_sd
        For bracod: the prior standard deviation of the intercept and of the terms in adjust. The default is 100.
    total_mean
        For bracod: the mean of the unobserved log total abundance. The default is 5.
    total_variance
        For bracod: the variance of the unobserved log total abundance. The default is 1.
    pseudocount
        For bracod: zeros become this multiple of the table's smallest relative abundance. The default is 0.1.
    """

    transform: Literal["auto", "none", "log", "clip", "rank", "presence"] | None = None
    spike_sd: Positive | Literal["learn"] | None = None
    slab_ratio: Annotated[float, Range(1, 1e6, open=True)] | None = None
    spike_scale: Positive | None = None
    noise_scale: Positive | None = None
    intercept_sd: Annotated[float, Range(0, 1e6, open=True)] | None = None
    total_mean: Annotated[float, Range(-100, 100)] | None = None
    total_variance: Positive | None = None
    pseudocount: Annotated[float, Range(1e-9, 1)] | None = None


@Action
def fit_outcome(
    table: TableSource,
    metadata: MetadataSource,
    outcome: list[str],
    *,
    model: OutcomeModelName = DEFAULT_MODEL,
    preparation: Preparation,
    priors: OutcomePriors,
    sampling: Sampling,
    resources: Resources,
    saving: Saving,
) -> "Posterior":
    """Find which taxa go with a measurement.

    Fits a regression of each outcome on the log abundances of all taxa together, and gives the posterior
    probability that each taxon contributes. Many outcomes share one store and one false discovery rate.

    Parameters
    ----------
    table
        Read counts or relative abundances of the features in each sample.
    metadata
        A row for each sample, with the outcomes.
    outcome
        A column of numbers or of two categories; or several columns, or a pattern such as 'm_*'.
    model
        'log-ratio' suits real tables. 'bracod' is the model of Verster et al. (2022).

    Returns
    -------
    Posterior
        For `select`, `summarize` and `predict`.

    Examples
    --------
    >>> posterior = dmsel.fit_outcome("table.biom", "metadata.tsv", "butyrate", adjust="diet")  # doctest: +SKIP
    """
    from .._design.prepare import prepare_study
    from .._fitting import announced, fit_options, fit_study

    options = {"outcome": outcome} | fit_options(model, preparation, priors, sampling)
    study = prepare_study(table, metadata, preparation, outcome=outcome)
    return announced(fit_study(study, model, options, resources, saving), resources)
