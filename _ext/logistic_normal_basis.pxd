# Changes of the factors' basis. They leave every fitted value as it is, so only the priors judge them. Drawing
# factors and loadings in turn would take hundreds of sweeps to go as far.

from libc.math cimport log, sqrt

from logistic_normal_chain cimport COMMUNITY, PRESENCE, Chain, first_factor, loadings, responsiveness, standing_end
from variates cimport accept, gamma, normal
from vector cimport add_scaled, dot, multiply, real


cdef struct Side:
    # For each factor, everything that changes like the factor or like its loadings, with normal priors at 0.
    Py_ssize_t size, filled
    double* values  # factors x size
    double* precisions


cdef inline Py_ssize_t basis_scratch(const Chain* c) noexcept nogil:
    return (2 * c.factors + 1) * (_factor_side_size(c) + 2 * c.taxa + 1)


cdef inline Py_ssize_t _factor_side_size(const Chain* c) noexcept nogil:
    return 2 * c.samples + standing_end(c, COMMUNITY) - 1 + c.covariates + c.subject_starts[c.groupings]


cdef inline void update_basis(Chain* c) noexcept nogil:
    cdef Side factors, weights
    cdef Py_ssize_t k, other
    factors.size, weights.size = _factor_side_size(c), 2 * c.taxa + 1
    factors.values = c.work + factors.size + weights.size
    factors.precisions = factors.values + c.factors * factors.size
    weights.values = factors.precisions + c.factors * factors.size
    weights.precisions = weights.values + c.factors * weights.size
    for k in range(c.factors):
        _exchange_factor(c, &factors, k, False)
        _read_loadings(c, &weights, k)
    for k in range(c.factors):
        for other in range(c.factors):
            if other != k:
                _shear(c, &factors, &weights, k, other)
    for k in range(c.factors):
        _stretch(c, &factors, &weights, k)
        _exchange_factor(c, &factors, k, True)
        _write_loadings(c, &weights, k)


cdef inline void _shear(Chain* c, Side* factors, Side* weights, Py_ssize_t k, Py_ssize_t other) noexcept nogil:
    # Gibbs along: factor k += step * the other factor, and the other's loadings -= step * those of k.
    cdef Py_ssize_t n = factors.size, m = weights.size
    multiply(c.work, factors.precisions + k * n, factors.values + other * n, n)
    multiply(c.work + n, weights.precisions + other * m, weights.values + k * m, m)
    cdef double precision = dot(c.work, factors.values + other * n, n) + dot(c.work + n, weights.values + k * m, m)
    cdef double score = dot(c.work + n, weights.values + other * m, m) - dot(c.work, factors.values + k * n, n)
    cdef double step = score / precision + normal(c.rng) / sqrt(precision)
    add_scaled(factors.values + k * n, step, factors.values + other * n, n)
    add_scaled(weights.values + other * m, -step, weights.values + k * m, m)


cdef inline void _stretch(Chain* c, Side* factors, Side* weights, Py_ssize_t k) noexcept nogil:
    # Metropolis-Hastings along: factor k * stretch, its loadings / stretch, and their variances / stretch^2.
    cdef Py_ssize_t i, line, n = factors.size, m = weights.size, place = first_factor(c) + k
    cdef double* values = factors.values + k * n
    cdef const double* precisions = factors.precisions + k * n
    cdef double shape = c.settings.variance_shape, rate = c.variance_scales[place] / c.variances[place]
    for i in range(n - c.covariates):
        shape += 0.5 * (precisions[i] > 0)
        rate += 0.5 * precisions[i] * values[i] * values[i]
    cdef double square = gamma(c.rng, shape) / rate, mean = weights.values[(k + 1) * m - 1]
    cdef double gain = -0.5 * (log(square) + weights.precisions[(k + 1) * m - 1] * mean * mean * (1 / square - 1))
    cdef double ratio = square * responsiveness(c, c.variances[place]) / responsiveness(c, c.variances[place] / square)
    for i in range(n - c.covariates, n):
        if precisions[i] > 0:
            gain += 0.5 * (log(ratio) - precisions[i] * values[i] * values[i] * (ratio - 1))
    if not accept(c.rng, gain):
        return
    for i in range(n):
        values[i] *= sqrt(square)
    for i in range(m):
        weights.values[k * m + i] /= sqrt(square)
    for line in range(2):
        c.variances[line * c.regressor_count + place] /= square


cdef inline void _exchange(Side* side, real* value, double precision, bint write) noexcept nogil:
    if write:
        value[0] = <real> side.values[side.filled]
    else:
        side.values[side.filled], side.precisions[side.filled] = value[0], precision
    side.filled += 1


cdef inline void _exchange_factor(Chain* c, Side* side, Py_ssize_t k, bint write) noexcept nogil:
    # Read a factor's side from the state, or write it back. Its shifts come last.
    cdef Py_ssize_t i, group, columns = c.columns, column = 2 * c.taxa + k
    cdef double variance
    side.filled = k * side.size
    for i in range(c.samples):
        _exchange(side, c.regressors + i * c.regressor_count + first_factor(c) + k, 0, write)
        _exchange(side, c.residuals + i * columns + column, c.weights[i * columns + column], write)
    for i in range(1, standing_end(c, COMMUNITY)):
        variance = c.variances[COMMUNITY * c.regressor_count + i]
        _exchange(side, c.coefficients + i * columns + column, 1 / variance, write)
    for group in range(c.groupings):
        for i in range(c.subject_starts[group], c.subject_starts[group + 1]):
            variance = c.subject_variances[group * columns + column]
            _exchange(side, c.subject_effects + i * columns + column, 1 / variance, write)
    for group in range(c.terms):
        variance = c.term_shifts[group] * responsiveness(c, c.variances[first_factor(c) + k])
        for i in range(c.term_starts[group], c.term_starts[group + 1]):
            _exchange(side, c.effects + i * columns + column, 1 / variance if variance > 0 else 0, write)


cdef inline void _read_loadings(const Chain* c, Side* side, Py_ssize_t k) noexcept nogil:
    # Abundance loadings, presence loadings less their prior mean, and the part of that mean which taxa share.
    cdef Py_ssize_t j, taxa = c.taxa, place = first_factor(c) + k, second = PRESENCE * c.regressor_count + place
    cdef double* values = side.values + k * side.size
    cdef double* precisions = side.precisions + k * side.size
    cdef const double* own = loadings(c, k)
    for j in range(taxa):
        values[j], values[taxa + j] = own[j], own[taxa + j] - c.settings.tie * own[j] - c.means[second]
        precisions[j] = 1 / c.variances[place]
        precisions[taxa + j] = 1 / c.variances[second]
    values[2 * taxa], precisions[2 * taxa] = c.means[second], 1 / c.mean_priors[2 * second + 1]


cdef inline void _write_loadings(Chain* c, const Side* side, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t j, taxa = c.taxa
    cdef const double* values = side.values + k * side.size
    cdef double* own = loadings(c, k)
    c.means[PRESENCE * c.regressor_count + first_factor(c) + k] = values[2 * taxa]
    for j in range(taxa):
        own[j], own[taxa + j] = values[j], values[taxa + j] + c.settings.tie * values[j] + values[2 * taxa]
