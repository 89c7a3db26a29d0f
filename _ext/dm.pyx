"""One chain of the Dirichlet-multinomial regression of Wadsworth et al. (2017). docs/dm.md gives the design."""

import numpy as np

from libc.stdlib cimport calloc, free

from dm_community cimport (
    draw_exposures, draw_inclusion_rates, draw_slab_variance, draw_variance_scales, marginal_likelihood, reweigh,
    shift_all,
)
from dm_likelihood cimport evaluate
from dm_state cimport Insertion, Point, Sampler, Scalars, focus, read_current, taxon_of
from dm_taxon cimport CLIMBING_SWEEPS, update_slot
from dm_tempering cimport adapt_ladders, run_ladder
from tally cimport tally
from variates cimport generator_of, uniform


cdef class Kernel:
    """Samples in place. dm_state.pxd describes the arrays of `data` and `state`."""

    cdef Sampler s
    cdef list owned  # whatever the pointers point into
    cdef const double[:, ::1] contrast_weights
    cdef const Py_ssize_t[::1] contrast_starts
    cdef const double[::1] inclusion_prior, slab_prior  # empty when fixed
    cdef double[:, ::1] evidence
    cdef double[:, :, :, ::1] moments

    def __init__(self, data, state, bit_generator):
        self.owned = [data, bit_generator, *state.values()]
        self.s.rng = generator_of(bit_generator)
        self._bind_data(data)
        self._bind_state(state)
        self._allocate()
        cdef Py_ssize_t slot
        for slot in range(self.s.slots):
            if taxon_of(&self.s, slot) >= 0:
                focus(&self.s, slot)
                if not read_current(&self.s):
                    raise MemoryError()
                evaluate(&self.s, self.s.current)
        if self.s.all_weights[0] == 0:
            reweigh(&self.s, 1)

    def __dealloc__(self):
        cdef Py_ssize_t slot
        for slot in range(self.s.slots if self.s.points else 0):
            free(self.s.points[slot].values)
        free(self.s.points)
        free(self.s.trial.values)
        free(self.s.base.values)

    def warm_up(self, Py_ssize_t sweeps):
        self._run(sweeps, True)

    def advance(self, Py_ssize_t sweeps):
        self._run(sweeps, False)

    def log_likelihood(self):
        """Return the log likelihood from the cached concentrations, without the multinomial coefficients."""
        return marginal_likelihood(&self.s)

    cdef _run(self, Py_ssize_t sweeps, bint warming):
        with nogil:
            while sweeps > 0 and not self.s.out_of_memory:
                if warming:
                    self._adapt()
                self._sweep(warming)
                sweeps -= 1
        if self.s.out_of_memory:
            raise MemoryError()

    cdef void _adapt(self) noexcept nogil:
        cdef Py_ssize_t warmed = <Py_ssize_t> self.s.scalars.warmed
        if warmed < CLIMBING_SWEEPS:
            reweigh(&self.s, 1)
        elif warmed % 10 == 0:
            reweigh(&self.s, 0.2)
            adapt_ladders(&self.s, 0.2)

    cdef void _sweep(self, bint warming) noexcept nogil:
        cdef Sampler* s = &self.s
        cdef Py_ssize_t taxon, ladder

        # These moves integrate the exposures out, so fresh ones are drawn after them.
        if uniform(s.rng) < max(s.scalars.shift_rate, 0.5 * warming):
            shift_all(s, warming)
        for ladder in range(s.ladders):
            if s.tempered[ladder] >= 0:
                run_ladder(s, ladder, warming)
        for taxon in range(s.taxa):
            if s.dominant[taxon]:
                self._visit(taxon, warming)
        draw_exposures(s)

        for taxon in range(s.taxa):
            if not s.dominant[taxon]:
                self._visit(taxon, warming)
        if self.inclusion_prior.shape[0]:
            draw_inclusion_rates(s, self.inclusion_prior[0], self.inclusion_prior[1])
        if self.slab_prior.shape[0]:
            draw_slab_variance(s, self.slab_prior[0], self.slab_prior[1])
        draw_variance_scales(s)
        s.scalars.warmed += warming
        s.scalars.sweeps += not warming

    cdef void _visit(self, Py_ssize_t taxon, bint warming) noexcept nogil:
        # A taxon whose terms were all clearly in or out during warm-up has them looked at less often.
        cdef Sampler* s = &self.s
        cdef bint guessing = s.scalars.sweeps in (0, 32, 64)
        cdef bint flipping = warming or guessing or uniform(s.rng) < max(0.25, 3 * s.activity[taxon])
        if flipping or s.groupings or s.dominant[taxon] or s.points[taxon].size > 1:
            update_slot(s, taxon, flipping, warming)
            if not warming:
                self._tally(taxon, guessing and s.current.factored)

    cdef void _tally(self, Py_ssize_t taxon, bint guessing) noexcept nogil:
        # In a few sweeps each absent term counts with its Gaussian approximation. That gives an effect and an interval
        # to a term that the chain seldom or never includes, and is swamped by the draws of any other.
        cdef Sampler* s = &self.s
        cdef Py_ssize_t term, contrast, k, column
        cdef double mean, variance, weight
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
                tally(self.moments, 0, taxon, contrast, 1, mean, variance)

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
        s.powers, s.rungs = _doubles(data.powers), len(data.powers)
        s.standing_variance = data.standing_variance
        self.contrast_weights, self.contrast_starts = data.contrast_weights, data.contrast_starts
        self.inclusion_prior, self.slab_prior = data.inclusion_prior, data.slab_prior

    cdef _bind_state(self, state):
        cdef Sampler* s = &self.s
        s.slots, s.ladders = len(state["included"]), len(state["tempered"])
        s.all_coefficients, s.term_odds = _doubles(state["coefficients"]), _doubles(state["prior_odds"])
        s.all_included = <signed char*> _address(state["included"], np.int8)
        s.all_subject_effects = _doubles(state["subject_effects"])
        s.all_subject_variances = _doubles(state["subject_variances"])
        s.variance_scales, s.scalars = _doubles(state["variance_scales"]), <Scalars*> _doubles(state["scalars"])
        s.all_weights = <float*> _address(state["weights"], np.float32)
        s.all_familiarity = <float*> _address(state["familiarity"], np.float32)
        s.all_remembered = <float*> _address(state["remembered"], np.float32)
        s.dominant = <signed char*> _address(state["dominant"], np.int8)
        s.step_lengths, s.activity = _doubles(state["step_lengths"]), _doubles(state["activity"])
        s.shift_scales, s.tempered = _doubles(state["shift_scales"]), _indices(state["tempered"])
        s.frozen_others, s.frozen_odds = _doubles(state["frozen_others"]), _doubles(state["frozen_odds"])
        self.evidence, self.moments = state["evidence"], state["moments"]

    cdef _allocate(self):
        cdef Sampler* s = &self.s
        cdef Py_ssize_t slot, n = s.samples, width = self.contrast_weights.shape[1]
        s.totals, s.saved, s.all_score_scales = self._room(n), self._room(s.taxa), self._room(s.slots * s.columns)
        s.exposure, s.others, s.weights, s.offset = self._room(n), self._room(n), self._room(n), self._room(n)
        s.residual, s.trial_residual, s.work = self._room(n), self._room(n), self._room(2 * n)
        s.seen_logs, s.total_logs, s.subject_work = self._room(n), self._room(n), self._room(4 * s.subjects)
        s.scores, s.hazards, s.column_work = self._room(s.columns), self._room(s.columns), self._room(2 * s.columns)
        s.leaving, s.entering = self._insertion(width), self._insertion(width)
        s.trial.concentration, s.trial.slope = self._room(n), self._room(n)
        s.points = <Point*> calloc(s.slots, sizeof(Point))
        if s.points == NULL:
            raise MemoryError()
        cdef double* cells = self._room(2 * n * s.slots)
        for slot in range(s.slots):
            s.points[slot].concentration = cells + 2 * n * slot
            s.points[slot].slope = cells + 2 * n * slot + n

    cdef Insertion _insertion(self, Py_ssize_t width) except *:
        return Insertion(
            0, 0, self._room(width * self.s.columns), self._room(width * width), self._room(width), self._room(width)
        )

    cdef double* _room(self, Py_ssize_t size) except? NULL:
        array = np.zeros(size)
        self.owned.append(array)
        return _doubles(array)


cdef double* _doubles(array) except? NULL:
    return <double*> _address(array, np.float64)


cdef Py_ssize_t* _indices(array) except? NULL:
    return <Py_ssize_t*> _address(array, np.intp)


cdef void* _address(array, dtype) except? NULL:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"The kernel needs a contiguous array of {dtype.__name__}.")
    return <void*> <size_t> array.ctypes.data
