# What the moves of the logistic-normal sampler share. docs/logistic-normal.md gives the model.
#
# Given its latent values the model is one weighted Gaussian regression, of samples x columns. The columns are
#
#     abundance of each taxon | presence of each taxon | each community factor | the sample's scale
#
# and the regressors that are always in it are
#
#     1 | `standing` covariates (adjust, then log depth) | each community factor | the sample's scale.
#
# A factor is both. In its own column the response is 0 and its coefficient is -1, so that the residual there is the
# factor less its mean, and a move of the factors needs no separate prior. The scale is treated alike.
#
# Arrays with a value for each cell are in single precision, whose rounding is far below any Monte Carlo error. They are
# rebuilt from the state in every sweep, so it does not add up.

from variates cimport bitgen_t
from vector cimport multiply

cdef enum:
    ABUNDANCE = 0
    PRESENCE = 1
    COMMUNITY = 2
    BLOCK = 32  # the most coefficients of a column that are drawn jointly
    MOST_FACTORS = 16
    WIDEST_FLIP = 12  # the most covariates of a term that logistic_normal_flips.pxd takes on


cdef struct Settings:
    # Priors
    double sample_freedom, community_freedom  # degrees of freedom of a sample's noise and of its factors
    double scale_precision
    double noise_shape, noise_rate  # inverse gamma of a taxon's variance, and exponential prior of its scale
    double least_noise_scale  # where that exponential starts
    double variance_shape  # inverse gamma of the variance of each regressor's coefficients
    double tie, presence_ratio  # a presence loading's slope on its abundance loading, and its relative variance
    double subject_mean, subject_variance  # normal prior of a line's mean log variance of subject effects
    double subject_spread  # variance of each column's log variance about that mean
    double slab_offset  # the slab's mean as a share of its root mean square
    double log_slab_mean, log_slab_sd  # of that root mean square; an sd of 0 fixes it
    double sign_shape  # symmetric beta prior of a term's share of increases
    double kind_shape  # symmetric Dirichlet prior of a term's shares of abundance, presence and both
    double quiet_ratio  # the inclusion rate of taxa that are not responders, over that of all
    double direct_rarity, community_rarity  # Beta(1, rarity) priors of the shares of terms that act; 0 means all do
    double half_strength  # the loading variance of a factor that responds half as much as the strongest
    # Reporting: the standard errors that a total effect must reach, in one part and in both together
    double least_part, least_joint
    # Moves
    double relaxation  # of the joint Gaussian draws: 0 is Gibbs, and a negative value overshoots the mean
    double least_attention  # the lowest chance that a sweep visits a term without effects
    Py_ssize_t turns, passes  # per sweep: of logistic_normal_marginal.pxd, and over each term's own small model


cdef struct Chain:
    bitgen_t* rng
    Settings settings
    bint tallying
    bint precise  # whether sums over samples need double precision in this sweep
    Py_ssize_t samples, taxa, factors, standing, columns, regressor_count
    Py_ssize_t terms, covariates, contrasts, widest, groupings, strip_rows, rate_count, shift_count, share_count

    # Data
    const float* counts  # samples x taxa
    const float* log_counts  # 0 for a zero
    const float* seen  # 1 for a count, 0 for a zero
    const double* seen_counts  # taxa
    const double* offsets  # samples: log depth
    const double* design  # samples x covariates
    const Py_ssize_t* term_starts
    const Py_ssize_t* contrast_starts
    const double* contrast_weights  # contrasts x widest
    const Py_ssize_t* members  # groupings x samples: samples in the order of their subjects
    const Py_ssize_t* member_starts  # subjects + 1, into `members`, through all groupings
    const Py_ssize_t* subject_starts  # groupings + 1
    const Py_ssize_t* partner_starts  # terms + 1, into the next two
    const Py_ssize_t* partners  # terms to swap with
    const double* partner_weights  # the probability of choosing each
    const Py_ssize_t* rotation_starts  # for each of those, into the next
    const double* rotations  # width x width: turns a partner's effects into the term's own
    const double* presence_weights  # taxa: how much presence counts beside abundance; 0 for a taxon without zeros

    # Priors that are arrays
    const double* mean_priors  # 3 lines x regressors x (mean, variance); a variance of 0 fixes the mean
    const double* variance_scales  # 3 lines x regressors
    const double* rates  # 2 x rate_count: the inclusion rates that a term may have, and their probabilities
    const double* shifts  # 2 x shift_count: the same for the variance of its shift of the community
    const double* shares  # 2 x share_count: the same for the share of taxa that are responders

    # State
    float* latents  # samples x taxa: z less the log count (see logistic_normal_cells.pxd)
    double* regressors  # samples x regressors
    double* coefficients  # regressors x columns
    double* effects  # covariates x columns (beta, beta', Delta)
    float* subject_effects  # subjects x columns
    double* subject_variances  # groupings x columns
    double* subject_levels  # groupings x 3 lines: mean log variance
    double* noise_precisions  # taxa
    double* noise_scale
    double* sample_precisions  # 2 x samples: of the noise, and of the factors
    double* means  # 3 lines x regressors
    double* variances  # 3 lines x regressors
    double* responder_share
    double* term_rates  # terms
    double* term_shifts  # terms
    double* slab_scales  # terms x 2
    double* increase_shares  # terms
    double* kind_shares  # terms x 3
    double* curvatures  # (a count's, a zero's) x 6 x taxa, learned in warm-up
    double* step_sizes  # of each taxon, each sample and the presence means, learned in warm-up
    double* attention  # terms: the chance of a visit while it has no effects, learned in warm-up
    double* warmed  # sweeps
    double* sizes  # terms: this sweep's number of associations
    double* reported  # 2 parts x taxa x contrasts: this sweep's total effects

    # Tallies
    double* evidence  # (terms + 3 views x covariates) x taxa
    double* moments  # 2 parts x 3 x taxa x contrasts
    double* direct_sums  # contrasts x taxa: the direct part of the abundance effects
    double* direct_chances  # terms x taxa
    double* shift_chances  # terms

    # Scratch
    float* weights  # samples x columns
    float* residuals  # samples x columns
    float* weighted  # samples x columns: their product
    double* pairs  # products of pairs of regressors or loadings
    double* gram  # a batch of matrices
    double* score  # a batch of vectors
    double* least_information  # terms x columns: a term's mean information, under the grouping that leaves least
    double* work  # any move's own
    float* narrow  # the same in single precision; `cell_product` overwrites it
    float* strips  # see logistic_normal_cells.pxd


cdef inline Py_ssize_t first_factor(const Chain* c) noexcept nogil:
    # Among the regressors.
    return 1 + c.standing


cdef inline Py_ssize_t standing_end(const Chain* c, Py_ssize_t line) noexcept nogil:
    # Depth is a matter of measurement, so it does not enter the community's line.
    return first_factor(c) - (line == COMMUNITY)


cdef inline Py_ssize_t line_size(const Chain* c, Py_ssize_t line) noexcept nogil:
    # The number of columns of a line. Its first is `line * c.taxa`.
    return c.factors if line == COMMUNITY else c.taxa


cdef inline double responsiveness(const Chain* c, double loading_variance) noexcept nogil:
    # Multiplies the variance of a factor's shifts. A factor that hardly varies could otherwise pose as any covariate.
    return loading_variance / (loading_variance + c.settings.half_strength)


cdef inline bint acts(const Chain* c, Py_ssize_t term) noexcept nogil:
    return c.term_rates[term] > 0 or c.term_shifts[term] > 0


cdef inline double learning_rate(const Chain* c) noexcept nogil:
    # Of running means that forget the start of warm-up.
    return 1 / (2 + 0.2 * c.warmed[0])


cdef inline void weigh_residuals(Chain* c) noexcept nogil:
    multiply(c.weighted, c.weights, c.residuals, c.samples * c.columns)


cdef inline double* loadings(const Chain* c, Py_ssize_t factor) noexcept nogil:
    return c.coefficients + (first_factor(c) + factor) * c.columns
