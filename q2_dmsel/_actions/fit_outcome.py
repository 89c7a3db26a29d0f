"""Which taxa go with this measurement?"""

from typing import TYPE_CHECKING, Literal, TypeAlias

from .._models import OUTCOME_MODELS
from .._options import OutcomeInputs, OutcomePriors, Preparation, Resources, Sampling, Saving
from .._signature import Action

if TYPE_CHECKING:
    from .._results.posterior import Posterior

OutcomeModelName: TypeAlias = Literal[tuple(OUTCOME_MODELS)]  # type: ignore[valid-type]
DEFAULT_MODEL = next(iter(OUTCOME_MODELS))


@Action
def fit_outcome(
    inputs: OutcomeInputs,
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

    options = {"outcome": inputs.outcome} | fit_options(model, preparation, priors, sampling)
    study = prepare_study(inputs.table, inputs.metadata, preparation, outcome=inputs.outcome)
    return announced(fit_study(study, model, options, resources, saving), resources)
