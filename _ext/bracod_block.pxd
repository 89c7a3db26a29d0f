# A block of taxa that is scanned with one factor L of the outcome's covariance, whose inverse is M.
#
# A flip changes M by one rank. M is never formed: the changes are kept, and applied only to the column of X' M X that
# each later flip needs. A taxon that does not flip thus costs O(1).

from products cimport row_products
from vector cimport add_scaled, cloned, dot


cdef struct Block:
    Py_ssize_t width
    Py_ssize_t flips
    double* whitened  # width x rows: inv(L) x
    double* information  # x' M x
    double* score  # x' M y
    double* share  # 1 - x' M cov(y, S): how much of a change in this coefficient shows in S
    double* overlaps  # flips x width: x' M (the flipped x), before its flip
    double* gains  # each flip lowered M by gain * (M x)(M x)'


cdef inline cloned describe(Block* block, const double* outcome, const double* sums, Py_ssize_t rows) noexcept nogil:
    # Start a scan, from `whitened` and the likewise whitened y and cov(y, S).
    cdef Py_ssize_t j
    cdef const double* x
    block.flips = 0
    for j in range(block.width):
        x = block.whitened + j * rows
        block.information[j], block.score[j] = dot(x, x, rows), dot(x, outcome, rows)
        block.share[j] = 1 - dot(x, sums, rows)


cdef inline cloned flip(Block* block, Py_ssize_t j, double gain, Py_ssize_t first, Py_ssize_t rows) noexcept nogil:
    # Update the taxa from `first` on.
    cdef Py_ssize_t k, count = block.width - first
    cdef double* overlap = block.overlaps + block.flips * block.width
    cdef double* earlier
    cdef double score = gain * block.score[j], share = gain * block.share[j]
    row_products(overlap + first, block.whitened + first * rows, count, rows, block.whitened + j * rows)
    for k in range(block.flips):
        earlier = block.overlaps + k * block.width
        add_scaled(overlap + first, -block.gains[k] * earlier[j], earlier + first, count)
    for k in range(first, block.width):
        block.information[k] -= gain * overlap[k] * overlap[k]
    add_scaled(block.score + first, -score, overlap + first, count)
    add_scaled(block.share + first, -share, overlap + first, count)
    block.gains[block.flips] = gain
    block.flips += 1
