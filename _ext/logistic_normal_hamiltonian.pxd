# Hamiltonian Monte Carlo for the own coordinates of each taxon or of each sample, with its information as the mass.

from libc.math cimport exp

from batched cimport add_product, clear
from logistic_normal_chain cimport Chain, learning_rate
from logistic_normal_density cimport Marginal, start_proposal, take_proposal
from logistic_normal_metric cimport propose
from variates cimport accept, normal, uniform

cdef enum:
    LEAPS = 2  # the mass is so near the posterior's precision that these go about a quarter of a period


cdef inline void leapfrog(Chain* c, Marginal* m) noexcept nogil:
    cdef Py_ssize_t leap, j, count = m.count
    cdef double* gains = m.gains
    cdef double jitter = 0.7 + 0.6 * uniform(c.rng)
    for j in range(m.own_rows * count):
        m.momenta[j] = normal(c.rng)
    clear(gains, count)
    _add_energy(m, 1, gains)
    start_proposal(m)
    _push(m, m.momenta, jitter / 2, m.now.slopes)
    for leap in range(LEAPS):
        clear(m.work, m.own_rows * count)
        _push(m, m.work, jitter, m.momenta)
        propose(c, m, m.work)
        _push(m, m.momenta, jitter if leap < LEAPS - 1 else jitter / 2, m.proposed.slopes)
    _add_energy(m, -1, gains)
    for j in range(count):
        if decide(c, gains[j] + m.proposed.densities[j] - m.now.densities[j], m.step_sizes + j, 1.1):
            take_proposal(m, j)


cdef inline void _push(const Marginal* m, double* out, double time, const double* rate) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(m.own_rows):
        add_product(out + row * m.count, time, m.step_sizes, rate + row * m.count, m.count)


cdef inline void _add_energy(const Marginal* m, double sign, double* out) noexcept nogil:
    cdef Py_ssize_t row
    for row in range(m.own_rows):
        add_product(out, 0.5 * sign, m.momenta + row * m.count, m.momenta + row * m.count, m.count)


cdef inline bint decide(Chain* c, double gain, double* step_size, double longest) noexcept nogil:
    # The Metropolis-Hastings decision. In warm-up it also moves the step size towards an acceptance of 0.7.
    cdef double chance = 1 if gain >= 0 else exp(gain) if gain < 0 else 0
    if not c.tallying:
        step_size[0] = min(step_size[0] * exp(2 * learning_rate(c) * (chance - 0.7)), longest)
    return accept(c.rng, gain)
