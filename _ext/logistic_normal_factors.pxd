# Joint Gaussian draws of each column's standing coefficients and of each sample's factors.

from libc.math cimport sqrt

from batched cimport batch_cholesky, batch_solve_lower, batch_solve_upper, packed, product
from logistic_normal_chain cimport (
    ABUNDANCE, BLOCK, COMMUNITY, PRESENCE, Chain, first_factor, line_size, loadings, standing_end, weigh_residuals,
)
from variates cimport normal
from vector cimport add_scaled, dot, multiply


cdef inline void update_coefficients(Chain* c) noexcept nogil:
    cdef Py_ssize_t line, first, end
    for line in range(3):
        # The community has no intercept, and no line draws the coefficient of the scale.
        end = standing_end(c, line) + (0 if line == COMMUNITY else c.factors)
        while end > (line == COMMUNITY):
            first = max(end - BLOCK, <Py_ssize_t> (line == COMMUNITY))
            _update_block(c, line, first, end - first)
            end = first


cdef inline void _update_block(Chain* c, Py_ssize_t line, Py_ssize_t first, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t n = c.samples, count = line_size(c, line), start = line * c.taxa, pairs = packed(size, 0)
    cdef Py_ssize_t i, a, b
    cdef const double* x
    cdef double* row
    cdef double value
    for i in range(n):
        x = c.regressors + i * c.regressor_count + first
        for a in range(size):
            row, value = c.pairs + i * pairs + packed(a, 0), x[a]
            for b in range(a + 1):
                row[b] = value * x[b]
        a = i * c.columns + start
        multiply(c.weighted + a, c.weights + a, c.residuals + a, count)
    if line == PRESENCE:  # every weight is 1
        for i in range(1, n):
            add_scaled(c.pairs, 1, c.pairs + i * pairs, pairs)
        for a in range(pairs):
            row, value = c.gram + a * count, c.pairs[a]
            for b in range(count):
                row[b] = value
    else:
        product(c.gram, count, 0, 1, c.pairs, pairs, b"T", c.weights + start, c.columns, b"N", pairs, n, count)
    x = c.regressors + first
    product(c.score, count, 0, 1, x, c.regressor_count, b"T", c.weighted + start, c.columns, b"N", size, n, count)
    for a in range(size):
        add_prior(c, line, first + a, c.gram + packed(a, a) * count, c.score + a * count)
    _draw_steps(c, size, count)
    for a in range(size):
        add_scaled(c.coefficients + (first + a) * c.columns + start, 1, c.score + a * count, count)
    product(c.residuals + start, c.columns, 1, -1, x, c.regressor_count, b"N", c.score, count, b"N", n, size, count)


cdef inline void add_prior(
    const Chain* c, Py_ssize_t line, Py_ssize_t regressor, double* precision, double* score
) noexcept nogil:
    # Add the curvature and slope of the log prior of one regressor's coefficients.
    cdef const double* values = c.coefficients + regressor * c.columns
    cdef Py_ssize_t j, taxa = c.taxa, place = line * c.regressor_count + regressor
    cdef double tie = c.settings.tie, mean = c.means[place], inverse = 1 / c.variances[place]
    if regressor < first_factor(c):
        for j in range(line_size(c, line)):
            precision[j] += inverse
            score[j] += inverse * (mean - values[line * taxa + j])
        return
    if line == ABUNDANCE:
        for j in range(taxa):
            precision[j] += inverse
            score[j] -= inverse * values[j]
        place += c.regressor_count
        mean, inverse = c.means[place], 1 / c.variances[place]
    cdef double slope = -tie if line == ABUNDANCE else 1.0
    for j in range(taxa):
        precision[j] += inverse * slope * slope
        score[j] -= inverse * slope * (values[taxa + j] - tie * values[j] - mean)


cdef inline void _draw_steps(Chain* c, Py_ssize_t size, Py_ssize_t count) noexcept nogil:
    # Turn a batch of precisions and scores into steps, in `score`, by Adler's over-relaxed Gibbs draw.
    cdef double relaxation = c.settings.relaxation, noise = sqrt(1 - relaxation * relaxation)
    cdef Py_ssize_t k
    batch_cholesky(c.gram, size, count, count)
    batch_solve_lower(c.gram, size, count, count, c.score)
    for k in range(size * count):
        c.score[k] = (1 - relaxation) * c.score[k] + noise * normal(c.rng)
    batch_solve_upper(c.gram, size, count, count, c.score)


cdef inline void update_factors(Chain* c) noexcept nogil:
    # The factors and the scale of each sample.
    cdef Py_ssize_t n = c.samples, taxa = c.taxa, size = c.factors + 1, i, a, b
    cdef double* row
    cdef double shared
    for a in range(size):
        for b in range(a + 1):
            multiply(c.pairs + packed(a, b) * taxa, loadings(c, a), loadings(c, b), taxa)
    product(c.gram, n, 0, 1, c.pairs, taxa, b"N", c.weights, c.columns, b"T", packed(size, 0), taxa, n)
    for a in range(size):
        for b in range(a + 1):
            row, shared = c.gram + packed(a, b) * n, dot(loadings(c, a) + taxa, loadings(c, b) + taxa, taxa)
            for i in range(n):
                row[i] += shared
        for i in range(n):
            c.gram[packed(a, a) * n + i] += c.weights[i * c.columns + 2 * taxa + a]
    weigh_residuals(c)
    product(c.score, n, 0, 1, loadings(c, 0), c.columns, b"N", c.weighted, c.columns, b"T", size, c.columns, n)
    _draw_steps(c, size, n)
    for i in range(n):
        for a in range(size):
            c.regressors[i * c.regressor_count + first_factor(c) + a] += c.score[a * n + i]
    product(c.residuals, c.columns, 1, -1, c.score, n, b"T", loadings(c, 0), c.columns, b"N", n, size, c.columns)
