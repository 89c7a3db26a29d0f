"""Terms to centred, scaled columns. A recipe is fitted once, and codes both the study and new samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, product
from math import comb, prod
from typing import Any

import numpy as np

from .._errors import InputError, listing
from .formula import Factor, Term
from .study import Design
from .variables import Variable

Recipe = dict[str, Any]

MAX_PAIRWISE_CONTRASTS = 15  # those of six levels
_FUNCTIONS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}
_DOMAINS = {
    "log": "values above 0; log1p and rank allow zeros",
    "log1p": "values above -1; rank allows any",
    "sqrt": "values of 0 or more; rank allows any",
}


@dataclass(frozen=True)
class CodedTerm:
    """A term's columns, all zero if it is constant, and the recipe that made them."""

    term: Term
    matrix: np.ndarray
    recipe: Recipe


def code_term(term: Term, variables: Mapping[str, Variable], sample_ids: Sequence[str]) -> CodedTerm:
    """Fit a term's recipe to these samples."""
    parts, blocks = [], []
    for factor in term.factors:
        part = _describe(factor, variables[factor.column])
        blocks.append(_standardise(_raw_columns(part, variables[factor.column].values, sample_ids), part))
        parts.append(part)
    if len(parts) == 1:
        return CodedTerm(term, blocks[0], parts[0])
    unit = " and ".join(part["unit"] for part in parts if part["unit"])
    recipe = {"columns": term.columns, "kind": "interaction", "unit": unit, "parts": parts}
    return CodedTerm(term, _standardise(reduce(_row_products, blocks), recipe), recipe)


def code_new_samples(
    design: Design, values: Mapping[str, np.ndarray], sample_ids: Sequence[str], *, allow_unseen: bool = False
) -> np.ndarray:
    """Code other samples as the design's own were. With `allow_unseen` a new level stands for the average one."""

    def code(recipe: Recipe) -> np.ndarray:
        if recipe["kind"] == "interaction":
            raw = reduce(_row_products, map(code, recipe["parts"]))
        else:
            column = values[recipe["columns"][0]]
            if recipe["kind"] == "category" and not allow_unseen:
                _check_seen(recipe, column)
            raw = _raw_columns(recipe, column, sample_ids)
        return np.nan_to_num((raw - recipe["centre"]) / recipe["scale"])

    return np.hstack([np.empty((len(sample_ids), 0)), *map(code, design.recipe)])


def assemble(coded: Sequence[CodedTerm], samples: int) -> Design:
    """Join terms into a design."""
    contrasts = [_contrasts(item.recipe) for item in coded]
    widths = [item.matrix.shape[1] for item in coded]
    contrast_starts = np.cumsum([0, *(len(labels) for labels, _ in contrasts)], dtype=np.intp)
    weights = np.zeros((contrast_starts[-1], max(widths, default=1)))
    for start, (labels, block) in zip(contrast_starts, contrasts):
        weights[start : start + len(labels), : block.shape[1]] = block
    return Design(
        matrix=np.ascontiguousarray(np.hstack([np.empty((samples, 0)), *(item.matrix for item in coded)])),
        terms=[item.term.name for item in coded],
        term_starts=np.cumsum([0, *widths], dtype=np.intp),
        contrasts=[label for labels, _ in contrasts for label in labels],
        contrast_starts=contrast_starts,
        contrast_weights=weights,
        recipe=[item.recipe for item in coded],
    )


def _describe(factor: Factor, variable: Variable) -> Recipe:
    if variable.is_category:
        if factor.transforms:
            raise InputError(f"{factor.name} needs numbers, but the column {factor.column!r} holds categories.")
        levels = variable.levels()
        reference = variable.reference if variable.reference in levels else levels[0]
        return {"columns": [factor.column], "kind": "category", "unit": "", "levels": levels, "reference": reference}
    dates = variable.kind == "days"
    unit = f"per {'day' if dates and not factor.transforms else 'unit'} of {factor.name}"
    steps = [{"name": name} for name in factor.transforms]
    return {"columns": [factor.column], "kind": "numeric", "unit": unit, "transforms": steps, "dates": dates}


def _raw_columns(recipe: Recipe, values: np.ndarray, sample_ids: Sequence[str]) -> np.ndarray:
    if recipe["kind"] == "category":
        rows = {level: row for row, level in enumerate(recipe["levels"])}
        basis = _orthonormal_contrasts(len(rows))
        return np.vstack([basis, np.full(basis.shape[1], np.nan)])[[rows.get(value, -1) for value in values]]
    for step in recipe["transforms"]:
        values = _rank(values, step) if step["name"] == "rank" else _apply(step["name"], values, recipe, sample_ids)
    return values[:, None]


def _rank(values: np.ndarray, step: Recipe) -> np.ndarray:
    """Average ranks. The first call records them in `step`, and later values are placed among those."""
    if "values" not in step:
        distinct, counts = np.unique(values, return_counts=True)
        step.update(values=distinct.tolist(), ranks=(np.cumsum(counts) - (counts - 1) / 2).tolist())
    return np.interp(values, step["values"], step["ranks"])


def _apply(name: str, values: np.ndarray, recipe: Recipe, sample_ids: Sequence[str]) -> np.ndarray:
    with np.errstate(all="ignore"):
        result = _FUNCTIONS[name](values)
    if (bad := np.flatnonzero(~np.isfinite(result))).size:
        raise InputError(
            f"Cannot take the {name} of {values[bad[0]]:g} (column {recipe['columns'][0]!r}, sample "
            f"{sample_ids[bad[0]]!r}). {name} needs {_DOMAINS[name]}."
        )
    return result


def _orthonormal_contrasts(levels: int) -> np.ndarray:
    """Helmert's basis, levels x (levels - 1). A lone level gets one column of zeros."""
    if levels == 1:
        return np.zeros((1, 1))
    row, column = np.ogrid[:levels, 1:levels]
    return ((row == column) * column - (row < column)) / np.sqrt(column * (column + 1))


def _row_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])


def _standardise(raw: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Centre, scale to a mean variance of 1, and record both in the recipe."""
    size = float(np.abs(raw).max()) or 1.0  # dividing by it first keeps squares from overflowing
    centre = raw.sum(axis=0) / len(raw)
    centred = (raw - centre) / size
    spread = float(np.vdot(centred, centred) / (max(len(raw) - 1, 1) * raw.shape[1])) ** 0.5
    constant = spread < 1e-13
    recipe.update(centre=centre.tolist(), scale=1.0 if constant else spread * size)
    return np.zeros_like(raw) if constant else centred / spread


def _check_seen(recipe: Recipe, values: np.ndarray) -> None:
    if unseen := sorted(set(values) - set(recipe["levels"])):
        raise InputError(
            f"The column {recipe['columns'][0]!r} has levels that the fit never saw: {listing(unseen)}. "
            f"It knows {listing(recipe['levels'])}; correct or leave out the other samples."
        )


def _contrasts(recipe: Recipe, pairwise: bool | None = None) -> tuple[list[str], np.ndarray]:
    """Return the labels, and the weights that turn the term's coefficients into effects in the user's units."""
    if recipe["kind"] == "numeric":
        return [""], np.array([[1 / recipe["scale"]]])
    if pairwise is None:
        sizes = [len(part["levels"]) for part in recipe.get("parts", [recipe]) if part["kind"] == "category"]
        pairwise = prod(comb(size, 2) for size in sizes) <= MAX_PAIRWISE_CONTRASTS
    if recipe["kind"] == "interaction":
        labels, weights = zip(*(_contrasts(part, pairwise) for part in recipe["parts"]))
        return [_joint_label(parts) for parts in product(*labels)], reduce(np.kron, weights) / recipe["scale"]
    levels = recipe["levels"]
    reference = levels.index(recipe["reference"])
    others = [index for index in range(len(levels)) if index != reference]
    pairs = [(reference, other) for other in others] + (list(combinations(others, 2)) if pairwise else [])
    basis = _orthonormal_contrasts(len(levels)) / recipe["scale"]
    return [f"{levels[b]} vs {levels[a]}" for a, b in pairs], np.array([basis[b] - basis[a] for a, b in pairs])


def _joint_label(parts: Sequence[str]) -> str:
    named = [part for part in parts if part]
    return named[0] if len(named) == 1 else " × ".join(f"({part})" for part in named)
