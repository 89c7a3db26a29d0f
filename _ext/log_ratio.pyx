"""One chain of the log-ratio model: the order of its moves. docs/outcome-models.md gives the model."""

cimport cython

from active_set cimport ActiveSet
from inclusion cimport InclusionPrior
from log_ratio_coefficients cimport draw_coefficients, draw_latents, predict
from log_ratio_state cimport Sampler
from log_ratio_taxa cimport refresh, relocate, scan
from log_ratio_variances cimport draw_block_variances, draw_subject_variance
from log_ratio_weights cimport sum_columns, weigh_columns, weigh_response

include "sweeper.pxi"

cdef enum:
    MOST_RELOCATIONS = 4  # in a sweep


@cython.final
cdef class Kernel(Sweeper):
    """Samples in place. log_ratio_state.pxd describes the arrays of `data` and `state`."""

    cdef Sampler s

    def __init__(self, data, state, bit_generator):
        self.s.rng = self._generator(bit_generator)
        self._bind_data(data)
        self._bind_prior(data.prior)
        self._bind_state(state)
        self._allocate()
        with nogil:
            sum_columns(&self.s)
            weigh_columns(&self.s)
            weigh_response(&self.s)

    cdef int _sweep(self, bint keep) except -1 nogil:
        cdef Sampler* s = &self.s
        refresh(s)
        scan(s, keep)
        for _ in range(min(s.active.size - s.standing, <Py_ssize_t> MOST_RELOCATIONS)):
            relocate(s)
        s.size[0] = s.active.size
        draw_coefficients(s)
        draw_block_variances(s)
        if s.subjects or s.binary:
            predict(s)
            if s.subjects:
                draw_subject_variance(s)
                weigh_columns(s)
            if s.binary:
                draw_latents(s)
            weigh_response(s)

    cdef _bind_data(self, data):
        cdef Sampler* s = &self.s
        sizes = np.bincount(data.subject_of, data.weights[: len(data.subject_of)]).astype(float)
        s.columns, s.samples = data.design.shape
        s.standing, s.taxa, s.subjects = len(data.sources), s.columns - len(data.sources), len(sizes)
        s.used, s.binary = np.count_nonzero(data.weights), data.binary
        s.design, s.units = self._reals(data.design, s.columns * s.samples), self._reals(data.units, s.taxa)
        s.outcome, s.weights = self._reals(data.outcome, s.samples), self._reals(data.weights, s.samples)
        s.favour, s.sources = self._reals(data.favour, s.columns), self._indices(data.sources, s.standing)
        s.subject_of = self._indices(data.subject_of, s.samples if s.subjects else 0)
        s.subject_sizes = self._reals(sizes, s.subjects)

    cdef _bind_prior(self, prior):
        cdef Sampler* s = &self.s
        s.inclusion = InclusionPrior(s.taxa, prior.rate, prior.sparsity)
        s.standing_variance, s.learns_slab = prior.standing_variance, prior.learns_slab
        s.noise_shape, s.noise_scale = prior.noise
        s.slab_shape, s.slab_scale = prior.slab
        s.least_slab, s.most_slab = prior.slab_range
        s.least_subject, s.most_subject = prior.subject_range

    cdef _bind_state(self, state):
        cdef Sampler* s = &self.s
        s.active.capacity, s.variance_count = len(state["members"]), len(state["variances"])
        s.active.members, s.size = self._indices(state["members"], s.active.capacity), self._indices(state["size"], 1)
        s.response = self._reals(state["response"], s.samples)
        s.coefficients = self._reals(state["coefficients"], s.columns)
        s.noise, s.variances = self._reals(state["noise"], 1), self._reals(state["variances"], s.variance_count)
        s.evidence, s.moments = self._reals(state["evidence"], s.taxa), self._reals(state["moments"], 3 * s.taxa)

    cdef _allocate(self):
        # Rows that are never used are never touched, so they take no memory.
        cdef Sampler* s = &self.s
        cdef ActiveSet* active = &s.active
        cdef Py_ssize_t capacity = active.capacity, columns = s.columns
        active.columns, active.size = columns, s.size[0]
        active.places = self._indices(np.full(columns, -1, np.intp), columns)
        active.gram, active.covariance = self._scratch(capacity * columns), self._scratch(capacity * capacity)
        active.information, active.score = self._scratch(columns), self._scratch(columns)
        active.means, active.weights = self._scratch(capacity), self._scratch(capacity)
        active.overlap, s.squares = self._scratch(columns), self._scratch(columns)
        s.base_information, s.base_score = self._scratch(columns), self._scratch(columns)
        s.subject_squares, s.subject_sums = self._scratch(s.subjects * columns), self._scratch(s.subjects)
        s.weighted, s.fitted = self._scratch(capacity * s.samples), self._scratch(s.samples)
        s.slots = 1 if s.subjects else min(columns, s.samples)  # so that the cache is no larger than the design
        s.cached_columns = self._indices(np.full(s.slots, -1, np.intp), s.slots)
        s.cached_rows = self._scratch(s.slots * columns)
        s.factor, s.solution = self._scratch(capacity * capacity), self._scratch(capacity)
