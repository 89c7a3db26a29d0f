# The moves on one taxon's coefficients and indicators. Each leaves invariant their posterior given everything else.
# On entry and on return the current point is evaluated, conditioned, factorised and differentiated.

from libc.math cimport exp, expm1, log, sqrt

from batched cimport clear
from dm_likelihood cimport differentiate, evaluate_trial, factorise, log_posterior, with_prior
from dm_screening cimport addition_hazard, bayes_factor, deletion_hazard, rescale_scores, screen
from dm_state cimport Insertion, Point, Sampler, active_terms, copy_point, design_row, resize, take_trial
from triangular cimport add_outer_product, cholesky, log_diagonal, multiply_upper, solve_lower, solve_upper
from variates cimport accept, exponential, normal, random_index, uniform
from vector cimport add_scaled, cloned, dot, multiply


cdef inline bint langevin(Sampler* s, double length, bint climbing) noexcept nogil:
    # Move all active coefficients by `length` of Newton's step plus noise. At length 1 this draws from the Gaussian
    # approximation. `climbing` drops the proposal densities, which would hold back a chain that starts far out.
    cdef Point* current = s.current
    cdef Py_ssize_t k, size = current.size
    cdef double* noise = s.column_work
    cdef double spread = sqrt(length * (2 - length)), drift = length * _damping(current), densities = 0
    if not copy_point(s, &s.trial, current):
        return False
    for k in range(size):
        noise[k] = normal(s.rng)
        densities += 0.5 * noise[k] * noise[k]
    solve_upper(current.factor, size, size, noise)
    for k in range(size):
        s.trial.values[k] += drift * current.step[k] + spread * noise[k]
    if not evaluate_trial(s):
        return False
    differentiate(s, &s.trial, s.trial_residual)
    drift = length * _damping(&s.trial)
    for k in range(size):
        noise[k] = (current.values[k] - s.trial.values[k] - drift * s.trial.step[k]) / spread
    multiply_upper(current.factor, size, size, noise)
    densities -= 0.5 * dot(noise, noise, size)
    if not accept(s.rng, log_posterior(s, &s.trial) - log_posterior(s, current) + (0 if climbing else densities)):
        return False
    take_trial(s)
    return True


cdef inline double _damping(const Point* point) noexcept nogil:
    # Far out in a tail Newton's step overshoots, so its length in standard deviations is capped.
    cdef double most = 3 + 2 * sqrt(point.size), length = sqrt(max(dot(point.gradient, point.step, point.size), 0.0))
    return 1 if length < most else most / length


cdef inline double add_and_delete(Sampler* s) noexcept nogil:
    # Go through the terms, and try to flip each with probability 1 - exp(-hazard), where the hazard is about twice
    # the odds in favour. One exponential variate serves a whole run of terms, so most cost a subtraction.
    # Returns about how many flips were worth trying.
    # The order is random, so that chains do not all fall for the same one of two competing terms.
    cdef Py_ssize_t column, _, term = random_index(s.rng, s.terms), stride = 1 if uniform(s.rng) < 0.5 else -1
    cdef double hazard, activity = 0, budget = exponential(s.rng)
    cdef bint flipped = False
    screen(s)
    for _ in range(s.terms):
        term += stride
        term += s.terms * ((term < 0) - (term == s.terms))
        if s.included[term]:
            hazard = deletion_hazard(s, s.current, term)
        else:
            hazard = 1
            for column in range(s.term_starts[term], s.term_starts[term + 1]):
                hazard *= s.hazards[column]
            hazard = addition_hazard(s, term, hazard)
        activity += min(hazard, 1.0)
        budget -= hazard
        if budget < 0:
            budget = exponential(s.rng)
            if _jump(s, term, -1, hazard) if s.included[term] else _jump(s, -1, term, hazard):
                rescale_scores(s, &s.entering if s.included[term] else &s.leaving, -1 if s.included[term] else 1)
                screen(s)
                flipped = True
    s.current.screened = not flipped  # updated scales differ in their last bits from those of a resumed run
    return activity


cdef inline void swap(Sampler* s, Py_ssize_t slot) noexcept nogil:
    # Try to replace active terms by correlated ones. A swap keeps the number of active terms, and so of tries.
    cdef Py_ssize_t term = 0, edge, chosen, active = active_terms(s, slot), _
    cdef double remaining
    for _ in range(active):
        chosen = random_index(s.rng, active)
        for term in range(s.terms):
            chosen -= s.included[term]
            if chosen < 0:
                break
        remaining = uniform(s.rng)
        for edge in range(s.partner_starts[term], s.partner_starts[term + 1]):
            remaining -= s.partner_weights[edge]
            if remaining < 0:
                if not s.included[s.partners[edge]]:
                    _jump(s, term, s.partners[edge], 0)
                break


cdef inline bint _jump(Sampler* s, Py_ssize_t leaving, Py_ssize_t entering, double hazard) noexcept nogil:
    # Delete one term, add one, or both; -1 stands for none. The coefficients that stay are sheared to make up for
    # the change, which has a Jacobian of 1. Each jump is the exact reverse of the one with the terms exchanged.
    cdef double* work = s.column_work + s.columns
    cdef Point* base = &s.base
    cdef Py_ssize_t k
    cdef double log_ratio = 0, reverse_hazard
    if not _without(s, leaving):
        return False
    _insert(s, &s.leaving, leaving)
    _insert(s, &s.entering, entering)
    if s.leaving.width < 0 or s.entering.width < 0:
        return False
    cdef double* old = s.coefficients + s.leaving.first
    cdef double* new = s.column_work
    if entering >= 0:
        _aim(s, &s.entering, s.residual, &s.leaving, old)
        _draw_effect(s, &s.entering, new)
        log_ratio -= _log_proposal(s, &s.entering, new, work)
    for k in range(s.leaving.width):
        add_scaled(base.values, old[k], s.leaving.shear + k * base.size, base.size)
    for k in range(s.entering.width):
        add_scaled(base.values, -new[k], s.entering.shear + k * base.size, base.size)
    if not (_with(s, new) and evaluate_trial(s)):
        return False
    log_ratio += log_posterior(s, &s.trial) - log_posterior(s, s.current)
    if leaving < 0 or entering < 0:
        log_ratio -= log(-expm1(-hazard))

    # What is left of the ratio concerns the reverse jump. It has upper bounds, which settle most rejections.
    cdef double needed = -exponential(s.rng)
    if not log_ratio + log_diagonal(s.leaving.factor, s.leaving.width, s.leaving.width) > needed:
        return False
    if leaving >= 0:
        _aim(s, &s.leaving, s.trial_residual, &s.entering, new)
        log_ratio += _log_proposal(s, &s.leaving, old, work)
        if not log_ratio > needed:
            return False
    factorise(s, &s.trial)
    if not s.trial.factored:
        return False
    differentiate(s, &s.trial, s.trial_residual)
    if leaving < 0:
        log_ratio += log(-expm1(-deletion_hazard(s, &s.trial, entering)))
    elif entering < 0:
        reverse_hazard = 1
        for k in range(s.leaving.width):
            reverse_hazard *= bayes_factor(
                s.leaving.score[k] * s.leaving.scale[k], s.leaving.scale[k] / sqrt(s.scalars.proposal_slab)
            )
        log_ratio += log(-expm1(-addition_hazard(s, leaving, reverse_hazard)))
    if not log_ratio > needed:
        return False
    take_trial(s)
    if leaving >= 0:
        s.included[leaving] = False
    if entering >= 0:
        s.included[entering] = True
    return True


cdef inline bint _without(Sampler* s, Py_ssize_t term) noexcept nogil:
    # Make `base` the current point less a term. What the term's columns added to the factor is rotated into the rest.
    cdef Point* current = s.current
    if term < 0:
        return copy_point(s, &s.base, current)
    cdef Py_ssize_t width = s.term_starts[term + 1] - s.term_starts[term], size = current.size - width
    cdef Py_ssize_t a, b, source, position = 0
    if not resize(s, &s.base, size):
        return False
    while current.columns[position] != s.term_starts[term]:
        position += 1
    for a in range(size):
        source = a if a < position else a + width
        s.base.columns[a], s.base.values[a] = current.columns[source], current.values[source]
        for b in range(a + 1):
            s.base.factor[a * size + b] = current.factor[source * current.size + (b if b < position else b + width)]
    for b in range(position, position + width):
        for a in range(position, size):
            s.column_work[a - position] = current.factor[(a + width) * current.size + b]
        add_outer_product(s.base.factor + position * (size + 1), size - position, size, s.column_work)
    return True


cdef inline bint _with(Sampler* s, const double* effect) noexcept nogil:
    # Make `trial` the base plus the entering term.
    cdef Py_ssize_t k, position, before = 0, width = s.entering.width
    if not resize(s, &s.trial, s.base.size + width):
        return False
    for k in range(s.base.size):
        before += s.base.columns[k] < s.entering.first
        position = k if s.base.columns[k] < s.entering.first else k + width
        s.trial.columns[position] = s.base.columns[k]
        s.trial.values[position] = s.base.values[k]
    for k in range(width):
        s.trial.columns[before + k] = s.entering.first + k
        s.trial.values[before + k] = effect[k]
    return True


cdef inline cloned _insert(Sampler* s, Insertion* insertion, Py_ssize_t term) noexcept nogil:
    # Describe a term against `base`. The width is 0 for no term, and -1 if its information cannot be factorised.
    cdef Py_ssize_t a, b, size = s.base.size, n = s.samples
    cdef Py_ssize_t first = s.term_starts[max(term, 0)], width = s.term_starts[term + 1] - first
    cdef double* shear = insertion.shear
    cdef double* factor = insertion.factor
    for a in range(width):
        multiply(s.work, s.weights, design_row(s, first + a), n)
        for b in range(size):
            shear[a * size + b] = dot(s.work, design_row(s, s.base.columns[b]), n)
        solve_lower(s.base.factor, size, size, shear + a * size)
        for b in range(a + 1):
            factor[a * width + b] = dot(s.work, design_row(s, first + b), n)
        factor[a * width + a] = with_prior(s, factor[a * width + a], first + a)
        for b in range(a + 1):
            factor[a * width + b] -= dot(shear + a * size, shear + b * size, size)
        insertion.scale[a] = 1 / sqrt(factor[a * width + a])
    for a in range(width):
        solve_upper(s.base.factor, size, size, shear + a * size)
    insertion.first = first
    insertion.width = width if cholesky(factor, width, width) else -1


cdef inline cloned _aim(
    Sampler* s, Insertion* insertion, const double* residual, const Insertion* removed, const double* effect,
) noexcept nogil:
    # Score a term at the values in `base`, with the residual corrected to first order for the removal of another.
    cdef Py_ssize_t i, k, n = s.samples
    cdef Point* base = &s.base
    clear(s.work, n)
    for k in range(removed.width):
        add_scaled(s.work, effect[k], design_row(s, removed.first + k), n)
    for i in range(n):
        s.work[i] = residual[i] + s.weights[i] * s.work[i]
    differentiate(s, base, s.work)
    for k in range(insertion.width):
        insertion.score[k] = dot(design_row(s, insertion.first + k), s.work, n)
        insertion.score[k] -= dot(insertion.shear + k * base.size, base.gradient, base.size)


cdef inline void _draw_effect(Sampler* s, const Insertion* insertion, double* effect) noexcept nogil:
    # From the Gaussian approximation, or the same around the effect that warm-up saw; at times three times as wide.
    cdef Py_ssize_t k, width = insertion.width
    cdef bint recalled = uniform(s.rng) < _recall(s, insertion)
    cdef double widening = 3 if uniform(s.rng) < 0.1 else 1
    _centre(s, insertion, recalled, effect)
    for k in range(width):
        effect[k] += widening * normal(s.rng)
    solve_upper(insertion.factor, width, width, effect)


cdef inline double _log_proposal(
    const Sampler* s, const Insertion* insertion, const double* effect, double* work,
) noexcept nogil:
    cdef Py_ssize_t a, k, recalled, width = insertion.width
    cdef double distance, density = 0, recall = _recall(s, insertion)
    for recalled in range(2 if recall > 0 else 1):
        _centre(s, insertion, recalled, work)
        distance = 0
        for k in range(width):
            for a in range(k, width):
                work[k] -= insertion.factor[a * width + k] * effect[a]
            distance += work[k] * work[k]
        density += (recall if recalled else 1 - recall) * (
            0.9 * exp(-distance / 2) + 0.1 * exp(-distance / 18 - width * log(3))
        )
    return log_diagonal(insertion.factor, width, width) + log(density)


cdef inline double _recall(const Sampler* s, const Insertion* insertion) noexcept nogil:
    return 0.4 * s.familiarity[s.column_terms[insertion.first]]


cdef inline void _centre(const Sampler* s, const Insertion* insertion, bint recalled, double* centre) noexcept nogil:
    # A proposal's mean, times the transposed factor.
    cdef Py_ssize_t k, width = insertion.width
    for k in range(width):
        centre[k] = s.remembered[insertion.first + k] if recalled else insertion.score[k]
    if recalled:
        multiply_upper(insertion.factor, width, width, centre)
    else:
        solve_lower(insertion.factor, width, width, centre)
