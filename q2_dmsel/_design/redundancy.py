"""Terms that the data cannot tell apart: constant ones, copies, and those that `adjust` already explains."""

from collections.abc import Sequence

import numpy as np

from .._errors import InputError, listing
from .._io.ledger import Ledger
from .coding import CodedTerm

# A direction whose root mean square is below this, on the standardised scale, is rounding error.
TOLERANCE = 1e-6
SPARE_SAMPLES = 2  # beyond the intercept and the adjustment


def independent_terms(
    selectable: Sequence[CodedTerm], adjust: Sequence[CodedTerm], samples: int, ledger: Ledger, *, strict: bool
) -> tuple[list[CodedTerm], list[CodedTerm]]:
    """Return the terms to keep. A redundant one is an error if `strict` and it was named, and is dropped otherwise."""

    def reject(item: CodedTerm, reason: str) -> None:
        if strict and item.term.named:
            raise InputError(f"The term {item.term.name!r} is {reason} in the {samples:,} samples used. Leave it out.")
        ledger.drop("column", [item.term.name], reason)

    def varying(items: Sequence[CodedTerm]) -> list[CodedTerm]:
        for item in items:
            if not item.matrix.any():
                reject(item, "constant")
        return [item for item in items if item.matrix.any()]

    kept: list[CodedTerm] = []
    basis = np.empty((samples, 0))
    # Narrow terms go first: then a category with others nested in it (cages within rooms) still adds something.
    for item in sorted(varying(adjust), key=lambda item: (not item.term.named, item.matrix.shape[1])):
        if basis.shape[1] + 1 + SPARE_SAMPLES > samples:
            break
        added = _new_directions(item.matrix, basis)
        if added.shape[1]:
            kept.append(item)
            basis = np.hstack([basis, added])
        else:
            reject(item, f"determined by the adjustment for {_explaining(item, kept)}")
    if basis.shape[1] + 1 + SPARE_SAMPLES > samples:
        raise InputError(
            f"The terms of adjust ({listing([item.term.name for item in adjust])}) use up all that {samples:,} samples "
            "can tell. Adjust for fewer terms, or name a column that groups samples with the option subject."
        )

    spans = {}
    for item in varying(selectable):
        span = _new_directions(item.matrix, basis)
        if not span.shape[1]:
            reject(item, f"determined by the adjustment for {_explaining(item, kept)}")
            continue
        spans[item.term.name] = item, span
        if span.shape[1] < item.matrix.shape[1]:
            ledger.note(
                f"The data cannot estimate every contrast of {item.term.name!r}: some of its levels are empty or "
                "coincide with the adjustment, and their effects rest on the prior."
            )
    for copy, original in _copies(list(spans.values())):
        reject(copy, f"the same as {original.term.name!r}" + (", given the adjustment," if kept else ""))
        del spans[copy.term.name]
    kept_names = {item.term.name for item in kept}
    return [item for item, _ in spans.values()], [item for item in adjust if item.term.name in kept_names]


def _new_directions(matrix: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of what `matrix` adds to the orthonormal `basis`."""
    residual = matrix - basis @ (basis.T @ matrix) if basis.size else matrix
    floor = TOLERANCE * len(matrix) ** 0.5
    if matrix.shape[1] == 1:
        length = float(np.vdot(residual, residual)) ** 0.5
        return residual / length if length > floor else residual[:, :0]
    directions, lengths, _ = np.linalg.svd(residual, full_matrices=False)
    return directions[:, lengths > floor]


def _explaining(item: CodedTerm, others: Sequence[CodedTerm]) -> str:
    weights = np.linalg.lstsq(np.hstack([other.matrix for other in others]), item.matrix, rcond=TOLERANCE)[0]
    blocks = np.split(weights, np.cumsum([other.matrix.shape[1] for other in others]))
    return listing([other.term.name for other, block in zip(others, blocks) if np.abs(block).max() > 100 * TOLERANCE])


def _copies(spans: list[tuple[CodedTerm, np.ndarray]]) -> list[tuple[CodedTerm, CodedTerm]]:
    """Pair each term with an earlier one of the same span. Named terms count as earlier than those from "."."""
    if len(spans) < 2:
        return []
    spans = sorted(spans, key=lambda pair: not pair[0].term.named)
    # Equal spans project a fixed vector equally, so only terms with nearly equal projections need comparing.
    probe = np.sin(np.arange(1.0, len(spans[0][1]) + 1) ** 2)
    probe /= np.linalg.norm(probe)
    lengths = np.sqrt([np.square(probe @ span).sum() for _, span in spans])
    order = np.argsort(lengths, kind="stable")
    pairs = []
    for group in np.split(order, np.flatnonzero(np.diff(lengths[order]) > 2 * TOLERANCE) + 1):
        originals: list[tuple[CodedTerm, np.ndarray]] = []
        for item, span in (spans[index] for index in sorted(group)):
            if twin := next((other for other, its_span in originals if _same_span(span, its_span)), None):
                pairs.append((item, twin))
            else:
                originals.append((item, span))
    return pairs


def _same_span(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape == other.shape and bool(np.linalg.norm(one - other @ (other.T @ one)) < TOLERANCE)
