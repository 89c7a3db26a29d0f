# The draws of the slab's and the subjects' variances, each from its full conditional.

from libc.math cimport exp, log, log1p

from log_ratio_coefficients cimport sum_residuals
from log_ratio_state cimport SLAB, SUBJECT, Sampler, source_of
from variates cimport exponential, uniform

ctypedef double (*LogDensity)(const Sampler* s, double log_variance) noexcept nogil


cdef inline void draw_block_variances(Sampler* s) noexcept nogil:
    # The slab's variance, and those of subject columns after the first, each given its coefficients.
    cdef Py_ssize_t a, source
    for source in range(s.variance_count):
        s.block_square = s.block_count = 0
        for a in range(s.active.size):
            if source_of(s, s.active.members[a]) == source:
                s.block_square += s.solution[a] * s.solution[a] / s.noise[0]
                s.block_count += 1
        if source == SLAB and s.learns_slab:
            _slice(s, source, _slab_density, s.least_slab, s.most_slab)
        elif source > SUBJECT:
            _slice(s, source, _further_subject_density, s.least_subject, s.most_subject)


cdef inline void draw_subject_variance(Sampler* s) noexcept nogil:
    # Given the coefficients, with the subject effects integrated out.
    sum_residuals(s)
    _slice(s, SUBJECT, _subject_density, s.least_subject, s.most_subject)


cdef inline void _slice(Sampler* s, Py_ssize_t source, LogDensity density, double least, double most) noexcept nogil:
    # Slice sampling of a variance's log, shrinking from its whole range (Neal 2003).
    cdef double low = log(least), high = log(most), present = log(s.variances[source]), proposal
    cdef double level = density(s, present) - exponential(s.rng)
    while high - low > 1e-9:
        proposal = low + (high - low) * uniform(s.rng)
        if density(s, proposal) > level:
            s.variances[source] = exp(proposal)
            return
        if proposal < present:
            low = proposal
        else:
            high = proposal


cdef inline double _block_likelihood(const Sampler* s, double log_variance) noexcept nogil:
    return -0.5 * (s.block_count * log_variance + s.block_square * exp(-log_variance))


cdef inline double _subject_prior(double log_variance) noexcept nogil:
    # Makes variance / (1 + variance), the correlation within a subject, uniform.
    return log_variance - 2 * log1p(exp(log_variance))


cdef inline double _slab_density(const Sampler* s, double log_variance) noexcept nogil:
    cdef double prior = -s.slab_shape * log_variance - s.slab_scale * exp(-log_variance)
    return prior + _block_likelihood(s, log_variance)


cdef inline double _further_subject_density(const Sampler* s, double log_variance) noexcept nogil:
    return _subject_prior(log_variance) + _block_likelihood(s, log_variance)


cdef inline double _subject_density(const Sampler* s, double log_variance) noexcept nogil:
    cdef double variance = exp(log_variance), value = 0, spread, residual
    cdef Py_ssize_t subject
    for subject in range(s.subjects):
        spread, residual = 1 + variance * s.subject_sizes[subject], s.subject_sums[subject]
        value += variance * residual * residual / (spread * s.noise[0]) - log(spread)
    return _subject_prior(log_variance) + 0.5 * value
