# Conjugate draws of the noise and of the priors that taxa share.

from libc.math cimport log, sqrt

from batched cimport clear, copy
from logistic_normal_chain cimport (
    ABUNDANCE, COMMUNITY, PRESENCE, Chain, first_factor, line_size, loadings, responsiveness,
)
from variates cimport accept, gamma, normal
from vector cimport add_scaled, dot, multiply, total


cdef inline void update_noise(Chain* c) noexcept nogil:
    # The precision of each sample's noise and of its factors, then of each taxon's noise.
    cdef Py_ssize_t i, j, taxa = c.taxa
    cdef double* squares = c.work
    cdef double* present = c.work + taxa
    cdef double* row_squares = c.work + 2 * taxa
    cdef double* row_present = c.work + 3 * taxa
    cdef double* weights
    cdef double* residuals
    cdef double ratio, shape = c.settings.noise_shape
    clear(c.work, 2 * taxa)
    for i in range(c.samples):
        weights, residuals = c.weights + i * c.columns, c.residuals + i * c.columns
        for j in range(taxa):
            row_squares[j] = weights[j] * residuals[j] * residuals[j]
            row_present[j] = 1.0 if weights[j] > 0 else 0.0
        ratio = _redraw_precision(
            c, c.sample_precisions + i, 0.5 * c.settings.sample_freedom, 0.5 * c.settings.sample_freedom,
            total(row_present, taxa), total(row_squares, taxa),
        )
        add_scaled(squares, ratio, row_squares, taxa)
        add_scaled(present, 1, row_present, taxa)
        for j in range(taxa):
            weights[j] *= ratio
        weights, residuals = weights + 2 * taxa, residuals + 2 * taxa
        ratio = _redraw_precision(
            c, c.sample_precisions + c.samples + i, 0.5 * c.settings.community_freedom,
            0.5 * c.settings.community_freedom, c.factors, weights[0] * dot(residuals, residuals, c.factors),
        )
        for j in range(c.factors):
            weights[j] *= ratio
    for j in range(taxa):
        squares[j] = _redraw_precision(c, c.noise_precisions + j, shape, c.noise_scale[0], present[j], squares[j])
    for i in range(c.samples):
        multiply(c.weights + i * c.columns, c.weights + i * c.columns, squares, taxa)
    c.noise_scale[0] = gamma(c.rng, 1 + shape * taxa) / (c.settings.noise_rate + total(c.noise_precisions, taxa))


cdef inline double _redraw_precision(
    Chain* c, double* precision, double shape, double rate, double count, double weighted_squares
) noexcept nogil:
    # Draw a precision with a gamma prior, given squares whose weights include it. Returns new over old.
    cdef double old = precision[0]
    precision[0] = gamma(c.rng, shape + 0.5 * count) / (rate + 0.5 * weighted_squares / old)
    return precision[0] / old


cdef inline void update_priors(Chain* c) noexcept nogil:
    # The mean and variance of each regressor's coefficients.
    cdef Py_ssize_t line, regressor, j
    cdef double* weights = c.work
    for j in range(c.columns):
        weights[j] = 1
    for line in range(3):
        for regressor in range(line == COMMUNITY, first_factor(c)):
            _update_normal(c, line, regressor, c.coefficients + regressor * c.columns + line * c.taxa, weights)
    _update_loading_priors(c)
    _update_tie(c)


cdef inline void _update_loading_priors(Chain* c) noexcept nogil:
    # Each factor's mean and variance in each part, then each taxon's spread.
    cdef Py_ssize_t line, k, j, place, taxa = c.taxa
    cdef double* values = c.work
    cdef double* weights = c.work + taxa
    cdef double* squares = c.work + 2 * taxa
    cdef double old, mean, inverse, shape = c.settings.spread_shape
    for line in range(2):
        clear(squares, taxa)
        for j in range(taxa):
            weights[j] = 1 / c.spreads[line * taxa + j]
        for k in range(c.factors):
            place = line * c.regressor_count + first_factor(c) + k
            copy(values, loadings(c, k) + line * taxa, taxa)
            add_scaled(values, -line * c.tie[0], loadings(c, k), taxa)
            old = c.variances[place]
            _update_normal(c, line, first_factor(c) + k, values, weights)
            if line == ABUNDANCE and not accept(c.rng, _shift_gain(c, k, old, c.variances[place])):
                c.variances[place] = old
            mean, inverse = c.means[place], 1 / c.variances[place]
            for j in range(taxa):
                squares[j] += inverse * (values[j] - mean) * (values[j] - mean)
        shape = c.settings.presence_spread if line else c.settings.spread_shape
        for j in range(taxa):
            c.spreads[line * taxa + j] = (shape + 0.5 * squares[j]) / gamma(c.rng, shape + 0.5 * c.factors)


cdef inline double _shift_gain(const Chain* c, Py_ssize_t factor, double old, double new) noexcept nogil:
    # The change in the log prior of a factor's shifts when its loading variance changes.
    cdef Py_ssize_t term, a
    cdef double shift, gain = 0
    old, new = responsiveness(c, old), responsiveness(c, new)
    for term in range(c.terms):
        if c.term_shifts[term] > 0:
            for a in range(c.term_starts[term], c.term_starts[term + 1]):
                shift = c.effects[a * c.columns + 2 * c.taxa + factor]
                gain += 0.5 * (log(old / new) + shift * shift * (1 / old - 1 / new) / c.term_shifts[term])
    return gain


cdef inline void _update_tie(Chain* c) noexcept nogil:
    cdef Py_ssize_t k, j, place, taxa = c.taxa
    cdef double precision = 1 / c.settings.tie_variance, score = c.settings.tie_mean * precision
    for k in range(c.factors):
        place = PRESENCE * c.regressor_count + first_factor(c) + k
        for j in range(taxa):
            c.work[j] = loadings(c, k)[j] / (c.variances[place] * c.spreads[taxa + j])
        precision += dot(c.work, loadings(c, k), taxa)
        score += dot(c.work, loadings(c, k) + taxa, taxa) - c.means[place] * total(c.work, taxa)
    c.tie[0] = score / precision + normal(c.rng) / sqrt(precision)


cdef inline void _update_normal(
    Chain* c, Py_ssize_t line, Py_ssize_t regressor, const double* values, const double* weights
) noexcept nogil:
    # values ~ N(mean, variance / weights)
    cdef Py_ssize_t j, count = line_size(c, line), place = line * c.regressor_count + regressor
    cdef double prior_mean = c.mean_priors[2 * place], prior_variance = c.mean_priors[2 * place + 1]
    cdef double precision, squares = 0
    if prior_variance > 0:
        precision = 1 / prior_variance + total(weights, count) / c.variances[place]
        c.means[place] = (prior_mean / prior_variance + dot(weights, values, count) / c.variances[place]) / precision
        c.means[place] += normal(c.rng) / sqrt(precision)
    cdef double mean = c.means[place]
    for j in range(count):
        squares += weights[j] * (values[j] - mean) * (values[j] - mean)
    c.variances[place] = (c.variance_scales[place] + 0.5 * squares) / gamma(
        c.rng, c.settings.variance_shape + 0.5 * count
    )
