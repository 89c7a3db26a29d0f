"""One chain of the Dirichlet-multinomial regression of Wadsworth et al. (2017). docs/dm.md gives the design."""

cimport cython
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
from variates cimport uniform

include "sweeper.pxi"


@cython.final
cdef class Kernel(Sweeper):
    """Samples in place. dm_state.pxd describes the arrays of `data` and `state`."""

    cdef Sampler s
    cdef const double[:, ::1] contrast_weights
    cdef const Py_ssize_t[::1] contrast_starts
    cdef const double[::1] inclusion_prior, slab_prior  # empty when fixed
    cdef double* evidence
    cdef double* moments

    def __init__(self, data, state, bit_generator):
        self.s.rng = self._generator(bit_generator)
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

    def log_likelihood(self):
        """Return the log likelihood from the cached concentrations, without the multinomial coefficients."""
        return marginal_likelihood(&self.s)

    cdef void _adapt(self) noexcept nogil:
        cdef Py_ssize_t warmed = <Py_ssize_t> self.s.scalars.warmed
        if warmed < CLIMBING_SWEEPS:
            reweigh(&self.s, 1)
        elif warmed % 10 == 0:
            reweigh(&self.s, 0.2)
            adapt_ladders(&self.s, 0.2)

    cdef int _sweep(self, bint keep) except -1 nogil:
        cdef Sampler* s = &self.s
        cdef Py_ssize_t taxon, ladder
        cdef bint warming = not keep
        if warming:
            self._adapt()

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
        s.scalars.sweeps += keep
        if s.out_of_memory:
            raise MemoryError()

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
        cdef Py_ssize_t term, contrast, k, column, contrasts = self.contrast_weights.shape[0]
        cdef double mean, variance, weight
        for term in range(s.terms):
            if not (s.included[term] or guessing):
                continue
            self.evidence[taxon * s.terms + term] += s.included[term]
            for contrast in range(self.contrast_starts[term], self.contrast_starts[term + 1]):
                mean = variance = 0
                for k in range(s.term_starts[term + 1] - s.term_starts[term]):
                    column, weight = s.term_starts[term] + k, self.contrast_weights[contrast, k]
                    if s.included[term]:
                        mean += weight * s.coefficients[column]
                    else:
                        mean += weight * s.scores[column] * s.score_scales[column] ** 2
                        variance += (weight * s.score_scales[column]) ** 2
                tally(self.moments, s.taxa * contrasts, taxon * contrasts + contrast, 1, mean, variance)

    cdef _bind_data(self, data):
        cdef Sampler* s = &self.s
        s.columns, s.samples = data.design.shape
        s.taxa, s.terms, s.standing = len(data.seen_starts) - 1, len(data.term_starts) - 1, data.term_starts[0]
        s.groupings, s.subjects = len(data.sample_subjects), data.subject_starts[len(data.sample_subjects)]
        s.design, s.depths = self._reals(data.design, s.columns * s.samples), self._reals(data.depths, s.samples)
        s.term_starts = self._indices(data.term_starts, s.terms + 1)
        s.column_terms = self._indices(data.column_terms, s.columns)
        s.seen_starts = self._indices(data.seen_starts, s.taxa + 1)
        s.seen_samples = self._indices(data.seen_samples, s.seen_starts[s.taxa])
        s.seen_counts = self._reals(data.seen_counts, s.seen_starts[s.taxa])
        s.distinct_starts = self._indices(data.distinct_starts, s.taxa + 1)
        s.distinct_counts = self._reals(data.distinct_counts, s.distinct_starts[s.taxa])
        s.distinct_repeats = self._reals(data.distinct_repeats, s.distinct_starts[s.taxa])
        s.distinct_ranks = self._indices(data.distinct_ranks, s.taxa * s.samples)
        s.partner_starts = self._indices(data.partner_starts, s.terms + 1)
        s.partners = self._indices(data.partners, s.partner_starts[s.terms])
        s.partner_weights = self._reals(data.partner_weights, s.partner_starts[s.terms])
        s.subject_starts = self._indices(data.subject_starts, s.groupings + 1)
        s.sample_subjects = self._indices(data.sample_subjects, s.groupings * s.samples)
        s.subject_design = self._reals(data.subject_design, s.columns * s.subjects)
        s.between = self._indices(data.between, s.groupings * s.columns)
        s.powers, s.rungs = self._reals(data.powers, len(data.powers)), len(data.powers)
        s.standing_variance = data.standing_variance
        self.contrast_weights, self.contrast_starts = data.contrast_weights, data.contrast_starts
        self.inclusion_prior, self.slab_prior = data.inclusion_prior, data.slab_prior

    cdef _bind_state(self, state):
        cdef Sampler* s = &self.s
        s.ladders = len(state["tempered"])
        s.slots = s.taxa + s.ladders * s.rungs
        s.all_coefficients = self._reals(state["coefficients"], s.slots * s.columns)
        s.all_included = self._flags(state["included"], s.slots * s.terms)
        s.term_odds = self._reals(state["prior_odds"], s.terms)
        s.all_subject_effects = self._reals(state["subject_effects"], s.taxa * s.subjects)
        s.all_subject_variances = self._reals(state["subject_variances"], s.taxa * s.groupings)
        s.variance_scales = self._reals(state["variance_scales"], s.groupings)
        s.scalars = <Scalars*> self._reals(state["scalars"], sizeof(Scalars) // sizeof(double))
        s.all_weights = <float*> self._address(state["weights"], np.float32, s.slots * s.samples)
        s.all_familiarity = <float*> self._address(state["familiarity"], np.float32, s.slots * s.terms)
        s.all_remembered = <float*> self._address(state["remembered"], np.float32, s.slots * s.columns)
        s.dominant = self._flags(state["dominant"], s.slots)
        s.step_lengths = self._reals(state["step_lengths"], s.slots)
        s.activity = self._reals(state["activity"], s.slots)
        s.shift_scales = self._reals(state["shift_scales"], s.standing)
        s.tempered = self._indices(state["tempered"], s.ladders)
        s.frozen_others = self._reals(state["frozen_others"], s.ladders * s.samples)
        s.frozen_odds = self._reals(state["frozen_odds"], s.ladders * s.rungs * s.terms)
        self.evidence = self._reals(state["evidence"], s.taxa * s.terms)
        self.moments = self._reals(state["moments"], 3 * s.taxa * self.contrast_weights.shape[0])

    cdef _allocate(self):
        cdef Sampler* s = &self.s
        cdef Py_ssize_t slot, n = s.samples, width = self.contrast_weights.shape[1]
        s.totals, s.exposure, s.others = self._scratch(n), self._scratch(n), self._scratch(n)
        s.weights, s.offset, s.work = self._scratch(n), self._scratch(n), self._scratch(2 * n)
        s.residual, s.trial_residual = self._scratch(n), self._scratch(n)
        s.seen_logs, s.total_logs = self._scratch(n), self._scratch(n)
        s.trial.concentration, s.trial.slope = self._scratch(n), self._scratch(n)
        s.scores, s.hazards = self._scratch(s.columns), self._scratch(s.columns)
        s.column_work, s.subject_work = self._scratch(2 * s.columns), self._scratch(4 * s.subjects)
        s.saved, s.all_score_scales = self._scratch(s.taxa), self._scratch(s.slots * s.columns)
        s.leaving, s.entering = self._insertion(width), self._insertion(width)
        s.points = <Point*> calloc(s.slots, sizeof(Point))
        if s.points == NULL:
            raise MemoryError()
        cdef double* cells = self._scratch(2 * n * s.slots)
        for slot in range(s.slots):
            s.points[slot].concentration = cells + 2 * n * slot
            s.points[slot].slope = cells + 2 * n * slot + n

    cdef Insertion _insertion(self, Py_ssize_t width) except *:
        cdef double* shear = self._scratch(width * self.s.columns)
        return Insertion(0, 0, shear, self._scratch(width * width), self._scratch(width), self._scratch(width))
