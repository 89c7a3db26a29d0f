# One taxon's likelihood, and the Gaussian approximation to its posterior that shapes the proposals.
#
# Given each sample's exposure t, the log likelihood is sum(lgamma(y + c) - lgamma(c) - t * c) in the
# concentrations c. Integrating t out replaces t * c by lgamma(depth + total) - lgamma(total), where total = c + others.

from libc.math cimport INFINITY, log

from dm_state cimport Point, Sampler, design_row, prior_variance, proposal_variance
from rising cimport log_rising
from triangular cimport cholesky, solve_lower, solve_upper
from vector cimport add_scaled, cloned, dot, multiply, total, vector_exp


cdef inline cloned evaluate(Sampler* s, Point* point) noexcept nogil:
    # Set what does not depend on the other taxa. A zero count costs one exp.
    cdef Py_ssize_t i, k, n = s.samples
    cdef Py_ssize_t first = s.seen_starts[s.taxon], seen = s.seen_starts[s.taxon + 1] - first
    cdef const Py_ssize_t* samples = s.seen_samples + first
    cdef double* concentration = point.concentration
    cdef double* packed = s.work
    cdef double* derivatives = s.work + n
    cdef double intercept = point.values[0]
    cdef Py_ssize_t outside = 0
    if point.size == 1 and s.groupings == 0:
        _evaluate_constant(s, point)
        return
    for i in range(n):
        concentration[i] = s.offset[i] + intercept
    for k in range(1, point.size):
        add_scaled(concentration, point.values[k], design_row(s, point.columns[k]), n)
    for i in range(n):
        outside += not concentration[i] < 60
        concentration[i] = vector_exp(concentration[i])
        point.slope[i] = 0
    for k in range(seen):
        packed[k] = concentration[samples[k]]
        outside += packed[k] < 1e-150
    if outside:
        point.rising = -INFINITY
        return
    log_rising(packed, s.seen_counts + first, seen, s.seen_logs, derivatives)
    point.rising = total(s.seen_logs, seen)
    for k in range(seen):
        point.slope[samples[k]] = packed[k] * derivatives[k]


cdef inline void _evaluate_constant(Sampler* s, Point* point) noexcept nogil:
    # Most taxa have only an intercept, and then equal counts have equal likelihoods.
    cdef Py_ssize_t i, n = s.samples, first = s.distinct_starts[s.taxon]
    cdef Py_ssize_t distinct = s.distinct_starts[s.taxon + 1] - first
    cdef const Py_ssize_t* ranks = s.distinct_ranks + s.taxon * n
    cdef double* derivatives = s.work
    if not -345 < point.values[0] < 60:
        point.rising = -INFINITY
        return
    cdef double concentration = vector_exp(point.values[0])
    for i in range(n):
        point.concentration[i] = concentration
    log_rising(point.concentration, s.distinct_counts + first, distinct, s.seen_logs, derivatives)
    point.rising = dot(s.seen_logs, s.distinct_repeats + first, distinct)
    for i in range(n):
        point.slope[i] = concentration * derivatives[ranks[i]]


cdef inline cloned condition(Sampler* s, Point* point, double* residual) noexcept nogil:
    # Set the log likelihood and its derivative in each sample's log concentration.
    cdef Py_ssize_t i, n = s.samples
    cdef double power = s.power
    cdef double* exposure = s.exposure
    if s.collapsed:
        exposure = s.work + n
        for i in range(n):
            s.work[i] = s.others[i] + point.concentration[i]
        log_rising(s.work, s.depths, n, s.total_logs, exposure)
        point.log_likelihood = s.power * (point.rising - total(s.total_logs, n))
    else:
        point.log_likelihood = point.rising - dot(exposure, point.concentration, n)
    for i in range(n):
        residual[i] = power * (point.slope[i] - exposure[i] * point.concentration[i])


cdef inline bint evaluate_trial(Sampler* s) noexcept nogil:
    # Returns False for a proposal outside the range of the vector maths, which is then rejected.
    evaluate(s, &s.trial)
    if s.trial.rising == -INFINITY:
        return False
    condition(s, &s.trial, s.trial_residual)
    return True


cdef inline double log_posterior(const Sampler* s, const Point* point) noexcept nogil:
    # Leaves out a factor of 1 / sqrt(2 pi) for each coefficient, as the proposal densities do.
    cdef Py_ssize_t k, column, term
    cdef double value = point.log_likelihood
    for k in range(point.size):
        column = point.columns[k]
        value -= 0.5 * point.values[k] * point.values[k] / prior_variance(s, column)
        term = s.column_terms[column]
        if column >= s.standing and column == s.term_starts[term]:
            value += log(s.prior_odds[term]) - 0.5 * (s.term_starts[term + 1] - column) * log(s.slab_variance)
    return value


cdef inline cloned factorise(Sampler* s, Point* point) noexcept nogil:
    # factor = cholesky(X.T @ diag(weights) @ X + prior precision)
    cdef Py_ssize_t a, b, size = point.size
    if point.factored:
        return
    for a in range(size):
        multiply(s.work, s.weights, design_row(s, point.columns[a]), s.samples)
        for b in range(a + 1):
            point.factor[a * size + b] = dot(s.work, design_row(s, point.columns[b]), s.samples)
        point.factor[a * size + a] = with_prior(s, point.factor[a * size + a], point.columns[a])
    point.factored = cholesky(point.factor, size, size)


cdef inline double with_prior(const Sampler* s, double information, Py_ssize_t column) noexcept nogil:
    # The slight inflation keeps a matrix positive definite when its columns are collinear and the counts are huge.
    return information * (1 + 1e-10) + 1 / proposal_variance(s, column)


cdef inline cloned differentiate(Sampler* s, Point* point, const double* residual) noexcept nogil:
    # Set the gradient and Newton's step of a factorised point.
    cdef Py_ssize_t k, column
    for k in range(point.size):
        column = point.columns[k]
        point.gradient[k] = dot(design_row(s, column), residual, s.samples)
        point.gradient[k] -= point.values[k] / prior_variance(s, column)
        point.step[k] = point.gradient[k]
    solve_lower(point.factor, point.size, point.size, point.step)
    solve_upper(point.factor, point.size, point.size, point.step)


cdef inline cloned blend_weights(Sampler* s, float* weights, double share) noexcept nogil:
    # Move the weights towards the expected information at the current point. Given t, a count is negative binomial,
    # with information c^2 E[trigamma(c) - trigamma(c + y)]; here y is replaced by its mean when it is not zero.
    cdef Py_ssize_t i
    cdef double c, rate, present, mean, information, everything
    for i in range(s.samples):
        c = s.current.concentration[i]
        everything = c + s.others[i]
        rate = c * s.exposure[i]
        present = 1 - vector_exp(-rate) if rate > 1e-6 else rate
        mean = max(s.depths[i] * c / everything / (present + 1e-300), 1.0)
        information = present * (1 + c * c * (mean - 1) / ((c + 0.5) * (c + mean - 0.5)))
        if s.collapsed:
            information *= (s.others[i] + 0.5) / (everything + 0.5)
        weights[i] = <float> ((1 - share) * weights[i] + share * (s.power * information + 1e-9))
    s.current.factored = s.current.screened = False
