"""An action's own options, turned into QIIME 2's inputs and parameters."""

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import qiime2
from decorator import FunctionMaker
from q2_types.feature_data import FeatureData, Taxonomy, TSVTaxonomyFormat
from q2_types.feature_table import BIOMV210Format, FeatureTable, Frequency
from q2_types.tree import NewickFormat, Phylogeny, Rooted
from qiime2 import plugin as q2

from .._signature import REQUIRED, Action, File, Form, Option, PythonOnly
from .formats import DMSelPosterior, DMSelPosteriorFormat

# Artifacts reach an action as files, so that it reads them just as it does for the `dmsel` command.
_ARTIFACTS = {
    File("table"): (FeatureTable[Frequency], BIOMV210Format),
    File("taxonomy"): (FeatureData[Taxonomy], TSVTaxonomyFormat),
    File("tree"): (Phylogeny[Rooted], NewickFormat),
    File("posterior"): (DMSelPosterior, DMSelPosteriorFormat),
}
_PRIMITIVES = {int: q2.Int, float: q2.Float, str: q2.Str, bool: q2.Bool}
_LEFT_TO_THE_FRAMEWORK = {"resume", "progress"}  # it alone writes outputs and decides what is shown


def exposed(*actions: Action[Any]) -> list[Option]:
    """List the options that the plugin offers, each once and the required first."""
    options: dict[str, Option] = {}
    for action in actions:
        options |= {
            name: option
            for name, option in action.options.items()
            if option.marker not in (PythonOnly(), File("output")) and name not in {*options, *_LEFT_TO_THE_FRAMEWORK}
        }
    return sorted(options.values(), key=lambda option: option.default is not REQUIRED)


def declare(options: Iterable[Option], types: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords that register these options. `types` overrides the QIIME 2 type of some."""
    keywords: dict[str, Any] = {"inputs": {}, "parameters": {}, "input_descriptions": {}, "parameter_descriptions": {}}
    for option in options:
        kind = "input" if option.marker in _ARTIFACTS else "parameter"
        keywords[f"{kind}s"][option.name] = types[option.name] if option.name in types else _qiime_type(option)
        keywords[f"{kind}_descriptions"][option.name] = option.help
    return keywords


def named_function(name: str, body: Callable[..., Any], options: list[Option], first: str = "") -> Callable[..., Any]:
    """Wrap `body` in a function that really has these parameters: older frameworks mishandle `__signature__`."""
    names = [first] * bool(first) + [option.name for option in options]
    defaults = tuple(option.default for option in options if option.default is not REQUIRED)
    source = f"return body({', '.join(f'{name}={name}' for name in names)})"
    return FunctionMaker.create(f"{name}({', '.join(names)})", source, {"body": body}, defaults, module=__name__)


def annotated(function: Callable[..., Any], options: list[Option], returns: Any) -> Callable[..., Any]:
    """Name the views that a method or a visualizer takes and gives. A pipeline names none."""
    function.__annotations__ = {option.name: _view(option) for option in options} | {"return": returns}
    return function


def call(action: Action[Any], values: Mapping[str, Any]) -> Any:
    """Run an action on what the framework hands over."""
    files = (q2.TextFileFormat, q2.BinaryFileFormat)
    return action(**{name: str(value) if isinstance(value, files) else value for name, value in values.items()})


def _view(option: Option) -> type:
    if option.marker in _ARTIFACTS:
        return _ARTIFACTS[option.marker][1]
    return qiime2.Metadata if option.marker else option.forms[0].type


def _qiime_type(option: Option) -> Any:
    if option.marker == File("metadata"):
        return q2.Metadata
    if isinstance(option.marker, File):
        return _ARTIFACTS[option.marker][0]
    return functools.reduce(operator.or_, map(_primitive, option.forms))


def _primitive(form: Form) -> Any:
    if form.item:
        return q2.List[_primitive(form.item)]
    if form.choices:
        return q2.Str % q2.Choices(*form.choices)
    if form.bounds is None:
        return _PRIMITIVES[form.type]
    low, high = (form.type(end) if math.isfinite(end) else None for end in (form.bounds.low, form.bounds.high))
    closed = not form.bounds.open
    inclusive = {"inclusive_start": closed and low is not None, "inclusive_end": closed and high is not None}
    return _PRIMITIVES[form.type] % q2.Range(low, high, **inclusive)
