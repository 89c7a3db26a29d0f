# Products of a row-major matrix with a vector, through BLAS.

from scipy.linalg.cython_blas cimport dgemv


cdef inline void _gemv(
    char form, double* out, const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* x
) noexcept nogil:
    cdef int m = <int> columns, n = <int> rows, step = 1
    cdef double one = 1, zero = 0
    dgemv(&form, &m, &n, &one, <double*> matrix, &m, <double*> x, &step, &zero, out, &step)


cdef inline void row_products(
    double* out, const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* x
) noexcept nogil:
    # out = matrix @ x
    _gemv(b"T", out, matrix, rows, columns, x)


cdef inline void row_combination(
    double* out, const double* matrix, Py_ssize_t rows, Py_ssize_t columns, const double* x
) noexcept nogil:
    # out = x @ matrix
    _gemv(b"N", out, matrix, rows, columns, x)
