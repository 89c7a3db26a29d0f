# The distribution of BRACoD's outcome with every coefficient integrated out, given the taxa and the variances.

from libc.math cimport INFINITY, log, sqrt
from scipy.linalg.cython_blas cimport dsyrk, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from batched cimport copy
from bracod_state cimport NOISE_CAP, SPIKE, VARIANCE, Marginal, Sampler, Selection, taxon_row
from hidden_total cimport Band, band_for, within_band
from triangular cimport log_diagonal
from truncated cimport Truncated
from variates cimport accept
from vector cimport add_scaled, cloned, dot


cdef inline void add_to_slab(
    Sampler* s, Selection* selection, Py_ssize_t start, Py_ssize_t width, const signed char* chosen, int sign
) noexcept nogil:
    # Add (sign 1) or remove (sign -1) those of `width` taxa for which `chosen` equals the sign.
    cdef int count = 0, rows = s.rows
    cdef Py_ssize_t j
    cdef double weight = sign * s.excess, one = 1
    for j in range(width):
        if chosen[j] == sign:
            copy(s.block.whitened + count * s.rows, taxon_row(s, start + j), s.rows)
            add_scaled(selection.sums, weight, s.block.whitened + count * s.rows, s.rows)
            count += 1
    dsyrk(b"L", b"N", &rows, &count, &weight, s.block.whitened, &rows, &one, selection.spread, &rows)


cdef inline void rebuild(Sampler* s, Selection* selection) noexcept nogil:
    cdef Py_ssize_t j, width, start = 0
    copy(selection.spread, s.spike_spread, <Py_ssize_t> s.rows * s.rows)
    copy(selection.sums, s.spike_sums, s.rows)
    while start < s.taxa:
        width = min(s.widest_block, s.taxa - start)
        add_to_slab(s, selection, start, width, selection.included + start, 1)
        start += width
    selection.size = 0
    for j in range(s.taxa):
        selection.size += selection.included[j]


cdef inline void _factor(
    Sampler* s, Marginal* out, const Selection* selection, double spike, double variance
) noexcept nogil:
    cdef int failed
    cdef Py_ssize_t i, rows = s.rows
    _fill_covariance(out.factor, s.standing_spread, selection.spread, spike, variance, rows)
    dpotrf(b"L", &s.rows, out.factor, &s.rows, &failed)
    if failed:
        out.log_likelihood = -INFINITY
        return
    for i in range(rows):
        out.outcome[i], out.sums[i] = s.outcome[i], spike * selection.sums[i]
    solve(out.factor, s.rows, b"N", out.outcome)
    solve(out.factor, s.rows, b"N", out.sums)
    cdef double prior_variance = spike * (s.taxa + s.excess * selection.size)
    out.sum_mean = dot(out.sums, out.outcome, rows)
    out.sum_variance = max(prior_variance - dot(out.sums, out.sums, rows), 1e-15 * prior_variance)
    out.log_likelihood = -log_diagonal(out.factor, rows, rows) - 0.5 * dot(out.outcome, out.outcome, rows)
    out.log_likelihood -= 0.5 * (s.samples - rows) * log(variance)


cdef inline void refactor(Sampler* s) noexcept nogil:
    _factor(s, &s.marginal, &s.selection, s.scales[SPIKE], s.scales[VARIANCE])


cdef inline Band band_at(Sampler* s, double variance) noexcept nogil:
    return band_for(variance, s.scales[NOISE_CAP], s.total_variance)


cdef inline double _log_posterior(Sampler* s, const Marginal* marginal, double spike, double variance) noexcept nogil:
    # The density of the logs of both variances, given the selection and the cap.
    cdef Truncated inside = within_band(band_at(s, variance), marginal.sum_mean, sqrt(marginal.sum_variance))
    cdef double prior = 0.5 * log(spike) - 0.5 * spike / (s.spike_scale * s.spike_scale) + log(variance)
    return prior + marginal.log_likelihood + inside.log_mass


cdef inline bint try_variances(
    Sampler* s, const Selection* selection, double spike, double variance, double log_ratio
) noexcept nogil:
    # Accept or reject these variances with this selection. `log_ratio` holds the terms that the caller knows.
    if variance < s.least_variance or spike * s.excess > variance / s.least_variance:
        return False
    _factor(s, &s.other_marginal, selection, spike, variance)
    log_ratio += _log_posterior(s, &s.other_marginal, spike, variance)
    log_ratio -= _log_posterior(s, &s.marginal, s.scales[SPIKE], s.scales[VARIANCE])
    if not accept(s.rng, log_ratio):
        return False
    s.marginal, s.other_marginal = s.other_marginal, s.marginal
    s.scales[SPIKE], s.scales[VARIANCE] = spike, variance
    return True


cdef inline cloned _fill_covariance(
    double* out, const double* standing, const double* spread, double spike, double variance, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(rows):
        for k in range(i * rows + i, (i + 1) * rows):
            out[k] = standing[k] + spike * spread[k]
        out[i * rows + i] += variance


cdef inline void solve(const double* factor, int rows, char form, double* x) noexcept nogil:
    cdef int step = 1
    dtrsv(b"L", &form, b"N", &rows, <double*> factor, &rows, x, &step)
