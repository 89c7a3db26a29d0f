"""Which columns are so alike that a sampler should try swapping one for another."""

import numpy as np
from scipy import sparse

_BLOCK_VALUES = 2_000_000  # correlations held at once: the whole matrix may not fit


def swap_graph(matrix: np.ndarray, most: int = 10, least_correlation: float = 0.3) -> sparse.csr_matrix:
    """Link each column of samples x columns to the `most` that it is most correlated with.

    The weights are symmetric and no row sums to more than 1. So a move that picks a partner with these
    probabilities, and otherwise stays, needs no correction in its acceptance ratio.
    """
    centred = matrix - matrix.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    unit = (centred / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    size = unit.shape[1]
    most, step = min(most, size), max(1, _BLOCK_VALUES // size)
    partners, strengths = np.empty((size, most), np.intp), np.empty((size, most))
    for start in range(0, size, step):
        rows = slice(start, start + step)
        block = np.abs(unit[:, rows].T @ unit)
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
