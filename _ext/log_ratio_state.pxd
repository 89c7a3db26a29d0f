# What the moves of the log-ratio sampler share.
#
#     response ~ N(design' coefficients + subject effect, noise / weight)
#
# The design's first columns are "standing": always in the model. The rest are taxa. Every prior variance is relative
# to the noise variance. A sample without the outcome has a weight of 0. A binary outcome's response is a probit latent,
# with weights and a noise variance of 1.

from active_set cimport ActiveSet
from inclusion cimport InclusionPrior
from variates cimport bitgen_t

cdef enum:
    SLAB = 0  # places in `variances`; further subject columns follow
    SUBJECT = 1


cdef struct Sampler:
    bitgen_t* rng

    # The data
    Py_ssize_t samples, used, columns, standing, taxa, subjects
    bint binary
    const double* design  # columns x samples
    const double* outcome
    const double* weights
    const double* units  # turns each taxon's coefficient into the reported effect
    const Py_ssize_t* subject_of
    const double* subject_sizes  # the summed weights of each subject's samples
    double* squares  # the weighted sum of each column's squares
    double* subject_squares  # subjects x columns: the squares of weighted sums

    # The priors
    InclusionPrior inclusion
    const double* favour  # multiplies each column's prior odds
    const Py_ssize_t* sources  # each standing column's place in `variances`, or -1 for `standing_variance`
    bint learns_slab
    double standing_variance, noise_shape, noise_scale, slab_shape, slab_scale
    double least_slab, most_slab, least_subject, most_subject

    # The chain. Its columns are `active.members`.
    Py_ssize_t* size
    double* response
    double* coefficients
    double* noise
    double* variances
    Py_ssize_t variance_count
    double* evidence
    double* moments

    # Derived from the state, and scratch
    ActiveSet active
    double response_square  # y' W y
    double* base_information  # x' W x for each column
    double* base_score  # x' W y for each column
    double block_square, block_count  # of the coefficients whose variance is being drawn
    double* subject_sums
    Py_ssize_t slots  # of the cache of rows of X' W X; a column's slot is its remainder
    Py_ssize_t* cached_columns  # each slot's column, or -1
    double* cached_rows  # slots x columns
    double* fitted  # per sample
    double* weighted  # capacity x samples
    double* factor  # capacity x capacity
    double* solution  # the members' coefficients


cdef inline const double* design_row(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.design + column * s.samples


cdef inline Py_ssize_t source_of(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.sources[column] if column < s.standing else SLAB


cdef inline double prior_variance(const Sampler* s, Py_ssize_t column) noexcept nogil:
    return s.standing_variance if source_of(s, column) < 0 else s.variances[source_of(s, column)]
