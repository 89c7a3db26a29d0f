# The moves that concern all taxa at once.

from libc.math cimport INFINITY, exp, log1p

from dm_likelihood cimport blend_weights, evaluate
from dm_state cimport Sampler, focus, sum_concentrations
from dm_subjects cimport VARIANCE_SHAPE
from dm_taxon cimport learning_rate
from rising cimport log_rising
from variates cimport accept, gamma, log_gamma_variate, normal, random_index, uniform
from vector cimport total


cdef inline void draw_exposures(Sampler* s) noexcept nogil:
    # t = -log(w), where w ~ Beta(total concentration, depth)
    cdef Py_ssize_t i
    cdef double ratio
    sum_concentrations(s, s.totals, -1)
    for i in range(s.samples):
        if s.totals[i] > 1:
            s.exposure[i] = log1p(gamma(s.rng, s.depths[i]) / gamma(s.rng, s.totals[i]))
        else:
            ratio = log_gamma_variate(s.rng, s.depths[i]) - log_gamma_variate(s.rng, s.totals[i])
            s.exposure[i] = ratio if ratio > 40 else log1p(exp(ratio))


cdef inline void shift_all(Sampler* s, bint warming) noexcept nogil:
    # Add one amount to a standing coefficient of every taxon. That changes only the precision, which the exposures
    # pin down when there is little overdispersion; so they are integrated out, and must be drawn again afterwards.
    cdef Py_ssize_t taxon, column = 0 if uniform(s.rng) < 0.5 else random_index(s.rng, s.standing)
    cdef double shift = s.shift_scales[column] * normal(s.rng), log_ratio = -marginal_likelihood(s)
    for taxon in range(s.taxa):
        s.saved[taxon] = s.points[taxon].values[column]
        log_ratio -= shift * (s.saved[taxon] + 0.5 * shift) / s.standing_variance
        _set_standing(s, taxon, column, s.saved[taxon] + shift)
    cdef bint moved = accept(s.rng, log_ratio + marginal_likelihood(s))
    for taxon in range(0 if moved else s.taxa):
        _set_standing(s, taxon, column, s.saved[taxon])
    if warming:
        s.shift_scales[column] *= exp(2 * learning_rate(s) * (moved - 0.4))


cdef inline void _set_standing(Sampler* s, Py_ssize_t taxon, Py_ssize_t column, double value) noexcept nogil:
    focus(s, taxon)
    s.coefficients[column] = s.current.values[column] = value
    evaluate(s, s.current)


cdef inline double marginal_likelihood(Sampler* s) noexcept nogil:
    cdef Py_ssize_t taxon
    cdef double value = 0
    for taxon in range(s.taxa):
        value += s.points[taxon].rising
    if value == -INFINITY:
        return value
    sum_concentrations(s, s.totals, -1)
    log_rising(s.totals, s.depths, s.samples, s.total_logs, s.work)
    return value - total(s.total_logs, s.samples)


cdef inline void draw_inclusion_rates(Sampler* s, double first_shape, double second_shape) noexcept nogil:
    cdef Py_ssize_t taxon, term, active
    for term in range(s.terms):
        active = 0
        for taxon in range(s.taxa):
            active += s.all_included[taxon * s.terms + term]
        s.term_odds[term] = gamma(s.rng, first_shape + active) / gamma(s.rng, second_shape + s.taxa - active)


cdef inline void draw_slab_variance(Sampler* s, double shape, double scale) noexcept nogil:
    cdef Py_ssize_t taxon, k
    for taxon in range(s.taxa):
        for k in range(s.standing, s.points[taxon].size):
            shape += 0.5
            scale += 0.5 * s.points[taxon].values[k] ** 2
    s.scalars.slab_variance = scale / gamma(s.rng, shape)


cdef inline void draw_variance_scales(Sampler* s) noexcept nogil:
    # Each scale's own prior is Exponential(1).
    cdef Py_ssize_t taxon, grouping
    cdef double rate
    for grouping in range(s.groupings):
        rate = 1
        for taxon in range(s.taxa):
            rate += 1 / s.all_subject_variances[taxon * s.groupings + grouping]
        s.variance_scales[grouping] = gamma(s.rng, 1 + VARIANCE_SHAPE * s.taxa) / rate


cdef inline void reweigh(Sampler* s, double share) noexcept nogil:
    # Adapt what the proposals take as fixed: the weights, the dominant taxa and how often to shift.
    cdef Py_ssize_t i, taxon
    cdef double portion, information = 0
    s.scalars.proposal_slab += share * (s.scalars.slab_variance - s.scalars.proposal_slab)
    sum_concentrations(s, s.totals, -1)
    for i in range(s.samples):
        s.exposure[i] = log1p(s.depths[i] / s.totals[i])
    for taxon in range(s.taxa):
        portion = 0
        for i in range(s.samples):
            portion += s.points[taxon].concentration[i] / s.totals[i]
            s.others[i] = max(s.totals[i] - s.points[taxon].concentration[i], 0.0)
        s.dominant[taxon] = portion > 0.2 * s.samples
        focus(s, taxon)
        blend_weights(s, s.all_weights + taxon * s.samples, share)
        for i in range(s.samples):
            information += s.all_weights[taxon * s.samples + i]
    # The product is about six times the sweeps that the precision would need to mix without the shift.
    s.scalars.shift_rate = min(1.0, s.shift_scales[0] ** 2 * information / 400)
