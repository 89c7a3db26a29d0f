# Cholesky factors of small matrices, where a LAPACK call would cost more than the arithmetic.
# A factor is the lower triangle of a row-major matrix whose rows are `stride` apart.

from libc.math cimport log, sqrt

from variates cimport bitgen_t, normal


cdef inline bint cholesky(double* a, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    # Replace the lower triangle of `a` by L, where a = L L'. Returns False if it is not positive definite.
    cdef Py_ssize_t i, k
    cdef double pivot
    cdef double* row
    for i in range(n):
        row = a + i * stride
        solve_lower(a, i, stride, row)
        pivot = row[i]
        for k in range(i):
            pivot -= row[k] * row[k]
        if not pivot > 0:
            return False
        row[i] = sqrt(pivot)
    return True


cdef inline void solve_lower(const double* factor, Py_ssize_t n, Py_ssize_t stride, double* x) noexcept nogil:
    # x = inv(L) @ x
    cdef Py_ssize_t i, k
    cdef double value
    for i in range(n):
        value = x[i]
        for k in range(i):
            value -= factor[i * stride + k] * x[k]
        x[i] = value / factor[i * stride + i]


cdef inline void solve_upper(const double* factor, Py_ssize_t n, Py_ssize_t stride, double* x) noexcept nogil:
    # x = inv(L') @ x
    cdef Py_ssize_t i, k
    for i in range(n - 1, -1, -1):
        x[i] /= factor[i * stride + i]
        for k in range(i):
            x[k] -= factor[i * stride + k] * x[i]


cdef inline void draw_normal(bitgen_t* rng, const double* factor, Py_ssize_t n, double* score) noexcept nogil:
    # Replace a score by a draw from the normal distribution that has it, and the precision L L'.
    cdef Py_ssize_t i
    solve_lower(factor, n, n, score)
    for i in range(n):
        score[i] += normal(rng)
    solve_upper(factor, n, n, score)


cdef inline void multiply_upper(const double* factor, Py_ssize_t n, Py_ssize_t stride, double* x) noexcept nogil:
    # x = L' @ x
    cdef Py_ssize_t i, k
    for i in range(n):
        x[i] *= factor[i * stride + i]
        for k in range(i + 1, n):
            x[i] += factor[k * stride + i] * x[k]


cdef inline double log_diagonal(const double* factor, Py_ssize_t n, Py_ssize_t stride) noexcept nogil:
    # Half the log determinant of L L'.
    cdef Py_ssize_t i
    cdef double value = 0
    for i in range(n):
        value += log(factor[i * stride + i])
    return value


cdef inline void add_outer_product(double* factor, Py_ssize_t n, Py_ssize_t stride, double* x) noexcept nogil:
    # Make L the factor of L L' + x x'. It overwrites x.
    cdef Py_ssize_t i, k
    cdef double pivot, cosine, sine, entry
    for k in range(n):
        pivot = sqrt(factor[k * stride + k] ** 2 + x[k] ** 2)
        cosine, sine = factor[k * stride + k] / pivot, x[k] / pivot
        factor[k * stride + k] = pivot
        for i in range(k + 1, n):
            entry = factor[i * stride + k]
            factor[i * stride + k] = cosine * entry + sine * x[i]
            x[i] = cosine * x[i] - sine * entry
