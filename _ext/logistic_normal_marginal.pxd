# Metropolis-Hastings for each taxon with presence, and the log rates of its zeros, integrated out.
#
# Latent values make a taxon look better known than it is, so draws given them take small steps wherever a zero may be
# an absence or a miss. These moves run between the two halves of logistic_normal_cells.pxd, when a zero's residual is
# that of its ceiling. A cell is not zero with probability Phi(presence) * P(log rate > ceiling).

from libc.math cimport exp, sqrt

from batched cimport clear, copy, packed
from gaussian cimport normal_tail
from logistic_normal_chain cimport Chain
from logistic_normal_direct cimport draw_from_slab_prior
from logistic_normal_responders cimport find_responders, split_rate
from triangular cimport cholesky
from variates cimport accept, normal, random_index
from vector cimport add_scaled, multiply, total, vector_log


cdef struct Proposal:
    # A change of every taxon's coefficients of some covariates, and of its noise.
    const double* x
    Py_ssize_t stride, width  # of x
    double* steps  # width x 2 taxa
    double* sharpening  # taxa: multiplies the square root of the noise's precision
    double* gains  # taxa: the log ratio of priors and proposals
    double* likelihoods  # taxa: the present log likelihood
    double* work


cdef inline void update_marginally(Chain* c) noexcept nogil:
    cdef Proposal p
    cdef Py_ssize_t _, term, taxa = c.taxa
    p.sharpening, p.gains, p.likelihoods = c.work, c.work + taxa, c.work + 2 * taxa
    p.work, p.steps = c.work + 3 * taxa, c.work + 8 * taxa
    _begin(c, &p, c.regressors, c.regressor_count, 0)
    _log_likelihoods(c, &p, p.likelihoods)
    _walk_baselines(c, &p)
    for _ in range(c.settings.flips):
        term = _choose_acting_term(c)
        if term >= 0:
            _flip_associations(c, &p, term)


cdef inline void _begin(
    const Chain* c, Proposal* p, const double* x, Py_ssize_t stride, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t j
    p.x, p.stride, p.width = x, stride, width
    clear(p.steps, 2 * width * c.taxa)
    for j in range(c.taxa):
        p.sharpening[j] = 1


cdef inline void _log_likelihoods(const Chain* c, const Proposal* p, double* out) noexcept nogil:
    # Up to a constant: each count's normal density and presence, and each zero's chance of being one.
    cdef Py_ssize_t i, a, j, taxa = c.taxa
    cdef double* residuals = p.work + taxa
    cdef double* probits = residuals + taxa  # negated, and filled with `residuals`
    cdef double* tails = p.work + 3 * taxa
    cdef double* products = p.work + 4 * taxa
    cdef const double* sharpening = p.sharpening
    cdef const double* roots
    cdef const unsigned char* seen
    cdef double tail, present, missing, chance
    for j in range(taxa):
        out[j], products[j] = c.seen_counts[j] * vector_log(sharpening[j]), 1
    for i in range(c.samples):
        roots, seen = c.weights + i * c.columns, c.seen + i * taxa
        copy(residuals, c.residuals + i * c.columns, 2 * taxa)
        for a in range(p.width):
            add_scaled(residuals, -p.x[i * p.stride + a], p.steps + 2 * a * taxa, 2 * taxa)
        for j in range(taxa):
            residuals[j] *= roots[j] * sharpening[j]
            tails[j] = normal_tail(residuals[j])
        for j in range(taxa):
            out[j] -= 0.5 * seen[j] * residuals[j] * residuals[j]
        for j in range(taxa):
            tail = normal_tail(probits[j])
            present, missing = (1 - tail, tail) if probits[j] < 0 else (tail, 1 - tail)
            chance = missing + present * (tails[j] if residuals[j] < 0 else 1 - tails[j])
            chance = present if <double> seen[j] > 0 else chance
            products[j] *= chance if chance > 1e-75 else 1e-75  # so that four of them do not underflow
        if i % 4 == 3 or i == c.samples - 1:
            for j in range(taxa):
                out[j], products[j] = out[j] + vector_log(products[j]), 1


cdef inline void _decide(Chain* c, Proposal* p, double* coefficients) noexcept nogil:
    # Accept or reject for each taxon, and bring the residuals and `coefficients` up to date.
    cdef Py_ssize_t i, a, j, taxa = c.taxa
    cdef double* proposed = p.work
    _log_likelihoods(c, p, proposed)
    for j in range(taxa):
        if accept(c.rng, p.gains[j] + proposed[j] - p.likelihoods[j]):
            p.likelihoods[j] = proposed[j] - c.seen_counts[j] * vector_log(p.sharpening[j])
        else:
            p.sharpening[j] = 1
            for a in range(2 * p.width):
                p.steps[a * taxa + j] = 0
    for a in range(p.width):
        add_scaled(coefficients + a * c.columns, 1, p.steps + 2 * a * taxa, 2 * taxa)
    for i in range(c.samples):
        for a in range(p.width):
            add_scaled(c.residuals + i * c.columns, -p.x[i * p.stride + a], p.steps + 2 * a * taxa, 2 * taxa)


cdef inline Py_ssize_t _choose_acting_term(Chain* c) noexcept nogil:
    # One of the terms that may have direct effects, or -1.
    cdef Py_ssize_t term, acting = 0, chosen = -1
    for term in range(c.terms):
        if c.term_rates[term] > 0:
            acting += 1
            chosen = term if random_index(c.rng, acting) == 0 else chosen
    return chosen


cdef inline void _flip_associations(Chain* c, Proposal* p, Py_ssize_t term) noexcept nogil:
    # Propose to remove each association, and to give each other taxon one from the prior.
    cdef Py_ssize_t j, a, part, taxa = c.taxa, first = c.term_starts[term]
    cdef double* effects = c.effects + first * c.columns
    cdef double low, high, rate
    low, high = split_rate(c, c.term_rates[term], c.responder_share[0])
    find_responders(c, term, p.gains)
    for j in range(taxa):
        rate = low + (high - low) * p.gains[j]
        p.gains[j] = vector_log(rate / (1 - rate))
    _begin(c, p, c.design + first, c.covariates, c.term_starts[term + 1] - first)
    for j in range(taxa):
        if effects[j] == 0 and effects[taxa + j] == 0:
            draw_from_slab_prior(c, term, p.width, p.steps + j)
        else:
            p.gains[j] = -p.gains[j]
            for a in range(p.width):
                for part in range(2):
                    p.steps[(2 * a + part) * taxa + j] = -effects[a * c.columns + part * taxa + j]
    _decide(c, p, effects)


cdef inline void _walk_baselines(Chain* c, Proposal* p) noexcept nogil:
    # A random walk on each taxon's two intercepts and log noise precision, shaped by their covariance in warm-up.
    cdef Py_ssize_t i, j, a, b, taxa = c.taxa
    cdef double[9] factor
    cdef double[3] noise, step
    cdef double distance
    _begin(c, p, c.regressors, c.regressor_count, 1)
    for j in range(taxa):
        for a in range(3):
            for b in range(a + 1):
                factor[3 * a + b] = c.baseline_moments[(3 + packed(a, b)) * taxa + j] + 1e-4 * (a == b)
        cholesky(factor, 3, 3)
        for a in range(3):
            noise[a], step[a] = normal(c.rng), 0
            for b in range(a + 1):
                step[a] += factor[3 * a + b] * noise[b]
        p.sharpening[j] = exp(0.5 * step[2])
        p.gains[j] = c.settings.noise_shape * step[2] - c.noise_scale[0] * c.noise_precisions[j] * (exp(step[2]) - 1)
        for a in range(2):
            p.steps[a * taxa + j] = step[a]
            distance = c.coefficients[a * taxa + j] - c.means[a * c.regressor_count]
            p.gains[j] -= step[a] * (distance + 0.5 * step[a]) / c.variances[a * c.regressor_count]
    _decide(c, p, c.coefficients)
    for j in range(taxa):
        c.noise_precisions[j] *= p.sharpening[j] * p.sharpening[j]
    for i in range(c.samples):
        multiply(c.weights + i * c.columns, c.weights + i * c.columns, p.sharpening, taxa)


cdef inline void learn_baselines(Chain* c) noexcept nogil:
    # Running means and covariances that forget the start of warm-up.
    cdef Py_ssize_t j, a, b, taxa = c.taxa
    cdef double[3] deviations
    cdef double* moments = c.baseline_moments
    cdef double level = total(c.coefficients, taxa) / taxa
    c.warmed[0] += 1
    cdef double share = 1 / (1 + 0.4 * c.warmed[0])
    for j in range(taxa):
        deviations[0], deviations[1] = c.coefficients[j] - level, c.coefficients[taxa + j]
        deviations[2] = vector_log(c.noise_precisions[j])
        for a in range(3):
            deviations[a] -= moments[a * taxa + j]
            moments[a * taxa + j] += (share if c.warmed[0] > 10 else 1.0) * deviations[a]
            for b in range(a + 1 if c.warmed[0] > 10 else 0):
                moments[(3 + packed(a, b)) * taxa + j] *= 1 - share
                moments[(3 + packed(a, b)) * taxa + j] += share * deviations[a] * deviations[b]
