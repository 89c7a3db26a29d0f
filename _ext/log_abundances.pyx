"""The Newton step of q2_dmsel/_models/log_abundances.py, which visits every cell of a table some thirty times."""

import numpy as np

from libc.math cimport fabs

from vector cimport cloned, dot, vector_exp


cdef struct Taxa:
    Py_ssize_t count
    const double* mean
    const double* precision
    const double* weight
    const double* bend


cdef inline double _clip(double x, double low, double high) noexcept nogil:
    return min(max(x, low), high)


cdef cloned _improve_sample(
    const Taxa* taxa, const double* reads, double* logs, double* reference, double* deviation, double* spread,
    double* pull, double* informed,
) noexcept nogil:
    # The loops are short, so that the compiler can check their arrays for overlap and then vectorise them.
    cdef Py_ssize_t j, count = taxa.count
    cdef const double* mean = taxa.mean
    cdef const double* precision = taxa.precision
    cdef const double* weight = taxa.weight
    cdef const double* bend = taxa.bend
    cdef double expected, width, slope, gradient, step, level = reference[0]
    for j in range(count):
        expected = vector_exp(logs[j])
        width = 1 / (expected + precision[j])
        slope = expected * (1 + 0.5 * precision[j] * width * width) + precision[j]
        gradient = reads[j] - expected - precision[j] * (logs[j] - 0.5 * width - (level + mean[j]))
        logs[j] += _clip(gradient / slope, -2, 1)
    for j in range(count):
        expected = vector_exp(logs[j])
        width = 1 / (expected + precision[j])
        spread[j] = width
        informed[j] = expected * width  # the share of a cell's value that comes from its count
    for j in range(count):
        deviation[j] = logs[j] - 0.5 * spread[j] - (level + mean[j])
    for j in range(count):
        pull[j] = weight[j] * bend[j] / max(fabs(deviation[j]), bend[j])
    step = _clip(dot(pull, deviation, count) / dot(pull, informed, count), -1, 1)
    reference[0] += step
    for j in range(count):
        logs[j] += (1 - informed[j]) * step
        deviation[j] -= informed[j] * step


def improve(
    const double[:, ::1] reads, double[:, ::1] logs, double[::1] reference, const double[::1] mean,
    const double[::1] precision, const double[::1] weight, const double[::1] bend,
):
    cdef Taxa taxa = Taxa(reads.shape[1], &mean[0], &precision[0], &weight[0], &bend[0])
    cdef double[:, :, ::1] out = np.empty((2, reads.shape[0], taxa.count))
    cdef double[:, ::1] work = np.empty((2, taxa.count))
    cdef Py_ssize_t i
    with nogil:
        for i in range(reads.shape[0]):
            _improve_sample(
                &taxa, &reads[i, 0], &logs[i, 0], &reference[i], &out[0, i, 0], &out[1, i, 0], &work[0, 0], &work[1, 0]
            )
    return np.asarray(out)
