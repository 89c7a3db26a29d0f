"""The sampler of the log-ratio model: a collapsed spike-and-slab regression with subject intercepts.

    response ~ N(design' coefficients + subject effect, noise / weight)

The design's first columns are always in the model, and the rest are taxa. Every prior variance is relative to the
noise variance. A sample without the outcome has a weight of 0. A binary outcome's response is a probit latent, with
weights and a noise variance of 1.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, exp, log, log1p, sqrt

from active_set cimport ActiveSet, empty, enter, find_overlap, leave
from batched cimport clear, copy, product
from inclusion cimport InclusionPrior, prior_odds
from products cimport row_products
from tally cimport tally
from triangular cimport cholesky, solve_lower, solve_upper
from truncated cimport truncated_normal
from variates cimport bitgen_t, exponential, gamma, generator_of, normal, random_index, uniform
from vector cimport add_scaled, cloned, dot, multiply, total, vector_exp

cdef enum:
    MOST_RELOCATIONS = 4  # in a sweep
    SLAB = 0  # places in `variances`; further subject columns follow
    SUBJECT = 1

ctypedef double (*LogDensity)(LogRatioKernel kernel, double log_variance) noexcept nogil


cdef cloned _weigh_relocations(
    ActiveSet* active, Py_ssize_t place, const double* favour, double slab, double noise
) noexcept nogil:
    # Turn `overlap` into each other column's posterior odds of playing this member's part.
    cdef double variance = active.covariance[place * (active.capacity + 1)]
    cdef double step = active.means[place] / variance
    cdef double own = step * active.means[place], half = 0.5 / noise, inverse = 1 / variance, ridge = 1 / slab
    cdef double own_sd = favour[active.members[place]] * sqrt(variance)
    cdef double* weights = active.overlap
    cdef double information, score, other, exponent
    cdef Py_ssize_t j
    for j in range(active.columns):
        information = active.information[j] + weights[j] * weights[j] * inverse
        score = active.score[j] + weights[j] * step
        other = 1 / ((information if information > 0 else 0) + ridge)
        exponent = half * (score * score * other - own)
        weights[j] = favour[j] * sqrt(other) * (1 / own_sd) * vector_exp(exponent if exponent < 600 else 600)
    for j in range(active.size):
        weights[active.members[j]] = 0


@cython.final
cdef class LogRatioKernel:
    cdef:
        object bit_generator, memory
        bitgen_t* rng
        Py_ssize_t samples, used, columns, standing, subjects
        bint binary, learns_slab
        InclusionPrior inclusion
        double standing_variance, noise_shape, noise_scale, slab_shape, slab_scale
        double least_slab, most_slab, least_subject, most_subject
        # Data
        const double[:, ::1] design  # columns x samples
        const double[::1] weights, outcome, units, favour
        const Py_ssize_t[::1] sources, subject_of
        double[::1] squares, subject_sizes  # weighted sums: of each column's squares, and of each subject's samples
        double[:, ::1] subject_squares  # subjects x columns: the squares of weighted sums
        # State
        Py_ssize_t[::1] size
        double[::1] response, coefficients, noise, variances
        double[:, ::1] evidence
        double[:, :, :, ::1] moments
        # Derived from the state, and scratch
        ActiveSet active
        double response_square, block_square, block_count
        double[::1] base_information, base_score, subject_sums, fitted, solution
        double[:, ::1] weighted, factor

    def __init__(self, data, state, bit_generator):
        self.bit_generator = bit_generator
        self.rng = generator_of(bit_generator)
        self.design, self.weights, self.outcome, self.units = data.design, data.weights, data.outcome, data.units
        self.favour, self.sources, self.subject_of = data.favour, data.sources, data.subject_of
        self.binary = data.binary
        self.columns, self.samples = data.design.shape
        self.standing, self.used = len(data.sources), np.count_nonzero(data.weights)
        self.subject_sizes = np.bincount(data.subject_of, data.weights[: len(data.subject_of)]).astype(float)
        self.subjects = len(self.subject_sizes)
        prior = data.prior
        self.inclusion = InclusionPrior(self.columns - self.standing, prior.rate, prior.sparsity)
        self.standing_variance, self.learns_slab = prior.standing_variance, prior.learns_slab
        self.noise_shape, self.noise_scale = prior.noise
        self.slab_shape, self.slab_scale = prior.slab
        self.least_slab, self.most_slab = prior.slab_range
        self.least_subject, self.most_subject = prior.subject_range
        self.size, self.response, self.coefficients = state["size"], state["response"], state["coefficients"]
        self.noise, self.variances = state["noise"], state["variances"]
        self.evidence, self.moments = state["evidence"], state["moments"]
        self._allocate(state["members"])
        with nogil:
            self._sum_columns()
            self._weigh_columns()
            self._weigh_response()

    cdef _allocate(self, Py_ssize_t[::1] members):
        # Rows that are never used are never touched, so they take no memory.
        cdef Py_ssize_t capacity = members.shape[0]
        cdef Py_ssize_t[::1] places = np.full(self.columns, -1, np.intp)
        cdef double[:, ::1] gram = np.empty((capacity, self.columns)), covariance = np.empty((capacity, capacity))
        cdef double[:, ::1] by_column = np.empty((3, self.columns)), by_member = np.empty((2, capacity))
        self.memory = members, places, gram, covariance, by_column, by_member
        self.active = ActiveSet(
            self.columns, capacity, self.size[0], &members[0], &places[0], &gram[0, 0], &covariance[0, 0],
            &by_member[0, 0], &by_column[0, 0], &by_column[1, 0], &by_column[2, 0], &by_member[1, 0],
        )
        self.squares, self.base_information, self.base_score = np.empty((3, self.columns))
        self.subject_squares = np.empty((self.subjects, self.columns))
        self.subject_sums, self.fitted = np.empty(self.subjects + 1), np.empty(self.samples)
        self.weighted, self.factor = np.empty((capacity, self.samples)), np.empty((capacity, capacity))
        self.solution = np.empty(capacity)

    def warm_up(self, Py_ssize_t sweeps):
        with nogil:
            for _ in range(sweeps):
                self._sweep(False)

    def advance(self, Py_ssize_t sweeps):
        with nogil:
            for _ in range(sweeps):
                self._sweep(True)

    cdef void _sweep(self, bint keep) noexcept nogil:
        self._refresh()
        self._scan(keep)
        for _ in range(min(self.active.size - self.standing, <Py_ssize_t> MOST_RELOCATIONS)):
            self._relocate()
        self.size[0] = self.active.size
        self._draw_coefficients()
        self._draw_block_variances()
        if self.subjects or self.binary:
            self._predict()
            if self.subjects:
                self._draw_subject_variance()
                self._weigh_columns()
            if self.binary:
                self._draw_latents()
            self._weigh_response()

    # Integrating out the subject effects, which makes the samples' precision W block diagonal

    cdef inline double _shrinkage(self, double subject_size) noexcept nogil:
        return self.variances[SUBJECT] / (1 + self.variances[SUBJECT] * subject_size)

    cdef void _sum_by_subject(self, const double* x) noexcept nogil:
        cdef Py_ssize_t i
        clear(&self.subject_sums[0], self.subjects)
        for i in range(self.samples):
            self.subject_sums[self.subject_of[i]] += x[i]

    cdef void _sum_columns(self) noexcept nogil:
        cdef Py_ssize_t column, s
        cdef double* weighted = &self.weighted[0, 0]
        for column in range(self.columns):
            multiply(weighted, &self.design[column, 0], &self.weights[0], self.samples)
            self.squares[column] = dot(weighted, &self.design[column, 0], self.samples)
            if self.subjects:
                self._sum_by_subject(weighted)
            for s in range(self.subjects):
                self.subject_squares[s, column] = self.subject_sums[s] * self.subject_sums[s]

    cdef void _weigh(self, double* out, const double* x) noexcept nogil:
        # out = W @ x
        cdef Py_ssize_t i
        multiply(out, x, &self.weights[0], self.samples)
        if self.subjects:
            self._sum_by_subject(out)
            for i in range(self.subjects):
                self.subject_sums[i] *= self._shrinkage(self.subject_sizes[i])
            for i in range(self.samples):
                out[i] -= self.weights[i] * self.subject_sums[self.subject_of[i]]

    cdef void _fill_row(self, Py_ssize_t place, Py_ssize_t column) noexcept nogil:
        cdef double* weighted = &self.weighted[0, 0]
        self._weigh(weighted, &self.design[column, 0])
        row_products(self.active.gram + place * self.columns, &self.design[0, 0], self.columns, self.samples, weighted)

    cdef void _weigh_columns(self) noexcept nogil:
        cdef Py_ssize_t a
        copy(&self.base_information[0], &self.squares[0], self.columns)
        if not self.subjects:  # rows then outlive a sweep, so they must be rounded as `_include` rounds them
            for a in range(self.active.size):
                self._fill_row(a, self.active.members[a])
            return
        for a in range(self.subjects):
            add_scaled(
                &self.base_information[0], -self._shrinkage(self.subject_sizes[a]), &self.subject_squares[a, 0],
                self.columns,
            )
        for a in range(self.active.size):
            self._weigh(&self.weighted[a, 0], &self.design[self.active.members[a], 0])
        product(
            self.active.gram, self.columns, 0, 1, &self.weighted[0, 0], self.samples, b"N",
            &self.design[0, 0], self.samples, b"T", self.active.size, self.samples, self.columns,
        )

    cdef void _weigh_response(self) noexcept nogil:
        cdef double* weighted = &self.weighted[0, 0]
        self._weigh(weighted, &self.response[0])
        self.response_square = dot(weighted, &self.response[0], self.samples)
        row_products(&self.base_score[0], &self.design[0, 0], self.columns, self.samples, weighted)

    # Moves on the set of taxa, with all coefficients and subject effects integrated out

    cdef inline Py_ssize_t _source(self, Py_ssize_t column) noexcept nogil:
        return self.sources[column] if column < self.standing else SLAB

    cdef inline double _prior_variance(self, Py_ssize_t column) noexcept nogil:
        return self.standing_variance if self._source(column) < 0 else self.variances[self._source(column)]

    cdef void _refresh(self) noexcept nogil:
        # Enter the members anew, under the present variances. Rounding errors thus never outlive a sweep.
        cdef Py_ssize_t a
        empty(&self.active, &self.base_information[0], &self.base_score[0])
        for a in range(self.size[0]):
            enter(&self.active, self.active.members[a], self._prior_variance(self.active.members[a]))

    cdef void _include(self, Py_ssize_t column) noexcept nogil:
        self._fill_row(self.active.size, column)
        enter(&self.active, column, self.variances[SLAB])

    cdef void _scan(self, bint keep) noexcept nogil:
        # Draw each indicator from its full conditional, and tally that conditional.
        cdef ActiveSet* active = &self.active
        cdef double slab = self.variances[SLAB], noise = self.noise[0], mean, variance, odds, probability, unit
        cdef Py_ssize_t column, place, taxon
        for column in range(self.standing, self.columns):
            place, taxon = active.places[column], column - self.standing
            if place >= 0:
                variance, mean = active.covariance[place * (active.capacity + 1)], active.means[place]
            else:
                variance = 1 / (max(active.information[column], 0.0) + 1 / slab)
                mean = variance * active.score[column]
            odds = self.favour[column] * prior_odds(&self.inclusion, active.size - self.standing - (place >= 0))
            odds *= sqrt(variance / slab) * exp(min(0.5 * mean * mean / (variance * noise), 600.0))
            probability = 0 if place < 0 and active.size == active.capacity else odds / (1 + odds)
            if keep:
                unit = self.units[taxon]
                self.evidence[taxon, 0] += probability
                tally(self.moments, 0, taxon, 0, probability, mean * unit, variance * noise * unit * unit)
            if uniform(self.rng) < probability:
                if place < 0:
                    self._include(column)
            elif place >= 0:
                leave(active, place)

    cdef void _relocate(self) noexcept nogil:
        # Pick an included taxon, and draw from its full conditional which taxon plays its part: itself or any excluded.
        cdef ActiveSet* active = &self.active
        cdef Py_ssize_t column, place = self.standing + random_index(self.rng, active.size - self.standing)
        find_overlap(active, place)
        _weigh_relocations(active, place, &self.favour[0], self.variances[SLAB], self.noise[0])
        cdef double remaining = uniform(self.rng) * (1 + total(active.overlap, self.columns)) - 1
        if remaining < 0:
            return
        for column in range(self.standing, self.columns):
            remaining -= active.overlap[column]
            if remaining < 0:
                leave(active, place)
                self._include(column)
                return

    # Moves on everything else

    cdef void _draw_coefficients(self) noexcept nogil:
        # Draw the noise variance with the coefficients integrated out, and then the coefficients.
        cdef Py_ssize_t a, b, column, size = self.active.size, stride = self.active.capacity
        cdef double* solution = &self.solution[0]
        for a in range(size):
            column = self.active.members[a]
            for b in range(a + 1):
                self.factor[a, b] = self.active.gram[a * self.columns + self.active.members[b]]
            self.factor[a, a] += 1 / self._prior_variance(column)
            solution[a] = self.base_score[column]
        cholesky(&self.factor[0, 0], size, stride)  # the bounds on the prior variances keep it positive definite
        solve_lower(&self.factor[0, 0], size, stride, solution)
        cdef double misfit = 0.5 * max(self.response_square - dot(solution, solution, size), 0.0)
        cdef double shape = 0.5 * self.used, stretch = 1
        if self.binary:  # the same draw rescales the latents instead (Liu and Wu 1999)
            stretch = sqrt(gamma(self.rng, shape) / misfit)
            for a in range(self.samples):
                self.response[a] *= stretch
        else:
            self.noise[0] = (misfit + self.noise_scale) / gamma(self.rng, shape + self.noise_shape)
        for a in range(size):
            solution[a] = stretch * solution[a] + sqrt(self.noise[0]) * normal(self.rng)
        solve_upper(&self.factor[0, 0], size, stride, solution)
        clear(&self.coefficients[0], self.columns)
        for a in range(size):
            self.coefficients[self.active.members[a]] = solution[a]

    cdef void _draw_block_variances(self) noexcept nogil:
        # The slab's variance, and those of subject columns after the first, each given its coefficients.
        cdef Py_ssize_t a, source
        for source in range(self.variances.shape[0]):
            self.block_square = self.block_count = 0
            for a in range(self.active.size):
                if self._source(self.active.members[a]) == source:
                    self.block_square += self.solution[a] * self.solution[a] / self.noise[0]
                    self.block_count += 1
            if source == SLAB and self.learns_slab:
                self._slice(source, _slab_density, self.least_slab, self.most_slab)
            elif source > SUBJECT:
                self._slice(source, _further_subject_density, self.least_subject, self.most_subject)

    cdef void _predict(self) noexcept nogil:
        cdef Py_ssize_t a
        clear(&self.fitted[0], self.samples)
        for a in range(self.active.size):
            add_scaled(&self.fitted[0], self.solution[a], &self.design[self.active.members[a], 0], self.samples)

    cdef void _sum_residuals(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.samples):
            self.weighted[0, i] = self.weights[i] * (self.response[i] - self.fitted[i])
        self._sum_by_subject(&self.weighted[0, 0])

    cdef void _draw_subject_variance(self) noexcept nogil:
        # Given the coefficients, with the subject effects integrated out.
        self._sum_residuals()
        self._slice(SUBJECT, _subject_density, self.least_subject, self.most_subject)

    cdef void _draw_latents(self) noexcept nogil:
        # Draw the subject effects, and then each latent on its outcome's side of zero (Albert and Chib 1993).
        cdef Py_ssize_t i
        cdef double variance, side
        if self.subjects:
            self._sum_residuals()
            for i in range(self.subjects):
                variance = self._shrinkage(self.subject_sizes[i])
                self.subject_sums[i] = variance * self.subject_sums[i] + sqrt(variance) * normal(self.rng)
            for i in range(self.samples):
                self.fitted[i] += self.subject_sums[self.subject_of[i]]
        for i in range(self.samples):
            if self.weights[i]:
                side = 2 * self.outcome[i] - 1
                self.response[i] = self.fitted[i] + side * truncated_normal(self.rng, -side * self.fitted[i], INFINITY)

    cdef void _slice(self, Py_ssize_t source, LogDensity density, double least, double most) noexcept nogil:
        # Slice sampling of a variance's log, shrinking from its whole range (Neal 2003).
        cdef double low = log(least), high = log(most), present = log(self.variances[source]), proposal
        cdef double level = density(self, present) - exponential(self.rng)
        while high - low > 1e-9:
            proposal = low + (high - low) * uniform(self.rng)
            if density(self, proposal) > level:
                self.variances[source] = exp(proposal)
                return
            if proposal < present:
                low = proposal
            else:
                high = proposal


cdef inline double _block_likelihood(LogRatioKernel kernel, double log_variance) noexcept nogil:
    return -0.5 * (kernel.block_count * log_variance + kernel.block_square * exp(-log_variance))


cdef inline double _subject_prior(double log_variance) noexcept nogil:
    # Makes variance / (1 + variance), the correlation within a subject, uniform.
    return log_variance - 2 * log1p(exp(log_variance))


cdef double _slab_density(LogRatioKernel kernel, double log_variance) noexcept nogil:
    cdef double prior = -kernel.slab_shape * log_variance - kernel.slab_scale * exp(-log_variance)
    return prior + _block_likelihood(kernel, log_variance)


cdef double _further_subject_density(LogRatioKernel kernel, double log_variance) noexcept nogil:
    return _subject_prior(log_variance) + _block_likelihood(kernel, log_variance)


cdef double _subject_density(LogRatioKernel kernel, double log_variance) noexcept nogil:
    cdef double variance = exp(log_variance), value = 0, spread, residual
    cdef Py_ssize_t s
    for s in range(kernel.subjects):
        spread, residual = 1 + variance * kernel.subject_sizes[s], kernel.subject_sums[s]
        value += variance * residual * residual / (spread * kernel.noise[0]) - log(spread)
    return _subject_prior(log_variance) + 0.5 * value
