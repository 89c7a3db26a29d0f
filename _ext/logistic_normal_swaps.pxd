# Two correlated terms of one width trade all their effects, which no sequence of single changes would manage.
# Terms have exchangeable priors, so the likelihood alone decides.

from batched cimport add_product, clear, copy, packed
from logistic_normal_chain cimport Chain, acts, weigh_residuals
from logistic_normal_products cimport subtract_fitted
from logistic_normal_slab cimport Term
from logistic_normal_subjects cimport project
from variates cimport accept, uniform
from vector cimport add_scaled, dot


cdef inline void swap_terms(Chain* c, Term* t, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t term, link
    cdef double left
    for term in range(c.terms):
        left = uniform(c.rng)
        for link in range(c.partner_starts[term], c.partner_starts[term + 1]):
            left -= c.partner_weights[link]
            if left < 0:
                if acts(c, term) or acts(c, c.partners[link]):
                    _swap(c, t, grouping, term, c.partners[link], c.rotations + c.rotation_starts[link])
                break


cdef inline void _swap(
    Chain* c, Term* t, Py_ssize_t grouping, Py_ssize_t one, Py_ssize_t other, const double* rotation
) noexcept nogil:
    # The columns of `one` are about those of `other` times the transposed rotation. The slab has no direction.
    cdef Py_ssize_t i, a, b, columns = c.columns, width = c.term_starts[one + 1] - c.term_starts[one]
    cdef double* first = c.effects + c.term_starts[one] * columns
    cdef double* second = c.effects + c.term_starts[other] * columns
    cdef const double* x
    cdef double gain = 0
    for i in range(c.samples):
        x = c.design + i * c.covariates
        for a in range(width):
            t.difference[i * width + a] = x[c.term_starts[one] + a] - dot(
                rotation + a * width, x + c.term_starts[other], width
            )
    project(c, grouping, t.difference, width, width, t.information, t.score)
    clear(t.change, width * columns)
    for a in range(width):
        for b in range(width):
            add_scaled(t.change + a * columns, rotation[a * width + b], second + b * columns, columns)
        add_scaled(t.change + a * columns, -1, first + a * columns, columns)
        for b in range(a + 1):
            add_product(
                t.score + a * columns, -0.5 if a == b else -1.0, t.information + packed(a, b) * columns,
                t.change + b * columns, columns,
            )
        gain += dot(t.change + a * columns, t.score + a * columns, columns)
    if not accept(c.rng, gain):
        return
    subtract_fitted(c, 0, columns, t.difference, width, width, t.change, columns)
    weigh_residuals(c)

    # Rotate the effects themselves and do not add the change, so that absent ones stay exactly zero.
    copy(t.change, first, width * columns)
    clear(first, width * columns)
    for a in range(width):
        for b in range(width):
            add_scaled(first + a * columns, rotation[a * width + b], second + b * columns, columns)
    clear(second, width * columns)
    for a in range(width):
        for b in range(width):
            add_scaled(second + b * columns, rotation[a * width + b], t.change + a * columns, columns)
    _trade(c.term_rates, one, other, 1)
    _trade(c.term_shifts, one, other, 1)
    _trade(c.slab_scales, one, other, 2)
    _trade(c.kind_shares, one, other, 3)
    _trade(c.increase_shares, one, other, 1)
    if width == 1 and rotation[0] < 0:
        c.increase_shares[one], c.increase_shares[other] = 1 - c.increase_shares[one], 1 - c.increase_shares[other]


cdef inline void _trade(double* rows, Py_ssize_t one, Py_ssize_t other, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        rows[one * size + k], rows[other * size + k] = rows[other * size + k], rows[one * size + k]
