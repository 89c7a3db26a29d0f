# Two correlated terms trade all their effects, which no sequence of single changes would manage.
# Terms have exchangeable priors, so the likelihood alone decides.

from libc.math cimport fabs

from logistic_normal_chain cimport Chain, acts, weigh_residuals
from logistic_normal_slab cimport Term
from logistic_normal_subjects cimport project
from variates cimport accept, uniform
from vector cimport add_scaled


cdef inline void swap_terms(Chain* c, Term* t, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t term, link
    cdef double left
    for term in range(c.terms):
        left = uniform(c.rng)
        for link in range(c.partner_starts[term], c.partner_starts[term + 1]):
            left -= fabs(c.partner_weights[link])
            if left < 0:
                if acts(c, term) or acts(c, c.partners[link]):
                    _swap(c, t, grouping, term, c.partners[link], 1 if c.partner_weights[link] > 0 else -1)
                break


cdef inline void _swap(
    Chain* c, Term* t, Py_ssize_t grouping, Py_ssize_t one, Py_ssize_t other, double sign
) noexcept nogil:
    cdef Py_ssize_t i, k, first = c.term_starts[one], second = c.term_starts[other], columns = c.columns
    cdef double gain = 0
    for i in range(c.samples):
        t.difference[i] = c.design[i * c.covariates + first] - sign * c.design[i * c.covariates + second]
    project(c, grouping, t.difference, 1, 1, t.information, t.score)
    for k in range(columns):
        t.change[k] = sign * c.effects[second * columns + k] - c.effects[first * columns + k]
        gain += t.change[k] * (t.score[k] - 0.5 * t.information[k] * t.change[k])
    if not accept(c.rng, gain):
        return
    for i in range(c.samples):
        add_scaled(c.residuals + i * columns, -t.difference[i], t.change, columns)
    weigh_residuals(c)
    _trade(c.effects, first, second, columns, sign)
    _trade(c.term_rates, one, other, 1, 1)
    _trade(c.term_shifts, one, other, 1, 1)
    _trade(c.slab_scales, one, other, 2, 1)
    _trade(c.kind_shares, one, other, 3, 1)
    _trade(c.increase_shares, one, other, 1, 1)
    if sign < 0:
        c.increase_shares[one], c.increase_shares[other] = 1 - c.increase_shares[one], 1 - c.increase_shares[other]


cdef inline void _trade(double* rows, Py_ssize_t one, Py_ssize_t other, Py_ssize_t size, double sign) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        rows[one * size + k], rows[other * size + k] = sign * rows[other * size + k], sign * rows[one * size + k]
