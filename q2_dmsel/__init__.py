"""Bayesian variable selection for microbiome data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._actions.calibrate import calibrate
from ._actions.fit import extend, fit
from ._actions.fit_outcome import fit_outcome
from ._actions.power import power
from ._actions.predict import cross_validate, predict
from ._actions.select import select
from ._actions.simulate import Simulation, simulate
from ._actions.summarize import summarize
from ._errors import InputError, UnsettledWarning
from ._version import __version__

if TYPE_CHECKING:
    from ._results.posterior import Posterior, load
    from ._trust.scores import roc_curve, score

# Every Action named here is also a `dmsel` command.
__all__ = [  # noqa: RUF022
    "fit",
    "fit_outcome",
    "select",
    "predict",
    "cross_validate",
    "summarize",
    "extend",
    "calibrate",
    "power",
    "simulate",
    "score",
    "roc_curve",
    "load",
    "Posterior",
    "Simulation",
    "InputError",
    "UnsettledWarning",
    "__version__",
]

_IMPORTED_ON_USE = {"Posterior": "._results.posterior", "load": "._results.posterior"}
_IMPORTED_ON_USE |= dict.fromkeys(["score", "roc_curve"], "._trust.scores")


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module(".plots", __name__)
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_IMPORTED_ON_USE[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
