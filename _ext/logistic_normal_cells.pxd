# The latent values of each cell, in two halves that open a sweep and build its weights and residuals from the state.
#
# A log rate is kept as its excess over the log of the count (of 1 for a zero), which stays precise for any count.
# Between the halves presence is integrated out, the residuals of taxa hold minus their fitted values, and `latents`
# holds each excess in standard form: less its approximate conditional mean, over its standard deviation. A low
# count's log rate then follows the coefficients when they move, and a high count's stays where it is.

from batched cimport clear, copy
from gaussian cimport normal_density, normal_quantile, normal_tail
from logistic_normal_chain cimport Chain, acts
from logistic_normal_products cimport subtract_fitted
from single cimport HALF, ONE, ZERO, at_least, exp_less, fabsf, fill_uniforms, single_exp, single_log, sqrtf
from vector cimport add_scaled, convert

cdef enum:
    ABSENT = -1000  # the excess of a taxon that is not there
    CHUNK = 256  # cells that go through a series of short loops together, which is faster than one long loop


cdef struct Strip:
    # Some consecutive samples, with their cells side by side.
    Py_ssize_t first, rows
    const double* sample_precisions
    float* means  # of the excess
    float* probits
    float* precisions
    float* spare


cdef struct Probit:
    float[CHUNK] density, success, failure


cdef struct Draws:
    float[CHUNK] first, second  # uniforms
    float[CHUNK] old, rise  # the present excess, and its exp less 1
    float[CHUNK] excess, noise  # drawn for a count, and for a zero


cdef inline void open_cells(Chain* c) noexcept nogil:
    cdef Strip strip = first_strip(c, c.sample_precisions, c.noise_precisions)
    cdef Py_ssize_t chunk
    _predict(c)
    while next_strip(c, &strip):
        for chunk in range(chunk_count(c, &strip)):
            _draw_log_rates(c, &strip, chunk * CHUNK)


cdef inline void close_cells(Chain* c) noexcept nogil:
    cdef Strip strip = first_strip(c, c.sample_precisions, c.noise_precisions)
    cdef Py_ssize_t chunk, row, place, taxa = c.taxa
    while next_strip(c, &strip):
        for chunk in range(chunk_count(c, &strip)):
            _draw_presence(c, &strip, chunk * CHUNK)
        for row in range(strip.rows):
            place = (strip.first + row) * c.columns
            copy(c.residuals + place, strip.means + row * taxa, taxa)
            copy(c.residuals + place + taxa, strip.probits + row * taxa, taxa)
            copy(c.weights + place, strip.precisions + row * taxa, taxa)


cdef inline Strip first_strip(Chain* c, const double* sample_precisions, const double* noise_precisions) noexcept nogil:
    # An empty strip, for `next_strip` to move on from.
    cdef Py_ssize_t size = c.strip_rows * c.taxa
    convert(c.strips + 4 * size, noise_precisions, c.taxa)
    return Strip(0, 0, sample_precisions, c.strips, c.strips + size, c.strips + 2 * size, c.strips + 3 * size)


cdef inline bint next_strip(const Chain* c, Strip* strip) noexcept nogil:
    cdef Py_ssize_t row, j, taxa = c.taxa
    cdef const float* noise_precisions = c.strips + 4 * c.strip_rows * taxa
    cdef const float* residuals
    cdef float precision
    strip.first += strip.rows
    strip.rows = min(c.strip_rows, c.samples - strip.first)
    for row in range(strip.rows):
        residuals = c.residuals + (strip.first + row) * c.columns
        precision = <float> strip.sample_precisions[strip.first + row]
        for j in range(taxa):
            strip.means[row * taxa + j] = -residuals[j]
        for j in range(taxa):
            strip.probits[row * taxa + j] = -residuals[taxa + j]
        for j in range(taxa):
            strip.precisions[row * taxa + j] = precision * noise_precisions[j]
    return strip.rows > 0


cdef inline Py_ssize_t chunk_count(const Chain* c, const Strip* strip) noexcept nogil:
    return (strip.rows * c.taxa + CHUNK - 1) // CHUNK


cdef inline Py_ssize_t chunk_size(const Chain* c, const Strip* strip, Py_ssize_t start) noexcept nogil:
    return min(<Py_ssize_t> CHUNK, strip.rows * c.taxa - start)


cdef inline float conditional_deviation(float count, float precision) noexcept nogil:
    # Of a log rate, roughly. Its square times the precision is the share of the mean that the log rate follows.
    return ONE / sqrtf(precision + at_least(count - HALF, 0))


cdef inline float chance_of_no_reads(float rate) noexcept nogil:
    # Less the floor of `single_exp`, which is above that of the chance of absence.
    return exp_less(-rate, 4.248354e-18)


cdef inline void weigh_probit(Probit* out, const float* probits, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t k
    cdef float tail
    for k in range(size):
        out.density[k] = normal_density(probits[k])
    for k in range(size):
        tail = normal_tail(probits[k], out.density[k])
        out.success[k] = tail if probits[k] < ZERO else ONE - tail
        out.failure[k] = ONE - tail if probits[k] < ZERO else tail


cdef inline void _predict(Chain* c) noexcept nogil:
    # Residuals as if every latent value were 0, which is final for the community's columns.
    cdef Py_ssize_t i, k, subject, member, term = 0, first, width, taxa = c.taxa, columns = c.columns
    cdef float offset
    for i in range(c.samples):
        offset = <float> c.offsets[i]
        for k in range(taxa):
            c.residuals[i * columns + k] = c.log_counts[i * taxa + k] - offset
        clear(c.residuals + i * columns + taxa, columns - taxa)
        for k in range(c.factors):
            c.weights[i * columns + 2 * taxa + k] = <float> c.sample_precisions[c.samples + i]
    subtract_fitted(c, 0, columns, c.regressors, c.regressor_count, c.regressor_count, c.coefficients, columns)
    while term < c.terms:
        first = c.term_starts[term]
        while term < c.terms and acts(c, term):
            term += 1
        width = c.term_starts[term] - first
        if width:
            subtract_fitted(c, 0, columns, c.design + first, c.covariates, width, c.effects + first * columns, columns)
        term += 1
    for subject in range(c.subject_starts[c.groupings]):
        for member in range(c.member_starts[subject], c.member_starts[subject + 1]):
            add_scaled(c.residuals + c.members[member] * columns, -1, c.subject_effects + subject * columns, columns)


cdef inline void _draw_log_rates(Chain* c, const Strip* strip, Py_ssize_t start) noexcept nogil:
    # Each cell is drawn both as a count and as a zero, since that costs less than sorting them.
    cdef Py_ssize_t k, size = chunk_size(c, strip, start), place = strip.first * c.taxa + start
    cdef const float* y = c.counts + place
    cdef const float* mean = strip.means + start
    cdef const float* precision = strip.precisions + start
    cdef float* latents = c.latents + place
    cdef float deviation
    cdef Draws draws
    fill_uniforms(c.rng, draws.first, size)
    fill_uniforms(c.rng, draws.second, size)
    for k in range(size):
        draws.old[k], draws.rise[k] = latents[k], exp_less(latents[k], 1)
    _draw_as_counts(&draws, y, mean, precision, size)
    _draw_as_zeros(&draws, mean, precision, strip.probits + start, size)
    for k in range(size):
        deviation = conditional_deviation(y[k], precision[k])
        deviation = draws.excess[k] / deviation - precision[k] * deviation * mean[k]
        latents[k] = deviation if y[k] > ZERO else draws.noise[k]


cdef inline void _draw_as_counts(
    Draws* draws, const float* y, const float* mean, const float* precision, Py_ssize_t size
) noexcept nogil:
    # Metropolis-Hastings for the excess, from a logistic proposal at its conditional mode.
    cdef Py_ssize_t k, _
    cdef float[CHUNK] new, centre, scale, threshold, gain
    cdef float u, rise, distance, fall, old
    for k in range(size):
        # Newton's steps are slow from far above the mode, where a low count of an abundant taxon would start.
        centre[k] = single_log(ONE + precision[k] * at_least(mean[k], 0) / at_least(y[k], 1))
    for k in range(size):
        centre[k] = min(centre[k], precision[k] * mean[k] / (y[k] + precision[k]))
    for _ in range(2):
        for k in range(size):
            rise = y[k] * exp_less(centre[k], 1)
            scale[k] = ONE / (y[k] + rise + precision[k])
            centre[k] -= (rise + precision[k] * (centre[k] - mean[k])) * scale[k]
    for k in range(size):
        scale[k] = <float> 0.6 * sqrtf(scale[k])
        new[k] = centre[k] + scale[k] * single_log(draws.first[k] / (ONE - draws.first[k]))
    for k in range(size):
        gain[k] = y[k] * (draws.rise[k] - exp_less(new[k], 1))
    for k in range(size):
        # The uniform that decides, times the proposal's density at the new point over that at the old.
        old, u = draws.old[k], draws.first[k]
        distance = fabsf(old - centre[k]) / scale[k]
        fall = ONE + single_exp(-distance)
        threshold[k] = draws.second[k] * u * (ONE - u) * fall * fall
        gain[k] += (new[k] - old) * (y[k] - precision[k] * (HALF * (new[k] + old) - mean[k])) - distance
    for k in range(size):
        draws.excess[k] = new[k] if gain[k] > single_log(threshold[k]) else draws.old[k]


cdef inline void _draw_as_zeros(
    Draws* draws, const float* mean, const float* precision, const float* probit, Py_ssize_t size
) noexcept nogil:
    # A zero says that the rate, if the taxon is there, is below the first arrival of a unit Poisson process.
    # Gibbs for that arrival, and then for the standard noise, which is less likely above it by the chance of absence.
    cdef Py_ssize_t k
    cdef float[CHUNK] bound, level
    cdef float mass, beyond
    cdef Probit presence, below
    for k in range(size):
        bound[k] = (ONE + draws.rise[k]) - single_log(draws.first[k])
    for k in range(size):
        bound[k] = (single_log(bound[k]) - mean[k]) * sqrtf(precision[k])
    weigh_probit(&presence, probit, size)
    weigh_probit(&below, bound, size)
    for k in range(size):
        mass = draws.second[k] * (below.success[k] + presence.failure[k] * below.failure[k])
        beyond = mass - below.success[k]
        level[k] = below.success[k] + beyond / presence.failure[k] if beyond > ZERO else mass
    for k in range(size):
        draws.noise[k] = normal_quantile(level[k])


cdef inline void _draw_presence(Chain* c, const Strip* strip, Py_ssize_t start) noexcept nogil:
    # Gibbs for presence, and then for the probit's noise. Leaves the residuals and the weights in the strip.
    # An absent cell has no weight.
    cdef Py_ssize_t k, size = chunk_size(c, strip, start), place = strip.first * c.taxa + start
    cdef const float* y = c.counts + place
    cdef float* mean = strip.means + start
    cdef float* probit = strip.probits + start
    cdef float* precision = strip.precisions + start
    cdef float* latents = c.latents + place
    cdef float[CHUNK] excess, uniforms, there, level
    cdef float deviation, unseen, chance, u
    cdef Probit presence
    weigh_probit(&presence, probit, size)
    fill_uniforms(c.rng, uniforms, size)
    for k in range(size):
        deviation = conditional_deviation(y[k], precision[k])
        excess[k] = deviation * (precision[k] * deviation * mean[k] + latents[k])
    for k in range(size):
        level[k] = chance_of_no_reads(single_exp(excess[k]))
    for k in range(size):
        # Given the side that it falls on, the uniform is uniform still, and serves the noise too.
        unseen, u = presence.success[k] * level[k], uniforms[k]
        chance = ONE if y[k] > ZERO else unseen / (unseen + presence.failure[k])
        there[k] = ONE if u < chance else ZERO
        level[k] = (
            (u * presence.success[k] if u < chance else (ONE - u) * presence.failure[k])
            / (chance if u < chance else ONE - chance)
        )
    for k in range(size):
        level[k] = normal_quantile(level[k])
    for k in range(size):
        probit[k] = -level[k] if there[k] > ZERO else level[k]
        mean[k], precision[k] = excess[k] - mean[k], precision[k] * there[k]
    for k in range(size):
        latents[k] = excess[k] if there[k] > ZERO else <float> ABSENT
