"""Can I trust this on my table?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from .._options import Output, PosteriorSource, Resources
from .._signature import Action, Range

if TYPE_CHECKING:
    from .._results.posterior import Posterior


@dataclass(frozen=True)
class Refitting:
    """The length of each of many fits. Their results are pooled, so they can be shorter than a fit of its own.

    Parameters
    ----------
    chains
        Number of chains in each of the fits.
    warmup
        Sweeps that each chain discards while it adapts. The default is that of a fit.
    draws
        Sweeps that each chain keeps.
    random_seed
        The same seed gives the same result, for any number of threads or workers.
    """

    chains: Annotated[int, Range(1, 256)] = 1
    warmup: Annotated[int, Range(0)] | None = None
    draws: Annotated[int, Range(1)] = 500
    random_seed: Annotated[int, Range(0)] = 0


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
