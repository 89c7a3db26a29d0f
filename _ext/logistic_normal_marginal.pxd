# The moves that run with presence integrated out, on the density of logistic_normal_density.pxd.
#
# Latent values make a taxon or a sample look better known than it is, so draws given them take small steps wherever
# counts are low, or a zero may be an absence or a miss. These moves take long steps there.

from batched cimport PLAIN, TURNED, clear
from logistic_normal_chain cimport WIDEST_FLIP, Chain, first_factor, loadings
from logistic_normal_density cimport Marginal, evaluate, regressor_of
from logistic_normal_flips cimport flip_associations, redraw_associations
from logistic_normal_hamiltonian cimport leapfrog
from logistic_normal_means cimport move_presence_means
from logistic_normal_metric cimport factorise_information, learn_curvatures, whiten
from logistic_normal_products cimport cell_product, subtract_fitted
from logistic_normal_slab cimport Term, chance_of_acting, draw_index, given_visit, select_term
from variates cimport uniform
from vector cimport add_scaled, cloned, convert, total, vector_exp


cdef inline void move_samples(Chain* c, Marginal* m) noexcept nogil:
    cdef Py_ssize_t i, a, n = c.samples, size = c.factors + 1
    convert(m.narrow_x, loadings(c, 0), size * c.columns)
    _begin(c, m, False, 0)
    leapfrog(c, m)
    for i in range(n):
        c.sample_precisions[i] *= vector_exp(m.now.steps[i])
        for a in range(size):
            c.regressors[i * c.regressor_count + first_factor(c) + a] += m.now.steps[(1 + a) * n + i]
    cell_product(c, c.residuals, c.columns, -1, m.now.steps + n, n, TURNED, loadings(c, 0), c.columns, PLAIN,
                 n, size, c.columns)


cdef inline void move_taxa(Chain* c, Marginal* m, Term* t) noexcept nogil:
    # Each turn is for one term's associations, and the first is also for the taxa's own coordinates.
    cdef Py_ssize_t turn
    cdef double acting
    for turn in range(c.settings.turns):
        acting = _choose_term(c, t, 2.0 if turn else 0.0)
        if acting < 0:
            continue
        _lay_out(c, m, t, t.width if t.width <= WIDEST_FLIP else 0)
        _begin(c, m, turn == 0 and not c.tallying, 0)
        if turn == 0:
            leapfrog(c, m)
            move_presence_means(c, m)
        if t.width <= WIDEST_FLIP:
            flip_associations(c, m, t, acting)
            if c.term_rates[t.index] > 0:
                _sometimes_redraw(c, m, t)
        _commit(c, m)


cdef inline void _sometimes_redraw(Chain* c, Marginal* m, Term* t) noexcept nogil:
    # Leaning suits the size of an effect that empties or fills a group, and nothing else.
    if uniform(c.rng) < 2.0 / 3:
        if uniform(c.rng) < 2.0 / 3:
            _commit(c, m)
            _begin(c, m, False, 0.97)
        redraw_associations(c, m, t)


cdef inline cloned _begin(Chain* c, Marginal* m, bint learning, double leaning) noexcept nogil:
    clear(m.now.steps, m.rows * m.count)
    evaluate(c, m, &m.now, m.factor if learning else NULL)
    if learning:
        learn_curvatures(c, m.factor)
    factorise_information(c, m, leaning)
    whiten(m, m.now.slopes)


cdef inline double _choose_term(Chain* c, Term* t, double blank) noexcept nogil:
    # Select a term, favouring those with direct effects, and return the prior chance of its having any given that
    # choice. Or select none, with the weight `blank`, and return -1.
    cdef Py_ssize_t term
    cdef double* weights = c.work
    for term in range(c.terms):
        weights[term] = 1.0 if c.term_rates[term] > 0 else _idle_weight(c, term)
    cdef double mass = total(weights, c.terms)
    if uniform(c.rng) * (mass + blank) < blank:
        return -1
    select_term(c, t, draw_index(c.rng, weights, c.terms, mass))
    cdef double others = blank + mass - weights[t.index], idle = _idle_weight(c, t.index)
    cdef double acting = chance_of_acting(c.term_rates, c.terms, t.index, c.settings.direct_rarity)
    return given_visit(acting, idle * (others + 1) / (others + idle))


cdef inline double _idle_weight(const Chain* c, Py_ssize_t term) noexcept nogil:
    return c.attention[term] * min(0.25, 8.0 / c.terms)


cdef inline void _lay_out(const Chain* c, Marginal* m, const Term* t, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i, a, own = m.own_covariates
    m.covariates, m.rows = own + width, m.own_rows + 2 * width
    for i in range(c.samples):
        for a in range(own):
            m.x[i * m.covariates + a] = c.regressors[i * c.regressor_count + regressor_of(c, a)]
        for a in range(width):
            m.x[i * m.covariates + own + a] = c.design[i * c.covariates + c.term_starts[t.index] + a]
    convert(m.narrow_x, m.x, c.samples * m.covariates)


cdef inline void _commit(Chain* c, const Marginal* m) noexcept nogil:
    cdef Py_ssize_t a, j, taxa = c.taxa
    for j in range(taxa):
        c.noise_precisions[j] *= vector_exp(m.now.steps[j])
    for a in range(m.own_covariates):
        add_scaled(c.coefficients + regressor_of(c, a) * c.columns, 1, m.now.steps + (1 + 2 * a) * taxa, 2 * taxa)
    subtract_fitted(c, 0, 2 * taxa, m.x, m.covariates, m.covariates, m.now.steps + taxa, 2 * taxa)
