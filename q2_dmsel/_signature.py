"""One description of each action, which Python, the command line and the plugin all read.

An action's annotations hold its types and bounds and its numpydoc docstring holds the help. A parameter that is
annotated with a dataclass stands for that dataclass's fields, so shared options are written once.
"""

import dataclasses
import functools
import inspect
import math
import numbers
import os
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from ._errors import InputError, unknown
from ._io.outputs import check_output

Result = TypeVar("Result")
REQUIRED = inspect.Parameter.empty
_PARAMETERS_SECTION = re.compile(r"^Parameters\n-+\n(.*?)(?=^\S[^\n]*\n-+\n|\Z)", re.MULTILINE | re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Range:
    """Bounds of a number; `open` leaves out the ends."""

    low: float = -math.inf
    high: float = math.inf
    open: bool = False

    def __contains__(self, value: float) -> bool:
        return math.isfinite(value) and (self.low < value < self.high if self.open else self.low <= value <= self.high)

    def __str__(self) -> str:
        if self.high < math.inf:
            return f"{'strictly ' * self.open}between {self.low:g} and {self.high:g}"
        return f"above {self.low:g}" if self.open else f"of at least {self.low:g}"


@dataclasses.dataclass(frozen=True)
class File:
    """Marks a parameter that is a path on the command line and an artifact in the plugin."""

    role: str


@dataclasses.dataclass(frozen=True)
class PythonOnly:
    """Marks a parameter that only Python can supply."""


@dataclasses.dataclass(frozen=True)
class Form:
    """One form that an option's value may take. A list has the form of its items in `item`."""

    type: Any
    bounds: Range | None = None
    choices: tuple[str, ...] = ()
    item: "Form | None" = None

    def accepts(self, value: object) -> bool:
        if self.type in (int, float):
            number: Any = numbers.Integral if self.type is int else numbers.Real
            return isinstance(value, number) and not isinstance(value, bool) and value in (self.bounds or Range())
        if self.item:
            return isinstance(value, list) and all(map(self.item.accepts, value))
        return isinstance(value, self.type) and (not self.choices or value in self.choices)

    def convert(self, value: Any) -> Any:
        return [self.item.convert(item) for item in value] if self.item else self.type(value)

    def __str__(self) -> str:
        nouns = {int: "a whole number", float: "a number", str: "text", bool: "true or false"}
        nouns[list] = f"one or more values, each {self.item}"
        return " or ".join(map(repr, self.choices)) or f"{nouns[self.type]} {self.bounds or ''}".strip()


@dataclasses.dataclass(frozen=True)
class Option:
    """A parameter of an action, as users see it."""

    name: str
    annotation: Any
    default: Any
    help: str

    @functools.cached_property
    def marker(self) -> File | PythonOnly | None:
        marks = getattr(self.annotation, "__metadata__", ())
        return next((mark for mark in marks if isinstance(mark, File | PythonOnly)), None)

    @functools.cached_property
    def forms(self) -> list[Form]:
        return [] if self.marker else list(_forms(self.annotation))

    def check(self, value: Any) -> Any:
        """Return the value in its plain Python type, or raise an error that says what is allowed."""
        if isinstance(self.marker, File) and isinstance(value, str | os.PathLike):
            return os.path.expanduser(value)
        if self.marker or (value is None and self.default is None):
            return value
        if self.forms[0].item:
            value = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        for form in self.forms:
            if form.accepts(value):
                return form.convert(value)
        if isinstance(value, str) and self.forms[0].choices:
            raise unknown(self.name, value, self.forms[0].choices)
        raise InputError(f"{self.name} must be {' or '.join(map(str, self.forms))}, not {value!r}.")


class Action(Generic[Result]):
    """A public function whose option groups are flattened into keywords and checked before it runs."""

    __name__: str

    def __init__(self, function: Callable[..., Result]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._groups: dict[str, Any] = {}
        self.options: dict[str, Option] = {}
        signature, docstring = inspect.signature(function), inspect.getdoc(function) or ""
        parameters = []
        for outer in signature.parameters.values():
            members, helps = [outer], _helps(function)
            if dataclasses.is_dataclass(outer.annotation):
                group: Any = outer.annotation
                self._groups[outer.name] = group
                members = [member.replace(kind=outer.kind) for member in inspect.signature(group).parameters.values()]
                helps = {name: text for base in reversed(group.__mro__) for name, text in _helps(base).items()}
            parameters += members
            self.options |= {p.name: Option(p.name, p.annotation, p.default, helps[p.name]) for p in members}
        self.__signature__ = signature.replace(parameters=parameters)
        self.description = docstring.partition("\nParameters\n")[0].strip()
        entries = "".join(
            f"{o.name}\n{textwrap.indent(textwrap.fill(o.help), '    ')}\n" for o in self.options.values()
        )
        self.__doc__ = _PARAMETERS_SECTION.sub(lambda _: f"Parameters\n----------\n{entries}\n", docstring)

    def __call__(self, *args: Any, **kwargs: Any) -> Result:
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        values = {name: self.options[name].check(value) for name, value in bound.arguments.items()}
        paths = {name: value for name, value in values.items() if isinstance(value, str | os.PathLike)}
        files = {name: path for name, path in paths.items() if isinstance(self.options[name].marker, File)}
        outputs = [files.pop(name) for name in list(files) if self.options[name].marker == File("output")]
        if len(set(map(os.path.realpath, outputs))) < len(outputs):
            raise InputError("Two outputs have the same name; give each its own.")
        for output in outputs:
            check_output(output, inputs=files.values())
        for name, group in self._groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        return self._function(**values)

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<action q2_dmsel.{self.__name__}>"


def _forms(annotation: Any, bounds: Range | None = None) -> Iterator[Form]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _forms(arguments[0], arguments[1])
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _forms(argument, bounds)
    elif origin is Literal:
        yield Form(str, choices=arguments)
    elif origin is list:
        yield Form(list, item=next(_forms(arguments[0])))
    elif annotation is not NoneType:
        yield Form(annotation, bounds)


def _helps(documented: object) -> dict[str, str]:
    section = _PARAMETERS_SECTION.search(inspect.getdoc(documented) or "")
    entries = re.findall(r"^(\w+)\n((?: +.*\n?)+)", section[1] if section else "", re.MULTILINE)
    return {name: " ".join(text.split()) for name, text in entries}
