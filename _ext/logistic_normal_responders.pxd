# Some taxa respond to many terms and most to none. Whether a taxon is such a responder is always integrated out.

from libc.math cimport log

from batched cimport clear
from logistic_normal_chain cimport Chain
from logistic_normal_slab cimport draw_from_grid
from vector cimport total, vector_exp, vector_log


cdef inline (double, double) split_rate(const Chain* c, double rate, double share) noexcept nogil:
    # The inclusion rates of other taxa and of responders, whose mean is `rate`. A share of 0 treats all alike.
    if share == 0:
        return rate, rate
    cdef double high = min(0.9, rate * (1 - (1 - share) * c.settings.quiet_ratio) / share)
    return (rate - share * high) / (1 - share), high


cdef inline double _weigh_responders(const Chain* c, double share, Py_ssize_t skipped, double* odds) noexcept nogil:
    # Each taxon's odds of being a responder, given its associations with all terms but one.
    # Returns the log probability of those associations if no taxon were.
    cdef Py_ssize_t term, j, found, included, taxa = c.taxa
    cdef const double* effects
    cdef double low, high, with_one, without, log_probability = 0
    clear(odds, taxa)
    for term in range(c.terms):
        if term == skipped or c.term_rates[term] == 0:
            continue
        low, high = split_rate(c, c.term_rates[term], share)
        with_one, without, included = log(high / low), log((1 - high) / (1 - low)), 0
        effects = c.effects + c.term_starts[term] * c.columns
        for j in range(taxa):
            found = (effects[j] != 0) | (effects[taxa + j] != 0)
            odds[j] += with_one if found else without
            included += found
        log_probability += included * log(low) + (taxa - included) * log(1 - low)
    for j in range(taxa):
        odds[j] = share / (1 - share) * vector_exp(odds[j] if odds[j] < 700.0 else 700.0)
    return log_probability


cdef inline void find_responders(const Chain* c, Py_ssize_t term, double* chances) noexcept nogil:
    # Each taxon's probability of being a responder, given the other terms.
    cdef Py_ssize_t j
    if c.responder_share[0] == 0:
        clear(chances, c.taxa)
        return
    _weigh_responders(c, c.responder_share[0], term, chances)
    for j in range(c.taxa):
        chances[j] /= 1 + chances[j]


cdef inline void update_responder_share(Chain* c) noexcept nogil:
    # Gibbs on its grid.
    cdef Py_ssize_t k, j
    cdef double* odds = c.work
    cdef double* grid = c.work + c.taxa
    for k in range(c.share_count):
        grid[k] = _weigh_responders(c, c.shares[k], -1, odds) + c.taxa * log(1 - c.shares[k])
        for j in range(c.taxa):
            odds[j] = vector_log(1 + odds[j])
        grid[k] += total(odds, c.taxa)
    c.responder_share[0] = c.shares[draw_from_grid(c.rng, grid, c.shares + c.share_count, c.share_count, 0.5)]
