"""The logistic-normal sampler: its state and the order of its moves. docs/logistic-normal.md gives the model."""

cimport cython

from batched cimport clear, packed
from logistic_normal_basis cimport basis_scratch, update_basis
from logistic_normal_cells cimport close_cells, open_cells
from logistic_normal_chain cimport BLOCK, MOST_FACTORS, WIDEST_FLIP, Chain, acts, first_factor, weigh_residuals
from logistic_normal_community cimport draw_shift, prepare_slides, slide_factors
from logistic_normal_density cimport Marginal, Point
from logistic_normal_direct cimport draw_associations, weigh_associations
from logistic_normal_factors cimport slide_standing, update_coefficients, update_factors
from logistic_normal_marginal cimport move_samples, move_taxa
from logistic_normal_products cimport choose_precision, subtract_fitted
from logistic_normal_report cimport (
    find_indirect_effects, note_information, report_no_effects, tally_effects, tally_evidence,
)
from logistic_normal_responders cimport find_responders, update_responder_share
from logistic_normal_slab cimport Term, learn_attention, select_term
from logistic_normal_subjects cimport project, release_subjects, restore_intercepts, restore_subjects
from logistic_normal_swaps cimport swap_terms
from logistic_normal_trades cimport trade_with_subjects
from logistic_normal_variances cimport update_noise, update_priors
from variates cimport random_index, uniform
from vector cimport add_scaled, cloned

include "sweeper.pxi"


cdef cloned _update_cells(Chain* c, Marginal* by_sample, Marginal* by_taxon, Term* t) noexcept nogil:
    open_cells(c)
    move_samples(c, by_sample)
    move_taxa(c, by_taxon, t)
    close_cells(c)


cdef cloned _update_standing(Chain* c) noexcept nogil:
    update_coefficients(c)
    update_factors(c)
    slide_standing(c)
    update_noise(c)
    update_priors(c)
    update_basis(c)
    update_responder_share(c)


cdef cloned _update_terms(Chain* c, Term* t, Py_ssize_t grouping) noexcept nogil:
    # The order is random, so that chains do not all fall for the same one of two competing terms.
    cdef Py_ssize_t step, first = random_index(c.rng, c.terms), backwards = random_index(c.rng, min(c.terms, 2))
    if grouping >= 0:
        trade_with_subjects(c, grouping)
        release_subjects(c, grouping)
    weigh_residuals(c)
    swap_terms(c, t, grouping)
    for step in range(c.terms):
        _update_term(c, t, (first + (c.terms - step if backwards else step)) % c.terms, grouping)
    restore_intercepts(c, grouping)
    if grouping >= 0:
        restore_subjects(c, grouping)


cdef inline void _update_term(Chain* c, Term* t, Py_ssize_t term, Py_ssize_t grouping) noexcept nogil:
    # The data enter through a few numbers per column, so several passes cost less than one visit to the cells.
    cdef Py_ssize_t _
    cdef bint tallying = c.tallying and grouping == c.groupings - 1, moved = acts(c, term), prepared = False
    cdef double chance, share = 1.0 / c.settings.passes
    select_term(c, t, term)
    t.attention = c.attention[term] if c.groupings < 2 else 1.0  # standard errors need a visit with each grouping
    if not moved and uniform(c.rng) >= t.attention:
        report_no_effects(c, t)
        return
    project(c, grouping, c.design + c.term_starts[term], c.covariates, t.width, t.information, t.score)
    if c.tallying:
        note_information(c, t, grouping)
    find_responders(c, term, t.responders)
    clear(t.change, t.width * c.columns)
    clear(t.shift_steps, t.width * (c.factors + 1))
    for _ in range(c.settings.passes):
        if acts(c, term):
            if not prepared:
                prepare_slides(c, t)
            prepared = True
            slide_factors(c, t)
        chance = draw_shift(c, t)
        weigh_associations(c, t)
        draw_associations(c, t)
        moved |= acts(c, term)
        if tallying:
            c.shift_chances[term] += share * chance
            find_indirect_effects(c, t)
            tally_evidence(c, t, share)
    if tallying:
        tally_effects(c, t)
    if moved:
        _apply_changes(c, t)


cdef inline void _apply_changes(Chain* c, const Term* t) noexcept nogil:
    cdef Py_ssize_t i, a, size = c.factors + 1
    cdef const double* x = c.design + c.term_starts[t.index]
    cdef double* factors = c.regressors + first_factor(c)
    subtract_fitted(c, 0, c.columns, x, c.covariates, t.width, t.change, c.columns)
    for i in range(c.samples):
        for a in range(t.width):
            add_scaled(factors + i * c.regressor_count, x[i * c.covariates + a], t.shift_steps + a * size, size)
    weigh_residuals(c)


@cython.final
cdef class Kernel(Sweeper):
    """One chain. It works in place on `state`; q2_dmsel/_models/logistic_normal.py builds the arguments."""

    cdef Chain chain
    cdef Marginal by_sample, by_taxon
    cdef Term term

    def __init__(self, data, settings, state, bit_generator):
        cdef Chain* c = &self.chain
        c.rng, c.settings = self._generator(bit_generator), settings
        c.samples, c.taxa = state["latents"].shape
        c.regressor_count, c.columns = state["coefficients"].shape
        c.factors = c.columns - 2 * c.taxa - 1
        c.standing = c.regressor_count - c.factors - 2
        c.terms, c.covariates = len(data["term_starts"]) - 1, data["design"].shape[1]
        c.contrasts, c.widest = data["contrast_weights"].shape
        c.groupings, c.strip_rows = len(data["subject_starts"]) - 1, min(c.samples, 24 if c.taxa > 170 else 48)
        c.rate_count, c.shift_count = data["rates"].shape[1], data["shifts"].shape[1]
        c.share_count = data["shares"].shape[1]
        if c.factors > MOST_FACTORS:
            raise ValueError(f"expected at most {MOST_FACTORS} factors, not {c.factors}")
        self._bind_data(data)
        self._bind_state(state)
        self._allocate_chain()
        self._allocate_marginals()
        self._allocate_term()

    cdef int _sweep(self, bint keep) except -1 nogil:
        cdef Chain* c = &self.chain
        cdef Py_ssize_t grouping
        c.tallying = keep
        choose_precision(c)
        _update_cells(c, &self.by_sample, &self.by_taxon, &self.term)
        _update_standing(c)
        for grouping in range(0 if c.groupings else -1, c.groupings):
            _update_terms(c, &self.term, grouping)
        if not keep:
            learn_attention(c)
            c.warmed[0] += 1
        return 0

    def move_marginally(self, Py_ssize_t sweeps):
        """Make only the first half of each sweep. This is for tests, where the second half would hide its faults."""
        self.chain.tallying = True
        for _ in range(sweeps):
            _update_cells(&self.chain, &self.by_sample, &self.by_taxon, &self.term)

    cdef float* _single_scratch(self, Py_ssize_t size) except NULL:
        return self._singles(np.zeros(size, np.float32), size)

    cdef _bind_data(self, data):
        cdef Chain* c = &self.chain
        c.counts = self._singles(data["counts"], c.samples * c.taxa)
        c.log_counts = self._singles(data["log_counts"], c.samples * c.taxa)
        c.seen = self._singles(data["seen"], c.samples * c.taxa)
        c.seen_counts = self._reals(data["seen_counts"], c.taxa)
        c.offsets = self._reals(data["offsets"], c.samples)
        c.design = self._reals(data["design"], c.samples * c.covariates)
        c.term_starts = self._indices(data["term_starts"], c.terms + 1)
        c.contrast_starts = self._indices(data["contrast_starts"], c.terms + 1)
        c.contrast_weights = self._reals(data["contrast_weights"], c.contrasts * c.widest)
        c.subject_starts = self._indices(data["subject_starts"], c.groupings + 1)
        c.member_starts = self._indices(data["member_starts"], c.subject_starts[c.groupings] + 1)
        c.members = self._indices(data["members"], c.groupings * c.samples)
        c.partner_starts = self._indices(data["partner_starts"], c.terms + 1)
        c.partners = self._indices(data["partners"], c.partner_starts[c.terms])
        c.partner_weights = self._reals(data["partner_weights"], c.partner_starts[c.terms])
        c.rotation_starts = self._indices(data["rotation_starts"], c.partner_starts[c.terms] + 1)
        c.rotations = self._reals(data["rotations"], c.rotation_starts[c.partner_starts[c.terms]])
        c.presence_weights = self._reals(data["presence_weights"], c.taxa)
        c.mean_priors = self._reals(data["mean_priors"], 6 * c.regressor_count)
        c.variance_scales = self._reals(data["variance_scales"], 3 * c.regressor_count)
        c.rates = self._reals(data["rates"], 2 * c.rate_count)
        c.shifts = self._reals(data["shifts"], 2 * c.shift_count)
        c.shares = self._reals(data["shares"], 2 * c.share_count)

    cdef _bind_state(self, state):
        cdef Chain* c = &self.chain
        c.latents = self._singles(state["latents"], c.samples * c.taxa)
        c.regressors = self._reals(state["regressors"], c.samples * c.regressor_count)
        c.coefficients = self._reals(state["coefficients"], c.regressor_count * c.columns)
        c.effects = self._reals(state["effects"], c.covariates * c.columns)
        c.subject_effects = self._singles(state["subject_effects"], c.subject_starts[c.groupings] * c.columns)
        c.subject_variances = self._reals(state["subject_variances"], c.groupings * c.columns)
        c.subject_levels = self._reals(state["subject_levels"], c.groupings * 3)
        c.noise_precisions = self._reals(state["noise_precisions"], c.taxa)
        c.noise_scale = self._reals(state["noise_scale"], 1)
        c.sample_precisions = self._reals(state["sample_precisions"], 2 * c.samples)
        c.means = self._reals(state["means"], 3 * c.regressor_count)
        c.variances = self._reals(state["variances"], 3 * c.regressor_count)
        c.responder_share = self._reals(state["responder_share"], 1)
        c.term_rates = self._reals(state["term_rates"], c.terms)
        c.term_shifts = self._reals(state["term_shifts"], c.terms)
        c.slab_scales = self._reals(state["slab_scales"], 2 * c.terms)
        c.increase_shares = self._reals(state["increase_shares"], c.terms)
        c.kind_shares = self._reals(state["kind_shares"], 3 * c.terms)
        c.curvatures = self._reals(state["curvatures"], 12 * c.taxa)
        c.step_sizes = self._reals(state["step_sizes"], c.taxa + c.samples + 1)
        c.attention = self._reals(state["attention"], c.terms)
        c.warmed = self._reals(state["warmed"], 1)
        c.sizes = self._reals(state["sizes"], c.terms)
        c.reported = self._reals(state["reported"], 2 * c.taxa * c.contrasts)
        c.evidence = self._reals(state["evidence"], (c.terms + 3 * c.covariates) * c.taxa)
        c.moments = self._reals(state["moments"], 6 * c.taxa * c.contrasts)
        c.direct_sums = self._reals(state["direct_sums"], c.contrasts * c.taxa)
        c.direct_chances = self._reals(state["direct_chances"], c.terms * c.taxa)
        c.shift_chances = self._reals(state["shift_chances"], c.terms)

    cdef _allocate_chain(self):
        cdef Chain* c = &self.chain
        cdef Py_ssize_t cells = c.samples * c.columns, longest = max(c.samples, c.columns)
        cdef Py_ssize_t joint = max(min(<Py_ssize_t> BLOCK, c.regressor_count), c.factors + 2 + c.widest)
        weights = np.ones((c.samples, c.columns), np.float32)  # those of presence and of the scale never change
        weights[:, c.columns - 1] = c.settings.scale_precision
        c.weights = self._singles(weights, cells)
        c.residuals, c.weighted = self._single_scratch(cells), self._single_scratch(cells)
        c.strips = self._single_scratch((4 * c.strip_rows + 1) * c.taxa)
        widths = max(packed(joint, 0) + 2 * joint + 5, c.regressor_count, c.covariates)
        c.narrow = self._single_scratch(widths * (c.samples + c.columns))
        c.pairs, c.gram = self._scratch(packed(joint, 0) * longest), self._scratch(packed(joint, 0) * longest)
        c.score, c.least_information = self._scratch(joint * longest), self._scratch(c.terms * c.columns)
        grids = c.rate_count + c.shift_count + c.share_count
        c.work = self._scratch(max((packed(joint, 0) + 2 * joint + 8) * longest + grids + c.terms, basis_scratch(c)))

    cdef _allocate_marginals(self):
        cdef Chain* c = &self.chain
        cdef Marginal* m = &self.by_taxon
        cdef Py_ssize_t covariates = c.factors + 2 + min(c.widest, <Py_ssize_t> WIDEST_FLIP)
        m.count, m.own_covariates, m.own_rows, m.step_sizes = c.taxa, c.factors + 2, 2 * c.factors + 5, c.step_sizes
        m.x, m.narrow_x = self._scratch(c.samples * covariates), self._single_scratch(c.samples * covariates)
        m.directions = self._scratch((c.factors + 1) * m.own_rows * c.taxa)
        self._allocate_points(m, 1 + 2 * covariates)
        m = &self.by_sample
        m.by_sample, m.count, m.step_sizes = True, c.samples, c.step_sizes + c.taxa
        m.rows = m.own_rows = c.factors + 2
        m.narrow_x = self._single_scratch((c.factors + 1) * c.columns)
        self._allocate_points(m, m.rows)

    cdef _allocate_points(self, Marginal* m, Py_ssize_t rows):
        cdef Py_ssize_t size = rows * m.count
        m.now = Point(self._scratch(size), self._scratch(size), self._scratch(m.count))
        m.proposed = Point(self._scratch(size), self._scratch(size), self._scratch(m.count))
        m.factor, m.sums = self._scratch(packed(rows, 0) * m.count), self._single_scratch(size + 13 * m.count)
        m.momenta, m.work, m.gains = self._scratch(size), self._scratch(size), self._scratch(m.count)

    cdef _allocate_term(self):
        cdef Chain* c = &self.chain
        cdef Term* t = &self.term
        cdef Py_ssize_t size = c.factors + 1
        t.information = self._scratch(packed(c.widest, 0) * c.columns)
        t.factor = self._scratch(packed(c.widest, 0) * c.columns)
        t.score, t.change = self._scratch(c.widest * c.columns), self._scratch(c.widest * c.columns)
        t.whitened, t.candidates = self._scratch(c.widest * c.columns), self._scratch(c.widest * c.columns)
        t.log_factors, t.tilts, t.pulls = self._scratch(c.columns), self._scratch(c.columns), self._scratch(c.columns)
        t.sharpness, t.leanings, t.included = self._scratch(c.columns), self._scratch(c.columns), self._scratch(c.taxa)
        t.difference = self._scratch(c.samples * c.widest)
        t.indirect, t.responders = self._scratch(c.widest * c.columns), self._scratch(c.taxa)
        t.odds, t.chances, t.associated = self._scratch(3 * c.columns), self._scratch(c.columns), self._scratch(c.taxa)
        t.shift_factors, t.shift_steps = self._scratch(c.widest * size * size), self._scratch(c.widest * size)
