# What differs between subjects can be put down to the factors or to the subject effects. Draws of either given the
# other trade it only in steps as small as the noise within subjects. These Gibbs moves trade it directly.

from batched cimport PLAIN, TURNED, clear, packed, product
from logistic_normal_chain cimport MOST_FACTORS, Chain, first_factor, loadings
from logistic_normal_factors cimport draw_block, weigh_block
from logistic_normal_products cimport cell_product
from triangular cimport cholesky, draw_normal
from vector cimport add_scaled


cdef inline void trade_with_subjects(Chain* c, Py_ssize_t grouping) noexcept nogil:
    _trade_factors(c, grouping)
    _trade_loadings(c, grouping)


cdef inline void _trade_factors(Chain* c, Py_ssize_t grouping) noexcept nogil:
    # Add a step to the factors in all of a subject's samples, and take what that does out of the subject's effects.
    # No residual changes, so only the prior of those effects has a say.
    cdef Py_ssize_t first = c.subject_starts[grouping], subjects = c.subject_starts[grouping + 1] - first
    cdef Py_ssize_t subject, member, k, j, size = c.factors, columns = c.columns, count = columns - 1
    cdef const double* variances = c.subject_variances + grouping * columns
    cdef float* effects = c.subject_effects + first * columns
    cdef double[MOST_FACTORS * MOST_FACTORS] factor
    cdef double* pulls = c.gram
    cdef double* step
    for k in range(size):
        for j in range(count):
            pulls[k * count + j] = loadings(c, k)[j] / variances[j]
    product(&factor[0], size, 0, 1, pulls, count, PLAIN, loadings(c, 0), columns, TURNED, size, count, size)
    cholesky(factor, size, size)
    cell_product(c, c.score, size, 1, effects, columns, PLAIN, pulls, count, TURNED, subjects, count, size)
    for subject in range(subjects):
        step = c.score + subject * size
        draw_normal(c.rng, factor, size, step)
        for member in range(c.member_starts[first + subject], c.member_starts[first + subject + 1]):
            add_scaled(c.regressors + c.members[member] * c.regressor_count + first_factor(c), 1, step, size)
    cell_product(c, effects, columns, -1, c.score, size, PLAIN, loadings(c, 0), columns, PLAIN, subjects, size, count)


cdef inline void _trade_loadings(Chain* c, Py_ssize_t grouping) noexcept nogil:
    # Add a step to each taxon's loadings, and take that step times a subject's mean factors out of its effects.
    cdef Py_ssize_t first = c.subject_starts[grouping], subjects = c.subject_starts[grouping + 1] - first
    cdef Py_ssize_t line, a, b, j, size = c.factors, taxa = c.taxa
    cdef double[MOST_FACTORS * MOST_FACTORS] squares
    cdef double* between = c.work
    cdef double* within = between + subjects * size
    cdef double* pulls = within + c.samples * size
    cdef const double* variances
    cdef float* effects
    _split_factors(c, first, subjects, between, within)
    product(&squares[0], size, 0, 1, between, size, TURNED, between, size, PLAIN, size, subjects, size)
    for line in range(2):
        effects = c.subject_effects + first * c.columns + line * taxa
        variances = c.subject_variances + grouping * c.columns + line * taxa
        weigh_block(c, line, within, size, size)
        cell_product(c, pulls, taxa, 1, between, size, TURNED, effects, c.columns, PLAIN, size, subjects, taxa)
        for a in range(size):
            for j in range(taxa):
                c.score[a * taxa + j] += pulls[a * taxa + j] / variances[j]
            for b in range(a + 1):
                for j in range(taxa):
                    c.gram[packed(a, b) * taxa + j] += squares[a * size + b] / variances[j]
        draw_block(c, line, first_factor(c), within, size, size)
        cell_product(c, effects, c.columns, -1, between, size, PLAIN, c.score, taxa, PLAIN, subjects, size, taxa)


cdef inline void _split_factors(
    const Chain* c, Py_ssize_t first, Py_ssize_t subjects, double* between, double* within
) noexcept nogil:
    # Into each subject's means, and each sample's deviations from them.
    cdef Py_ssize_t subject, member, start, end, i, k, size = c.factors
    cdef const double* factors = c.regressors + first_factor(c)
    clear(between, subjects * size)
    for subject in range(subjects):
        start, end = c.member_starts[first + subject], c.member_starts[first + subject + 1]
        for member in range(start, end):
            i = c.members[member]
            add_scaled(between + subject * size, 1.0 / (end - start), factors + i * c.regressor_count, size)
        for member in range(start, end):
            i = c.members[member]
            for k in range(size):
                within[i * size + k] = factors[i * c.regressor_count + k] - between[subject * size + k]
