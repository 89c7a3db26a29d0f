"""The sampler of BRACoD's posterior, with every coefficient integrated out.

The data are rotated to at most min(samples, columns + 1) rows, and the sampler factors the outcome's covariance there:

    covariance = standing + spike_variance * X D X' + variance * I,    D = 1, or slab_ratio^2 for an included taxon

M is its inverse. S, the sum of the taxa's coefficients, is integrated over the band of hidden_total.pxd.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, exp, log, log1p, sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from batched cimport copy
from bracod_block cimport Block, describe, flip
from hidden_total cimport Band, band_for, draw_within_band, within_band
from inclusion cimport InclusionPrior, log_prior, prior_odds
from products cimport row_combination, row_products
from tally cimport tally
from triangular cimport log_diagonal
from truncated cimport Truncated
from variates cimport accept, bitgen_t, exponential, generator_of, normal, uniform
from vector cimport add_scaled, cloned, dot, total

cdef enum:
    SPIKE = 0  # places in `scales`, and for the first two in `steps`
    VARIANCE = 1
    NOISE_CAP = 2
    NOISE = 3
    FEW_TAXA = 40  # with more, the mode without taxa seldom matters and is tried less often


cdef struct Selection:
    signed char* included
    Py_ssize_t size
    double* spread  # X D X', the lower triangle in Fortran order
    double* sums  # X D 1


cdef struct Marginal:
    double* factor  # L, where covariance = L L'
    double* outcome  # inv(L) y
    double* sums  # inv(L) cov(y, S)
    double sum_mean  # of S given the outcome, before the band cuts it
    double sum_variance
    double log_likelihood


cdef cloned _fill_covariance(
    double* out, const double* standing, const double* spread, double spike, double variance, Py_ssize_t rows
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(rows):
        for k in range(i * rows + i, (i + 1) * rows):
            out[k] = standing[k] + spike * spread[k]
        out[i * rows + i] += variance


cdef inline void _solve(const double* factor, int rows, char form, double* x) noexcept nogil:
    cdef int step = 1
    dtrsv(b"L", &form, b"N", &rows, <double*> factor, &rows, x, &step)


@cython.final
cdef class BracodKernel:
    cdef:
        object bit_generator, memory
        bitgen_t* rng
        int rows
        Py_ssize_t taxa, standing, samples, widest_block, passes
        InclusionPrior inclusion
        bint learns_spike
        double excess  # slab_ratio^2 - 1
        double spike_scale, noise_scale, total_variance, standing_variance, least_variance, unit
        # Data
        const double[:, ::1] design  # columns x rows, the standing columns first
        const double[:, ::1] standing_spread, spike_spread
        const double[::1] outcome, spike_sums
        # State
        signed char[::1] included
        double[::1] scales, coefficients, steps, jump_rates, adapted
        double[:, ::1] evidence
        double[:, :, :, ::1] moments
        # Derived from the state, and scratch
        Selection selection, other_selection
        Marginal marginal, other_marginal
        Block block
        signed char[::1] before
        double[::1] by_row, by_column

    def __init__(self, data, state, bit_generator):
        self.bit_generator = bit_generator
        self.rng = generator_of(bit_generator)
        self.design, self.outcome, self.samples, self.unit = data.design, data.outcome, data.samples, data.unit
        self.standing_spread, self.spike_spread = data.standing_spread, data.spike_spread
        self.spike_sums, self.widest_block, self.passes = data.spike_sums, data.widest_block, data.passes
        self.rows, self.taxa = len(data.outcome), len(state["included"])
        self.standing = len(data.design) - self.taxa
        prior = data.prior
        self.inclusion = InclusionPrior(self.taxa, prior.rate, prior.sparsity)
        self.learns_spike, self.excess = prior.learns_spike, prior.slab_ratio**2 - 1
        self.spike_scale, self.noise_scale = prior.spike_scale, prior.noise_scale
        self.total_variance = prior.total_variance
        self.standing_variance, self.least_variance = prior.standing_variance, prior.least_variance
        self.included, self.scales, self.coefficients = state["included"], state["scales"], state["coefficients"]
        self.steps, self.jump_rates, self.adapted = state["steps"], state["jump_rates"], state["adapted"]
        self.evidence, self.moments = state["evidence"], state["moments"]
        self._allocate()
        self._rebuild(&self.selection)
        self._refactor()

    cdef _allocate(self):
        cdef Py_ssize_t rows = self.rows, width = self.widest_block
        cdef double[:, ::1] squares = np.empty((4, rows * rows)), vectors = np.empty((6, rows))
        cdef double[:, ::1] whitened = np.empty((width, rows)), overlaps = np.empty((self.passes * width, width))
        cdef double[:, ::1] by_taxon = np.empty((4, self.passes * width))
        cdef signed char[::1] included = np.empty(self.taxa, np.int8)
        self.memory = squares, vectors, whitened, overlaps, by_taxon, included
        self.selection = Selection(&self.included[0], 0, &squares[0, 0], &vectors[0, 0])
        self.other_selection = Selection(&included[0], 0, &squares[1, 0], &vectors[1, 0])
        self.marginal = Marginal(&squares[2, 0], &vectors[2, 0], &vectors[3, 0], 0, 0, 0)
        self.other_marginal = Marginal(&squares[3, 0], &vectors[4, 0], &vectors[5, 0], 0, 0, 0)
        self.block = Block(
            0, 0, &whitened[0, 0], &by_taxon[0, 0], &by_taxon[1, 0], &by_taxon[2, 0], &overlaps[0, 0], &by_taxon[3, 0]
        )
        self.before = np.empty(width, np.int8)
        self.by_row, self.by_column = np.empty(rows), np.empty(self.design.shape[0])

    def warm_up(self, Py_ssize_t sweeps):
        with nogil:
            for _ in range(sweeps):
                self._sweep(False)

    def advance(self, Py_ssize_t sweeps):
        with nogil:
            for _ in range(sweeps):
                self._sweep(True)

    cdef void _sweep(self, bint keep) noexcept nogil:
        self._scan(keep)
        self._rebuild(&self.selection)
        self._refactor()
        if self.learns_spike:
            self._step(SPIKE, not keep)
        self._step(VARIANCE, not keep)
        if self.learns_spike and uniform(self.rng) < (1 if self.taxa <= FEW_TAXA else 0.05):
            self._jump()
        self._draw_coefficients()
        if not keep:
            self._adapt_jump()

    # The marginal distribution of the outcome

    cdef void _add_to_slab(
        self, Selection* selection, Py_ssize_t start, Py_ssize_t width, const signed char* chosen, int sign
    ) noexcept nogil:
        # Add (sign 1) or remove (sign -1) those of `width` taxa for which `chosen` equals the sign.
        cdef int count = 0, rows = self.rows
        cdef Py_ssize_t j
        cdef double weight = sign * self.excess, one = 1
        for j in range(width):
            if chosen[j] == sign:
                copy(self.block.whitened + count * self.rows, &self.design[self.standing + start + j, 0], self.rows)
                add_scaled(selection.sums, weight, self.block.whitened + count * self.rows, self.rows)
                count += 1
        dsyrk(b"L", b"N", &rows, &count, &weight, self.block.whitened, &rows, &one, selection.spread, &rows)

    cdef void _rebuild(self, Selection* selection) noexcept nogil:
        cdef Py_ssize_t j, width, start = 0
        copy(selection.spread, &self.spike_spread[0, 0], <Py_ssize_t> self.rows * self.rows)
        copy(selection.sums, &self.spike_sums[0], self.rows)
        while start < self.taxa:
            width = min(self.widest_block, self.taxa - start)
            self._add_to_slab(selection, start, width, selection.included + start, 1)
            start += width
        selection.size = 0
        for j in range(self.taxa):
            selection.size += selection.included[j]

    cdef void _factor(self, Marginal* out, const Selection* selection, double spike, double variance) noexcept nogil:
        cdef int failed
        cdef Py_ssize_t i, rows = self.rows
        _fill_covariance(out.factor, &self.standing_spread[0, 0], selection.spread, spike, variance, rows)
        dpotrf(b"L", &self.rows, out.factor, &self.rows, &failed)
        if failed:
            out.log_likelihood = -INFINITY
            return
        for i in range(rows):
            out.outcome[i], out.sums[i] = self.outcome[i], spike * selection.sums[i]
        _solve(out.factor, self.rows, b"N", out.outcome)
        _solve(out.factor, self.rows, b"N", out.sums)
        cdef double prior_variance = spike * (self.taxa + self.excess * selection.size)
        out.sum_mean = dot(out.sums, out.outcome, rows)
        out.sum_variance = max(prior_variance - dot(out.sums, out.sums, rows), 1e-15 * prior_variance)
        out.log_likelihood = -log_diagonal(out.factor, rows, rows) - 0.5 * dot(out.outcome, out.outcome, rows)
        out.log_likelihood -= 0.5 * (self.samples - rows) * log(variance)

    cdef void _refactor(self) noexcept nogil:
        self._factor(&self.marginal, &self.selection, self.scales[SPIKE], self.scales[VARIANCE])

    cdef inline Band _band(self, double variance) noexcept nogil:
        return band_for(variance, self.scales[NOISE_CAP], self.total_variance)

    cdef double _log_posterior(self, const Marginal* marginal, double spike, double variance) noexcept nogil:
        # The density of the logs of both variances, given the selection and the cap.
        cdef Truncated inside = within_band(self._band(variance), marginal.sum_mean, sqrt(marginal.sum_variance))
        cdef double prior = 0.5 * log(spike) - 0.5 * spike / (self.spike_scale * self.spike_scale) + log(variance)
        return prior + marginal.log_likelihood + inside.log_mass

    cdef bint _try(self, const Selection* selection, double spike, double variance, double log_ratio) noexcept nogil:
        # Accept or reject these variances with this selection. `log_ratio` holds the terms that the caller knows.
        if variance < self.least_variance or spike * self.excess > variance / self.least_variance:
            return False
        self._factor(&self.other_marginal, selection, spike, variance)
        log_ratio += self._log_posterior(&self.other_marginal, spike, variance)
        log_ratio -= self._log_posterior(&self.marginal, self.scales[SPIKE], self.scales[VARIANCE])
        if not accept(self.rng, log_ratio):
            return False
        self.marginal, self.other_marginal = self.other_marginal, self.marginal
        self.scales[SPIKE], self.scales[VARIANCE] = spike, variance
        return True

    # Moves

    cdef void _scan(self, bint keep) noexcept nogil:
        # Draw each indicator from its full conditional, a block of taxa at a time.
        cdef Block* block = &self.block
        cdef Py_ssize_t j, done, start = 0
        cdef double one = 1
        cdef int width
        while True:
            block.width = width = min(self.widest_block, self.taxa - start)
            memcpy(&self.before[0], &self.included[start], width)
            copy(block.whitened, &self.design[self.standing + start, 0], block.width * self.rows)
            dtrsm(
                b"L", b"L", b"N", b"N", &self.rows, &width, &one, self.marginal.factor, &self.rows, block.whitened,
                &self.rows,
            )
            describe(block, self.marginal.outcome, self.marginal.sums, self.rows)
            for done in range(self.passes):
                self._pass(start, done == self.passes - 1, keep)
            if start + width == self.taxa:
                return
            for j in range(width):
                self.before[j] = self.included[start + j] - self.before[j]
            self._add_to_slab(&self.selection, start, width, &self.before[0], 1)
            self._add_to_slab(&self.selection, start, width, &self.before[0], -1)
            self._refactor()
            start += width

    cdef void _pass(self, Py_ssize_t start, bint last, bint keep) noexcept nogil:
        cdef Block* block = &self.block
        cdef Marginal* marginal = &self.marginal
        cdef Band band = self._band(self.scales[VARIANCE])
        cdef double extra = self.scales[SPIKE] * self.excess, sd = sqrt(marginal.sum_variance)
        cdef Truncated inside = within_band(band, marginal.sum_mean, sd), flipped
        cdef double change, spread, gain, mean, other_sd, odds, probability
        cdef Py_ssize_t j
        cdef bint included
        for j in range(block.width):
            included = self.included[start + j]
            change = -extra if included else extra
            spread = max(1 + change * block.information[j], 1e-15)
            gain = change / spread
            mean = marginal.sum_mean + gain * block.share[j] * block.score[j]
            other_sd = sqrt(max(sd * sd + gain * block.share[j] * block.share[j], 1e-15 * sd * sd))
            flipped = within_band(band, mean, other_sd)
            odds = exp(min(0.5 * gain * block.score[j] * block.score[j] + flipped.log_mass - inside.log_mass, 600.0))
            odds *= 1 / sqrt(spread)
            if included:
                odds /= prior_odds(&self.inclusion, self.selection.size - 1)
            else:
                odds *= prior_odds(&self.inclusion, self.selection.size)
            probability = odds / (1 + odds) if odds > 0 else 0  # of a flip
            if keep and included:
                self._tally(start, j, 1 - probability, 1, inside, sd)
            elif keep:
                self._tally(start, j, probability, spread, flipped, other_sd)
            if uniform(self.rng) < probability:
                flip(block, j, gain, j + 1 if last else 0, self.rows)
                self.included[start + j] = not included
                self.selection.size += -1 if included else 1
                inside, sd = flipped, other_sd
                marginal.sum_mean, marginal.sum_variance = mean, sd * sd

    cdef inline void _tally(
        self, Py_ssize_t start, Py_ssize_t j, double probability, double spread, Truncated inside, double sd
    ) noexcept nogil:
        # The coefficient's moments if it is included: Gaussian ones, moved by its regression on the standardised S.
        cdef double slab = self.scales[SPIKE] * (self.excess + 1), weight = probability / self.passes
        cdef double slope = slab * self.block.share[j] / (spread * sd)
        cdef double mean = slab * self.block.score[j] / spread + slope * inside.mean
        cdef double variance = slab * (1 - slab * self.block.information[j] / spread)
        variance += slope * slope * (inside.square - inside.mean * inside.mean - 1)
        if weight > 0:
            self.evidence[start + j, 0] += weight
            tally(self.moments, 0, start + j, 0, weight, mean * self.unit, max(variance, 0.0) * self.unit * self.unit)

    cdef void _step(self, Py_ssize_t which, bint adapt) noexcept nogil:
        # A random walk on one variance's log. Its two humps waste no factorisation on a tiny step.
        cdef double[2] proposal
        cdef double hump = 0.95 if uniform(self.rng) < 0.5 else -0.95
        proposal[SPIKE], proposal[VARIANCE] = self.scales[SPIKE], self.scales[VARIANCE]
        proposal[which] *= exp(self.steps[which] * (hump + 0.3 * normal(self.rng)))
        cdef bint accepted = self._try(&self.selection, proposal[SPIKE], proposal[VARIANCE], 0)
        if adapt:
            self.adapted[which] += 1
            self.steps[which] *= exp((accepted - 0.33) / sqrt(3 + self.adapted[which]))

    cdef void _jump(self) noexcept nogil:
        # Between a set of taxa, and no taxa with a spike so wide that the coefficients' total variance is the same.
        cdef Selection* other = &self.other_selection
        cdef bint emptying = self.selection.size > 0
        cdef signed char* chosen = self.selection.included if emptying else other.included
        cdef Py_ssize_t j, size = 0
        cdef double log_ratio = 0  # of leaving the empty set
        for j in range(self.taxa):
            other.included[j] = not emptying and uniform(self.rng) < self.jump_rates[j]
            log_ratio -= log(self.jump_rates[j]) if chosen[j] else log1p(-self.jump_rates[j])
            size += chosen[j]
        if size == 0:
            return
        log_ratio += log_prior(&self.inclusion, size) - log_prior(&self.inclusion, 0)
        cdef double widening = 1 + self.excess * size / self.taxa
        cdef double spike = self.scales[SPIKE] * widening if emptying else self.scales[SPIKE] / widening
        self._rebuild(other)
        if self._try(other, spike, self.scales[VARIANCE], -log_ratio if emptying else log_ratio):
            memcpy(self.selection.included, other.included, self.taxa)
            self._rebuild(&self.selection)

    cdef void _adapt_jump(self) noexcept nogil:
        cdef Py_ssize_t j
        if self.selection.size:
            self.adapted[2] += 1
            for j in range(self.taxa):
                self.jump_rates[j] += (self.included[j] - self.jump_rates[j]) / (5 + self.adapted[2])

    cdef inline double _prior_variance(self, Py_ssize_t column) noexcept nogil:
        if column < self.standing:
            return self.standing_variance
        return self.scales[SPIKE] * (1 + self.excess * self.included[column - self.standing])

    cdef void _draw_coefficients(self) noexcept nogil:
        # Draw S, then the cap, then the coefficients given S by correcting a prior draw (Bhattacharya et al. 2016).
        cdef Marginal* marginal = &self.marginal
        cdef double variance = self.scales[VARIANCE], sd = sqrt(marginal.sum_variance)
        cdef double drawn = draw_within_band(self.rng, self._band(variance), marginal.sum_mean, sd)
        cdef double noise = max(variance - self.total_variance * drawn * drawn, 0.0)
        self.scales[NOISE] = noise
        self.scales[NOISE_CAP] = sqrt(noise * noise + 2 * self.noise_scale * self.noise_scale * exponential(self.rng))

        cdef Py_ssize_t i, columns = self.design.shape[0]
        cdef double* misfit = &self.by_row[0]
        for i in range(columns):
            self.coefficients[i] = sqrt(self._prior_variance(i)) * normal(self.rng)
        row_combination(misfit, &self.design[0, 0], columns, self.rows, &self.coefficients[0])
        for i in range(self.rows):
            misfit[i] = self.outcome[i] - misfit[i] - sqrt(variance) * normal(self.rng)
        _solve(marginal.factor, self.rows, b"N", misfit)
        cdef double prior_sum = total(&self.coefficients[self.standing], self.taxa)
        cdef double pull = (drawn - prior_sum - dot(marginal.sums, misfit, self.rows)) / marginal.sum_variance
        add_scaled(misfit, -pull, marginal.sums, self.rows)
        _solve(marginal.factor, self.rows, b"T", misfit)
        row_products(&self.by_column[0], &self.design[0, 0], columns, self.rows, misfit)
        for i in range(columns):
            self.coefficients[i] += self._prior_variance(i) * (self.by_column[i] + pull * (i >= self.standing))
