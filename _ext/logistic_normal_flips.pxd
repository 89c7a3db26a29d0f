# Moves of each taxon's association with one term, on the density of logistic_normal_density.pxd.
#
# Effects are proposed from their posterior under a quadratic approximation of that density. The taxon's own
# coordinates are sheared to make up for the change, so an effect is not held in place by them.

from libc.math cimport INFINITY, NAN, isnan, log, sqrt

from batched cimport add_product, clear
from logistic_normal_chain cimport WIDEST_FLIP, Chain
from logistic_normal_density cimport Marginal, Point, start_proposal, take_proposal
from logistic_normal_direct cimport draw_rate, slab_offset
from logistic_normal_metric cimport entry, propose
from logistic_normal_responders cimport find_responders
from logistic_normal_slab cimport Term, draw_index
from triangular cimport cholesky, solve_lower, solve_upper
from variates cimport accept, normal, uniform
from vector cimport add_scaled, cloned, total, vector_exp

cdef enum:
    MOST = 2 * WIDEST_FLIP


cdef struct Approximation:
    # For one taxon. Its effects are those on abundance, and then those on presence.
    Py_ssize_t size
    double[MOST] score  # the score is at effects of 0
    double[MOST * MOST] information
    double[3][MOST * MOST] factors  # for each kind of association, of the posterior precision of its effects
    double[3][MOST] whitened, pulls  # inv(factor) @ the score, and @ what the slab of an increase adds to it
    double[6] cases  # prior times likelihood of an increase of each kind, then of a decrease, over `exp(log_scale)`
    double log_scale


cdef inline cloned flip_associations(Chain* c, Marginal* m, Term* t, double acting) noexcept nogil:
    # Give each taxon a second state, with an association if it has none and without if it has. Then choose between
    # the two by Gibbs, together with the term's inclusion rate, whose prior is above 0 with probability `acting`.
    cdef const double* gains = _propose_effects(c, m, t, True)
    cdef Py_ssize_t j
    cdef double gain
    for j in range(c.taxa):
        gain = -INFINITY if isnan(gains[j]) else gains[j]
        gain = -gain if _has_association(c, t.effects, j) else gain
        t.included[j], t.associated[j] = vector_exp(min(-gain, 0.0)), vector_exp(min(gain, 0.0))
    find_responders(c, t.index, t.responders)
    draw_rate(c, t, acting)
    for j in range(c.taxa):
        if (uniform(c.rng) < t.included[j]) != _has_association(c, t.effects, j):
            _take_effects(c, m, t, j)


cdef inline cloned redraw_associations(Chain* c, Marginal* m, Term* t) noexcept nogil:
    # Metropolis-Hastings for the kind, sign and size of each association that there is.
    cdef const double* gains = _propose_effects(c, m, t, False)
    cdef Py_ssize_t j
    for j in range(c.taxa):
        if _has_association(c, t.effects, j) and accept(c.rng, gains[j]):
            _take_effects(c, m, t, j)


cdef inline bint _has_association(const Chain* c, const double* effects, Py_ssize_t taxon) noexcept nogil:
    return effects[taxon] != 0 or effects[c.taxa + taxon] != 0


cdef inline Py_ssize_t _place(const Chain* c, const Term* t, Py_ssize_t effect) noexcept nogil:
    # Of the first taxon's effect, among the term's.
    return effect * c.columns if effect < t.width else (effect - t.width) * c.columns + c.taxa


cdef inline Py_ssize_t _row(const Marginal* m, const Term* t, Py_ssize_t effect) noexcept nogil:
    # Of an effect, among the coordinates.
    return m.own_rows + (2 * effect if effect < t.width else 2 * (effect - t.width) + 1)


cdef inline const double* _propose_effects(Chain* c, Marginal* m, Term* t, bint flip) noexcept nogil:
    # Fill the candidates and the proposal. Returns each taxon's log acceptance ratio, without the inclusion rate.
    cdef Approximation fit
    cdef double[MOST] effects
    cdef double* gains = t.change
    cdef Py_ssize_t j, k, size = 2 * t.width
    for j in range(c.taxa):
        gains[j] = 0
        clear(&effects[0], size)
        if _has_association(c, t.effects, j) != flip:
            _approximate(c, m, t, &m.now, t.effects, j, &fit)
            _draw_effects(c, t, &fit, effects)
            gains[j] = -_log_proposal(&fit, effects)
        for k in range(size):
            t.candidates[_place(c, t, k) + j] = effects[k]
    _shear(c, m, t)
    propose(c, m, m.work)
    for j in range(c.taxa):
        gains[j] += m.proposed.densities[j] - m.now.densities[j]
        if _has_association(c, t.effects, j):
            _approximate(c, m, t, &m.proposed, t.candidates, j, &fit)
            for k in range(size):
                effects[k] = t.effects[_place(c, t, k) + j]
            gains[j] += _log_proposal(&fit, effects)
    return gains


cdef inline void _take_effects(const Chain* c, Marginal* m, Term* t, Py_ssize_t taxon) noexcept nogil:
    cdef Py_ssize_t k
    take_proposal(m, taxon)
    for k in range(2 * t.width):
        t.effects[_place(c, t, k) + taxon] = t.candidates[_place(c, t, k) + taxon]


cdef inline void _approximate(
    const Chain* c, const Marginal* m, const Term* t, const Point* point, const double* effects, Py_ssize_t taxon,
    Approximation* fit,
) noexcept nogil:
    # From the slope along the sheared effects, at a point that has these `effects`.
    cdef Py_ssize_t a, b, kind, size = 2 * t.width
    cdef double[6] logs
    fit.size = size
    for a in range(size):
        fit.score[a] = point.slopes[_row(m, t, a) * c.taxa + taxon]
        for b in range(size):
            fit.information[a * size + b] = entry(m, _row(m, t, a), _row(m, t, b))[taxon]
            fit.score[a] += fit.information[a * size + b] * effects[_place(c, t, b) + taxon]
    fit.log_scale = -INFINITY
    for kind in range(3):
        _weigh_kind(c, t, fit, kind, logs)
        fit.log_scale = max(fit.log_scale, logs[kind], logs[3 + kind])
    for kind in range(3):
        fit.cases[kind] *= c.increase_shares[t.index] * vector_exp(logs[kind] - fit.log_scale)
        fit.cases[3 + kind] *= (1 - c.increase_shares[t.index]) * vector_exp(logs[3 + kind] - fit.log_scale)


cdef inline (Py_ssize_t, Py_ssize_t) _span(const Term* t, Py_ssize_t kind) noexcept nogil:
    # The first and the number of the effects that an association of abundance, of presence or of both has.
    return t.width if kind == 1 else 0, 2 * t.width if kind == 2 else t.width


cdef inline void _weigh_kind(
    const Chain* c, const Term* t, Approximation* fit, Py_ssize_t kind, double* logs
) noexcept nogil:
    # Split each sign's Bayes factor between `cases` and the exponent `logs`.
    cdef Py_ssize_t a, b, first, size
    cdef double offset = slab_offset(c, t.width), spread = 1 / sqrt(1 - offset * offset)
    cdef double weight = c.kind_shares[3 * t.index + kind]
    cdef double* factor = fit.factors[kind]
    cdef double[MOST] sharpness
    first, size = _span(t, kind)
    for a in range(size):
        sharpness[a] = spread / c.slab_scales[2 * t.index + (first + a >= t.width)]
        for b in range(a + 1):
            factor[a * size + b] = fit.information[(first + a) * fit.size + first + b]
        factor[a * size + a] += sharpness[a] * sharpness[a]
        fit.whitened[kind][a], fit.pulls[kind][a] = fit.score[first + a], offset * spread * sharpness[a]
    if not cholesky(factor, size, size):
        weight = NAN  # which rejects the move, in either direction
    solve_lower(factor, size, size, fit.whitened[kind])
    solve_lower(factor, size, size, fit.pulls[kind])
    logs[kind] = logs[3 + kind] = -0.5 * size * (offset * spread) ** 2
    for a in range(size):
        weight *= sharpness[a] / factor[a * size + a]
        logs[kind] += 0.5 * (fit.whitened[kind][a] + fit.pulls[kind][a]) ** 2
        logs[3 + kind] += 0.5 * (fit.whitened[kind][a] - fit.pulls[kind][a]) ** 2
    fit.cases[kind] = fit.cases[3 + kind] = weight


cdef inline void _draw_effects(Chain* c, const Term* t, const Approximation* fit, double* effects) noexcept nogil:
    cdef Py_ssize_t a, first, size, case = draw_index(c.rng, fit.cases, 6, total(&fit.cases[0], 6)), kind = case % 3
    first, size = _span(t, kind)
    for a in range(size):
        effects[first + a] = fit.whitened[kind][a] + (1 if case < 3 else -1) * fit.pulls[kind][a] + normal(c.rng)
    solve_upper(fit.factors[kind], size, size, effects + first)


cdef inline double _log_proposal(const Approximation* fit, const double* effects) noexcept nogil:
    # Its density at `effects` over the slab's: the approximate likelihood there, over its mean under the slab.
    cdef Py_ssize_t a, b
    cdef double value = -fit.log_scale - log(total(&fit.cases[0], 6))
    for a in range(fit.size):
        value += effects[a] * fit.score[a]
        for b in range(fit.size):
            value -= 0.5 * effects[a] * fit.information[a * fit.size + b] * effects[b]
    return value


cdef inline void _shear(const Chain* c, Marginal* m, const Term* t) noexcept nogil:
    # Start a proposal of the candidates, and leave in `work` the whitened step that makes up for them.
    cdef Py_ssize_t effect, j, k, place, taxa = c.taxa
    cdef double* change = c.work
    start_proposal(m)
    clear(m.work, m.own_rows * taxa)
    for effect in range(2 * t.width):
        place = _place(c, t, effect)
        for j in range(taxa):
            change[j] = t.candidates[place + j] - t.effects[place + j]
        add_scaled(m.proposed.steps + _row(m, t, effect) * taxa, 1, change, taxa)
        for k in range(m.own_rows):
            add_product(m.work + k * taxa, -1, entry(m, _row(m, t, effect), k), change, taxa)
