"""What outcome does a new sample have, and how well can that be told?"""

from typing import TYPE_CHECKING, Annotated

from .._options import (
    OptionalMetadata,
    OutcomeInputs,
    OutcomePriors,
    Output,
    PosteriorSource,
    Preparation,
    Probability,
    Resources,
    Sampling,
    TableSource,
    TaxonomySource,
)
from .._signature import Action, Range
from .fit_outcome import DEFAULT_MODEL, OutcomeModelName

if TYPE_CHECKING:
    import pandas as pd


@Action
def predict(
    posterior: PosteriorSource,
    table: TableSource,
    metadata: OptionalMetadata = None,
    *,
    coverage: Probability = 0.95,
    taxonomy: TaxonomySource = None,
    drop_unmatched: bool = False,
    output: Output = None,
) -> "pd.DataFrame":
    """Predict the outcomes of new samples.

    Features are matched by ID and transformed with the fitted values, so a sample's prediction does not depend on
    the others. Every sample is taken to come from a new subject.

    Parameters
    ----------
    posterior
        The result of fit_outcome.
    table
        The new samples. A fitted feature that it lacks counts as zero.
    metadata
        Needed if the fit had terms to adjust for. Outcomes in it are shown beside the predictions.
    coverage
        The probability that an interval holds the sample's measurement, or its probability for a binary outcome.
    taxonomy
        Lineages of features that the fit did not have, if it summed features to a rank.
    drop_unmatched
        Leave out samples of the table that have no metadata, instead of stopping.
    output
        A TSV file to write the table to.

    Returns
    -------
    pandas.DataFrame
        A row for each outcome and sample, with the prediction and its interval in the outcome's own units.

    Examples
    --------
    >>> dmsel.predict("posterior.h5", "new-table.biom")  # doctest: +SKIP
    """
    from .._design.new_samples import prepare_new_samples
    from .._io.exports import write_tsv
    from .._prediction import outcome_model, predict_samples, with_notes
    from .._results.posterior import as_posterior
    from .._results.wording import warn_if_unsettled

    loaded = as_posterior(posterior)
    outcome_model(loaded.model)
    warn_if_unsettled(loaded)
    new = prepare_new_samples(loaded.study, table, metadata, taxonomy=taxonomy, drop_unmatched=drop_unmatched)
    return write_tsv(with_notes(predict_samples(loaded, new, coverage), new), output)


@Action
def cross_validate(
    inputs: OutcomeInputs,
    *,
    folds: Annotated[int, Range(2)] = 5,
    per_sample: bool = False,
    model: OutcomeModelName = DEFAULT_MODEL,
    preparation: Preparation,
    priors: OutcomePriors,
    sampling: Sampling,
    resources: Resources,
    output: Output = None,
) -> "pd.DataFrame":
    """Measure how well taxa predict an outcome in samples that the fit has not seen.

    Filters, transforms and the model are fitted anew without each fold, and a subject's samples stay in one fold.
    Gives R2, or AUC for a binary outcome, beside that of a baseline that has the terms of adjust but no taxa.

    Parameters
    ----------
    folds
        Number of parts to divide the samples into. They need not be equal.
    per_sample
        Give each sample's fold and held-out predictions instead of the scores.
    model
        As for fit_outcome.
    output
        A TSV file to write the table to.

    Returns
    -------
    pandas.DataFrame
        A row for each outcome, or with `per_sample` for each outcome and sample.

    Examples
    --------
    >>> dmsel.cross_validate("table.biom", "metadata.tsv", "butyrate", subject="rat")  # doctest: +SKIP
    """
    from .._cross_validation import held_out_predictions, score, whole_scales
    from .._design.align import align
    from .._design.prepare import build_study
    from .._fitting import fit_options
    from .._io.exports import write_tsv

    options = {"outcome": inputs.outcome} | fit_options(model, preparation, priors, sampling)
    aligned = align(inputs.table, inputs.metadata, preparation, outcome=inputs.outcome)
    whole = build_study(aligned)
    predictions = held_out_predictions(aligned, whole, model, options, folds, resources)
    return write_tsv(
        predictions if per_sample else score(predictions, whole, whole_scales(whole, model, options)), output
    )
