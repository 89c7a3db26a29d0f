# What differs between subjects can be put down to the factors or to the subject effects. Draws of either given the
# other trade it only in steps as small as the noise within subjects. These Gibbs moves trade it directly.

from libc.math cimport sqrt

from batched cimport add_product, clear
from logistic_normal_chain cimport Chain, first_factor, loadings
from logistic_normal_factors cimport add_prior
from variates cimport normal
from vector cimport add_scaled, dot


cdef inline void trade_with_subjects(Chain* c, Py_ssize_t grouping) noexcept nogil:
    cdef Py_ssize_t factor, line
    for factor in range(c.factors):
        _trade_factor(c, grouping, factor)
        for line in range(2):
            _trade_loadings(c, grouping, factor, line)


cdef inline void _trade_factor(Chain* c, Py_ssize_t grouping, Py_ssize_t factor) noexcept nogil:
    # Add a step to the factor in all of a subject's samples, and take what that does out of the subject's effects.
    # No residual changes, so only the prior of those effects has a say.
    cdef Py_ssize_t subject, member, k, count = c.columns - 1
    cdef double* pulls = c.work
    cdef double* effects
    cdef double step
    for k in range(count):
        pulls[k] = loadings(c, factor)[k] / c.subject_variances[grouping * c.columns + k]
    cdef double precision = dot(pulls, loadings(c, factor), count)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        effects = c.subject_effects + subject * c.columns
        step = dot(pulls, effects, count) / precision + normal(c.rng) / sqrt(precision)
        add_scaled(effects, -step, loadings(c, factor), count)
        for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
            c.regressors[c.members[member] * c.regressor_count + first_factor(c) + factor] += step


cdef inline void _trade_loadings(Chain* c, Py_ssize_t grouping, Py_ssize_t factor, Py_ssize_t line) noexcept nogil:
    # Add a step to each taxon's loading, and take that step times a subject's mean factor out of its effects.
    cdef Py_ssize_t subject, member, j, place, taxa = c.taxa, start = line * c.taxa
    cdef const double* values = c.regressors + first_factor(c) + factor
    cdef double* precision = c.work
    cdef double* step = c.work + taxa
    cdef double mean, within, variance, squares = 0
    clear(c.work, 2 * taxa)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        mean = _subject_mean(c, subject, values)
        squares += mean * mean
        add_scaled(step, mean, c.subject_effects + subject * c.columns + start, taxa)
    for j in range(taxa):
        variance = c.subject_variances[grouping * c.columns + start + j]
        precision[j], step[j] = squares / variance, step[j] / variance
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        mean = _subject_mean(c, subject, values)
        for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
            within, place = values[c.members[member] * c.regressor_count] - mean, c.members[member] * c.columns + start
            if within != 0:
                add_scaled(precision, within * within, c.weights + place, taxa)
                add_product(step, within, c.weights + place, c.residuals + place, taxa)
    add_prior(c, line, first_factor(c) + factor, precision, step)
    for j in range(taxa):
        step[j] = step[j] / precision[j] + normal(c.rng) / sqrt(precision[j])
    add_scaled(loadings(c, factor) + start, 1, step, taxa)
    for subject in range(c.subject_starts[grouping], c.subject_starts[grouping + 1]):
        mean = _subject_mean(c, subject, values)
        add_scaled(c.subject_effects + subject * c.columns + start, -mean, step, taxa)
        for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
            within, place = values[c.members[member] * c.regressor_count] - mean, c.members[member] * c.columns + start
            if within != 0:
                add_scaled(c.residuals + place, -within, step, taxa)


cdef inline double _subject_mean(const Chain* c, Py_ssize_t subject, const double* values) noexcept nogil:
    cdef Py_ssize_t member
    cdef double value = 0
    for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
        value += values[c.members[member] * c.regressor_count]
    return value / (c.member_starts[subject + 1] - c.member_starts[subject])
