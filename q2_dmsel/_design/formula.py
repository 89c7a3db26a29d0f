"""Formulas: text to a list of terms. Names are looked up among the metadata's columns, and nothing is evaluated."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from .._errors import InputError, unknown

TRANSFORMS = ("log", "log1p", "sqrt", "rank")
READINGS = {"category": "category", "factor": "category", "C": "category", "days": "days"}
MAX_TERMS = 10_000
MAX_INTERACTION_ORDER = 4
MAX_NESTING = 20
OPERATORS = "+-*:()"

_NAME_END = re.compile(r"\s*(?:[-+*:)]|$)")
_CALL = re.compile(r"([A-Za-z_][\w.]*)\s*\(")
_UNKNOWN_NAME = re.compile(r".+?(?=\s*(?:[+*:()]|$)|\s+-)", re.DOTALL)
_HINTS = {
    "|": "Name the column that groups samples with the option subject.",
    "~": "Give only the terms to the right of '~'.",
    ",": "Join terms with '+'.",
    "^": "Powers are not available; add such a column to the metadata.",
}


@dataclass(frozen=True)
class Factor:
    """A metadata column, with what the formula does to it."""

    column: str
    transforms: tuple[str, ...] = ()  # innermost first
    reading: str = ""  # "category" or "days" where the formula says how to read the column

    @property
    def name(self) -> str:
        name = self.column
        for transform in self.transforms:
            name = f"{transform}({name})"
        return name


@dataclass(frozen=True)
class Term:
    """One factor, or the product of several."""

    factors: tuple[Factor, ...]
    named: bool = True  # False when reached through "."

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(factor.column for factor in self.factors))

    @property
    def key(self) -> frozenset[str]:
        """What a:b and b:a have in common."""
        return frozenset(factor.name for factor in self.factors)


def parse_formula(text: str, columns: Collection[str], used: Collection[str] = ()) -> list[Term]:
    """Expand a formula into terms. "." stands for the columns that are neither in `used` nor terms by name."""
    tokens = _tokenize(text.strip().removeprefix("~"), columns)
    named = _Parser(text, tokens, []).parse()
    if (".", ".") not in tokens:
        return named
    taken = {*used, *(term.columns[0] for term in named if len(term.factors) == 1)}
    return _Parser(text, tokens, in_natural_order(name for name in columns if name not in taken)).parse()


def match_columns(patterns: Sequence[str], columns: Collection[str], used: Collection[str] = ()) -> dict[str, bool]:
    """Map each column that the names or patterns (m_*) reach to whether it was named exactly."""
    matched: dict[str, bool] = {}
    for pattern in patterns:
        if (name := pattern.strip().strip("`")) in columns:
            matched[name] = True
            continue
        reached = [column for column in columns if column not in used and (name == "." or fnmatchcase(column, name))]
        if not reached:
            raise unknown("metadata column", name, columns)
        for column in in_natural_order(reached):
            matched.setdefault(column, False)
    return matched


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort with x2 before x10, so that the order of a file's columns never changes a result."""
    return sorted(names, key=lambda name: (re.sub(r"[0-9]+", lambda run: run[0].zfill(20), name.casefold()), name))


def _tokenize(text: str, columns: Collection[str]) -> list[tuple[str, str]]:
    """Split into (kind, text), taking the longest column name at each place, so that names need no quoting."""
    lengths = sorted({len(name) for name in columns if name}, reverse=True)
    tokens, at = [], 0
    while at < len(text):
        if text[at].isspace():
            at += 1
            continue
        ends = (end for length in lengths if (end := at + length) <= len(text) and text[at:end] in columns)
        if end := next((end for end in ends if _NAME_END.match(text, end)), 0):
            token = "column", text[at:end]
        elif text[at] in "`'\"":
            end = text.find(text[at], at + 1) + 1
            if not end:
                raise InputError(f"The formula {text!r} has a {text[at]} that is never closed.")
            token = "column", text[at + 1 : end - 1]
            if token[1] not in columns:
                raise unknown("metadata column", token[1], columns)
        elif text[at] in OPERATORS or (text[at] in ".1" and _NAME_END.match(text, at + 1)):
            token, end = (text[at], text[at]), at + 1
        elif (call := _CALL.match(text, at)) and call[1] in (*TRANSFORMS, *READINGS):
            token, end = ("call", call[1]), call.end()
        else:
            raise _unreadable(text, at, columns)
        tokens.append(token)
        at = end
    return tokens


def _unreadable(text: str, at: int, columns: Collection[str]) -> InputError:
    if call := re.match(r"([A-Za-z_][\w.]*)\(", text[at:]):
        return InputError(
            f"There is no transform {call[1]!r}. A formula allows {', '.join(TRANSFORMS)}, category and days; "
            "compute anything else as a column of the metadata."
        )
    if hyphenated := re.search(r"(?<![\w.-])[\w.-]+-$", text[:at]):  # body-stie, where body is a column too
        at = hyphenated.start()
    match = _UNKNOWN_NAME.match(text, at)
    name = match[0] if match else text[at:]
    hints = [hint for sign, hint in _HINTS.items() if sign in name]
    return InputError(" ".join([str(unknown("metadata column", name, columns)), *hints]))


class _Parser:
    """Recursive descent, with ":" binding tighter than "*", and "*" tighter than "+" and "-"."""

    def __init__(self, text: str, tokens: list[tuple[str, str]], rest: list[str]) -> None:
        self.text = text if len(text) <= 200 else text[:200] + "..."
        self.pending = [("end", ""), *reversed(tokens)]
        self.rest = [Term((Factor(name),), named=False) for name in rest]
        self.has_dot = (".", ".") in tokens
        self.depth = 0

    def parse(self) -> list[Term]:
        terms = self._sum()
        self._expect("end")
        return terms

    def _accept(self, kind: str) -> bool:
        if found := self.pending[-1][0] == kind:
            self.pending.pop()
        return found

    def _expect(self, kind: str) -> None:
        if not self._accept(kind):
            raise self._unexpected()

    def _unexpected(self) -> InputError:
        kind, text = self.pending[-1]
        problem = "ends too early" if kind == "end" else f"has an unexpected {text!r}"
        return InputError(f"The formula {self.text!r} {problem}. Write it like 'diet + log(age) + diet:sex'.")

    def _sum(self) -> list[Term]:
        terms: dict[frozenset[str], Term] = {}
        adding = True
        while True:
            for term in self._cross():
                if not adding:
                    if term.key not in terms and not self.has_dot:
                        raise InputError(f"The formula {self.text!r} removes {term.name!r}, which is not in it.")
                    terms.pop(term.key, None)
                elif term.key not in terms or (term.named and not terms[term.key].named):
                    terms[term.key] = term
            self._check_size(len(terms))
            adding = self._accept("+")
            if not adding and not self._accept("-"):
                return list(terms.values())

    def _cross(self) -> list[Term]:
        terms = self._product()
        while self._accept("*"):
            others = self._product()
            terms = _distinct([*terms, *others, *self._interact(terms, others)])
        return terms

    def _product(self) -> list[Term]:
        terms = self._atom()
        while self._accept(":"):
            terms = self._interact(terms, self._atom())
        return terms

    def _atom(self) -> list[Term]:
        kind, text = self.pending[-1]
        if kind not in ("column", ".", "1", "(", "call"):
            raise self._unexpected()
        self.pending.pop()
        if kind == "column":
            return [Term((Factor(text),))]
        if kind in (".", "1"):  # every model has an intercept
            return self.rest if kind == "." else []
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise InputError(f"The formula {self.text!r} nests parentheses more than {MAX_NESTING} deep.")
        if kind == "call" and self.pending[-2:][0][0] in "+-*:":
            raise InputError(f"{text}() takes one column and no arithmetic; compute that as a column of the metadata.")
        terms = self._sum()
        self._expect(")")
        self.depth -= 1
        return terms if kind == "(" else [self._apply(text, term) for term in terms]

    def _apply(self, function: str, term: Term) -> Term:
        factor, *others = term.factors
        if others or (function in READINGS and (factor.transforms or factor.reading)):
            raise InputError(f"{function}() takes a column, and cannot take {term.name!r}.")
        if function in READINGS:
            return replace(term, factors=(replace(factor, reading=READINGS[function]),))
        return replace(term, factors=(replace(factor, transforms=(*factor.transforms, function)),))

    def _interact(self, left: list[Term], right: list[Term]) -> list[Term]:
        if len(left) * len(right) > 2 * MAX_TERMS:  # a:b and b:a are one term
            self._check_size(len(left) * len(right))
        terms = _distinct(
            Term(tuple(dict.fromkeys(a.factors + b.factors)), a.named and b.named) for a in left for b in right
        )
        if any(len(term.factors) > MAX_INTERACTION_ORDER for term in terms):
            raise InputError(
                f"The formula {self.text!r} multiplies more than {MAX_INTERACTION_ORDER} columns, which is the limit. "
                "Join terms with '+', and write only the interactions that you need."
            )
        return terms

    def _check_size(self, terms: int) -> None:
        if terms > MAX_TERMS:
            raise InputError(
                f"The formula {self.text!r} expands to more than {MAX_TERMS:,} terms, which is the limit. "
                "Name fewer columns or fewer interactions."
            )


def _distinct(terms: Iterable[Term]) -> list[Term]:
    first: dict[frozenset[str], Term] = {}
    for term in terms:
        first.setdefault(term.key, term)
    return list(first.values())
