# A Langevin step for the mean presence coefficients of depth and of the factors, on the density of
# logistic_normal_density.pxd. Each taxon follows the means as far as its prior outweighs its data.

from batched cimport clear, copy, subtract_products
from logistic_normal_chain cimport MOST_FACTORS, Chain
from logistic_normal_density cimport Marginal, Point, start_proposal, tie_of
from logistic_normal_hamiltonian cimport decide
from logistic_normal_metric cimport entry, propose
from triangular cimport cholesky, solve_lower, solve_upper
from variates cimport normal
from vector cimport add_scaled, dot, multiply, total


cdef inline void move_presence_means(Chain* c, Marginal* m) noexcept nogil:
    cdef double[(MOST_FACTORS + 1) * (MOST_FACTORS + 1)] factor
    cdef double[MOST_FACTORS + 1] momentum, slope, step, old
    cdef Py_ssize_t a, size = m.own_covariates - 1, length = m.own_rows * c.taxa
    cdef double* means = c.means + c.regressor_count + c.standing
    cdef double* step_size = c.step_sizes + c.taxa + c.samples
    if not _find_directions(c, m, factor):
        return
    cdef double gain = -_weigh_means(c, m, &m.now, factor, slope)
    for a in range(size):
        momentum[a] = normal(c.rng)
        gain += 0.5 * momentum[a] ** 2
        momentum[a] += 0.5 * step_size[0] * slope[a]
        step[a], old[a] = step_size[0] * momentum[a], means[a]
    solve_upper(factor, size, size, step)
    start_proposal(m)
    clear(m.work, length)
    for a in range(size):
        means[a] += step[a]
        add_scaled(m.work, step[a], m.directions + a * length, length)
    propose(c, m, m.work)
    gain += _weigh_means(c, m, &m.proposed, factor, slope)
    for a in range(size):
        gain -= 0.5 * (momentum[a] + 0.5 * step_size[0] * slope[a]) ** 2
    if decide(c, gain, step_size, 1.4):
        m.now, m.proposed = m.proposed, m.now
    else:
        copy(means, &old[0], size)


cdef inline bint _find_directions(const Chain* c, Marginal* m, double* factor) noexcept nogil:
    # Fill `directions`, and factorise the information about the means when taxa follow them so.
    cdef Py_ssize_t a, b, j, row, first, place, taxa = c.taxa, size = m.own_covariates - 1
    cdef double* direction
    cdef double* rows
    cdef const double* other
    for a in range(size):
        direction, place = m.directions + a * m.own_rows * taxa, c.regressor_count + c.standing + a
        first = 3 + 2 * a
        rows = direction + first * taxa
        clear(direction, m.own_rows * taxa)
        for j in range(taxa):
            rows[j], rows[taxa + j] = -tie_of(c, 1 + a) / c.variances[place], 1 / c.variances[place]
        for row in range(first, m.own_rows):  # a forward solve that skips the leading zeros
            subtract_products(direction + row * taxa, entry(m, row, first), rows, row - first, taxa, taxa)
            multiply(direction + row * taxa, direction + row * taxa, entry(m, row, row), taxa)
        for b in range(a + 1):
            other = m.directions + (b * m.own_rows + first) * taxa
            factor[a * size + b] = -dot(rows, other, (m.own_rows - first) * taxa)
        factor[a * size + a] += taxa / c.variances[place] + 1 / c.mean_priors[2 * place + 1]
    return cholesky(factor, size, size)


cdef inline double _total_deviation(const Chain* c, const double* values, Py_ssize_t mean) noexcept nogil:
    # Of presence coefficients from what their abundance coefficients imply, over its variance.
    cdef double variance = c.variances[c.regressor_count + c.standing + mean]
    return (total(values + c.taxa, c.taxa) - tie_of(c, 1 + mean) * total(values, c.taxa)) / variance


cdef inline double _weigh_means(
    const Chain* c, const Marginal* m, const Point* point, const double* factor, double* slope
) noexcept nogil:
    # Return the log density of all taxa and of the means, and put its slope, whitened, in `slope`.
    cdef Py_ssize_t a, place, size = m.own_covariates - 1, length = m.own_rows * c.taxa
    cdef double distance, density = total(point.densities, c.taxa)
    for a in range(size):
        place = c.regressor_count + c.standing + a
        distance = c.means[place] - c.mean_priors[2 * place]
        density -= 0.5 * distance * distance / c.mean_priors[2 * place + 1]
        slope[a] = (
            dot(m.directions + a * length, point.slopes, length) - distance / c.mean_priors[2 * place + 1]
            + _total_deviation(c, c.coefficients + (c.standing + a) * c.columns, a)
            + _total_deviation(c, point.steps + (3 + 2 * a) * c.taxa, a)
            - c.taxa * c.means[place] / c.variances[place]
        )
    solve_lower(factor, size, size, slope)
    return density
