# Random variates from a NumPy BitGenerator, through NumPy's own C library.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport log
from libc.stdint cimport uint64_t


cdef extern from "numpy/random/distributions.h" nogil:
    ctypedef struct bitgen_t:
        void* state
        uint64_t (*next_uint64)(void* state) noexcept nogil
        double (*next_double)(void* state) noexcept nogil

    double normal "random_standard_normal" (bitgen_t* rng)
    double exponential "random_standard_exponential" (bitgen_t* rng)
    double gamma "random_standard_gamma" (bitgen_t* rng, double shape)
    uint64_t random_interval(bitgen_t* rng, uint64_t highest)


cdef inline bitgen_t* generator_of(object bit_generator) except NULL:
    # The caller keeps a reference to `bit_generator` for as long as it uses the pointer.
    return <bitgen_t*> PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


cdef inline double uniform(bitgen_t* rng) noexcept nogil:
    return rng.next_double(rng.state)


cdef inline Py_ssize_t random_index(bitgen_t* rng, Py_ssize_t n) noexcept nogil:
    return <Py_ssize_t> random_interval(rng, n - 1)


cdef inline double log_gamma_variate(bitgen_t* rng, double shape) noexcept nogil:
    # The log of a Gamma(shape) variate, which itself underflows for a small shape.
    if shape >= 1:
        return log(gamma(rng, shape))
    return log(gamma(rng, shape + 1)) - exponential(rng) / shape


cdef inline bint accept(bitgen_t* rng, double log_ratio) noexcept nogil:
    # The Metropolis-Hastings decision. A ratio that is NaN rejects.
    return log_ratio >= 0 or exponential(rng) > -log_ratio
