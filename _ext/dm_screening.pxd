# Cheap approximate odds of every term of one taxon, which decide the flips that are worth an exact evaluation.

from libc.math cimport sqrt

from batched cimport clear
from dm_likelihood cimport with_prior
from dm_state cimport Insertion, Point, Sampler, design_row
from products cimport row_products
from triangular cimport solve_lower, solve_upper
from vector cimport add_scaled, cloned, dot, multiply, vector_exp


cdef inline cloned screen(Sampler* s) noexcept nogil:
    # Give every column its score after Newton's step on the active ones, and its approximate Bayes factor.
    cdef Point* current = s.current
    cdef Py_ssize_t i, k, n = s.samples
    cdef double over_slab = 1 / sqrt(s.scalars.proposal_slab)
    if not current.screened:
        _scale_scores(s)
    for i in range(n):
        s.work[i] = current.step[0]
    for k in range(1, current.size):
        add_scaled(s.work, current.step[k], design_row(s, current.columns[k]), n)
    for i in range(n):
        s.work[i] = s.residual[i] - s.weights[i] * s.work[i]
    _project(s, s.work, s.scores)
    for k in range(s.standing, s.columns):
        s.hazards[k] = bayes_factor(s.scores[k] * s.score_scales[k], s.score_scales[k] * over_slab)


cdef inline void _scale_scores(Sampler* s) noexcept nogil:
    # Take from each column's information what the active columns explain, one orthogonal direction at a time.
    cdef Point* current = s.current
    cdef Py_ssize_t a, k, n = s.samples
    cdef double* information = s.score_scales
    cdef double* mixture = s.column_work
    for k in range(s.standing, s.columns):
        multiply(s.work, s.weights, design_row(s, k), n)
        information[k] = with_prior(s, dot(s.work, design_row(s, k), n), k)
    for a in range(current.size):
        for k in range(a + 1):
            mixture[k] = k == a
        solve_upper(current.factor, a + 1, current.size, mixture)
        for k in range(n):
            s.work[k] = mixture[0]
        for k in range(1, a + 1):
            add_scaled(s.work, mixture[k], design_row(s, current.columns[k]), n)
        multiply(s.work + n, s.work, s.weights, n)
        _project(s, s.work + n, s.scores)
        for k in range(s.standing, s.columns):
            information[k] -= s.scores[k] * s.scores[k]
    for k in range(s.standing, s.columns):
        information[k] = 1 / sqrt(max(information[k], 1 / s.scalars.proposal_slab))
    current.screened = True


cdef inline cloned rescale_scores(Sampler* s, const Insertion* flipped, double sign) noexcept nogil:
    # Update the scales after the term of the last jump has left (sign 1) or entered (sign -1).
    cdef Py_ssize_t a, b, k, n = s.samples
    cdef double* mixture = s.column_work
    cdef double share, least = 1 / s.scalars.proposal_slab
    for a in range(flipped.width):
        for b in range(a + 1):
            mixture[b] = b == a
        solve_upper(flipped.factor, a + 1, flipped.width, mixture)
        clear(s.work, n)
        for b in range(a + 1):
            add_scaled(s.work, mixture[b], design_row(s, flipped.first + b), n)
            for k in range(s.base.size):
                share = -mixture[b] * flipped.shear[b * s.base.size + k]
                add_scaled(s.work, share, design_row(s, s.base.columns[k]), n)
        multiply(s.work + n, s.work, s.weights, n)
        _project(s, s.work + n, s.scores)
        for k in range(s.standing, s.columns):
            s.score_scales[k] = 1 / sqrt(max(1 / s.score_scales[k] ** 2 + sign * s.scores[k] ** 2, least))
    s.current.screened = True


cdef inline void _project(Sampler* s, double* values, double* out) noexcept nogil:
    # out[standing:] = design[standing:] @ values
    row_products(out + s.standing, design_row(s, s.standing), s.columns - s.standing, s.samples, values)


cdef inline double bayes_factor(double z, double narrowing) noexcept nogil:
    return narrowing * vector_exp(min(0.5 * z * z, 50.0))


cdef inline double addition_hazard(const Sampler* s, Py_ssize_t term, double bayes_factor) noexcept nogil:
    # The floors here and below keep every model within reach where the approximation is poor.
    return 2 * s.prior_odds[term] * bayes_factor + 0.02 / s.terms + 0.1 * s.familiarity[term]


cdef inline double deletion_hazard(Sampler* s, const Point* point, Py_ssize_t term) noexcept nogil:
    cdef Py_ssize_t a, k, size = point.size
    cdef double* row = s.column_work
    cdef double error, odds = s.prior_odds[term]
    for a in range(s.standing, size):
        if s.column_terms[point.columns[a]] == term:
            for k in range(size - a):
                row[k] = k == 0
            solve_lower(point.factor + a * (size + 1), size - a, size, row)
            error = sqrt(dot(row, row, size - a))
            odds *= bayes_factor((point.values[a] + point.step[a]) / error, error / sqrt(s.scalars.proposal_slab))
    return 2 / odds + 0.1
