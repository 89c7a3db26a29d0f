"""The shared vector maths, exposed so that tests can compare it with SciPy."""

import numpy as np

from batched cimport PLAIN, TURNED
from gaussian cimport normal_density, normal_quantile, normal_tail
from rising cimport log_rising
from single cimport exp_less, fill_uniforms, single_log
from thin cimport add_thin_product
from variates cimport generator_of
from vector cimport cloned, dot, total, vector_exp, vector_log


cdef cloned _exp_and_log(const double* x, Py_ssize_t n, double* exps, double* logs) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        exps[i] = vector_exp(x[i])
        logs[i] = vector_log(x[i])


def exp_and_log(const double[::1] x):
    cdef double[:, ::1] out = np.empty((2, x.shape[0]))
    _exp_and_log(&x[0], x.shape[0], &out[0, 0], &out[1, 0])
    return np.asarray(out)


cdef cloned _total_and_dot(const double* x, const double* y, Py_ssize_t n, double* out) noexcept nogil:
    out[0] = total(x, n)
    out[1] = dot(x, y, n)


def total_and_dot(const double[::1] x, const double[::1] y):
    cdef double[2] out
    _total_and_dot(&x[0], &y[0], x.shape[0], out)
    return out[0], out[1]


def rising_factorial(const double[::1] x, const double[::1] y):
    cdef double[:, ::1] out = np.empty((2, x.shape[0]))
    log_rising(&x[0], &y[0], x.shape[0], &out[0, 0], &out[1, 0])
    return np.asarray(out)


def single_exp_less_and_log(float x, float less, float y):
    return exp_less(x, less), single_log(y)


def normal_tail_and_quantile(float x, float p):
    return normal_tail(x, normal_density(x)), normal_quantile(p)


def uniforms(bit_generator, Py_ssize_t size):
    cdef float[::1] out = np.empty(size + 1, np.float32)
    fill_uniforms(generator_of(bit_generator), &out[0], size)
    return np.asarray(out)[:size]


def thin_product(float[:, ::1] out, float scale, float[:, ::1] a, bint turn_a, float[:, ::1] b, bint turn_b):
    add_thin_product(
        &out[0, 0], out.shape[1], scale, &a[0, 0], a.shape[1], TURNED if turn_a else PLAIN,
        &b[0, 0], b.shape[1], TURNED if turn_b else PLAIN, out.shape[0], a.shape[0 if turn_a else 1], out.shape[1],
    )
