# The draws of the coefficients, the noise variance and a binary outcome's latents, given the set of taxa.

from libc.math cimport INFINITY, sqrt

from batched cimport clear
from log_ratio_state cimport Sampler, design_row, prior_variance
from log_ratio_weights cimport shrinkage, sum_by_subject
from triangular cimport cholesky, solve_lower, solve_upper
from truncated cimport truncated_normal
from variates cimport gamma, normal
from vector cimport add_scaled, dot


cdef inline void draw_coefficients(Sampler* s) noexcept nogil:
    # Draw the noise variance with the coefficients integrated out, and then the coefficients.
    cdef Py_ssize_t a, b, column, size = s.active.size, stride = s.active.capacity
    cdef double* solution = s.solution
    for a in range(size):
        column = s.active.members[a]
        for b in range(a + 1):
            s.factor[a * stride + b] = s.active.gram[a * s.columns + s.active.members[b]]
        s.factor[a * stride + a] += 1 / prior_variance(s, column)
        solution[a] = s.base_score[column]
    cholesky(s.factor, size, stride)  # the bounds on the prior variances keep it positive definite
    solve_lower(s.factor, size, stride, solution)
    cdef double misfit = 0.5 * max(s.response_square - dot(solution, solution, size), 0.0)
    cdef double shape = 0.5 * s.used, stretch = 1
    if s.binary:  # the same draw rescales the latents instead (Liu and Wu 1999)
        stretch = sqrt(gamma(s.rng, shape) / misfit)
        for a in range(s.samples):
            s.response[a] *= stretch
    else:
        s.noise[0] = (misfit + s.noise_scale) / gamma(s.rng, shape + s.noise_shape)
    for a in range(size):
        solution[a] = stretch * solution[a] + sqrt(s.noise[0]) * normal(s.rng)
    solve_upper(s.factor, size, stride, solution)
    clear(s.coefficients, s.columns)
    for a in range(size):
        s.coefficients[s.active.members[a]] = solution[a]


cdef inline void predict(Sampler* s) noexcept nogil:
    cdef Py_ssize_t a
    clear(s.fitted, s.samples)
    for a in range(s.active.size):
        add_scaled(s.fitted, s.solution[a], design_row(s, s.active.members[a]), s.samples)


cdef inline void sum_residuals(Sampler* s) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(s.samples):
        s.weighted[i] = s.weights[i] * (s.response[i] - s.fitted[i])
    sum_by_subject(s, s.weighted)


cdef inline void draw_latents(Sampler* s) noexcept nogil:
    # Draw the subject effects, and then each latent on its outcome's side of zero (Albert and Chib 1993).
    cdef Py_ssize_t i
    cdef double variance, side
    if s.subjects:
        sum_residuals(s)
        for i in range(s.subjects):
            variance = shrinkage(s, s.subject_sizes[i])
            s.subject_sums[i] = variance * s.subject_sums[i] + sqrt(variance) * normal(s.rng)
        for i in range(s.samples):
            s.fitted[i] += s.subject_sums[s.subject_of[i]]
    for i in range(s.samples):
        if s.weights[i]:
            side = 2 * s.outcome[i] - 1
            s.response[i] = s.fitted[i] + side * truncated_normal(s.rng, -side * s.fitted[i], INFINITY)
