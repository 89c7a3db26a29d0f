# Approximate information about the coordinates of logistic_normal_density.pxd. It shapes proposals only.
#
# Warm-up learns how much an average count and an average zero of each taxon say about its noise, abundance and
# presence. Those weights give a matrix that does not depend on the coordinates that move.

from batched cimport (
    PLAIN, TURNED, add_product, batch_cholesky, batch_solve_lower, batch_solve_upper, clear, copy, packed,
    subtract_products,
)
from logistic_normal_chain cimport Chain, learning_rate, loadings
from logistic_normal_density cimport Marginal, evaluate, regressor_of, tie_of
from logistic_normal_products cimport cell_product, multiply_pairs, sum_over_samples
from vector cimport add_scaled, cloned, multiply, total


cdef inline void learn_curvatures(Chain* c, const double* sums) noexcept nogil:
    cdef Py_ssize_t pair, j, taxa = c.taxa
    cdef double* of_counts
    cdef double* of_zeros
    cdef double seen, rate = learning_rate(c)
    for pair in range(6):
        of_counts, of_zeros = c.curvatures + pair * taxa, c.curvatures + (6 + pair) * taxa
        for j in range(taxa):
            seen = sums[pair * taxa + j]
            of_counts[j] += rate * (seen / max(c.seen_counts[j], 1.0) - of_counts[j])
            of_zeros[j] += rate * (
                (sums[(6 + pair) * taxa + j] - seen) / max(c.samples - c.seen_counts[j], 1.0) - of_zeros[j]
            )


cdef inline void factorise_information(Chain* c, Marginal* m, double leaning) noexcept nogil:
    # Leave in `factor` the Cholesky factor of the own coordinates, and in the term's rows what remains of theirs.
    cdef Py_ssize_t row, other, count = m.count
    if m.by_sample:
        _weigh_samples(c, m)
    else:
        _weigh_taxa(c, m, leaning)
        _add_priors(c, m)
    batch_cholesky(m.factor, m.own_rows, count, count)
    for row in range(m.own_rows, m.rows):
        batch_solve_lower(m.factor, m.own_rows, count, count, entry(m, row, 0))
        for other in range(m.own_rows, row + 1):
            subtract_products(entry(m, row, other), entry(m, row, 0), entry(m, other, 0), m.own_rows, count, count)


cdef inline void whiten(const Marginal* m, double* slopes) noexcept nogil:
    # Own slopes become inv(factor) @ slopes, and the term's become those along its sheared effects.
    cdef Py_ssize_t row
    batch_solve_lower(m.factor, m.own_rows, m.count, m.count, slopes)
    for row in range(m.own_rows, m.rows):
        subtract_products(slopes + row * m.count, entry(m, row, 0), slopes, m.own_rows, m.count, m.count)


cdef inline cloned propose(Chain* c, Marginal* m, double* whitened) noexcept nogil:
    # Add a whitened step, which is overwritten, to the proposal's own coordinates, and evaluate it.
    batch_solve_upper(m.factor, m.own_rows, m.count, m.count, whitened)
    add_scaled(m.proposed.steps, 1, whitened, m.own_rows * m.count)
    evaluate(c, m, &m.proposed, NULL)
    whiten(m, m.proposed.slopes)


cdef inline double* entry(const Marginal* m, Py_ssize_t row, Py_ssize_t other) noexcept nogil:
    return m.factor + packed(row, other) * m.count


cdef inline void _weigh_taxa(Chain* c, Marginal* m, double leaning) noexcept nogil:
    cdef Py_ssize_t i, j, row, other, pair, taxa = c.taxa, pairs = packed(m.covariates, 0)
    cdef const double* of_counts
    cdef const double* over_counts
    cdef double* out
    cdef double over_all
    _lean_on_rarer_cells(c, leaning, c.work)
    multiply_pairs(c, m.x, m.covariates, m.covariates)
    sum_over_samples(c, c.gram, c.pairs, pairs, pairs, c.seen, taxa, taxa)
    for i in range(1, c.samples):
        add_scaled(c.pairs, 1, c.pairs + i * pairs, pairs)
    for row in range(m.rows):
        for other in range(row + 1):
            # Noise goes with the intercept.
            pair, out = packed(max(row - 1, 0) // 2, max(other - 1, 0) // 2), entry(m, row, other)
            over_counts, over_all = c.gram + pair * taxa, c.pairs[pair]
            of_counts = c.work + packed(_kind(row), _kind(other)) * taxa
            for j in range(taxa):
                out[j] = of_counts[j] * over_counts[j] + of_counts[6 * taxa + j] * (over_all - over_counts[j])


cdef inline void _lean_on_rarer_cells(const Chain* c, double share, double* weights) noexcept nogil:
    # In a group where a taxon is always seen, or never, its presence is hardly known. So give a share of the
    # information about it to whichever are fewer, counts or zeros: they lie where the other kind is informative too.
    cdef Py_ssize_t j, pair, taxa = c.taxa
    cdef double seen, unseen
    copy(weights, c.curvatures, 12 * taxa)
    for j in range(taxa):
        seen, unseen = c.seen_counts[j], c.samples - c.seen_counts[j]
        if 0 < seen <= unseen:
            for pair in range(6):
                weights[pair * taxa + j] += share * weights[(6 + pair) * taxa + j] * unseen / seen
                weights[(6 + pair) * taxa + j] *= 1 - share
        elif 0 < unseen < seen:
            weights[11 * taxa + j] += share * weights[5 * taxa + j] * seen / unseen
            for pair in range(3, 6):
                weights[pair * taxa + j] *= 1 - share


cdef inline void _weigh_samples(Chain* c, Marginal* m) noexcept nogil:
    cdef Py_ssize_t kind, a, b, i, n = c.samples, taxa = c.taxa, pairs = packed(m.rows, 0)
    cdef double* pulls = c.work
    cdef double* out
    cdef const double* weights
    for kind in range(2):  # of counts into `gram`, and of zeros into `pairs`
        weights, out = c.curvatures + 6 * kind * taxa, c.pairs if kind else c.gram
        copy(out, weights, taxa)
        for a in range(1, m.rows):
            clear(pulls, 3 * taxa)
            for b in range(3):
                add_product(pulls + b * taxa, 1, weights + packed(b, 1) * taxa, loadings(c, a - 1), taxa)
                add_product(pulls + b * taxa, 1, weights + packed(b, 2) * taxa, loadings(c, a - 1) + taxa, taxa)
            copy(out + packed(a, 0) * taxa, pulls, taxa)
            for b in range(1, a + 1):
                multiply(out + packed(a, b) * taxa, pulls + taxa, loadings(c, b - 1), taxa)
                add_product(out + packed(a, b) * taxa, 1, pulls + 2 * taxa, loadings(c, b - 1) + taxa, taxa)
    add_scaled(c.gram, -1, c.pairs, pairs * taxa)
    cell_product(c, m.factor, n, 1, c.gram, taxa, PLAIN, c.seen, taxa, TURNED, pairs, taxa, n)
    for a in range(m.rows):
        for b in range(a + 1):
            _add(m, a, b, total(c.pairs + packed(a, b) * taxa, taxa))
        for i in range(n if a else 0):
            entry(m, a, a)[i] += c.weights[i * c.columns + 2 * taxa + a - 1]
    _add(m, 0, 0, 0.5 * c.settings.sample_freedom)


cdef inline Py_ssize_t _kind(Py_ssize_t row) noexcept nogil:
    # 0 for noise, 1 for abundance, 2 for presence.
    return 2 - row % 2 if row else 0


cdef inline void _add_priors(const Chain* c, Marginal* m) noexcept nogil:
    cdef Py_ssize_t a, row
    cdef double tie, second
    _add(m, 0, 0, c.settings.noise_shape)
    for a in range(m.own_covariates):
        row, tie, second = 1 + 2 * a, tie_of(c, a), 1 / c.variances[c.regressor_count + regressor_of(c, a)]
        _add(m, row, row, 1 / c.variances[regressor_of(c, a)] + tie * tie * second)
        _add(m, row + 1, row, -tie * second)
        _add(m, row + 1, row + 1, second)


cdef inline void _add(Marginal* m, Py_ssize_t row, Py_ssize_t other, double value) noexcept nogil:
    cdef double* out = entry(m, row, other)
    cdef Py_ssize_t j
    for j in range(m.count):
        out[j] += value
