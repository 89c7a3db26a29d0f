# Conjugate draws of the noise and of the priors that taxa share.

from libc.math cimport log, sqrt

from batched cimport clear, copy
from logistic_normal_chain cimport ABUNDANCE, PRESENCE, Chain, first_factor, line_size, loadings, responsiveness
from single cimport ONE, ZERO
from variates cimport accept, exponential, gamma, normal
from vector cimport add_scaled, dot, multiply, total


cdef inline void update_noise(Chain* c) noexcept nogil:
    # The precision of each sample's noise and of its factors, then of each taxon's noise.
    cdef Py_ssize_t i, j, taxa = c.taxa
    cdef float* squares = c.narrow
    cdef float* present = c.narrow + taxa
    cdef float* row_squares = c.narrow + 2 * taxa
    cdef float* row_present = c.narrow + 3 * taxa
    cdef float* weights
    cdef float* residuals
    cdef float ratio
    cdef double shape = c.settings.noise_shape
    clear(c.narrow, 2 * taxa)
    for i in range(c.samples):
        weights, residuals = c.weights + i * c.columns, c.residuals + i * c.columns
        for j in range(taxa):
            row_squares[j] = weights[j] * residuals[j] * residuals[j]
            row_present[j] = ONE if weights[j] > ZERO else ZERO
        ratio = _redraw_precision(
            c, c.sample_precisions + i, 0.5 * c.settings.sample_freedom, 0.5 * c.settings.sample_freedom,
            total(row_present, taxa), total(row_squares, taxa),
        )
        add_scaled(squares, ratio, row_squares, taxa)
        add_scaled(present, 1, row_present, taxa)
        for j in range(taxa):
            weights[j] *= ratio
        weights, residuals = weights + 2 * taxa, residuals + 2 * taxa
        for j in range(c.factors):
            row_squares[j] = weights[j] * residuals[j] * residuals[j]
        ratio = _redraw_precision(
            c, c.sample_precisions + c.samples + i, 0.5 * c.settings.community_freedom,
            0.5 * c.settings.community_freedom, c.factors, total(row_squares, c.factors),
        )
        for j in range(c.factors):
            weights[j] *= ratio
    for j in range(taxa):
        squares[j] = _redraw_precision(c, c.noise_precisions + j, shape, c.noise_scale[0], present[j], squares[j])
    for i in range(c.samples):
        multiply(c.weights + i * c.columns, c.weights + i * c.columns, squares, taxa)
    _update_noise_scale(c, shape * taxa, c.settings.noise_rate + total(c.noise_precisions, taxa))


cdef inline void _update_noise_scale(Chain* c, double power, double rate) noexcept nogil:
    # Metropolis-Hastings for a density b^power exp(-rate b) above a bound. It proposes from that density without the
    # bound, or from its tangent at the bound if its mode is far below.
    cdef double least = c.settings.least_noise_scale, old = c.noise_scale[0]
    cdef double slope = rate - power / least, new, gain = 0
    if slope * least > 0.5 * sqrt(power):
        new = least + exponential(c.rng) / slope
        gain = power * (log(new / old) - (new - old) / least)
    else:
        new = gamma(c.rng, 1 + power) / rate
    if new > least and accept(c.rng, gain):
        c.noise_scale[0] = new


cdef inline double _redraw_precision(
    Chain* c, double* precision, double shape, double rate, double count, double weighted_squares
) noexcept nogil:
    # Draw a precision with a gamma prior, given squares whose weights include it. Returns new over old.
    cdef double old = precision[0]
    precision[0] = gamma(c.rng, shape + 0.5 * count) / (rate + 0.5 * weighted_squares / old)
    return precision[0] / old


cdef inline void update_priors(Chain* c) noexcept nogil:
    # The mean and variance of each regressor's coefficients.
    cdef Py_ssize_t line, regressor, place, count
    cdef double squares
    for line in range(3):
        # The community has no intercepts, and the prior of those of presence is fixed.
        for regressor in range(line != ABUNDANCE, first_factor(c) - 1):
            place, count = line * c.regressor_count + regressor, line_size(c, line)
            squares = _update_mean(c, place, c.coefficients + regressor * c.columns + line * c.taxa, count)
            c.variances[place] = c.variance_scales[place] + 0.5 * squares
            c.variances[place] /= gamma(c.rng, c.settings.variance_shape + 0.5 * count)
    # Depth's variances are fixed: it is there for the detection of low counts, and must not take up biology.
    regressor = first_factor(c) - 1
    _update_mean(c, PRESENCE * c.regressor_count + regressor, c.coefficients + regressor * c.columns + c.taxa, c.taxa)
    _update_loading_priors(c)


cdef inline void _update_loading_priors(Chain* c) noexcept nogil:
    # Each factor's mean presence loading and its loading variance.
    cdef Py_ssize_t k, place, second, taxa = c.taxa
    cdef double* values = c.work
    cdef const double* own
    cdef double variance, scale
    for k in range(c.factors):
        place, own = first_factor(c) + k, loadings(c, k)
        second = PRESENCE * c.regressor_count + place
        copy(values, own + taxa, taxa)
        add_scaled(values, -c.settings.tie, own, taxa)
        scale = c.variance_scales[place] + 0.5 * _update_mean(c, second, values, taxa) / c.settings.presence_ratio
        variance = (scale + 0.5 * dot(own, own, taxa)) / gamma(c.rng, c.settings.variance_shape + taxa)
        if accept(c.rng, _shift_gain(c, k, c.variances[place], variance)):
            c.variances[place], c.variances[second] = variance, c.settings.presence_ratio * variance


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


cdef inline double _update_mean(Chain* c, Py_ssize_t place, const double* values, Py_ssize_t count) noexcept nogil:
    # Draw the mean of some normal values, unless it is fixed. Returns their squares about it.
    cdef Py_ssize_t j
    cdef double prior_mean = c.mean_priors[2 * place], prior_variance = c.mean_priors[2 * place + 1]
    cdef double precision, squares = 0
    if prior_variance > 0:
        precision = 1 / prior_variance + count / c.variances[place]
        c.means[place] = (prior_mean / prior_variance + total(values, count) / c.variances[place]) / precision
        c.means[place] += normal(c.rng) / sqrt(precision)
    for j in range(count):
        squares += (values[j] - c.means[place]) ** 2
    return squares
