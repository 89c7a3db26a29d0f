# The moves of the BRACoD sampler. All but the last leave invariant the posterior with the coefficients integrated out.

from libc.math cimport exp, log, log1p, sqrt
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dtrsm

from batched cimport copy
from bracod_block cimport Block, describe, flip
from bracod_marginal cimport add_to_slab, band_at, rebuild, refactor, solve, try_variances
from bracod_state cimport NOISE, NOISE_CAP, PASSES, SPIKE, VARIANCE, Marginal, Sampler, Selection, taxon_row
from hidden_total cimport Band, draw_within_band, within_band
from inclusion cimport log_prior, prior_odds
from products cimport row_combination, row_products
from tally cimport tally
from truncated cimport Truncated
from variates cimport exponential, normal, uniform
from vector cimport add_scaled, dot, total


cdef inline void scan(Sampler* s, bint keep) noexcept nogil:
    # Draw each indicator from its full conditional, a block of taxa at a time.
    cdef Block* block = &s.block
    cdef Py_ssize_t j, done, start = 0
    cdef double one = 1
    cdef int width
    while True:
        block.width = width = min(s.widest_block, s.taxa - start)
        memcpy(s.before, s.included + start, width)
        copy(block.whitened, taxon_row(s, start), block.width * s.rows)
        dtrsm(b"L", b"L", b"N", b"N", &s.rows, &width, &one, s.marginal.factor, &s.rows, block.whitened, &s.rows)
        describe(block, s.marginal.outcome, s.marginal.sums, s.rows)
        for done in range(PASSES):
            _pass(s, start, done == PASSES - 1, keep)
        if start + width == s.taxa:
            return
        for j in range(width):
            s.before[j] = s.included[start + j] - s.before[j]
        add_to_slab(s, &s.selection, start, width, s.before, 1)
        add_to_slab(s, &s.selection, start, width, s.before, -1)
        refactor(s)
        start += width


cdef inline void _pass(Sampler* s, Py_ssize_t start, bint last, bint keep) noexcept nogil:
    cdef Block* block = &s.block
    cdef Marginal* marginal = &s.marginal
    cdef Band band = band_at(s, s.scales[VARIANCE])
    cdef double extra = s.scales[SPIKE] * s.excess, sd = sqrt(marginal.sum_variance)
    cdef Truncated inside = within_band(band, marginal.sum_mean, sd), flipped
    cdef double change, spread, gain, mean, other_sd, odds, probability
    cdef Py_ssize_t j
    cdef bint included
    for j in range(block.width):
        included = s.included[start + j]
        change = -extra if included else extra
        spread = max(1 + change * block.information[j], 1e-15)
        gain = change / spread
        mean = marginal.sum_mean + gain * block.share[j] * block.score[j]
        other_sd = sqrt(max(sd * sd + gain * block.share[j] * block.share[j], 1e-15 * sd * sd))
        flipped = within_band(band, mean, other_sd)
        odds = exp(min(0.5 * gain * block.score[j] * block.score[j] + flipped.log_mass - inside.log_mass, 600.0))
        odds *= 1 / sqrt(spread)
        if included:
            odds /= prior_odds(&s.inclusion, s.selection.size - 1)
        else:
            odds *= prior_odds(&s.inclusion, s.selection.size)
        probability = odds / (1 + odds) if odds > 0 else 0  # of a flip
        if keep and included:
            _tally(s, start, j, 1 - probability, 1, inside, sd)
        elif keep:
            _tally(s, start, j, probability, spread, flipped, other_sd)
        if uniform(s.rng) < probability:
            flip(block, j, gain, j + 1 if last else 0, s.rows)
            s.included[start + j] = not included
            s.selection.size += -1 if included else 1
            inside, sd = flipped, other_sd
            marginal.sum_mean, marginal.sum_variance = mean, sd * sd


cdef inline void _tally(
    Sampler* s, Py_ssize_t start, Py_ssize_t j, double probability, double spread, Truncated inside, double sd
) noexcept nogil:
    # The coefficient's moments if it is included: Gaussian ones, moved by its regression on the standardised S.
    cdef double slab = s.scales[SPIKE] * (s.excess + 1), weight = probability / PASSES
    cdef double slope = slab * s.block.share[j] / (spread * sd)
    cdef double mean = slab * s.block.score[j] / spread + slope * inside.mean
    cdef double variance = slab * (1 - slab * s.block.information[j] / spread)
    variance += slope * slope * (inside.square - inside.mean * inside.mean - 1)
    if weight > 0:
        s.evidence[start + j] += weight
        tally(s.moments, s.taxa, start + j, weight, mean * s.unit, max(variance, 0.0) * s.unit * s.unit)


cdef inline void step_variance(Sampler* s, Py_ssize_t which, bint adapt) noexcept nogil:
    # A random walk on one variance's log. Its two humps waste no factorisation on a tiny step.
    cdef double[2] proposal
    cdef double hump = 0.95 if uniform(s.rng) < 0.5 else -0.95
    proposal[SPIKE], proposal[VARIANCE] = s.scales[SPIKE], s.scales[VARIANCE]
    proposal[which] *= exp(s.steps[which] * (hump + 0.3 * normal(s.rng)))
    cdef bint accepted = try_variances(s, &s.selection, proposal[SPIKE], proposal[VARIANCE], 0)
    if adapt:
        s.adapted[which] += 1
        s.steps[which] *= exp((accepted - 0.33) / sqrt(3 + s.adapted[which]))


cdef inline void jump(Sampler* s) noexcept nogil:
    # Between a set of taxa, and no taxa with a spike so wide that the coefficients' total variance is the same.
    cdef Selection* other = &s.other_selection
    cdef bint emptying = s.selection.size > 0
    cdef signed char* chosen = s.selection.included if emptying else other.included
    cdef Py_ssize_t j, size = 0
    cdef double log_ratio = 0  # of leaving the empty set
    for j in range(s.taxa):
        other.included[j] = not emptying and uniform(s.rng) < s.jump_rates[j]
        log_ratio -= log(s.jump_rates[j]) if chosen[j] else log1p(-s.jump_rates[j])
        size += chosen[j]
    if size == 0:
        return
    log_ratio += log_prior(&s.inclusion, size) - log_prior(&s.inclusion, 0)
    cdef double widening = 1 + s.excess * size / s.taxa
    cdef double spike = s.scales[SPIKE] * widening if emptying else s.scales[SPIKE] / widening
    rebuild(s, other)
    if try_variances(s, other, spike, s.scales[VARIANCE], -log_ratio if emptying else log_ratio):
        memcpy(s.selection.included, other.included, s.taxa)
        rebuild(s, &s.selection)


cdef inline void adapt_jump(Sampler* s) noexcept nogil:
    cdef Py_ssize_t j
    if s.selection.size:
        s.adapted[2] += 1
        for j in range(s.taxa):
            s.jump_rates[j] += (s.included[j] - s.jump_rates[j]) / (5 + s.adapted[2])


cdef inline double _prior_variance(Sampler* s, Py_ssize_t column) noexcept nogil:
    if column < s.standing:
        return s.standing_variance
    return s.scales[SPIKE] * (1 + s.excess * s.included[column - s.standing])


cdef inline void draw_coefficients(Sampler* s) noexcept nogil:
    # Draw S, then the cap, then the coefficients given S by correcting a prior draw (Bhattacharya et al. 2016).
    cdef Marginal* marginal = &s.marginal
    cdef double variance = s.scales[VARIANCE], sd = sqrt(marginal.sum_variance)
    cdef double drawn = draw_within_band(s.rng, band_at(s, variance), marginal.sum_mean, sd)
    cdef double noise = max(variance - s.total_variance * drawn * drawn, 0.0)
    s.scales[NOISE] = noise
    s.scales[NOISE_CAP] = sqrt(noise * noise + 2 * s.noise_scale * s.noise_scale * exponential(s.rng))

    cdef Py_ssize_t i, columns = s.standing + s.taxa
    cdef double* misfit = s.by_row
    for i in range(columns):
        s.coefficients[i] = sqrt(_prior_variance(s, i)) * normal(s.rng)
    row_combination(misfit, s.design, columns, s.rows, s.coefficients)
    for i in range(s.rows):
        misfit[i] = s.outcome[i] - misfit[i] - sqrt(variance) * normal(s.rng)
    solve(marginal.factor, s.rows, b"N", misfit)
    cdef double prior_sum = total(s.coefficients + s.standing, s.taxa)
    cdef double pull = (drawn - prior_sum - dot(marginal.sums, misfit, s.rows)) / marginal.sum_variance
    add_scaled(misfit, -pull, marginal.sums, s.rows)
    solve(marginal.factor, s.rows, b"T", misfit)
    row_products(s.by_column, s.design, columns, s.rows, misfit)
    for i in range(columns):
        s.coefficients[i] += _prior_variance(s, i) * (s.by_column[i] + pull * (i >= s.standing))
