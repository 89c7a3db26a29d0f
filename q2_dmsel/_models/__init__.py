"""The registry of models. The first of each kind is the default."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Model

COUNT_MODELS = {"logistic-normal": "logistic_normal:LogisticNormal", "dm": "dm:DirichletMultinomial"}
OUTCOME_MODELS = {"log-ratio": "log_ratio:LogRatio", "bracod": "bracod:Bracod"}


def model_class(name: str) -> "type[Model]":
    """Import a model only when it is needed."""
    module, _, attribute = (COUNT_MODELS | OUTCOME_MODELS)[name].partition(":")
    return getattr(import_module(f"{__name__}.{module}"), attribute)
