"""One chain of the Dirichlet-multinomial regression of Wadsworth et al. (2017). docs/dm.md gives the design."""

import numpy as np

from libc.math cimport INFINITY, exp, log1p, sqrt
from libc.stdlib cimport calloc, free

from dm_likelihood cimport blend_weights, condition, differentiate, evaluate, factorise
from dm_moves cimport add_and_delete, langevin, swap
from dm_state cimport Insertion, Point, Sampler, read_current
from dm_subjects cimport VARIANCE_SHAPE, set_offset, update_subjects
from rising cimport log_rising
from tally cimport tally
from variates cimport accept, gamma, generator_of, log_gamma_variate, normal, random_index, uniform
from vector cimport add_scaled, cloned, total

cdef enum:
    CLIMBING_SWEEPS = 30   # at the start of warm-up
    SLAB_VARIANCE = 0      # positions in the state's "scalars"
    PROPOSAL_SLAB = 1
    SHIFT_RATE = 2
    WARMED = 3
    SWEEPS = 4

cdef double DOMINANT_SHARE = 0.2  # a taxon with more of the concentration than this is held back by the exposures


cdef class Kernel:
    """Samples in place. q2_dmsel/_models/dm.py describes the arrays of `data` and `state`."""

    cdef Sampler s
    cdef Point* points
    cdef list owned  # whatever the pointers point into

    cdef const double[:, ::1] contrast_weights
    cdef const Py_ssize_t[::1] contrast_starts
    cdef const double[::1] inclusion_prior, slab_prior  # empty when fixed

    cdef double[:, ::1] coefficients, subject_effects, subject_variances, evidence, score_scales
    cdef double[::1] prior_odds, variance_scales, step_lengths, activity, shift_scales, scalars, totals, saved
    cdef double[:, :, :, ::1] moments
    cdef signed char[:, ::1] included
    cdef signed char[::1] dominant
    cdef float[:, ::1] weights

    def __init__(self, data, state, bit_generator):
        self.owned = [data, bit_generator]
        self.s.rng = generator_of(bit_generator)
        self._bind_data(data)
        self._bind_state(state)
        self._allocate()
        cdef Py_ssize_t taxon
        for taxon in range(self.s.taxa):
            self._focus(taxon)
            if not read_current(&self.s):
                raise MemoryError()
            evaluate(&self.s, self.s.current)
        if self.weights[0, 0] == 0:
            self._reweigh(1)

    def __dealloc__(self):
        cdef Py_ssize_t taxon
        for taxon in range(self.s.taxa if self.points else 0):
            free(self.points[taxon].values)
        free(self.points)
        free(self.s.trial.values)
        free(self.s.base.values)

    def warm_up(self, Py_ssize_t sweeps):
        self._run(sweeps, True)

    def advance(self, Py_ssize_t sweeps):
        self._run(sweeps, False)

    def log_likelihood(self):
        """Return the log likelihood from the cached concentrations, without the multinomial coefficients."""
        return self._marginal_likelihood()

    cdef _run(self, Py_ssize_t sweeps, bint warming):
        with nogil:
            while sweeps > 0 and not self.s.out_of_memory:
                self._sweep(warming)
                sweeps -= 1
        if self.s.out_of_memory:
            raise MemoryError()

    cdef void _sweep(self, bint warming) noexcept nogil:
        cdef Py_ssize_t taxon, warmed = <Py_ssize_t> self.scalars[WARMED]
        if warming and (warmed < CLIMBING_SWEEPS or warmed % 10 == 0):
            self._reweigh(1 if warmed < CLIMBING_SWEEPS else 0.2)

        # These moves integrate the exposures out, so fresh ones are drawn after them.
        if uniform(self.s.rng) < max(self.scalars[SHIFT_RATE], 0.5 * warming):
            self._shift_all(warming)
        for taxon in range(self.s.taxa):
            if self.dominant[taxon]:
                self._update_taxon(taxon, warming)
        self._draw_exposures()

        for taxon in range(self.s.taxa):
            if not self.dominant[taxon]:
                self._update_taxon(taxon, warming)
        self._update_priors()
        self.scalars[WARMED if warming else SWEEPS] += 1

    cdef void _update_taxon(self, Py_ssize_t taxon, bint warming) noexcept nogil:
        cdef Sampler* s = &self.s
        cdef Py_ssize_t i, grouping
        # A taxon whose terms were all clearly in or out during warm-up has them looked at less often.
        cdef bint flipping = warming or self._guessing() or uniform(s.rng) < max(0.25, 3 * self.activity[taxon])
        if not (flipping or s.groupings or self.dominant[taxon]) and self.points[taxon].size == 1:
            return
        self._focus(taxon)
        for i in range(s.samples):
            s.weights[i] = self.weights[taxon, i]
        if s.collapsed:
            self._sum_concentrations(s.others, taxon)
        for grouping in range(s.groupings):
            update_subjects(s, grouping, self.variance_scales[grouping])
        condition(s, s.current, s.residual)
        factorise(s, s.current)
        if s.current.factored:
            differentiate(s, s.current, s.residual)
            for i in range(1 if s.current.size == 1 else 2):
                self._move_coefficients(taxon, warming)
            swap(s)
            if flipping:
                self._flip_terms(taxon, warming)
        if not warming:
            self._tally(taxon)

    cdef void _flip_terms(self, Py_ssize_t taxon, bint warming) noexcept nogil:
        cdef double activity = add_and_delete(&self.s)
        if warming:
            self.activity[taxon] += 0.05 * (activity - self.activity[taxon])

    cdef bint _guessing(self) noexcept nogil:
        return <Py_ssize_t> self.scalars[SWEEPS] % 64 == 0

    cdef void _move_coefficients(self, Py_ssize_t taxon, bint warming) noexcept nogil:
        cdef double length = self.step_lengths[taxon]
        cdef bint moved, climbing = warming and self.scalars[WARMED] < CLIMBING_SWEEPS
        if uniform(self.s.rng) < 0.05:  # a short step gets out of a tail that the tuned one cannot leave
            langevin(&self.s, length * exp(-5 * uniform(self.s.rng)), climbing)
        moved = langevin(&self.s, length, climbing)
        if warming and not climbing:
            self.step_lengths[taxon] = max(1e-6, min(1.0, length * exp(self._learning_rate() * (moved - 0.6))))

    cdef double _learning_rate(self) noexcept nogil:
        return 1 / sqrt(1 + 0.25 * self.scalars[WARMED])

    cdef void _draw_exposures(self) noexcept nogil:
        # t = -log(w), where w ~ Beta(total concentration, depth)
        cdef Py_ssize_t i
        cdef double log_odds
        self._sum_concentrations(&self.totals[0], -1)
        for i in range(self.s.samples):
            log_odds = log_gamma_variate(self.s.rng, self.s.depths[i]) - log_gamma_variate(self.s.rng, self.totals[i])
            self.s.exposure[i] = log_odds if log_odds > 40 else log1p(exp(log_odds))

    cdef void _shift_all(self, bint warming) noexcept nogil:
        # Add one amount to a standing coefficient of every taxon. That changes only the precision, which the
        # exposures pin down when there is little overdispersion.
        cdef Sampler* s = &self.s
        cdef Py_ssize_t taxon, column = 0 if uniform(s.rng) < 0.5 else random_index(s.rng, s.standing)
        cdef double shift = self.shift_scales[column] * normal(s.rng), log_ratio = -self._marginal_likelihood()
        for taxon in range(s.taxa):
            self.saved[taxon] = self.coefficients[taxon, column]
            log_ratio -= shift * (self.saved[taxon] + 0.5 * shift) / s.standing_variance
            self._set_standing(taxon, column, self.saved[taxon] + shift)
        cdef bint moved = accept(s.rng, log_ratio + self._marginal_likelihood())
        for taxon in range(0 if moved else s.taxa):
            self._set_standing(taxon, column, self.saved[taxon])
        if warming:
            self.shift_scales[column] *= exp(2 * self._learning_rate() * (moved - 0.4))

    cdef void _set_standing(self, Py_ssize_t taxon, Py_ssize_t column, double value) noexcept nogil:
        self._focus(taxon)
        self.s.coefficients[column] = self.s.current.values[column] = value
        evaluate(&self.s, self.s.current)

    cdef double _marginal_likelihood(self) noexcept nogil:
        cdef Py_ssize_t taxon
        cdef double value = 0
        for taxon in range(self.s.taxa):
            value += self.points[taxon].rising
        if value == -INFINITY:
            return value
        self._sum_concentrations(&self.totals[0], -1)
        log_rising(&self.totals[0], self.s.depths, self.s.samples, self.s.total_logs, self.s.work)
        return value - total(self.s.total_logs, self.s.samples)

    cdef void _update_priors(self) noexcept nogil:
        # Conjugate draws of whatever is learned.
        cdef Sampler* s = &self.s
        cdef Py_ssize_t taxon, term, k, grouping
        cdef double active, shape, rate
        for term in range(s.terms if self.inclusion_prior.shape[0] else 0):
            active = 0
            for taxon in range(s.taxa):
                active += self.included[taxon, term]
            self.prior_odds[term] = gamma(s.rng, self.inclusion_prior[0] + active)
            self.prior_odds[term] /= gamma(s.rng, self.inclusion_prior[1] + s.taxa - active)
        if self.slab_prior.shape[0]:
            shape, rate = self.slab_prior[0], self.slab_prior[1]
            for taxon in range(s.taxa):
                for k in range(s.standing, self.points[taxon].size):
                    shape += 0.5
                    rate += 0.5 * self.points[taxon].values[k] ** 2
            s.slab_variance = self.scalars[SLAB_VARIANCE] = rate / gamma(s.rng, shape)
        for grouping in range(s.groupings):
            rate = 1  # the scale's own prior is Exponential(1)
            for taxon in range(s.taxa):
                rate += 1 / self.subject_variances[taxon, grouping]
            self.variance_scales[grouping] = gamma(s.rng, 1 + VARIANCE_SHAPE * s.taxa) / rate

    cdef void _reweigh(self, double share) noexcept nogil:
        # Adapt what the proposals take as fixed: the weights, the dominant taxa and how often to shift.
        cdef Sampler* s = &self.s
        cdef Py_ssize_t i, taxon
        cdef double portion, information = 0
        s.proposal_slab = self.scalars[PROPOSAL_SLAB] = (1 - share) * s.proposal_slab + share * s.slab_variance
        self._sum_concentrations(&self.totals[0], -1)
        for i in range(s.samples):
            s.exposure[i] = log1p(s.depths[i] / self.totals[i])
        for taxon in range(s.taxa):
            portion = 0
            for i in range(s.samples):
                portion += self.points[taxon].concentration[i] / self.totals[i] / s.samples
                s.others[i] = max(self.totals[i] - self.points[taxon].concentration[i], 0.0)
            self.dominant[taxon] = portion > DOMINANT_SHARE
            self._focus(taxon)
            blend_weights(s, &self.totals[0], &self.weights[taxon, 0], share)
            s.current.factored = s.current.screened = False
            for i in range(s.samples):
                information += self.weights[taxon, i]
        # The product is about the sweeps that the precision would need to mix without the shift, times six.
        self.scalars[SHIFT_RATE] = min(1.0, self.shift_scales[0] ** 2 * information / 400)

    cdef void _tally(self, Py_ssize_t taxon) noexcept nogil:
        # Now and then the Gaussian approximation of each absent term is added with a negligible weight, so that a
        # term that the chain never includes still has an effect to report.
        cdef Sampler* s = &self.s
        cdef Py_ssize_t term, contrast, k, column
        cdef double mean, variance, weight
        cdef bint guessing = self._guessing() and s.current.factored
        for term in range(s.terms):
            if not (s.included[term] or guessing):
                continue
            self.evidence[taxon, term] += s.included[term]
            for contrast in range(self.contrast_starts[term], self.contrast_starts[term + 1]):
                mean = variance = 0
                for k in range(s.term_starts[term + 1] - s.term_starts[term]):
                    column, weight = s.term_starts[term] + k, self.contrast_weights[contrast, k]
                    if s.included[term]:
                        mean += weight * s.coefficients[column]
                    else:
                        mean += weight * s.scores[column] * s.score_scales[column] ** 2
                        variance += (weight * s.score_scales[column]) ** 2
                tally(self.moments, 0, taxon, contrast, 1 if s.included[term] else 1e-12, mean, variance)

    cdef void _focus(self, Py_ssize_t taxon) noexcept nogil:
        cdef Sampler* s = &self.s
        s.taxon, s.current, s.collapsed = taxon, self.points + taxon, self.dominant[taxon]
        s.coefficients, s.included = &self.coefficients[taxon, 0], &self.included[taxon, 0]
        s.score_scales = &self.score_scales[taxon, 0]
        if s.groupings:
            s.subject_effects, s.subject_variances = &self.subject_effects[taxon, 0], &self.subject_variances[taxon, 0]
            set_offset(s)

    cdef void _sum_concentrations(self, double* sums, Py_ssize_t left_out) noexcept nogil:
        _sum_points(self.points, self.s.taxa, self.s.samples, left_out, sums)

    cdef _bind_data(self, data):
        cdef Sampler* s = &self.s
        s.columns, s.samples = data.design.shape
        s.taxa, s.terms, s.standing = len(data.seen_starts) - 1, len(data.term_starts) - 1, data.term_starts[0]
        s.groupings, s.subjects = len(data.sample_subjects), data.subject_starts[len(data.sample_subjects)]
        s.design, s.depths = _doubles(data.design), _doubles(data.depths)
        s.term_starts, s.column_terms = _indices(data.term_starts), _indices(data.column_terms)
        s.seen_starts, s.seen_samples = _indices(data.seen_starts), _indices(data.seen_samples)
        s.seen_counts = _doubles(data.seen_counts)
        s.distinct_starts, s.distinct_ranks = _indices(data.distinct_starts), _indices(data.distinct_ranks)
        s.distinct_counts, s.distinct_repeats = _doubles(data.distinct_counts), _doubles(data.distinct_repeats)
        s.partner_starts, s.partners = _indices(data.partner_starts), _indices(data.partners)
        s.partner_weights = _doubles(data.partner_weights)
        s.subject_starts, s.sample_subjects = _indices(data.subject_starts), _indices(data.sample_subjects)
        s.subject_design, s.between = _doubles(data.subject_design), _indices(data.between)
        s.standing_variance = data.standing_variance
        self.contrast_weights, self.contrast_starts = data.contrast_weights, data.contrast_starts
        self.inclusion_prior, self.slab_prior = data.inclusion_prior, data.slab_prior

    cdef _bind_state(self, state):
        self.coefficients, self.included = state["coefficients"], state["included"]
        self.subject_effects, self.subject_variances = state["subject_effects"], state["subject_variances"]
        self.prior_odds, self.variance_scales = state["prior_odds"], state["variance_scales"]
        self.weights, self.dominant, self.scalars = state["weights"], state["dominant"], state["scalars"]
        self.step_lengths, self.activity = state["step_lengths"], state["activity"]
        self.shift_scales = state["shift_scales"]
        self.evidence, self.moments = state["evidence"], state["moments"]
        self.s.prior_odds = &self.prior_odds[0]
        self.s.slab_variance, self.s.proposal_slab = self.scalars[SLAB_VARIANCE], self.scalars[PROPOSAL_SLAB]

    cdef _allocate(self):
        cdef Sampler* s = &self.s
        cdef Py_ssize_t taxon, n = s.samples, width = self.contrast_weights.shape[1]
        self.totals, self.saved, self.score_scales = np.zeros(n), np.zeros(s.taxa), np.zeros((s.taxa, s.columns))
        s.exposure, s.others, s.weights, s.offset = self._room(n), self._room(n), self._room(n), self._room(n)
        s.residual, s.trial_residual, s.work = self._room(n), self._room(n), self._room(2 * n)
        s.seen_logs, s.total_logs, s.subject_work = self._room(n), self._room(n), self._room(4 * s.subjects)
        s.scores, s.hazards, s.column_work = self._room(s.columns), self._room(s.columns), self._room(2 * s.columns)
        s.leaving, s.entering = self._insertion(width), self._insertion(width)
        s.trial.concentration, s.trial.slope = self._room(n), self._room(n)
        self.points = <Point*> calloc(s.taxa, sizeof(Point))
        if self.points == NULL:
            raise MemoryError()
        cdef double* cells = self._room(2 * n * s.taxa)
        for taxon in range(s.taxa):
            self.points[taxon].concentration = cells + 2 * n * taxon
            self.points[taxon].slope = cells + 2 * n * taxon + n

    cdef Insertion _insertion(self, Py_ssize_t width) except *:
        return Insertion(
            0, 0, self._room(width * self.s.columns), self._room(width * width), self._room(width), self._room(width)
        )

    cdef double* _room(self, Py_ssize_t size) except? NULL:
        array = np.zeros(size)
        self.owned.append(array)
        return <double*> _doubles(array)


cdef cloned _sum_points(
    const Point* points, Py_ssize_t taxa, Py_ssize_t samples, Py_ssize_t left_out, double* sums,
) noexcept nogil:
    cdef Py_ssize_t i, taxon
    for i in range(samples):
        sums[i] = 0
    for taxon in range(taxa):
        if taxon != left_out:
            add_scaled(sums, 1, points[taxon].concentration, samples)


cdef const double* _doubles(array) except? NULL:
    cdef const double[::1] flat = _flat(array)
    return &flat[0] if flat.shape[0] else NULL


cdef const Py_ssize_t* _indices(array) except? NULL:
    cdef const Py_ssize_t[::1] flat = _flat(array)
    return &flat[0] if flat.shape[0] else NULL


cdef _flat(array):
    if not array.flags.c_contiguous:
        raise ValueError("The kernel's arrays must be contiguous.")
    return array.reshape(-1)
