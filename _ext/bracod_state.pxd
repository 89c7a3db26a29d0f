# What the moves of the BRACoD sampler share.
#
# The data are rotated to at most min(samples, columns + 1) rows, where the outcome's covariance is
#
#     standing + spike_variance * X D X' + variance * I,    D = 1, or slab_ratio^2 for an included taxon
#
# M is its inverse. S, the sum of the taxa's coefficients, is integrated over the band of hidden_total.pxd.

from bracod_block cimport Block
from inclusion cimport InclusionPrior
from variates cimport bitgen_t

cdef enum:
    SPIKE = 0  # places in `scales`, and for the first two in `steps`
    VARIANCE = 1
    NOISE_CAP = 2
    NOISE = 3
    PASSES = 2  # over each block: a further one costs far less than the factorisations of a sweep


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


cdef struct Sampler:
    bitgen_t* rng

    # The data
    int rows
    Py_ssize_t samples, standing, taxa, widest_block
    const double* design  # (standing + taxa) x rows
    const double* outcome
    const double* standing_spread  # rows x rows: what the standing columns add to the covariance
    const double* spike_spread  # X X'
    const double* spike_sums  # X 1
    double unit  # turns a coefficient into the reported effect

    # The priors
    InclusionPrior inclusion
    bint learns_spike
    double excess  # slab_ratio^2 - 1
    double spike_scale, noise_scale, total_variance, standing_variance, least_variance

    # The chain
    signed char* included
    double* scales
    double* coefficients
    double* evidence
    double* moments

    # What warm-up adapts
    double* steps
    double* jump_rates  # per taxon
    double* adapted  # how often each step, and the jump rates, have been

    # Derived from the state, and scratch
    Selection selection, other_selection
    Marginal marginal, other_marginal
    Block block
    signed char* before  # per taxon of a block
    double* by_row
    double* by_column


cdef inline const double* taxon_row(const Sampler* s, Py_ssize_t taxon) noexcept nogil:
    return s.design + (s.standing + taxon) * s.rows
