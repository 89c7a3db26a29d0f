# The log posterior density of each taxon or of each sample, and its slopes, between the two halves of
# logistic_normal_cells.pxd. Each array has a row for each coordinate, and a column for each taxon or sample.
#
# A taxon's coordinates are its log noise precision, and then for each covariate its coefficients in abundance and in
# presence. The covariates are the intercept, log depth and the factors, which make its `own` coordinates, and then
# those of one term. A sample's coordinates, all its own, are its log noise precision, its factors and its scale.

from batched cimport PLAIN, TURNED, add_product, clear, copy, packed
from logistic_normal_cells cimport (
    CHUNK, Probit, Strip, chance_of_no_reads, chunk_count, chunk_size, conditional_deviation, first_strip, next_strip,
    weigh_probit,
)
from logistic_normal_chain cimport Chain, first_factor
from single cimport HALF, ONE, ZERO, exp_less, single_log
from thin cimport add_thin_product
from vector cimport add_scaled, cloned, convert, multiply, total, vector_exp


cdef struct Point:
    double* steps  # from the state
    double* slopes  # whitened by logistic_normal_metric.pxd before a move uses them
    double* densities  # up to a constant, and without the prior of the term's effects


cdef struct Marginal:
    bint by_sample
    Py_ssize_t count, own_rows, rows
    Py_ssize_t own_covariates, covariates  # of a taxon
    double* x  # samples x those covariates
    float* narrow_x  # the same, or for samples the loadings
    Point now, proposed
    double* factor  # a batch of approximate information matrices (see logistic_normal_metric.pxd)
    double* step_sizes  # in the state
    # Scratch
    double* momenta
    double* gains
    double* work
    double* directions  # for each presence mean, how each taxon's own coordinates follow it, whitened
    float* sums


cdef inline Py_ssize_t regressor_of(const Chain* c, Py_ssize_t covariate) noexcept nogil:
    return c.standing + covariate - 1 if covariate else 0


cdef inline double tie_of(const Chain* c, Py_ssize_t covariate) noexcept nogil:
    return c.settings.tie if regressor_of(c, covariate) >= first_factor(c) else 0.0


cdef inline cloned evaluate(Chain* c, Marginal* m, Point* point, double* curvatures) noexcept nogil:
    # Unless `curvatures` is NULL, fill it with each taxon's sums of products of its cells' three slopes.
    if m.by_sample:
        _evaluate_samples(c, m, point)
    else:
        _evaluate_taxa(c, m, point, curvatures)


cdef inline void _evaluate_samples(Chain* c, Marginal* m, Point* point) noexcept nogil:
    cdef Py_ssize_t i, a, line, n = c.samples, taxa = c.taxa, size = c.factors + 1
    cdef double residual, weight, shape = 0.5 * c.settings.sample_freedom
    cdef float* steps = c.narrow
    for i in range(n):
        c.work[i] = c.sample_precisions[i] * vector_exp(min(point.steps[i], 30.0))
        point.densities[i], point.slopes[i] = shape * (point.steps[i] - c.work[i]), shape * (1 - c.work[i])
        for a in range(size):
            weight = c.weights[i * c.columns + 2 * taxa + a]
            residual = c.residuals[i * c.columns + 2 * taxa + a] + point.steps[(1 + a) * n + i]
            point.slopes[(1 + a) * n + i] = -weight * residual
            point.densities[i] -= 0.5 * weight * residual * residual
    cdef Strip strip = first_strip(c, c.work, c.noise_precisions)
    convert(steps, point.steps + n, size * n)
    clear(m.sums, size * n)
    while next_strip(c, &strip):
        for line in range(2 if point != &m.now else 0):
            add_thin_product(strip.probits if line else strip.means, taxa, 1, steps + strip.first, n, TURNED,
                             m.narrow_x + line * taxa, c.columns, PLAIN, strip.rows, size, taxa)
        _differentiate(c, &strip)
        for line in range(2):
            add_thin_product(m.sums + strip.first, n, 1, m.narrow_x + line * taxa, c.columns, PLAIN,
                             strip.probits if line else strip.means, taxa, TURNED, size, taxa, strip.rows)
        for i in range(strip.rows):
            point.slopes[strip.first + i] += total(strip.precisions + i * taxa, taxa)
            point.densities[strip.first + i] += total(strip.spare + i * taxa, taxa)
    add_scaled(point.slopes + n, 1, m.sums, size * n)


cdef inline void _evaluate_taxa(Chain* c, Marginal* m, Point* point, double* curvatures) noexcept nogil:
    cdef Py_ssize_t j, line, taxa = c.taxa, size = m.covariates
    cdef float* steps = c.narrow
    cdef const float* x
    cdef float* sums = m.sums
    for j in range(taxa):
        c.work[j] = c.noise_precisions[j] * vector_exp(min(point.steps[j], 30.0))
    cdef Strip strip = first_strip(c, c.sample_precisions, c.work)
    _weigh_priors(c, m, point, c.work)
    convert(steps, point.steps + taxa, 2 * size * taxa)
    clear(sums, m.rows * taxa)
    if curvatures != NULL:
        clear(curvatures, 12 * taxa)
    while next_strip(c, &strip):
        x = m.narrow_x + strip.first * size
        for line in range(2 if point != &m.now else 0):
            add_thin_product(strip.probits if line else strip.means, taxa, 1, x, size, PLAIN,
                             steps + line * taxa, 2 * taxa, PLAIN, strip.rows, size, taxa)
        _differentiate(c, &strip)
        for line in range(2):
            add_thin_product(sums + (1 + line) * taxa, 2 * taxa, 1, x, size, TURNED,
                             strip.probits if line else strip.means, taxa, PLAIN, size, strip.rows, taxa)
        for j in range(strip.rows):
            add_scaled(sums, 1, strip.precisions + j * taxa, taxa)
            add_scaled(point.densities, 1, strip.spare + j * taxa, taxa)
        if curvatures != NULL:
            _add_outer_products(c, m, &strip, curvatures)
    add_scaled(point.slopes, 1, sums, m.rows * taxa)


cdef inline cloned _differentiate(const Chain* c, const Strip* strip) noexcept nogil:
    cdef Py_ssize_t chunk
    for chunk in range(chunk_count(c, strip)):
        _differentiate_chunk(c, strip, chunk * CHUNK)


cdef inline void _differentiate_chunk(const Chain* c, const Strip* strip, Py_ssize_t start) noexcept nogil:
    # Replace each cell's mean, probit and precision by the slope along it, or its log, of the log density of the count
    # and of the log rate in standard form. That density goes to `spare`.
    cdef Py_ssize_t k, size = chunk_size(c, strip, start), place = strip.first * c.taxa + start
    cdef const float* y = c.counts + place
    cdef const float* latents = c.latents + place
    cdef float* mean = strip.means + start
    cdef float* probit = strip.probits + start
    cdef float* precision = strip.precisions + start
    cdef float* density = strip.spare + start
    cdef float[CHUNK] share, noise, excess, rise, pull, chance
    cdef float deviation, unseen, inverse, residual, force
    cdef Probit presence
    weigh_probit(&presence, probit, size)
    for k in range(size):
        deviation = conditional_deviation(y[k], precision[k])
        share[k], noise[k] = precision[k] * deviation * deviation, deviation * latents[k]
        excess[k] = share[k] * mean[k] + noise[k]
    for k in range(size):
        rise[k] = exp_less(excess[k], 1)
    for k in range(size):
        pull[k] = chance_of_no_reads(ONE + rise[k])
    for k in range(size):
        unseen = presence.success[k] * pull[k]
        chance[k] = presence.success[k] if y[k] > ZERO else presence.failure[k] + unseen
        inverse = ONE / chance[k]
        probit[k] = presence.density[k] * inverse * (ONE if y[k] > ZERO else pull[k] - ONE)
        pull[k] = -(y[k] * rise[k] if y[k] > ZERO else unseen * inverse * (ONE + rise[k]))
    for k in range(size):
        chance[k] = HALF * single_log(chance[k] * chance[k] * share[k])
    for k in range(size):
        residual = excess[k] - mean[k]
        force = precision[k] * residual
        density[k] = chance[k] + y[k] * (excess[k] - rise[k]) - HALF * force * residual
        precision[k] = (pull[k] - force) * share[k] * ((ONE - share[k]) * mean[k] - HALF * noise[k]) + HALF * (
            ONE - share[k] - force * residual
        )
        mean[k] = force + share[k] * (pull[k] - force)


cdef inline void _weigh_priors(const Chain* c, const Marginal* m, Point* point, const double* noise) noexcept nogil:
    cdef Py_ssize_t a, j, place, taxa = c.taxa
    cdef double* densities = point.densities
    cdef double* slopes = point.slopes
    cdef const double* steps = point.steps
    cdef const double* values
    cdef double first, second, tie, first_mean, second_mean, first_precision, second_precision
    cdef double shape = c.settings.noise_shape, scale = c.noise_scale[0]
    for j in range(taxa):
        densities[j], slopes[j] = shape * steps[j] - scale * noise[j], shape - scale * noise[j]
    slopes, steps = slopes + taxa, steps + taxa
    for a in range(m.own_covariates):
        place, tie = regressor_of(c, a), tie_of(c, a)
        values, first_mean, first_precision = c.coefficients + place * c.columns, c.means[place], 1 / c.variances[place]
        second_mean, second_precision = c.means[c.regressor_count + place], 1 / c.variances[c.regressor_count + place]
        for j in range(taxa):
            first = values[j] + steps[j]
            second = values[taxa + j] + steps[taxa + j] - tie * first - second_mean
            slopes[taxa + j] = -second * second_precision
            slopes[j] = (first_mean - first) * first_precision + tie * second * second_precision
        for j in range(taxa):
            first = values[j] + steps[j] - first_mean
            densities[j] -= 0.5 * (first * first * first_precision + slopes[taxa + j] ** 2 / second_precision)
        slopes, steps = slopes + 2 * taxa, steps + 2 * taxa
    clear(slopes, (m.rows - m.own_rows) * taxa)


cdef inline void _add_outer_products(Chain* c, const Marginal* m, const Strip* strip, double* out) noexcept nogil:
    # 2 x 6 x taxa: over the counts and over all cells, for each pair of noise, abundance and presence.
    cdef Py_ssize_t row, a, b, taxa = c.taxa
    cdef const float* slopes[3]
    cdef float* sums = m.sums + m.rows * taxa
    cdef float* seen_slopes = sums + 12 * taxa
    clear(sums, 12 * taxa)
    for row in range(strip.rows):
        slopes[0], slopes[1], slopes[2] = (
            strip.precisions + row * taxa, strip.means + row * taxa, strip.probits + row * taxa
        )
        for a in range(3):
            multiply(seen_slopes, slopes[a], c.seen + (strip.first + row) * taxa, taxa)
            for b in range(a + 1):
                add_product(sums + packed(a, b) * taxa, 1, seen_slopes, slopes[b], taxa)
                add_product(sums + (6 + packed(a, b)) * taxa, 1, slopes[a], slopes[b], taxa)
    add_scaled(out, 1, sums, 12 * taxa)


cdef inline void start_proposal(Marginal* m) noexcept nogil:
    copy(m.proposed.steps, m.now.steps, m.rows * m.count)


cdef inline void take_proposal(Marginal* m, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t place
    m.now.densities[column] = m.proposed.densities[column]
    for place in range(m.rows):
        m.now.steps[place * m.count + column] = m.proposed.steps[place * m.count + column]
        m.now.slopes[place * m.count + column] = m.proposed.slopes[place * m.count + column]
