# Intercepts and one grouping's subject effects: integrated out while the terms are updated, and drawn again after.
# A `grouping` of -1 stands for a study without subjects.

from libc.math cimport sqrt

from batched cimport add_product, clear, copy, packed
from gaussian cimport normal_quantile
from logistic_normal_chain cimport Chain, line_size
from logistic_normal_products cimport multiply_pairs, subtract_fitted, sum_over_samples
from single cimport ONE, fill_uniforms, single_log, sqrtf
from variates cimport accept, normal
from vector cimport add_scaled, cloned, convert, multiply, real, vector_exp, vector_log


cdef inline void _add_subject_effects(Chain* c, Py_ssize_t subject, double sign) noexcept nogil:
    cdef Py_ssize_t member
    for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
        add_scaled(
            c.residuals + c.members[member] * c.columns, sign, c.subject_effects + subject * c.columns, c.columns
        )


cdef inline void release_subjects(Chain* c, Py_ssize_t grouping) noexcept nogil:
    # Leave the grouping's effects in the residuals.
    cdef Py_ssize_t subject
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _add_subject_effects(c, subject, 1)


cdef inline void _sum_subject(
    const Chain* c, Py_ssize_t subject, const double* x, Py_ssize_t stride, Py_ssize_t width, real* sums
) noexcept nogil:
    # Weighted sums over a subject's samples of 1, of each of `width` covariates, and of the residual.
    cdef Py_ssize_t member, a, i, k, columns = c.columns
    cdef const float* weights
    clear(sums, (width + 2) * columns)
    for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
        i = c.members[member]
        weights = c.weights + i * columns
        add_scaled(sums, 1, weights, columns)
        for a in range(width):
            add_scaled(sums + (a + 1) * columns, x[i * stride + a], weights, columns)
        for k in range(columns):
            sums[(width + 1) * columns + k] += <real> weights[k] * c.residuals[i * columns + k]


cdef inline cloned _cross_products(
    Chain* c, Py_ssize_t grouping, const double* x, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    # Each column's `gram` and `score` for an intercept and `width` covariates, without the subject effects.
    cdef Py_ssize_t i, columns = c.columns, size = width + 1, pairs = packed(size, 0)
    for i in range(c.samples):
        c.work[i * size] = 1
        convert(c.work + i * size + 1, x + i * stride, width)
    multiply_pairs(c, c.work, size, size)
    sum_over_samples(c, c.gram, c.pairs, pairs, pairs, c.weights, columns, columns)
    sum_over_samples(c, c.score, c.work, size, size, c.weighted, columns, columns)
    if grouping >= 0 and c.precise:
        _integrate_subjects(c, grouping, x, stride, width, c.work)
    elif grouping >= 0:
        _integrate_subjects(c, grouping, x, stride, width, c.narrow)


cdef inline void _integrate_subjects(
    Chain* c, Py_ssize_t grouping, const double* x, Py_ssize_t stride, Py_ssize_t width, real* scratch
) noexcept nogil:
    cdef Py_ssize_t a, b, k, subject, columns = c.columns, size = width + 1, pairs = packed(size, 0)
    cdef real* variances = scratch
    cdef real* shrinkage = variances + columns
    cdef real* shrunk = shrinkage + columns
    cdef real* sums = shrunk + columns
    cdef real* score = sums + (size + 1) * columns
    cdef real* gram = score + size * columns
    convert(variances, c.subject_variances + grouping * columns, columns)
    clear(score, (size + pairs) * columns)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _sum_subject(c, subject, x, stride, width, sums)
        for k in range(columns):
            shrinkage[k] = variances[k] / (ONE + variances[k] * sums[k])
        for a in range(size):
            multiply(shrunk, shrinkage, sums + a * columns, columns)
            add_product(score + a * columns, 1, shrunk, sums + size * columns, columns)
            for b in range(a + 1):
                add_product(gram + packed(a, b) * columns, 1, shrunk, sums + b * columns, columns)
    add_scaled(c.score, -1, score, size * columns)
    add_scaled(c.gram, -1, gram, pairs * columns)


cdef inline void _condition_intercepts(Chain* c) noexcept nogil:
    # Add the prior to the first row of `score`, and make the first row of `gram` the posterior variance.
    cdef Py_ssize_t line, k
    cdef double mean, precision
    for line in range(2):
        mean, precision = c.means[line * c.regressor_count], 1 / c.variances[line * c.regressor_count]
        for k in range(line * c.taxa, (line + 1) * c.taxa):
            c.score[k] += precision * (mean - c.coefficients[k])
            c.gram[k] = 1 / (c.gram[k] + precision)
    clear(c.gram + 2 * c.taxa, c.factors + 1)


cdef inline void project(
    Chain* c, Py_ssize_t grouping, const double* x, Py_ssize_t stride, Py_ssize_t width,
    double* information, double* score,
) noexcept nogil:
    # All that each column says about a change in its effects of `width` covariates.
    cdef Py_ssize_t a, b, columns = c.columns
    _cross_products(c, grouping, x, stride, width)
    _condition_intercepts(c)
    for a in range(width):
        multiply(c.work, c.gram, c.gram + packed(a + 1, 0) * columns, columns)
        copy(score + a * columns, c.score + (a + 1) * columns, columns)
        add_product(score + a * columns, -1, c.work, c.score, columns)
        for b in range(a + 1):
            copy(information + packed(a, b) * columns, c.gram + packed(a + 1, b + 1) * columns, columns)
            add_product(information + packed(a, b) * columns, -1, c.work, c.gram + packed(b + 1, 0) * columns, columns)


cdef inline void restore_intercepts(Chain* c, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t k, count = 2 * c.taxa
    _cross_products(c, grouping, c.design, 1, 0)
    _condition_intercepts(c)
    for k in range(count):
        c.score[k] = c.gram[k] * c.score[k] + sqrt(c.gram[k]) * normal(c.rng)
    add_scaled(c.coefficients, 1, c.score, count)
    subtract_fitted(c, 0, count, c.regressors, c.regressor_count, 1, c.score, count)


cdef inline void restore_subjects(Chain* c, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t subject, k, columns = c.columns
    cdef float* variances = c.narrow
    cdef float* noise = c.narrow + columns
    cdef float* sums = c.narrow + 2 * columns
    cdef float* effects
    cdef float variance
    _update_subject_variances(c, grouping)
    convert(variances, c.subject_variances + grouping * columns, columns)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _sum_subject(c, subject, c.design, 1, 0, sums)
        effects = c.subject_effects + subject * columns
        fill_uniforms(c.rng, noise, columns - 1)
        for k in range(columns - 1):
            noise[k] = normal_quantile(noise[k])
        for k in range(columns - 1):
            variance = variances[k] / (ONE + variances[k] * sums[k])
            effects[k] = variance * sums[columns + k] + sqrtf(variance) * noise[k]
        _add_subject_effects(c, subject, -1)


cdef inline void _update_subject_variances(Chain* c, Py_ssize_t grouping) noexcept nogil:
    # A random walk on each log variance with the effects integrated out, then Gibbs for each line's level.
    cdef Py_ssize_t line, k, columns = c.columns, count = columns - 1
    cdef double* variances = c.subject_variances + grouping * columns
    cdef double* proposed = c.work
    cdef double* gains = c.work + columns
    cdef double old, new, level, logs, precision, spread = c.settings.subject_spread
    cdef double step = 2.4 / sqrt(1 / spread + 0.06 * (c.subject_starts[grouping + 1] - c.subject_starts[grouping]))
    for k in range(count):
        proposed[k] = variances[k] * vector_exp(step * normal(c.rng))
    _compare_variances(c, grouping, proposed, gains)
    for line in range(3):
        level, logs = c.subject_levels[3 * grouping + line], 0
        for k in range(line * c.taxa, line * c.taxa + line_size(c, line)):
            old, new = vector_log(variances[k]) - level, vector_log(proposed[k]) - level
            if accept(c.rng, gains[k] + 0.5 * (old * old - new * new) / spread):
                variances[k], old = proposed[k], new
            logs += old + level
        precision = 1 / c.settings.subject_variance + line_size(c, line) / spread
        level = (c.settings.subject_mean / c.settings.subject_variance + logs / spread) / precision
        c.subject_levels[3 * grouping + line] = level + normal(c.rng) / sqrt(precision)


cdef inline void _compare_variances(
    Chain* c, Py_ssize_t grouping, const double* proposed, double* gains
) noexcept nogil:
    # Each column's log likelihood at the proposed variance, less that at the present one.
    cdef Py_ssize_t subject, k, columns = c.columns, count = columns - 1
    cdef float* old = c.narrow
    cdef float* new = c.narrow + columns
    cdef float* changes = c.narrow + 2 * columns
    cdef float* sums = c.narrow + 3 * columns
    cdef float before, inverse
    convert(old, c.subject_variances + grouping * columns, count)
    convert(new, proposed, count)
    clear(gains, count)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _sum_subject(c, subject, c.design, 1, 0, sums)
        for k in range(count):
            before, inverse = ONE + old[k] * sums[k], ONE / (ONE + new[k] * sums[k])
            changes[k] = single_log(before * inverse)
            changes[k] += sums[columns + k] * sums[columns + k] * (new[k] - old[k]) * inverse / before
        add_scaled(gains, 0.5, changes, count)
