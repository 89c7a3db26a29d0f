"""One chain of BRACoD (Verster et al. 2022): the order of its moves. docs/outcome-models.md gives the model."""

cimport cython

from bracod_marginal cimport rebuild, refactor
from bracod_moves cimport adapt_jump, draw_coefficients, jump, scan, step_variance
from bracod_state cimport PASSES, SPIKE, VARIANCE, Marginal, Sampler, Selection
from inclusion cimport InclusionPrior
from variates cimport uniform

include "sweeper.pxi"

cdef enum:
    FEW_TAXA = 40  # with more, the mode without taxa seldom matters and is tried less often


@cython.final
cdef class Kernel(Sweeper):
    """Samples in place. bracod_state.pxd describes the arrays of `data` and `state`."""

    cdef Sampler s

    def __init__(self, data, state, bit_generator):
        self.s.rng = self._generator(bit_generator)
        self._bind_data(data)
        self._bind_prior(data.prior)
        self._bind_state(state)
        self._allocate()
        rebuild(&self.s, &self.s.selection)
        refactor(&self.s)

    cdef int _sweep(self, bint keep) except -1 nogil:
        cdef Sampler* s = &self.s
        scan(s, keep)
        rebuild(s, &s.selection)
        refactor(s)
        if s.learns_spike:
            step_variance(s, SPIKE, not keep)
        step_variance(s, VARIANCE, not keep)
        if s.learns_spike and uniform(s.rng) < (1 if s.taxa <= FEW_TAXA else 0.05):
            jump(s)
        draw_coefficients(s)
        if not keep:
            adapt_jump(s)

    cdef _bind_data(self, data):
        cdef Sampler* s = &self.s
        cdef Py_ssize_t rows = len(data.outcome)
        s.rows, s.samples, s.standing, s.taxa = rows, data.samples, data.standing, len(data.design) - data.standing
        s.widest_block, s.unit = data.widest_block, data.unit
        s.design, s.outcome = self._reals(data.design, (s.standing + s.taxa) * rows), self._reals(data.outcome, rows)
        s.standing_spread = self._reals(data.standing_spread, rows * rows)
        s.spike_spread, s.spike_sums = self._reals(data.spike_spread, rows * rows), self._reals(data.spike_sums, rows)

    cdef _bind_prior(self, prior):
        cdef Sampler* s = &self.s
        s.inclusion = InclusionPrior(s.taxa, prior.rate, prior.sparsity)
        s.learns_spike, s.excess = prior.learns_spike, prior.slab_ratio**2 - 1
        s.spike_scale, s.noise_scale, s.total_variance = prior.spike_scale, prior.noise_scale, prior.total_variance
        s.standing_variance, s.least_variance = prior.standing_variance, prior.least_variance

    cdef _bind_state(self, state):
        cdef Sampler* s = &self.s
        s.included, s.scales = self._flags(state["included"], s.taxa), self._reals(state["scales"], 4)
        s.coefficients = self._reals(state["coefficients"], s.standing + s.taxa)
        s.steps, s.adapted = self._reals(state["steps"], 2), self._reals(state["adapted"], 3)
        s.jump_rates = self._reals(state["jump_rates"], s.taxa)
        s.evidence, s.moments = self._reals(state["evidence"], s.taxa), self._reals(state["moments"], 3 * s.taxa)

    cdef _allocate(self):
        cdef Sampler* s = &self.s
        cdef Py_ssize_t rows = s.rows, width = s.widest_block
        cdef signed char* proposed = self._flags(np.zeros(s.taxa, np.int8), s.taxa)
        s.selection = Selection(s.included, 0, self._scratch(rows * rows), self._scratch(rows))
        s.other_selection = Selection(proposed, 0, self._scratch(rows * rows), self._scratch(rows))
        s.marginal = Marginal(self._scratch(rows * rows), self._scratch(rows), self._scratch(rows), 0, 0, 0)
        s.other_marginal = Marginal(self._scratch(rows * rows), self._scratch(rows), self._scratch(rows), 0, 0, 0)
        s.block.whitened, s.block.information = self._scratch(width * rows), self._scratch(width)
        s.block.score, s.block.share = self._scratch(width), self._scratch(width)
        s.block.overlaps, s.block.gains = self._scratch(PASSES * width * width), self._scratch(PASSES * width)
        s.before = self._flags(np.zeros(width, np.int8), width)
        s.by_row, s.by_column = self._scratch(rows), self._scratch(s.standing + s.taxa)
