"""Which outcomes can be fitted."""

from collections.abc import Mapping, Sequence

import numpy as np

from .._errors import InputError, listing
from .._io.ledger import Ledger
from .study import Design
from .variables import Variable

MIN_OUTCOME_SAMPLES = 5


def usable_outcomes(
    requested: Mapping[str, bool],
    variables: Mapping[str, Variable],
    adjust: Design,
    sample_ids: Sequence[str],
    ledger: Ledger,
    *,
    strict: bool,
) -> dict[str, list[str]]:
    """Map each usable outcome to its two levels, baseline first, or to nothing if it is a number.

    An unusable one is an error if `strict` and it was named, and is dropped otherwise.
    """
    usable = {}
    fingerprints: dict[tuple[bytes, bytes], str] = {}
    for name in sorted(requested, key=lambda name: not requested[name]):
        variable = variables[name]
        levels = (
            sorted(variable.levels(), key=lambda level: level != variable.reference) if variable.is_category else []
        )
        problem = _problem(variable, levels, adjust)
        if not problem:
            original = fingerprints.setdefault(_fingerprint(variable), name)
            problem = f"the same as {original!r}" if original != name else ""
        if problem and strict and requested[name]:
            raise InputError(f"The outcome {name!r} is {problem}.")
        if problem:
            ledger.drop("column", [name], problem)
            continue
        usable[name] = levels
        if absent := [sample_ids[row] for row in np.flatnonzero(variable.missing).tolist()]:
            ledger.note(f"The outcome {name!r} is fitted without the samples that lack it: {listing(absent, 50)}.")
    return {name: usable[name] for name in requested if name in usable}


def _numbers(variable: Variable) -> np.ndarray:
    present = variable.values[~variable.missing]
    return (present == present[0]).astype(float) if variable.is_category else present


def _problem(variable: Variable, levels: list[str], adjust: Design) -> str:
    present = ~variable.missing
    if len(levels) > 2:
        return f"text with {len(levels):,} levels ({listing(levels, 4)}), not a number or a category of two levels"
    least = max(MIN_OUTCOME_SAMPLES, adjust.matrix.shape[1] + 3)
    if present.sum() < least:
        return f"known for too few samples: {present.sum()}, where a fit needs at least {least}"
    if variable.is_constant:
        return "constant in the samples used"
    if adjust.terms:
        known, values = adjust.matrix[present], _numbers(variable)
        known, values = known - known.mean(axis=0), values - values.mean()
        residual = values - known @ np.linalg.lstsq(known, values, rcond=1e-9)[0]
        if np.abs(residual).max() < 1e-7 * np.abs(values).max():
            return f"determined by the adjustment for {listing(adjust.terms)}"
    return ""


def _fingerprint(variable: Variable) -> tuple[bytes, bytes]:
    return variable.missing.tobytes(), _numbers(variable).tobytes()
