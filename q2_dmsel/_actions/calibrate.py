"""Can I trust this on my table?"""

from typing import TYPE_CHECKING, Annotated

from .._options import Output, PosteriorSource, Refitting, Resources
from .._signature import Action, Range

if TYPE_CHECKING:
    from .._results.posterior import Posterior


@Action
def calibrate(
    posterior: PosteriorSource,
    *,
    refits: Annotated[int, Range(1, 10_000)] = 10,
    refitting: Refitting,
    resources: Resources,
    output: Output = None,
) -> "Posterior":
    """Count the discoveries that noise gives on your own table.

    Refits with permuted copies of the terms beside the real ones, or with permuted outcomes, and counts the copies
    that pass each cut. `select` then gives the larger of the Bayesian q-value and the one from these counts.

    Parameters
    ----------
    posterior
        The result of a fit.
    refits
        Number of permutations. A lone discovery cannot have a q-value below 1 / refits.
    output
        The HDF5 file to store the calibrated posterior in.

    Returns
    -------
    Posterior
        The same posterior with its calibration, for `select` and `summarize`.

    Examples
    --------
    >>> dmsel.select(dmsel.calibrate("posterior.h5"))  # doctest: +SKIP
    """
    from .._fitting import announced
    from .._results.posterior import as_posterior
    from .._trust.calibration import calibrate_posterior

    calibrated = calibrate_posterior(as_posterior(posterior), refits, vars(refitting), resources)
    if output is not None:
        calibrated.save(output)
    return announced(calibrated, resources)
