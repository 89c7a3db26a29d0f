# A term's shift of the community, and the slide of all factors along the term that trades it against direct effects.

from libc.math cimport sqrt

from batched cimport PLAIN, TURNED, batch_solve_upper, clear, packed, product
from logistic_normal_chain cimport Chain, first_factor, loadings, responsiveness
from logistic_normal_slab cimport (
    Term, chance_of_acting, change_effects, draw_from_grid, given_visit, note_change, weigh_slab,
)
from triangular cimport cholesky, draw_normal
from variates cimport normal
from vector cimport add_scaled, dot, multiply, total


cdef inline void prepare_slides(Chain* c, Term* t) noexcept nogil:
    cdef Py_ssize_t a, k, size = c.factors + 1, columns = c.columns
    cdef double* factor
    for a in range(t.width):
        for k in range(size):
            multiply(c.work + k * columns, loadings(c, k), t.information + packed(a, a) * columns, columns)
        factor = t.shift_factors + a * size * size
        product(factor, size, 0, 1, c.work, columns, PLAIN, loadings(c, 0), columns, TURNED, size, columns, size)
        if not cholesky(factor, size, size):  # a column of zeros, as an empty cell of an interaction leaves
            factor[0] = 0


cdef inline void slide_factors(Chain* c, Term* t) noexcept nogil:
    # Gibbs along factors + covariate * step, the scale included.
    cdef Py_ssize_t a, k, size = c.factors + 1, columns = c.columns
    cdef double* step = c.work + columns
    for a in range(t.width):
        if t.shift_factors[a * size * size] == 0:
            continue
        for k in range(size):
            step[k] = dot(loadings(c, k), t.score + a * columns, columns)
        draw_normal(c.rng, t.shift_factors + a * size * size, size, step)
        add_scaled(t.shift_steps + a * size, 1, step, size)
        clear(c.work, columns)
        for k in range(size):
            add_scaled(c.work, step[k], loadings(c, k), columns)
        note_change(c, t, a, 0, columns, c.work)


cdef inline void _weigh_shift(const Chain* c, Term* t, double variance) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(c.factors):
        t.sharpness[2 * c.taxa + k] = 1 / sqrt(variance * responsiveness(c, c.variances[first_factor(c) + k]))
    weigh_slab(c, t, 2 * c.taxa, c.factors, 0)


cdef inline double draw_shift(Chain* c, Term* t) noexcept nogil:
    # Gibbs for the shift's variance with the shift integrated out, then for the shift. Returns its chance.
    cdef Py_ssize_t a, k, first = 2 * c.taxa, columns = c.columns
    cdef double* grid = c.work
    grid[0] = 0
    for k in range(1, c.shift_count):
        _weigh_shift(c, t, c.shifts[k])
        grid[k] = total(t.log_factors + first, c.factors)
    cdef double acting = chance_of_acting(c.term_shifts, c.terms, t.index, c.settings.community_rarity)
    acting = given_visit(acting, 1.0 if c.term_rates[t.index] > 0 else t.attention)
    k = draw_from_grid(c.rng, grid, c.shifts + c.shift_count, c.shift_count, acting)
    c.term_shifts[t.index] = c.shifts[k]
    for a in range(t.width):
        clear(t.candidates + a * columns + first, c.factors)
    if k > 0:
        _weigh_shift(c, t, c.shifts[k])
        for a in range(t.width):
            for k in range(first, first + c.factors):
                t.candidates[a * columns + k] = t.whitened[a * columns + k] + normal(c.rng)
        batch_solve_upper(t.factor + first, t.width, c.factors, columns, t.candidates + first)
    change_effects(c, t, first, c.factors)
    return 1 - grid[0]
