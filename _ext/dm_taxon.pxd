# One sweep's work on one taxon or tempered copy, and the tuning of that work during warm-up.

from libc.math cimport exp, sqrt

from dm_likelihood cimport condition, differentiate, factorise
from dm_moves cimport add_and_delete, langevin, swap
from dm_state cimport Sampler, focus, set_others
from dm_subjects cimport update_subjects
from variates cimport uniform

cdef enum:
    CLIMBING_SWEEPS = 30  # at the start of warm-up


cdef inline void update_slot(Sampler* s, Py_ssize_t slot, bint flipping, bint warming) noexcept nogil:
    cdef Py_ssize_t i, grouping, _
    cdef double activity
    focus(s, slot)
    for i in range(s.samples):
        s.weights[i] = s.all_weights[slot * s.samples + i]
    if s.collapsed:
        set_others(s, slot)
    for grouping in range(s.groupings):
        update_subjects(s, grouping)
    condition(s, s.current, s.residual)
    factorise(s, s.current)
    if not s.current.factored:
        return
    differentiate(s, s.current, s.residual)
    for _ in range(1 if s.current.size == 1 else 2):
        _move_coefficients(s, s.step_lengths + slot, warming)
    swap(s, slot)
    if flipping:
        activity = add_and_delete(s)
        if warming:
            s.activity[slot] += 0.05 * (activity - s.activity[slot])
    if warming and s.scalars.warmed >= CLIMBING_SWEEPS:
        _remember(s)


cdef inline void _remember(Sampler* s) noexcept nogil:
    # The weights adapt to the terms that are in, and then misjudge those very terms once they have left.
    cdef Py_ssize_t term, column
    cdef double share
    for term in range(s.terms):
        if s.included[term]:
            share = 0.1 if s.familiarity[term] > 0 else 1
            for column in range(s.term_starts[term], s.term_starts[term + 1]):
                s.remembered[column] += share * (s.coefficients[column] - s.remembered[column])
            s.familiarity[term] = min(1.0, s.familiarity[term] + 0.02)


cdef inline void _move_coefficients(Sampler* s, double* length, bint warming) noexcept nogil:
    cdef bint moved, climbing = warming and s.scalars.warmed < CLIMBING_SWEEPS
    if uniform(s.rng) < 0.05:  # a short step gets out of a tail that the tuned one cannot leave
        langevin(s, length[0] * exp(-5 * uniform(s.rng)), climbing)
    moved = langevin(s, length[0], climbing)
    if warming and not climbing:
        length[0] = max(1e-6, min(1.0, length[0] * exp(learning_rate(s) * (moved - 0.6))))


cdef inline double learning_rate(const Sampler* s) noexcept nogil:
    return 1 / sqrt(1 + 0.25 * s.scalars.warmed)
