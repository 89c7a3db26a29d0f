# The latent values of each cell, in two halves that open a sweep and build its weights and residuals from the state.
#
# A zero says that the rate is below the first arrival of a unit Poisson process. The log of that arrival is the
# zero's ceiling. Given it, presence and the log rate can be integrated out, and then drawn exactly.

from libc.math cimport sqrt
from libc.stdint cimport uint64_t

from batched cimport product
from gaussian cimport normal_below, normal_quantile, normal_tail
from logistic_normal_chain cimport Chain, absent
from variates cimport bitgen_t
from vector cimport add_scaled, from_bits, vector_exp, vector_log

cdef enum:
    CHUNK = 256


cdef struct Cells:
    # A run of cells, gathered so that loops over them vectorise.
    Py_ssize_t[CHUNK] places, own_places  # among samples x columns, and among samples x taxa
    double[CHUNK] log_rate, mean, residual, precision, root
    double[CHUNK] predictor, tail  # of presence, and the probability of its less likely outcome
    double[CHUNK] first, second, third
    double[3][CHUNK] uniforms


cdef inline void open_cells(Chain* c) noexcept nogil:
    # Draw each count's log rate and each zero's ceiling. Until `close_cells`, the weights of abundance hold their
    # square roots, and a zero's log rate holds its ceiling.
    cdef Cells cells
    cdef Py_ssize_t start = 0, size
    _predict(c)
    while start < c.samples * c.taxa:
        size = _chunk_size(c, start)
        _gather_open(c, &cells, start, size)
        _fill_uniforms(c.rng, &cells, 2 if start < c.nonzero else 1, size)
        if start < c.nonzero:
            _draw_counted(&cells, c.counts + start, c.log_counts + start, size)
        else:
            _draw_ceilings(&cells, size)
        _scatter_open(c, &cells, size)
        start += size


cdef inline void close_cells(Chain* c) noexcept nogil:
    # Draw each zero's presence and log rate, and every cell's probit noise. An absent cell gets no weight.
    cdef Cells cells
    cdef Py_ssize_t start = 0, size
    while start < c.samples * c.taxa:
        size = _chunk_size(c, start)
        _gather_close(c, &cells, start, size)
        _fill_uniforms(c.rng, &cells, 1 if start < c.nonzero else 3, size)
        if start >= c.nonzero:
            _draw_zeros(&cells, size)
        _draw_presence_noise(&cells, size)
        _scatter_close(c, &cells, start, size)
        start += size


cdef inline Py_ssize_t _chunk_size(const Chain* c, Py_ssize_t start) noexcept nogil:
    # A chunk holds counts alone or zeros alone.
    return min(<Py_ssize_t> CHUNK, (c.nonzero if start < c.nonzero else c.samples * c.taxa) - start)


cdef inline void _predict(Chain* c) noexcept nogil:
    # Residuals as if every latent value were 0, which is final for the community's columns.
    cdef Py_ssize_t i, k, subject, member, columns = c.columns
    product(c.residuals, columns, 0, -1, c.regressors, c.regressor_count, b"N", c.coefficients, columns, b"N",
            c.samples, c.regressor_count, columns)
    product(c.residuals, columns, 1, -1, c.design, c.covariates, b"N", c.effects, columns, b"N",
            c.samples, c.covariates, columns)
    for subject in range(c.subject_starts[c.groupings]):
        for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
            add_scaled(c.residuals + c.members[member] * columns, -1, c.subject_effects + subject * columns, columns)
    for i in range(c.samples):
        for k in range(c.factors):
            c.weights[i * columns + 2 * c.taxa + k] = c.sample_precisions[c.samples + i]


cdef inline void _gather_open(const Chain* c, Cells* cells, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k, i, j
    cdef const int* places = c.cells + 2 * start
    for k in range(size):
        i, j = places[2 * k], places[2 * k + 1]
        cells.own_places[k], cells.places[k] = i * c.taxa + j, i * c.columns + j
        cells.log_rate[k] = c.log_rates[i * c.taxa + j]
        cells.mean[k] = c.offsets[i] - c.residuals[i * c.columns + j]
        cells.precision[k] = c.sample_precisions[i] * c.noise_precisions[j]


cdef inline void _scatter_open(Chain* c, Cells* cells, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    cdef double* log_rates = c.log_rates
    cdef double* residuals = c.residuals
    cdef double* weights = c.weights
    for k in range(size):
        cells.root[k], cells.residual[k] = sqrt(cells.precision[k]), cells.log_rate[k] - cells.mean[k]
    for k in range(size):
        log_rates[cells.own_places[k]] = cells.log_rate[k]
        weights[cells.places[k]], residuals[cells.places[k]] = cells.root[k], cells.residual[k]


cdef inline void _gather_close(const Chain* c, Cells* cells, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k, i, j, place
    cdef const int* places = c.cells + 2 * start
    for k in range(size):
        i, j = places[2 * k], places[2 * k + 1]
        cells.own_places[k], place = i * c.taxa + j, i * c.columns + j
        cells.places[k], cells.log_rate[k], cells.root[k] = place, c.log_rates[i * c.taxa + j], c.weights[place]
        cells.residual[k], cells.predictor[k] = c.residuals[place], -c.residuals[place + c.taxa]
    for k in range(size):
        cells.tail[k] = normal_tail(cells.predictor[k])


cdef inline void _scatter_close(Chain* c, const Cells* cells, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k, taxa = c.taxa
    cdef double* log_rates = c.log_rates
    cdef double* residuals = c.residuals
    cdef double* weights = c.weights
    for k in range(size):
        weights[cells.places[k]], residuals[cells.places[k] + taxa] = cells.precision[k], cells.first[k]
    for k in range(size if start >= c.nonzero else 0):
        log_rates[cells.own_places[k]], residuals[cells.places[k]] = cells.log_rate[k], cells.residual[k]


cdef inline void _fill_uniforms(bitgen_t* rng, Cells* cells, Py_ssize_t rows, Py_ssize_t size) noexcept nogil:
    # Two from each word, strictly inside (0, 1): the generator is a large part of a sweep's cost.
    cdef uint64_t[CHUNK] words
    cdef uint64_t one = 0x3FF0000000080000ULL
    cdef Py_ssize_t row, k, half = (size + 1) >> 1
    for row in range(rows):
        for k in range(half):
            words[k] = rng.next_uint64(rng.state)
        for k in range(half):
            cells.uniforms[row][2 * k] = from_bits(one | ((words[k] >> 32) << 20)) - 1
            cells.uniforms[row][2 * k + 1] = from_bits(one | ((words[k] << 32) >> 12)) - 1


cdef inline double _rate(double log_rate) noexcept nogil:
    return vector_exp(log_rate if log_rate < 700.0 else 700.0)


cdef inline void _draw_counted(Cells* cells, const double* y, const double* log_y, Py_ssize_t size) noexcept nogil:
    # Metropolis-Hastings for the log rate of a count, from a logistic proposal at its conditional mode.
    cdef Py_ssize_t k, _
    cdef double z, old, rate, curvature, u, distance, fall, gain
    for k in range(size):
        cells.first[k] = (y[k] * log_y[k] + cells.precision[k] * cells.mean[k]) / (y[k] + cells.precision[k])
    for _ in range(2):
        for k in range(size):
            z = cells.first[k]
            rate = _rate(z)
            curvature = 1 / (rate + cells.precision[k])
            cells.first[k] = z + (y[k] - rate - cells.precision[k] * (z - cells.mean[k])) * curvature
            cells.second[k] = curvature
    for k in range(size):
        u = cells.uniforms[1][k]
        cells.second[k] = 0.6 * sqrt(cells.second[k])
        cells.third[k] = cells.first[k] + cells.second[k] * vector_log(u / (1 - u))
    for k in range(size):
        # The log of the uniform that decides, times the proposal's density at the new point over that at the old.
        u = cells.uniforms[1][k]
        distance = (cells.log_rate[k] - cells.first[k]) / cells.second[k]
        distance = distance if distance > 0 else -distance
        fall = 1 + vector_exp(-distance)
        cells.first[k] = distance + vector_log(cells.uniforms[0][k] * u * (1 - u) * fall * fall)
    for k in range(size):
        z, old = cells.third[k], cells.log_rate[k]
        gain = (z - old) * (y[k] - cells.precision[k] * (0.5 * (z + old) - cells.mean[k])) - (_rate(z) - _rate(old))
        cells.log_rate[k] = z if gain > cells.first[k] else old


cdef inline void _draw_ceilings(Cells* cells, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        cells.first[k] = _rate(cells.log_rate[k]) - vector_log(cells.uniforms[0][k])
    for k in range(size):
        cells.log_rate[k] = vector_log(cells.first[k])


cdef inline void _draw_zeros(Cells* cells, Py_ssize_t size) noexcept nogil:
    # Gibbs: presence with the log rate integrated out, then the log rate below its ceiling.
    cdef Py_ssize_t k
    cdef double present, missing, residual
    for k in range(size):
        cells.first[k] = normal_below(cells.residual[k] * cells.root[k])
    for k in range(size):
        cells.second[k] = normal_quantile(_at_least_tiny(cells.uniforms[1][k] * cells.first[k]))
    for k in range(size):
        residual = cells.second[k] / cells.root[k]
        residual = residual if residual < cells.residual[k] else cells.residual[k]
        present = cells.first[k] * (cells.tail[k] if cells.predictor[k] < 0 else 1 - cells.tail[k])
        missing = 1 - cells.tail[k] if cells.predictor[k] < 0 else cells.tail[k]
        cells.log_rate[k] += residual - cells.residual[k]
        cells.log_rate[k] = cells.log_rate[k] if cells.uniforms[2][k] * (present + missing) < present else absent()
        cells.residual[k] = residual


cdef inline double _at_least_tiny(double p) noexcept nogil:
    return p if p > 1e-307 else 1e-307


cdef inline void _draw_presence_noise(Cells* cells, Py_ssize_t size) noexcept nogil:
    # Gibbs: the probit's noise given presence, into `first`.
    cdef Py_ssize_t k
    cdef double sign, bound, noise
    for k in range(size):
        sign = 1.0 if cells.log_rate[k] > absent() else -1.0
        bound = sign * cells.predictor[k]
        noise = normal_quantile(_at_least_tiny(
            cells.uniforms[0][k] * (cells.tail[k] if bound < 0 else 1 - cells.tail[k])
        ))
        cells.first[k] = -sign * (noise if noise < bound else bound)
        cells.precision[k] = cells.root[k] * cells.root[k] if sign > 0 else 0.0
