# A term's direct effects on taxa, and their prior.
#
# An association is an increase or a decrease, of abundance, of presence or of both: six cases beside none.

from libc.math cimport exp, fabs, log, sqrt

from batched cimport batch_solve_upper, clear
from logistic_normal_chain cimport Chain
from logistic_normal_responders cimport split_rate
from logistic_normal_slab cimport (
    Term, chance_of_acting, change_effects, draw_from_grid, draw_index, given_visit, weigh_slab,
)
from variates cimport accept, gamma, normal, uniform
from vector cimport multiply, total, vector_exp, vector_log


cdef struct Included:
    # What the drawn associations say about their prior.
    double[2] signs  # increases, decreases
    double[3] kinds
    double[2] counts, sums, squares  # of the effects in each part; sums are taken along the association's sign


cdef inline double slab_offset(const Chain* c, Py_ssize_t width) noexcept nogil:
    # The levels of a category have no order, so its slab is centred.
    return c.settings.slab_offset if width == 1 else 0.0


cdef inline void weigh_associations(Chain* c, Term* t) noexcept nogil:
    # Draw the term's inclusion rate with all its effects integrated out, and find each taxon's chances.
    weigh_cases(c, t)
    cdef double acting = chance_of_acting(c.term_rates, c.terms, t.index, c.settings.direct_rarity)
    draw_rate(c, t, given_visit(acting, 1.0 if c.term_shifts[t.index] > 0 else t.attention))


cdef inline void weigh_cases(Chain* c, Term* t) noexcept nogil:
    cdef Py_ssize_t part, j, taxa = c.taxa, columns = c.columns
    cdef double scale, top, offset = slab_offset(c, t.width)
    for part in range(2):
        scale = 1 / (sqrt(1 - offset * offset) * c.slab_scales[2 * t.index + part])
        for j in range(part * taxa, (part + 1) * taxa):
            t.sharpness[j] = scale
    weigh_slab(c, t, 0, 2 * taxa, offset / sqrt(1 - offset * offset))
    cdef double* none = t.odds
    cdef double* up = t.odds + columns
    cdef double* down = t.odds + 2 * columns
    cdef const double* log_factors = t.log_factors
    cdef const double* tilts = t.tilts
    for j in range(2 * taxa):
        top = log_factors[j] + fabs(tilts[j])
        top = top if top > 0 else 0.0
        none[j] = vector_exp(-top)
        up[j] = vector_exp(log_factors[j] + tilts[j] - top)
        down[j] = vector_exp(log_factors[j] - tilts[j] - top)
    _sum_cases(c, t)


cdef inline void _sum_cases(Chain* c, Term* t) noexcept nogil:
    # Leave each taxon's likelihood without an association in `included`, and its mean likelihood with one in
    # `associated`. The parts of the latter go to `chances` and `leanings`.
    cdef Py_ssize_t j, taxa = c.taxa
    cdef double[6] cases
    for j in range(taxa):
        _cases_of(c, t, j, cases)
        t.chances[j] = cases[0] + cases[2] + cases[3] + cases[5]
        t.leanings[j] = cases[0] + cases[2] - cases[3] - cases[5]
        t.chances[taxa + j] = cases[1] + cases[2] + cases[4] + cases[5]
        t.leanings[taxa + j] = cases[1] + cases[2] - cases[4] - cases[5]
        t.included[j] = t.odds[j] * t.odds[taxa + j] + 1e-300
        t.associated[j] = t.chances[j] + cases[1] + cases[4] + 1e-280


cdef inline void draw_rate(Chain* c, Term* t, double acting) noexcept nogil:
    # Gibbs on the grid of rates. Turns the likelihoods of `_sum_cases` into probabilities.
    cdef Py_ssize_t j, k, taxa = c.taxa
    cdef double* without = t.included
    cdef double* some = t.associated
    cdef double* values = c.work
    cdef double* grid = c.work + taxa
    cdef const double* responders = t.responders
    cdef double low, high, rate, weight
    for k in range(c.rate_count):
        low, high = split_rate(c, c.rates[k], c.responder_share[0])
        for j in range(taxa):
            rate = low + (high - low) * responders[j]
            values[j] = vector_log((1 - rate) * without[j] + rate * some[j])
        grid[k] = total(values, taxa)
    c.term_rates[t.index] = c.rates[draw_from_grid(c.rng, grid, c.rates + c.rate_count, c.rate_count, acting)]
    clear(values, taxa)
    for k in range(1, c.rate_count):
        low, high = split_rate(c, c.rates[k], c.responder_share[0])
        weight = grid[k]
        for j in range(taxa):
            rate = low + (high - low) * responders[j]
            values[j] += weight * rate / ((1 - rate) * without[j] + rate * some[j])
    low, high = split_rate(c, c.term_rates[t.index], c.responder_share[0])
    for j in range(taxa):
        rate = low + (high - low) * responders[j]
        t.included[j] = rate * some[j] / ((1 - rate) * without[j] + rate * some[j])
    multiply(some, some, values, taxa)
    for k in range(2):
        multiply(t.chances + k * taxa, t.chances + k * taxa, values, taxa)
        multiply(t.leanings + k * taxa, t.leanings + k * taxa, values, taxa)


cdef inline void _cases_of(const Chain* c, const Term* t, Py_ssize_t taxon, double* cases) noexcept nogil:
    # Prior times likelihood of an increase in abundance, in presence, in both; then the same for a decrease.
    cdef const double* kinds = c.kind_shares + 3 * t.index
    cdef const double* first = t.odds + taxon
    cdef const double* second = first + c.taxa
    cdef Py_ssize_t sign
    cdef double share, abundance, presence
    for sign in range(2):
        share = 1 - c.increase_shares[t.index] if sign else c.increase_shares[t.index]
        abundance, presence = first[(sign + 1) * c.columns], second[(sign + 1) * c.columns]
        cases[3 * sign] = share * kinds[0] * abundance * second[0]
        cases[3 * sign + 1] = share * kinds[1] * first[0] * presence
        cases[3 * sign + 2] = share * kinds[2] * abundance * presence


cdef inline void draw_associations(Chain* c, Term* t) noexcept nogil:
    # Gibbs for each taxon's case and effects, then for their prior.
    cdef Included included
    cdef Py_ssize_t part
    draw_candidates(c, t, &included)
    change_effects(c, t, 0, 2 * c.taxa)
    _update_shares(c, t, &included)
    if c.settings.log_slab_sd > 0:
        for part in range(2):
            _update_slab_scale(c, t, &included, part)


cdef inline void draw_candidates(Chain* c, Term* t, Included* included) noexcept nogil:
    cdef double[6] cases
    cdef Py_ssize_t j, a, part, case, column, columns = c.columns
    cdef double sign, value
    for a in range(3):
        included.kinds[a] = 0
    for a in range(2):
        included.signs[a] = included.counts[a] = included.sums[a] = included.squares[a] = 0
    for a in range(t.width):
        clear(t.candidates + a * columns, 2 * c.taxa)
    for j in range(c.taxa):
        if t.included[j] == 0 or uniform(c.rng) >= t.included[j]:
            continue
        _cases_of(c, t, j, cases)
        case = draw_index(c.rng, cases, 6, total(&cases[0], 6))
        sign = 1.0 if case < 3 else -1.0
        included.signs[case // 3] += 1
        included.kinds[case % 3] += 1
        for part in range(2):
            if case % 3 == 1 - part:
                continue
            column = part * c.taxa + j
            for a in range(t.width):
                t.candidates[a * columns + column] = t.whitened[a * columns + column] + normal(c.rng)
            t.candidates[column] += sign * t.pulls[column]
            batch_solve_upper(t.factor + column, t.width, 1, columns, t.candidates + column)
            included.counts[part] += t.width
            included.sums[part] += sign * t.candidates[column]
            for a in range(t.width):
                value = t.candidates[a * columns + column]
                included.squares[part] += value * value


cdef inline void _update_shares(Chain* c, const Term* t, const Included* included) noexcept nogil:
    cdef double* kinds = c.kind_shares + 3 * t.index
    cdef double increases = gamma(c.rng, c.settings.sign_shape + included.signs[0])
    c.increase_shares[t.index] = increases / (increases + gamma(c.rng, c.settings.sign_shape + included.signs[1]))
    cdef Py_ssize_t kind
    for kind in range(3):
        kinds[kind] = gamma(c.rng, c.settings.kind_shape + included.kinds[kind])
    cdef double mass = total(kinds, 3)
    for kind in range(3):
        kinds[kind] /= mass


cdef inline void _update_slab_scale(Chain* c, const Term* t, const Included* included, Py_ssize_t part) noexcept nogil:
    # A random walk on the log.
    cdef double old = log(c.slab_scales[2 * t.index + part])
    cdef double new = old + 2 * normal(c.rng) / sqrt(c.settings.log_slab_sd ** -2 + 3 * included.counts[part])
    if accept(c.rng, _slab_density(c, t, included, part, new) - _slab_density(c, t, included, part, old)):
        c.slab_scales[2 * t.index + part] = exp(new)


cdef inline double _slab_density(
    const Chain* c, const Term* t, const Included* included, Py_ssize_t part, double log_scale
) noexcept nogil:
    cdef double offset = slab_offset(c, t.width), inverse = exp(-log_scale)
    cdef double squares = inverse * (included.squares[part] * inverse - 2 * offset * included.sums[part])
    cdef double distance = (log_scale - c.settings.log_slab_mean) / c.settings.log_slab_sd
    return -included.counts[part] * log_scale - 0.5 * (squares / (1 - offset * offset) + distance * distance)
