# Parallel tempering of single taxa.
#
# A taxon that is absent from some samples and dominant in others fits this model so badly that many different sets of
# covariates explain it, with deep valleys between them. Such a taxon gets a ladder of copies with ever flatter
# posteriors, and neighbours on the ladder exchange their states. The copies see the other taxa and the priors as they
# were at the end of warm-up, so their targets are fixed and no other move needs to know of them.

from libc.math cimport log1p, pow

from batched cimport copy
from dm_likelihood cimport blend_weights, condition, evaluate, log_posterior
from dm_state cimport Sampler, active_terms, focus, read_current, set_others, sum_concentrations
from dm_taxon cimport update_slot
from variates cimport accept

cdef enum:
    CROWDED = 5  # active terms, from which a taxon may be given a ladder
    ROUNDS = 2   # of a ladder in each sweep: it is what holds the whole chain back


cdef inline void run_ladder(Sampler* s, Py_ssize_t ladder, bint warming) noexcept nogil:
    # Needs fresh exposures afterwards. Alternating even and odd pairs lets a state travel the ladder without turning.
    cdef Py_ssize_t turn, rung, first = s.taxa + ladder * s.rungs
    for turn in range(ROUNDS):
        for rung in range(s.rungs):
            update_slot(s, first + rung, True, warming)
        for rung in range(turn % 2, s.rungs, 2):
            _exchange(s, first + rung - 1 if rung else s.tempered[ladder], first + rung)


cdef inline void _exchange(Sampler* s, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    cdef Py_ssize_t k
    cdef double* values = s.all_coefficients
    cdef signed char* flags = s.all_included
    if not accept(s.rng, _preference(s, a, b) + _preference(s, b, a)):
        return
    s.points[a], s.points[b] = s.points[b], s.points[a]
    s.points[a].factored = s.points[a].screened = s.points[b].factored = s.points[b].screened = False
    for k in range(s.columns):
        values[a * s.columns + k], values[b * s.columns + k] = values[b * s.columns + k], values[a * s.columns + k]
    for k in range(s.terms):
        flags[a * s.terms + k], flags[b * s.terms + k] = flags[b * s.terms + k], flags[a * s.terms + k]


cdef inline double _preference(Sampler* s, Py_ssize_t own, Py_ssize_t other) noexcept nogil:
    # The log posterior ratio of another slot's state to this slot's, under this slot's target.
    focus(s, own)
    s.collapsed = True
    set_others(s, own)
    condition(s, s.points + own, s.residual)
    condition(s, s.points + other, s.residual)
    return log_posterior(s, s.points + other) - log_posterior(s, s.points + own)


cdef inline void adapt_ladders(Sampler* s, double share) noexcept nogil:
    # Give the ladders to the most crowded taxa, and bring what their copies take as fixed up to date.
    cdef Py_ssize_t ladder, first, taxon
    for ladder in range(s.ladders):
        first, taxon = s.taxa + ladder * s.rungs, s.tempered[ladder]
        if taxon >= 0 and (active_terms(s, taxon) + active_terms(s, first) < 2 * CROWDED - 2 or _doubt(s, taxon) < 0.5):
            s.tempered[ladder] = -1
        if s.tempered[ladder] >= 0:
            _freeze(s, ladder, share)
        elif _raise_ladder(s, ladder):
            _freeze(s, ladder, 1)


cdef inline double _doubt(const Sampler* s, Py_ssize_t taxon) noexcept nogil:
    # The flips worth trying, beyond the floor that every active term gets. Many clear effects need no ladder.
    return s.activity[taxon] - 0.1 * active_terms(s, taxon)


cdef inline bint _raise_ladder(Sampler* s, Py_ssize_t ladder) noexcept nogil:
    cdef Py_ssize_t taxon, slot, k, active, chosen = -1, most = CROWDED - 1
    for taxon in range(s.taxa):
        active = active_terms(s, taxon) if _doubt(s, taxon) > 1 else 0
        for k in range(s.ladders):
            active *= s.tempered[k] != taxon
        if active > most:
            chosen, most = taxon, active
    if chosen < 0:
        return False
    s.tempered[ladder] = chosen
    for slot in range(s.taxa + ladder * s.rungs, s.taxa + (ladder + 1) * s.rungs):
        focus(s, slot)
        copy(s.coefficients, s.all_coefficients + chosen * s.columns, s.columns)
        for k in range(s.terms):
            s.included[k] = s.all_included[chosen * s.terms + k]
        if not read_current(s):
            s.tempered[ladder] = -1
            return False
        evaluate(s, s.current)
    return True


cdef inline void _freeze(Sampler* s, Py_ssize_t ladder, double share) noexcept nogil:
    cdef Py_ssize_t slot, i, term, taxon = s.tempered[ladder]
    cdef double* frozen = s.frozen_others + ladder * s.samples
    cdef double information = 0, penalty
    sum_concentrations(s, s.others, taxon)
    for i in range(s.samples):
        frozen[i] += share * (s.others[i] - frozen[i])
        information += s.all_weights[taxon * s.samples + i]
    for slot in range(s.taxa + ladder * s.rungs, s.taxa + (ladder + 1) * s.rungs):
        focus(s, slot)
        for i in range(s.samples):
            s.exposure[i] = log1p(s.depths[i] / (s.others[i] + s.current.concentration[i]))
        blend_weights(s, s.all_weights + slot * s.samples, share)
        # The slab's own penalty on a term is tempered too, or the flatter copies would only be smaller models.
        for term in range(s.terms):
            penalty = pow(1 + information * s.slab_variance, 0.36 * (s.term_starts[term + 1] - s.term_starts[term]))
            s.frozen_odds[(slot - s.taxa) * s.terms + term] = pow(s.term_odds[term] / penalty, s.power) * penalty
