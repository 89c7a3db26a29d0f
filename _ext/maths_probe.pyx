"""The shared vector maths, exposed so that tests can compare it with SciPy."""

import numpy as np

from gaussian cimport normal_density, normal_quantile, normal_tail
from rising cimport log_rising
from single cimport exp_less, single_log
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
