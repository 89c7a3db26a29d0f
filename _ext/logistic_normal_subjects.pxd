# Intercepts and one grouping's subject effects: integrated out while the terms are updated, and drawn again after.
# A `grouping` of -1 stands for a study without subjects.

from libc.math cimport sqrt

from batched cimport add_product, clear, copy, packed, product
from logistic_normal_chain cimport Chain, line_size
from variates cimport accept, normal
from vector cimport add_scaled, multiply, vector_exp, vector_log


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
    const Chain* c, Py_ssize_t subject, const double* x, Py_ssize_t stride, Py_ssize_t width, double* sums
) noexcept nogil:
    # Weighted sums over a subject's samples of 1, of each of `width` covariates, and of the residual.
    cdef Py_ssize_t member, a, i, columns = c.columns
    cdef const double* weights
    clear(sums, (width + 2) * columns)
    for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
        i = c.members[member]
        weights = c.weights + i * columns
        add_scaled(sums, 1, weights, columns)
        for a in range(width):
            add_scaled(sums + (a + 1) * columns, x[i * stride + a], weights, columns)
        add_product(sums + (width + 1) * columns, 1, weights, c.residuals + i * columns, columns)


cdef inline void _cross_products(
    Chain* c, Py_ssize_t grouping, const double* x, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    # Each column's `gram` and `score` for an intercept and `width` covariates, without the subject effects.
    cdef Py_ssize_t i, a, b, k, subject, columns = c.columns, size = width + 1, pairs = packed(size, 0)
    cdef double* row
    for i in range(c.samples):
        row = c.pairs + i * pairs
        row[0] = 1
        for a in range(width):
            row[packed(a + 1, 0)] = x[i * stride + a]
            for b in range(a + 1):
                row[packed(a + 1, b + 1)] = x[i * stride + a] * x[i * stride + b]
    product(c.gram, columns, 0, 1, c.pairs, pairs, b"T", c.weights, columns, b"N", pairs, c.samples, columns)
    product(c.score, columns, 0, 1, c.pairs, pairs, b"T", c.weighted, columns, b"N", 1, c.samples, columns)
    product(c.score + columns, columns, 0, 1, x, stride, b"T", c.weighted, columns, b"N", width, c.samples, columns)
    if grouping < 0:
        return
    cdef const double* variances = c.subject_variances + grouping * columns
    cdef double* shrinkage = c.work
    cdef double* shrunk = c.work + columns
    cdef double* sums = c.work + 2 * columns
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _sum_subject(c, subject, x, stride, width, sums)
        for k in range(columns):
            shrinkage[k] = variances[k] / (1 + variances[k] * sums[k])
        for a in range(size):
            multiply(shrunk, shrinkage, sums + a * columns, columns)
            add_product(c.score + a * columns, -1, shrunk, sums + size * columns, columns)
            for b in range(a + 1):
                add_product(c.gram + packed(a, b) * columns, -1, shrunk, sums + b * columns, columns)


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
    cdef Py_ssize_t i, k, count = 2 * c.taxa
    _cross_products(c, grouping, c.design, 1, 0)
    _condition_intercepts(c)
    for k in range(count):
        c.score[k] = c.gram[k] * c.score[k] + sqrt(c.gram[k]) * normal(c.rng)
    add_scaled(c.coefficients, 1, c.score, count)
    for i in range(c.samples):
        add_scaled(c.residuals + i * c.columns, -1, c.score, count)


cdef inline void restore_subjects(Chain* c, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t subject, k, columns = c.columns
    cdef const double* variances = c.subject_variances + grouping * columns
    cdef double* sums = c.work
    cdef double* effects
    cdef double variance
    _update_subject_variances(c, grouping)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        _sum_subject(c, subject, c.design, 1, 0, sums)
        effects = c.subject_effects + subject * columns
        for k in range(columns - 1):
            effects[k] = normal(c.rng)
        for k in range(columns - 1):
            variance = variances[k] / (1 + variances[k] * sums[k])
            effects[k] = variance * sums[columns + k] + sqrt(variance) * effects[k]
        _add_subject_effects(c, subject, -1)


cdef inline void _update_subject_variances(Chain* c, Py_ssize_t grouping) noexcept nogil:
    # A random walk on each log variance with the effects integrated out, then Gibbs for each line's level.
    cdef Py_ssize_t subject, line, k, columns = c.columns, count = columns - 1
    cdef Py_ssize_t first = c.subject_starts[grouping], end = c.subject_starts[grouping + 1]
    cdef double* variances = c.subject_variances + grouping * columns
    cdef double* sums = c.work
    cdef double* proposed = c.work + 2 * columns
    cdef double* gains = c.work + 3 * columns
    cdef double old, new, level, logs, precision, spread = c.settings.subject_spread
    cdef double step = 2.4 / sqrt(1 / spread + 0.06 * (end - first))
    for k in range(count):
        proposed[k] = variances[k] * vector_exp(step * normal(c.rng))
    clear(gains, count)
    for subject in range(first, end):
        _sum_subject(c, subject, c.design, 1, 0, sums)
        for k in range(count):
            old, new = 1 + variances[k] * sums[k], 1 + proposed[k] * sums[k]
            gains[k] += 0.5 * (
                sums[columns + k] * sums[columns + k] * (proposed[k] - variances[k]) / (old * new)
                + vector_log(old / new)
            )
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
