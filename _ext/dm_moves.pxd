# The moves on one taxon's coefficients and indicators. Each leaves invariant their posterior given everything else.
# On entry and on return the current point is evaluated, conditioned, factorised and differentiated.

from libc.math cimport exp, expm1, log, log1p, sqrt
from scipy.linalg.cython_blas cimport dgemv

from dm_likelihood cimport differentiate, evaluate_trial, factorise, log_posterior, with_prior
from dm_state cimport Insertion, Point, Sampler, copy_point, design_row, resize, take_trial
from triangular cimport cholesky, log_diagonal, multiply_upper, solve_lower, solve_upper
from variates cimport accept, exponential, normal, random_index, uniform
from vector cimport add_scaled, cloned, dot, multiply, vector_exp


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
    cdef Py_ssize_t term, column
    cdef double hazard, activity = 0, budget = exponential(s.rng)
    screen(s)
    for term in range(s.terms):
        if s.included[term]:
            hazard = _deletion_hazard(s, s.current, term)
        else:
            hazard = 1
            for column in range(s.term_starts[term], s.term_starts[term + 1]):
                hazard *= s.hazards[column]
            hazard = _addition_hazard(s, term, hazard)
        activity += min(hazard, 1.0)
        budget -= hazard
        if budget < 0:
            budget = exponential(s.rng)
            if _jump(s, term, -1, hazard) if s.included[term] else _jump(s, -1, term, hazard):
                screen(s)
    return activity


cdef inline void swap(Sampler* s) noexcept nogil:
    # Try to replace active terms by correlated ones. A swap keeps the number of active terms, and so of tries.
    cdef Py_ssize_t term, edge, chosen, active = 0, _
    cdef double remaining
    for term in range(s.terms):
        active += s.included[term]
    for _ in range(2 * active):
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


cdef inline cloned screen(Sampler* s) noexcept nogil:
    # Give every column its score after Newton's step on the active ones, and its approximate Bayes factor.
    cdef Point* current = s.current
    cdef Py_ssize_t i, k, n = s.samples
    cdef double over_slab = 1 / sqrt(s.proposal_slab)
    if not current.screened:
        _scale_scores(s)
    for i in range(n):
        s.work[i] = current.step[0]
    for k in range(1, current.size):
        add_scaled(s.work, current.step[k], design_row(s, current.columns[k]), n)
    for i in range(n):
        s.work[i] = s.residual[i] - s.weights[i] * s.work[i]
    _project(s, s.work, s.scores)
    for k in range(s.standing, s.columns):
        s.hazards[k] = _bayes_factor(s.scores[k] * s.score_scales[k], s.score_scales[k] * over_slab)


cdef inline void _scale_scores(Sampler* s) noexcept nogil:
    # Take from each column's information what the active columns explain, one orthogonal direction at a time.
    cdef Point* current = s.current
    cdef Py_ssize_t a, k, n = s.samples
    cdef double* information = s.score_scales
    cdef double* mixture = s.column_work
    for k in range(s.standing, s.columns):
        multiply(s.work, s.weights, design_row(s, k), n)
        information[k] = with_prior(s, dot(s.work, design_row(s, k), n), k)
    for a in range(current.size):
        for k in range(a + 1):
            mixture[k] = k == a
        solve_upper(current.factor, a + 1, current.size, mixture)
        for k in range(n):
            s.work[k] = mixture[0]
        for k in range(1, a + 1):
            add_scaled(s.work, mixture[k], design_row(s, current.columns[k]), n)
        multiply(s.work + n, s.work, s.weights, n)
        _project(s, s.work + n, s.scores)
        for k in range(s.standing, s.columns):
            information[k] -= s.scores[k] * s.scores[k]
    for k in range(s.standing, s.columns):
        information[k] = 1 / sqrt(max(information[k], 1 / s.proposal_slab))
    current.screened = True


cdef inline void _project(Sampler* s, double* values, double* out) noexcept nogil:
    # out[standing:] = design[standing:] @ values
    cdef int n = s.samples, selectable = s.columns - s.standing, one = 1
    cdef double keep = 0, take = 1
    dgemv("T", &n, &selectable, &take, <double*> design_row(s, s.standing), &n, values, &one, &keep,
          out + s.standing, &one)


cdef inline double _bayes_factor(double z, double narrowing) noexcept nogil:
    return narrowing * vector_exp(min(0.5 * z * z, 50.0))


cdef inline double _addition_hazard(const Sampler* s, Py_ssize_t term, double bayes_factor) noexcept nogil:
    # The floors here and below keep every model within reach where the approximation is poor.
    return 2 * s.prior_odds[term] * bayes_factor + 0.02 / s.terms


cdef inline double _deletion_hazard(Sampler* s, const Point* point, Py_ssize_t term) noexcept nogil:
    cdef Py_ssize_t a, k, size = point.size
    cdef double* row = s.column_work
    cdef double error, odds = s.prior_odds[term]
    for a in range(s.standing, size):
        if s.column_terms[point.columns[a]] == term:
            for k in range(size - a):
                row[k] = k == 0
            solve_lower(point.factor + a * (size + 1), size - a, size, row)
            error = sqrt(dot(row, row, size - a))
            odds *= _bayes_factor((point.values[a] + point.step[a]) / error, error / sqrt(s.proposal_slab))
    return 2 / odds + 0.02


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
        log_ratio -= _log_proposal(&s.entering, new, work)
    for k in range(s.leaving.width):
        add_scaled(base.values, old[k], s.leaving.shear + k * base.size, base.size)
    for k in range(s.entering.width):
        add_scaled(base.values, -new[k], s.entering.shear + k * base.size, base.size)
    if not (_with(s, new) and evaluate_trial(s)):
        return False
    log_ratio += log_posterior(s, &s.trial) - log_posterior(s, s.current)
    if leaving >= 0:
        _aim(s, &s.leaving, s.trial_residual, &s.entering, new)
        log_ratio += _log_proposal(&s.leaving, old, work)
    if leaving < 0 or entering < 0:
        log_ratio -= log(-expm1(-hazard))

    # The chance of trying the reverse is at most 1, so most rejections need neither it nor the new factor.
    cdef double needed = -exponential(s.rng)
    if not log_ratio > needed:
        return False
    factorise(s, &s.trial)
    if not s.trial.factored:
        return False
    differentiate(s, &s.trial, s.trial_residual)
    if leaving < 0:
        log_ratio += log(-expm1(-_deletion_hazard(s, &s.trial, entering)))
    elif entering < 0:
        reverse_hazard = 1
        for k in range(s.leaving.width):
            reverse_hazard *= _bayes_factor(
                s.leaving.score[k] * s.leaving.scale[k], s.leaving.scale[k] / sqrt(s.proposal_slab)
            )
        log_ratio += log(-expm1(-_addition_hazard(s, leaving, reverse_hazard)))
    if not log_ratio > needed:
        return False
    take_trial(s)
    if leaving >= 0:
        s.included[leaving] = False
    if entering >= 0:
        s.included[entering] = True
    return True


cdef inline bint _without(Sampler* s, Py_ssize_t term) noexcept nogil:
    # Make `base` the current point less a term.
    cdef Py_ssize_t k, size = 0
    if term < 0:
        return copy_point(s, &s.base, s.current)
    if not resize(s, &s.base, s.current.size - (s.term_starts[term + 1] - s.term_starts[term])):
        return False
    for k in range(s.current.size):
        if s.column_terms[s.current.columns[k]] != term:
            s.base.columns[size] = s.current.columns[k]
            s.base.values[size] = s.current.values[k]
            size += 1
    factorise(s, &s.base)
    return s.base.factored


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
    for i in range(n):
        s.work[i] = 0
    for k in range(removed.width):
        add_scaled(s.work, effect[k], design_row(s, removed.first + k), n)
    for i in range(n):
        s.work[i] = residual[i] + s.weights[i] * s.work[i]
    differentiate(s, base, s.work)
    for k in range(insertion.width):
        insertion.score[k] = dot(design_row(s, insertion.first + k), s.work, n)
        insertion.score[k] -= dot(insertion.shear + k * base.size, base.gradient, base.size)


cdef inline void _draw_effect(Sampler* s, const Insertion* insertion, double* effect) noexcept nogil:
    # From the Gaussian approximation; one time in ten it is three times as wide.
    cdef Py_ssize_t k, width = insertion.width
    cdef double widening = 3 if uniform(s.rng) < 0.1 else 1
    for k in range(width):
        effect[k] = insertion.score[k]
    solve_lower(insertion.factor, width, width, effect)
    for k in range(width):
        effect[k] += widening * normal(s.rng)
    solve_upper(insertion.factor, width, width, effect)


cdef inline double _log_proposal(const Insertion* insertion, const double* effect, double* work) noexcept nogil:
    cdef Py_ssize_t a, k, width = insertion.width
    cdef double distance = 0, narrow, wide
    for k in range(width):
        work[k] = insertion.score[k]
    solve_lower(insertion.factor, width, width, work)
    for k in range(width):
        for a in range(k, width):
            work[k] -= insertion.factor[a * width + k] * effect[a]
        distance += work[k] * work[k]
    narrow = log(0.9) - distance / 2
    wide = log(0.1) - width * log(3) - distance / 18
    return log_diagonal(insertion.factor, width, width) + max(narrow, wide) + log1p(exp(-abs(narrow - wide)))
