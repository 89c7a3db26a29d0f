"""Which columns are so alike that a sampler should try swapping one for another."""

import numpy as np
from scipy import sparse

_BLOCK_VALUES = 2_000_000  # correlations held at once: the whole matrix may not fit


def swap_graph(
    matrix: np.ndarray, most: int = 10, least_correlation: float = 0.3, starts: np.ndarray | None = None
) -> sparse.csr_matrix:
    """Link each column of samples x columns to the `most` that it is most correlated with.

    With `starts`, link terms of several columns, by the root mean square of their canonical correlations.

    The weights are symmetric and no row sums to more than 1. So a move that picks a partner with these
    probabilities, and otherwise stays, needs no correction in its acceptance ratio.
    """
    centred = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = (centred / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    starts = np.arange(unit.shape[1] + 1) if starts is None else starts
    widths, size = np.diff(starts), len(starts) - 1
    for term in np.flatnonzero(widths > 1):
        columns = unit[:, starts[term] : starts[term + 1]]
        columns[:, : len(columns)] = np.linalg.qr(columns)[0]
    most, step = min(most, size), max(1, _BLOCK_VALUES // (unit.shape[1] * widths.max()))
    partners, strengths = np.empty((size, most), np.intp), np.empty((size, most))
    for first in range(0, size, step):
        rows, edges = slice(first, first + step), starts[first : first + step + 1]
        block = np.abs(unit[:, edges[0] : edges[-1]].T @ unit)
        if size < unit.shape[1]:
            shared = np.add.reduceat(np.add.reduceat(block**2, edges[:-1] - edges[0]), starts[:-1], axis=1)
            block = np.sqrt(shared / np.minimum.outer(widths[rows], widths))
        np.fill_diagonal(block[:, rows], 0)
        partners[rows] = np.argpartition(block, size - most, axis=1)[:, size - most :]
        strengths[rows] = np.take_along_axis(block, partners[rows], axis=1)
    weights = np.where(strengths >= least_correlation, strengths**4, 0)
    graph = sparse.csr_matrix((weights.ravel(), partners.ravel(), most * np.arange(size + 1)), (size, size))
    graph = graph.maximum(graph.T).tocsr()
    graph.eliminate_zeros()
    graph.sort_indices()
    totals = np.asarray(graph.sum(axis=1)).ravel().clip(1)
    graph.data /= np.maximum(np.repeat(totals, np.diff(graph.indptr)), totals[graph.indices])
    return graph
