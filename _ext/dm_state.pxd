# What the moves of the Dirichlet-multinomial sampler share.
#
# The design has one row per column of the regression: the intercept, the `adjust` columns, then the selectable ones.
# The first two kinds are "standing": they are in every taxon's model.

from libc.stdlib cimport free, malloc

from batched cimport clear, copy
from variates cimport bitgen_t
from vector cimport add_scaled, cloned


# One taxon's coefficients and what follows from them. Its size is that of the active set, and no more.
cdef struct Point:
    Py_ssize_t size
    Py_ssize_t capacity
    Py_ssize_t* columns      # rows of the design, in rising order
    double* values           # their coefficients
    double* gradient         # of the log posterior
    double* step             # Newton's step: inv(information) @ gradient
    double* factor           # Cholesky factor of the approximate information, size x size
    double* concentration    # per sample (the paper's gamma)
    double* slope            # per sample: the derivative of `rising` in log concentration
    double rising            # sum of lgamma(count + concentration) - lgamma(concentration); -inf out of range
    double log_likelihood    # given the exposures, or given the other taxa
    bint factored            # whether `factor` is up to date
    bint screened            # whether the taxon's row of `score_scales` is


# A term seen from a model that lacks it.
cdef struct Insertion:
    Py_ssize_t first
    Py_ssize_t width
    double* shear            # width x model size: how the other coefficients make up for each new one
    double* factor           # Cholesky factor of the information that then remains, width x width
    double* scale            # 1 / sqrt of that information's diagonal
    double* score


# Laid over the state's array "scalars".
cdef struct Scalars:
    double slab_variance     # the paper's r^2
    double proposal_slab     # stands in for it in proposals, so that factors can be kept
    double shift_rate
    double warmed
    double sweeps


cdef struct Sampler:
    bitgen_t* rng
    bint out_of_memory

    # The data
    Py_ssize_t samples, taxa, terms, standing, columns
    const double* design
    const double* depths
    const Py_ssize_t* term_starts
    const Py_ssize_t* column_terms
    const Py_ssize_t* seen_starts      # the non-zero counts, packed by taxon
    const Py_ssize_t* seen_samples
    const double* seen_counts
    const Py_ssize_t* distinct_starts  # each taxon's distinct counts, zero among them
    const double* distinct_counts
    const double* distinct_repeats
    const Py_ssize_t* distinct_ranks   # taxa x samples: the position of each count among those
    const Py_ssize_t* partner_starts   # the swap graph
    const Py_ssize_t* partners
    const double* partner_weights
    Py_ssize_t groupings, subjects
    const Py_ssize_t* subject_starts   # each grouping's first subject
    const Py_ssize_t* sample_subjects  # groupings x samples
    const double* subject_design       # columns x subjects
    const Py_ssize_t* between          # groupings x columns: is the column's term constant within subjects?

    # The chain. A slot holds a taxon, or after the taxa a tempered copy of one (see dm_tempering.pxd).
    Py_ssize_t slots, ladders, rungs
    Point* points
    double* all_coefficients           # slots x columns
    signed char* all_included          # slots x terms
    double* all_score_scales           # slots x columns
    double* all_subject_effects        # taxa x subjects
    double* all_subject_variances      # taxa x groupings
    double* variance_scales            # per grouping
    double* term_odds                  # the prior odds of each term
    double standing_variance
    Scalars* scalars

    # What warm-up adapts
    float* all_weights                 # slots x samples
    signed char* dominant              # per slot: would the exposures hold it back?
    double* step_lengths               # per slot
    double* activity                   # per slot: how many flips are worth trying in a sweep
    float* all_familiarity             # slots x terms: from 0 to 1, as a term was included during warm-up
    float* all_remembered              # slots x columns: its coefficients at those times
    double* shift_scales               # per standing column
    Py_ssize_t* tempered               # each ladder's taxon, or -1
    const double* powers               # per rung
    double* frozen_others              # ladders x samples
    double* frozen_odds                # copies x terms

    # The slot in focus
    Py_ssize_t taxon
    Point* current
    bint collapsed                     # are the exposures integrated out?
    double power                       # of its likelihood
    const double* prior_odds
    double slab_variance
    double* coefficients
    signed char* included
    double* score_scales               # per column: `Insertion.scale`, were it added to the current model
    float* familiarity
    float* remembered
    double* subject_effects
    double* subject_variances

    # Per sample
    double* exposure                   # t, given which the taxa are independent
    double* totals                     # all concentrations, summed
    double* others                     # the other taxa's concentrations, summed
    double* weights                    # approximate Fisher information in log concentration
    double* offset                     # the subject effects
    double* residual                   # derivative of the log likelihood in log concentration, at `current`
    double* trial_residual             # the same at `trial`
    double* seen_logs                  # the terms of the last `rising`, packed
    double* total_logs                 # the same for the samples' totals
    double* work                       # two vectors

    Point trial
    Point base
    Insertion leaving
    Insertion entering
    double* saved                      # per taxon
    double* scores                     # per column
    double* hazards                    # per column
    double* column_work                # two vectors
    double* subject_work               # four vectors


cdef inline const double* design_row(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.design + column * s.samples


cdef inline double prior_variance(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.standing_variance if column < s.standing else s.slab_variance


cdef inline double proposal_variance(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.standing_variance if column < s.standing else s.scalars.proposal_slab


cdef inline Py_ssize_t taxon_of(const Sampler* s, Py_ssize_t slot) noexcept nogil:
    # -1 for the slots of a ladder that is not in use.
    return slot if slot < s.taxa else s.tempered[(slot - s.taxa) // s.rungs]


cdef inline Py_ssize_t active_terms(const Sampler* s, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t term, count = 0
    for term in range(s.terms):
        count += s.all_included[slot * s.terms + term]
    return count


cdef inline void focus(Sampler* s, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t spare = slot - s.taxa  # its place among the tempered copies
    s.taxon, s.current, s.collapsed = taxon_of(s, slot), s.points + slot, s.dominant[slot] or spare >= 0
    s.coefficients, s.included = s.all_coefficients + slot * s.columns, s.all_included + slot * s.terms
    s.score_scales = s.all_score_scales + slot * s.columns
    s.familiarity, s.remembered = s.all_familiarity + slot * s.terms, s.all_remembered + slot * s.columns
    if spare < 0:
        s.power, s.prior_odds, s.slab_variance = 1, s.term_odds, s.scalars.slab_variance
    else:
        s.power, s.prior_odds = s.powers[spare % s.rungs], s.frozen_odds + spare * s.terms
        s.slab_variance = s.scalars.proposal_slab
    if s.groupings:
        s.subject_effects = s.all_subject_effects + slot * s.subjects
        s.subject_variances = s.all_subject_variances + slot * s.groupings
        set_offset(s)


cdef inline void set_offset(Sampler* s) noexcept nogil:
    cdef Py_ssize_t grouping, i
    clear(s.offset, s.samples)
    for grouping in range(s.groupings):
        for i in range(s.samples):
            s.offset[i] += s.subject_effects[s.sample_subjects[grouping * s.samples + i]]


cdef inline void set_others(Sampler* s, Py_ssize_t slot) noexcept nogil:
    if slot < s.taxa:
        sum_concentrations(s, s.others, slot)
    else:
        copy(s.others, s.frozen_others + (slot - s.taxa) // s.rungs * s.samples, s.samples)


cdef inline cloned sum_concentrations(const Sampler* s, double* sums, Py_ssize_t left_out) noexcept nogil:
    cdef Py_ssize_t taxon
    clear(sums, s.samples)
    for taxon in range(s.taxa):
        if taxon != left_out:
            add_scaled(sums, 1, s.points[taxon].concentration, s.samples)


cdef inline bint resize(Sampler* s, Point* point, Py_ssize_t size) noexcept nogil:
    # Make room for `size` coefficients, whose values are then undefined.
    cdef Py_ssize_t capacity = size + size // 4 + 2
    cdef double* block
    if size > point.capacity:
        block = <double*> malloc(capacity * ((3 + capacity) * sizeof(double) + sizeof(Py_ssize_t)))
        if block == NULL:
            s.out_of_memory = True
            return False
        free(point.values)
        point.capacity = capacity
        point.values = block
        point.gradient = block + capacity
        point.step = block + 2 * capacity
        point.factor = block + 3 * capacity
        point.columns = <Py_ssize_t*> (block + (3 + capacity) * capacity)
    point.size = size
    point.factored = False
    point.screened = False
    return True


cdef inline bint copy_point(Sampler* s, Point* target, const Point* source) noexcept nogil:
    # Copy the model, its coefficients and its factor.
    cdef Py_ssize_t k
    if not resize(s, target, source.size):
        return False
    for k in range(source.size):
        target.columns[k] = source.columns[k]
        target.values[k] = source.values[k]
    for k in range(source.size * source.size):
        target.factor[k] = source.factor[k]
    target.factored = source.factored
    target.screened = source.screened
    return True


cdef inline bint read_current(Sampler* s) noexcept nogil:
    # Rebuild the current point from the taxon's indicators and coefficients.
    cdef Py_ssize_t column, size = 0
    for column in range(s.columns):
        size += column < s.standing or s.included[s.column_terms[column]] != 0
    if not resize(s, s.current, size):
        return False
    size = 0
    for column in range(s.columns):
        if column < s.standing or s.included[s.column_terms[column]]:
            s.current.columns[size] = column
            s.current.values[size] = s.coefficients[column]
            size += 1
    return True


cdef inline void take_trial(Sampler* s) noexcept nogil:
    # Accept a proposal.
    cdef Py_ssize_t k
    for k in range(s.current.size):
        s.coefficients[s.current.columns[k]] = 0
    s.current[0], s.trial = s.trial, s.current[0]
    s.residual, s.trial_residual = s.trial_residual, s.residual
    for k in range(s.current.size):
        s.coefficients[s.current.columns[k]] = s.current.values[k]
