# One term's small model: each column's effects, seen through their information and score.

from libc.math cimport log

from batched cimport add_product, batch_cholesky, batch_solve_lower, batch_solve_upper, copy, packed
from logistic_normal_chain cimport Chain, acts, learning_rate
from variates cimport bitgen_t, uniform
from vector cimport add_scaled, vector_exp, vector_log


cdef struct Term:
    Py_ssize_t index, width
    double attention  # the chance of this visit if the term has no effects, where it is sure otherwise
    double* effects  # width x columns, in the state
    # Scratch: batches with a problem for each column
    double* information
    double* score  # at the present effects and factors
    double* change  # of the fitted values, per unit of each covariate, since the residuals were last right
    double* sharpness  # columns: 1 / the slab's standard deviation
    double* factor  # of the posterior precision under the slab
    double* whitened  # inv(factor) @ the score at effects of 0
    double* candidates  # effects drawn from the slab's posterior
    double* log_factors  # the log Bayes factor of the slab, less the part that depends on its sign
    double* tilts  # that part, for an increase
    double* pulls  # what an increase adds to `whitened`
    double* odds  # 3 x columns, proportional to the likelihood of: no effect, an increase, a decrease
    double* chances  # columns: the conditional probability of an effect
    double* leanings  # columns: that of an increase less that of a decrease
    double* associated  # taxa: that of an effect in either part
    double* included  # taxa: the same, given the inclusion rate
    double* responders  # taxa: the probability of being one, given the other terms
    double* difference  # samples: between two covariates
    double* indirect  # width x columns: effects through the community
    double* shift_factors  # width x (factors + 1) x (factors + 1)
    double* shift_steps  # width x (factors + 1): how far the factors have moved along each covariate


cdef inline void select_term(const Chain* c, Term* t, Py_ssize_t term) noexcept nogil:
    t.index, t.width = term, c.term_starts[term + 1] - c.term_starts[term]
    t.effects = c.effects + c.term_starts[term] * c.columns


cdef inline void weigh_slab(const Chain* c, Term* t, Py_ssize_t first, Py_ssize_t count, double mean) noexcept nogil:
    # The posterior and Bayes factor of the slab in some columns. Its mean, in standard deviations, is 0 for a category.
    cdef Py_ssize_t a, b, k, stride = c.columns
    cdef double* factor = t.factor + first
    cdef double* whitened = t.whitened + first
    cdef double* log_factors = t.log_factors + first
    cdef double* pulls = t.pulls + first
    cdef double* tilts = t.tilts + first
    cdef const double* sharpness = t.sharpness + first
    cdef double* row
    for a in range(t.width):
        copy(whitened + a * stride, t.score + a * stride + first, count)
        for b in range(t.width):
            row = t.information + packed(a, b) * stride + first
            add_product(whitened + a * stride, 1, row, t.effects + b * stride + first, count)
            if b <= a:
                copy(factor + packed(a, b) * stride, row, count)
        row = factor + packed(a, a) * stride
        for k in range(count):
            row[k] += sharpness[k] * sharpness[k]
    batch_cholesky(factor, t.width, count, stride)
    batch_solve_lower(factor, t.width, count, stride, whitened)
    for k in range(count):
        pulls[k] = factor[k] * sharpness[k] * mean
        tilts[k] = pulls[k] * whitened[k]
        log_factors[k] = 0.5 * (pulls[k] * pulls[k] - mean * mean)
    for a in range(t.width):
        row = factor + packed(a, a) * stride
        for k in range(count):
            log_factors[k] += vector_log(row[k] * sharpness[k]) + 0.5 * whitened[a * stride + k] ** 2


cdef inline void change_effects(const Chain* c, Term* t, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    # Make the candidates the effects of some columns. Overwrites them with the difference.
    cdef Py_ssize_t a, k
    cdef double* new
    cdef double* old
    for a in range(t.width):
        new, old = t.candidates + a * c.columns + first, t.effects + a * c.columns + first
        for k in range(count):
            new[k], old[k] = new[k] - old[k], new[k]
        note_change(c, t, a, first, count, new)


cdef inline void note_change(
    const Chain* c, Term* t, Py_ssize_t covariate, Py_ssize_t first, Py_ssize_t count, const double* step
) noexcept nogil:
    cdef Py_ssize_t a
    add_scaled(t.change + covariate * c.columns + first, 1, step, count)
    for a in range(t.width):
        add_product(
            t.score + a * c.columns + first, -1, t.information + packed(a, covariate) * c.columns + first, step, count
        )


cdef inline double chance_of_acting(
    const double* values, Py_ssize_t terms, Py_ssize_t term, double rarity
) noexcept nogil:
    # The prior probability that a term's value is not 0, given the other terms', under a Beta(1, rarity) share.
    cdef Py_ssize_t other, acting = 0
    if rarity == 0:
        return 1
    for other in range(terms):
        acting += other != term and values[other] > 0
    return (1 + acting) / (terms + rarity)


cdef inline double given_visit(double acting, double idle) noexcept nogil:
    # That probability, given a visit which is `idle` times as likely if the value is 0.
    return acting / (acting + (1 - acting) * idle)


cdef inline void learn_attention(Chain* c) noexcept nogil:
    # A term that acts in a fifth of the sweeps or more is always visited.
    cdef Py_ssize_t term
    for term in range(c.terms):
        c.attention[term] += learning_rate(c) * (5.0 * acts(c, term) - c.attention[term])
        c.attention[term] = min(max(c.attention[term], c.settings.least_attention), 1.0)


cdef inline Py_ssize_t draw_from_grid(
    bitgen_t* rng, double* chances, const double* prior, Py_ssize_t size, double acting
) noexcept nogil:
    # Turn log likelihoods into posterior probabilities, and draw one. The first value of the grid is 0.
    cdef Py_ssize_t k
    cdef double top = -1e300, mass = 0
    for k in range(size):
        chances[k] += log(1 - acting if k == 0 else acting * prior[k])
        top = max(top, chances[k])
    for k in range(size):
        chances[k] = vector_exp(chances[k] - top)
        mass += chances[k]
    for k in range(size):
        chances[k] /= mass
    return draw_index(rng, chances, size, 1)


cdef inline Py_ssize_t draw_index(bitgen_t* rng, const double* weights, Py_ssize_t size, double mass) noexcept nogil:
    cdef Py_ssize_t k
    mass *= uniform(rng)
    for k in range(size - 1):
        mass -= weights[k]
        if mass < 0:
            return k
    return size - 1
