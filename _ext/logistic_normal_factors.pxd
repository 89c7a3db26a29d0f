# Joint Gaussian draws of each column's standing coefficients and of each sample's factors.

from libc.math cimport sqrt

from batched cimport PLAIN, TURNED, batch_cholesky, batch_solve_lower, batch_solve_upper, clear, packed
from logistic_normal_chain cimport (
    ABUNDANCE, BLOCK, COMMUNITY, MOST_FACTORS, PRESENCE, Chain, first_factor, line_size, loadings, standing_end,
    weigh_residuals,
)
from logistic_normal_products cimport cell_product, multiply_pairs, subtract_fitted, sum_over_samples
from triangular cimport cholesky, draw_normal
from variates cimport normal
from vector cimport add_scaled, cloned, dot, multiply


cdef inline void update_coefficients(Chain* c) noexcept nogil:
    cdef Py_ssize_t line, first, end
    for line in range(3):
        # The community has no intercept, and no line draws the coefficient of the scale.
        end = standing_end(c, line) + (0 if line == COMMUNITY else c.factors)
        while end > (line == COMMUNITY):
            first = max(end - BLOCK, <Py_ssize_t> (line == COMMUNITY))
            weigh_block(c, line, c.regressors + first, c.regressor_count, end - first)
            draw_block(c, line, first, c.regressors + first, c.regressor_count, end - first)
            end = first


cdef inline cloned weigh_block(
    Chain* c, Py_ssize_t line, const double* x, Py_ssize_t stride, Py_ssize_t size
) noexcept nogil:
    # The `gram` and `score` of a line's columns, for `size` covariates.
    cdef Py_ssize_t i, a, b, count = line_size(c, line), start = line * c.taxa, pairs = packed(size, 0)
    multiply_pairs(c, x, stride, size)
    if line == PRESENCE:  # every weight is 1
        for i in range(1, c.samples):
            add_scaled(c.pairs, 1, c.pairs + i * pairs, pairs)
        for a in range(pairs):
            for b in range(count):
                c.gram[a * count + b] = c.pairs[a]
        sum_over_samples(c, c.score, x, stride, size, c.residuals + start, c.columns, count)
        return
    for i in range(c.samples):
        a = i * c.columns + start
        multiply(c.weighted + a, c.weights + a, c.residuals + a, count)
    sum_over_samples(c, c.gram, c.pairs, pairs, pairs, c.weights + start, c.columns, count)
    sum_over_samples(c, c.score, x, stride, size, c.weighted + start, c.columns, count)


cdef inline cloned draw_block(
    Chain* c, Py_ssize_t line, Py_ssize_t first, const double* x, Py_ssize_t stride, Py_ssize_t size
) noexcept nogil:
    # Draw the coefficients of the regressors from `first` on, which change the fit by x. Leaves their steps in `score`.
    cdef Py_ssize_t a, count = line_size(c, line), start = line * c.taxa
    for a in range(size):
        _add_prior(c, line, first + a, c.gram + packed(a, a) * count, c.score + a * count)
    _draw_steps(c, size, count)
    for a in range(size):
        add_scaled(c.coefficients + (first + a) * c.columns + start, 1, c.score + a * count, count)
    subtract_fitted(c, start, count, x, stride, size, c.score, count)


cdef inline void _add_prior(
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
    cell_product(c, c.gram, n, 1, c.pairs, taxa, PLAIN, c.weights, c.columns, TURNED, packed(size, 0), taxa, n)
    for a in range(size):
        for b in range(a + 1):
            row, shared = c.gram + packed(a, b) * n, dot(loadings(c, a) + taxa, loadings(c, b) + taxa, taxa)
            for i in range(n):
                row[i] += shared
        for i in range(n):
            c.gram[packed(a, a) * n + i] += c.weights[i * c.columns + 2 * taxa + a]
    weigh_residuals(c)
    cell_product(c, c.score, n, 1, loadings(c, 0), c.columns, PLAIN, c.weighted, c.columns, TURNED, size, c.columns, n)
    _draw_steps(c, size, n)
    for i in range(n):
        for a in range(size):
            c.regressors[i * c.regressor_count + first_factor(c) + a] += c.score[a * n + i]
    cell_product(c, c.residuals, c.columns, -1, c.score, n, TURNED, loadings(c, 0), c.columns, PLAIN,
                 n, size, c.columns)


cdef inline void slide_standing(Chain* c) noexcept nogil:
    # Gibbs along: factors and scale += covariate * step, and each taxon's coefficients -= what that does to it.
    cdef Py_ssize_t regressor, i, a, b, place, taxa = c.taxa, size = c.factors + 1
    cdef double[(MOST_FACTORS + 1) * (MOST_FACTORS + 1)] factor
    cdef double[MOST_FACTORS + 1] step
    cdef double* precisions = c.work
    cdef double* slopes = c.work + 2 * taxa
    cdef double* pulls = c.work + 4 * taxa
    cdef const double* x
    for regressor in range(first_factor(c)):
        x = c.regressors + regressor
        clear(c.work, 4 * taxa)
        for a in range(2):
            _add_prior(c, a, regressor, precisions + a * taxa, slopes + a * taxa)
        for a in range(size):
            multiply(pulls, precisions, loadings(c, a), 2 * taxa)
            for b in range(a + 1):
                factor[a * size + b] = dot(pulls, loadings(c, b), 2 * taxa)
            step[a] = -dot(slopes, loadings(c, a), 2 * taxa)
            for i in range(c.samples):
                place = i * c.columns + 2 * taxa + a
                factor[a * size + a] += c.weights[place] * x[i * c.regressor_count] ** 2
                step[a] -= c.weights[place] * x[i * c.regressor_count] * c.residuals[place]
        cholesky(factor, size, size)
        draw_normal(c.rng, factor, size, step)
        for a in range(size):
            add_scaled(c.coefficients + regressor * c.columns, -step[a], loadings(c, a), 2 * taxa)
        for i in range(c.samples):
            place = i * c.regressor_count
            add_scaled(c.regressors + place + first_factor(c), x[place], &step[0], size)
            add_scaled(c.residuals + i * c.columns + 2 * taxa, x[place], &step[0], size)
