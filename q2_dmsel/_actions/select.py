"""What can I report?"""

from typing import TYPE_CHECKING

from .._options import Cut, Output, PosteriorSource
from .._signature import Action

if TYPE_CHECKING:
    import pandas as pd


@Action
def select(posterior: PosteriorSource, cut: Cut, *, output: Output = None) -> "pd.DataFrame":
    """Select the associations to report.

    Gives a row for every feature and term, selected or not, with the most probable first. Selecting nothing is a
    result and not an error.

    Parameters
    ----------
    posterior
        The result of a fit.
    output
        A TSV file to write the table to.

    Returns
    -------
    pandas.DataFrame
        Probabilities, q-values, effects with 95% intervals, and diagnostics.

    Examples
    --------
    >>> dmsel.select(posterior, fdr=0.05).query("selected")  # doctest: +SKIP
    """
    from .._io.exports import write_tsv
    from .._results.posterior import as_posterior
    from .._results.selection import select_associations
    from .._results.wording import warn_if_unsettled

    loaded = as_posterior(posterior)
    warn_if_unsettled(loaded)
    return write_tsv(select_associations(loaded, cut), output)
