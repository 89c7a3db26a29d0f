# The moves on the set of taxa. Each keeps its posterior, with coefficients and subject effects integrated out.

from libc.math cimport exp, sqrt

from active_set cimport ActiveSet, empty, enter, find_overlap, leave
from inclusion cimport prior_odds
from log_ratio_state cimport SLAB, Sampler, prior_variance
from log_ratio_weights cimport fill_row
from tally cimport tally
from variates cimport random_index, uniform
from vector cimport cloned, total, vector_exp


cdef inline void refresh(Sampler* s) noexcept nogil:
    # Enter the members anew, under the present variances. Rounding errors thus never outlive a sweep.
    cdef Py_ssize_t a
    empty(&s.active, s.base_information, s.base_score)
    for a in range(s.size[0]):
        enter(&s.active, s.active.members[a], prior_variance(s, s.active.members[a]))


cdef inline void _include(Sampler* s, Py_ssize_t column) noexcept nogil:
    fill_row(s, s.active.size, column)
    enter(&s.active, column, s.variances[SLAB])


cdef inline void scan(Sampler* s, bint keep) noexcept nogil:
    # Draw each indicator from its full conditional, and tally that conditional.
    cdef ActiveSet* active = &s.active
    cdef double slab = s.variances[SLAB], noise = s.noise[0], mean, variance, odds, probability, unit
    cdef Py_ssize_t column, place, taxon
    for column in range(s.standing, s.columns):
        place, taxon = active.places[column], column - s.standing
        if place >= 0:
            variance, mean = active.covariance[place * (active.capacity + 1)], active.means[place]
        else:
            variance = 1 / (max(active.information[column], 0.0) + 1 / slab)
            mean = variance * active.score[column]
        odds = s.favour[column] * prior_odds(&s.inclusion, active.size - s.standing - (place >= 0))
        odds *= sqrt(variance / slab) * exp(min(0.5 * mean * mean / (variance * noise), 600.0))
        probability = 0 if place < 0 and active.size == active.capacity else odds / (1 + odds)
        if keep:
            unit = s.units[taxon]
            s.evidence[taxon] += probability
            tally(s.moments, s.taxa, taxon, probability, mean * unit, variance * noise * unit * unit)
        if uniform(s.rng) < probability:
            if place < 0:
                _include(s, column)
        elif place >= 0:
            leave(active, place)


cdef inline void relocate(Sampler* s) noexcept nogil:
    # Pick an included taxon, and draw from its full conditional which taxon plays its part: itself or any excluded.
    cdef ActiveSet* active = &s.active
    cdef Py_ssize_t column, place = s.standing + random_index(s.rng, active.size - s.standing)
    find_overlap(active, place)
    _weigh_relocations(active, place, s.favour, s.variances[SLAB], s.noise[0])
    cdef double remaining = uniform(s.rng) * (1 + total(active.overlap, s.columns)) - 1
    if remaining < 0:
        return
    for column in range(s.standing, s.columns):
        remaining -= active.overlap[column]
        if remaining < 0:
            leave(active, place)
            _include(s, column)
            return


cdef inline cloned _weigh_relocations(
    ActiveSet* active, Py_ssize_t place, const double* favour, double slab, double noise
) noexcept nogil:
    # Turn `overlap` into each other column's posterior odds of playing this member's part.
    cdef double variance = active.covariance[place * (active.capacity + 1)]
    cdef double step = active.means[place] / variance
    cdef double own = step * active.means[place], half = 0.5 / noise, inverse = 1 / variance, ridge = 1 / slab
    cdef double own_sd = favour[active.members[place]] * sqrt(variance)
    cdef double* weights = active.overlap
    cdef double information, score, other, exponent
    cdef Py_ssize_t j
    for j in range(active.columns):
        information = active.information[j] + weights[j] * weights[j] * inverse
        score = active.score[j] + weights[j] * step
        other = 1 / ((information if information > 0 else 0) + ridge)
        exponent = half * (score * score * other - own)
        weights[j] = favour[j] * sqrt(other) * (1 / own_sd) * vector_exp(exponent if exponent < 600 else 600)
    for j in range(active.size):
        weights[active.members[j]] = 0
