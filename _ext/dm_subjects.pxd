# The moves on one taxon's subject effects. Each leaves invariant their posterior given everything else.

from libc.math cimport exp, log, sqrt

from batched cimport copy
from dm_likelihood cimport condition, evaluate, evaluate_trial
from dm_state cimport Sampler, copy_point, prior_variance, read_current, set_offset, take_trial
from triangular cimport cholesky, log_diagonal, solve_lower, solve_upper
from variates cimport accept, gamma, normal, uniform
from vector cimport add_scaled, dot

cdef enum:
    VARIANCE_SHAPE = 2  # of the inverse-gamma prior of a taxon's subject variance


cdef inline void update_subjects(Sampler* s, Py_ssize_t grouping) noexcept nogil:
    # Leaves the current point evaluated and conditioned, but perhaps not factorised.
    cdef Py_ssize_t first = s.subject_starts[grouping], count = s.subject_starts[grouping + 1] - first
    cdef double* effects = s.subject_effects + first
    cdef double variance_scale = s.variance_scales[grouping]
    _recentre(s, grouping)
    _refresh(s)
    _move_each(s, grouping)
    _refresh(s)
    s.subject_variances[grouping] = (
        (variance_scale + 0.5 * dot(effects, effects, count)) / gamma(s.rng, VARIANCE_SHAPE + 0.5 * count)
    )
    _stretch(s, grouping, variance_scale)


cdef inline void _refresh(Sampler* s) noexcept nogil:
    set_offset(s)
    evaluate(s, s.current)
    condition(s, s.current, s.residual)


cdef inline void _recentre(Sampler* s, Py_ssize_t grouping) noexcept nogil:
    # Terms that are constant within subjects trade off against the subject effects. With each subject's sum held,
    # the likelihood is fixed and they are a normal regression, so their indicators and effects are drawn exactly.
    cdef Py_ssize_t first = s.subject_starts[grouping], count = s.subject_starts[grouping + 1] - first
    cdef Py_ssize_t a, b, term, width, column = 0
    cdef double* effects = s.subject_effects + first
    cdef double* factor = s.entering.factor
    cdef double* values
    cdef const double* rows
    cdef double log_odds, variance = s.subject_variances[grouping]
    cdef bint present, same_model = True
    while column < s.columns:
        term = s.column_terms[column]
        width = 1 if term < 0 else s.term_starts[term + 1] - column
        if s.between[grouping * s.columns + column]:
            values, rows = s.coefficients + column, s.subject_design + column * s.subjects + first
            for a in range(width):
                add_scaled(effects, values[a], rows + a * s.subjects, count)
            for a in range(width):
                values[a] = dot(rows + a * s.subjects, effects, count) / variance
                for b in range(a + 1):
                    factor[a * width + b] = dot(rows + a * s.subjects, rows + b * s.subjects, count) / variance
                factor[a * width + a] += 1 / prior_variance(s, column)
            cholesky(factor, width, width)
            solve_lower(factor, width, width, values)
            present = True
            if term >= 0:
                log_odds = log(s.prior_odds[term]) + 0.5 * dot(values, values, width)
                log_odds -= log_diagonal(factor, width, width) + 0.5 * width * log(s.slab_variance)
                present = uniform(s.rng) * (1 + exp(-log_odds)) < 1
                same_model &= present == s.included[term]
                s.included[term] = present
            for a in range(width):
                values[a] = values[a] + normal(s.rng) if present else 0
            solve_upper(factor, width, width, values)
            for a in range(width):
                add_scaled(effects, -values[a], rows + a * s.subjects, count)
        column += width
    if same_model:
        for a in range(s.current.size):
            s.current.values[a] = s.coefficients[s.current.columns[a]]
    else:
        read_current(s)


cdef inline void _move_each(Sampler* s, Py_ssize_t grouping) noexcept nogil:
    # Subjects are independent given the rest, so one evaluation serves a separate Langevin step for each.
    # The current point must be the one evaluated last.
    cdef Py_ssize_t first = s.subject_starts[grouping], last = s.subject_starts[grouping + 1]
    cdef Py_ssize_t i, subject, room = s.subjects
    cdef const Py_ssize_t* subjects = s.sample_subjects + grouping * s.samples
    cdef double* effects = s.subject_effects
    cdef double* before = s.subject_work
    cdef double* precision = before + room
    cdef double* gradient = before + 2 * room
    cdef double* log_ratio = before + 3 * room
    cdef double noise, variance = s.subject_variances[grouping]
    cdef double length = 1 if uniform(s.rng) < 0.5 else 0.3
    cdef double spread = sqrt(length * (2 - length))
    if not copy_point(s, &s.trial, s.current):
        return
    for subject in range(first, last):
        before[subject], precision[subject] = effects[subject], 1 / variance
        gradient[subject], log_ratio[subject] = -effects[subject] / variance, 0
    for i in range(s.samples):
        precision[subjects[i]] += s.weights[i]
        gradient[subjects[i]] += s.residual[i]
    _add_likelihoods(s, s.current.concentration, subjects, -1, log_ratio)
    for subject in range(first, last):
        noise = normal(s.rng)
        effects[subject] += length * _drift(gradient[subject], precision[subject])
        effects[subject] += spread * noise / sqrt(precision[subject])
        log_ratio[subject] += 0.5 * (noise * noise + (before[subject] ** 2 - effects[subject] ** 2) / variance)
        gradient[subject] = -effects[subject] / variance
    set_offset(s)
    cdef bint in_range = evaluate_trial(s)
    if in_range:
        _add_likelihoods(s, s.trial.concentration, subjects, 1, log_ratio)
        for i in range(s.samples):
            gradient[subjects[i]] += s.trial_residual[i]
    for subject in range(first, last):
        noise = (before[subject] - effects[subject] - length * _drift(gradient[subject], precision[subject])) / spread
        if not (in_range and accept(s.rng, log_ratio[subject] - 0.5 * noise * noise * precision[subject])):
            effects[subject] = before[subject]


cdef inline double _drift(double gradient, double precision) noexcept nogil:
    cdef double most = 4 / sqrt(precision)
    return max(-most, min(most, gradient / precision))


cdef inline void _add_likelihoods(
    Sampler* s, const double* concentration, const Py_ssize_t* subjects, double sign, double* sums,
) noexcept nogil:
    # Split the log likelihood of the last evaluation by subject.
    cdef Py_ssize_t i, k, first = s.seen_starts[s.taxon]
    for i in range(s.samples):
        sums[subjects[i]] -= sign * (s.total_logs[i] if s.collapsed else s.exposure[i] * concentration[i])
    for k in range(s.seen_starts[s.taxon + 1] - first):
        sums[subjects[s.seen_samples[first + k]]] += sign * s.seen_logs[k]


cdef inline void _stretch(Sampler* s, Py_ssize_t grouping, double variance_scale) noexcept nogil:
    # Scale the effects and their standard deviation together, which mixes where the counts say little about either.
    cdef Py_ssize_t subject, first = s.subject_starts[grouping], last = s.subject_starts[grouping + 1]
    cdef double log_stretch = normal(s.rng) * 0.5 * uniform(s.rng)
    cdef double stretch = exp(log_stretch), variance = s.subject_variances[grouping]
    cdef double log_ratio = -2 * VARIANCE_SHAPE * log_stretch + variance_scale / variance * (1 - 1 / stretch ** 2)
    if not copy_point(s, &s.trial, s.current):
        return
    copy(s.subject_work, s.subject_effects + first, last - first)
    for subject in range(first, last):
        s.subject_effects[subject] *= stretch
    set_offset(s)
    if evaluate_trial(s) and accept(s.rng, log_ratio + s.trial.log_likelihood - s.current.log_likelihood):
        take_trial(s)
        s.subject_variances[grouping] = variance * stretch ** 2
        return
    copy(s.subject_effects + first, s.subject_work, last - first)
    set_offset(s)
