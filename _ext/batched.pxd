# Linear algebra on many small problems at once, and row-major products through BLAS.
#
# A batch of vectors is a `size x stride` array with a column for each problem. A batch of symmetric matrices has a
# row for each entry of the lower triangle, in the order of `packed`. Loops run along the batch, so they vectorise.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv

from vector cimport multiply


cdef inline Py_ssize_t packed(Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    # The place of an entry of a symmetric matrix. `packed(size, 0)` is the number of places.
    return row * (row + 1) // 2 + column if row >= column else column * (column + 1) // 2 + row


cdef inline void clear(double* x, Py_ssize_t n) noexcept nogil:
    memset(x, 0, n * sizeof(double))


cdef inline void copy(double* out, const double* x, Py_ssize_t n) noexcept nogil:
    memcpy(out, x, n * sizeof(double))


cdef inline void add_product(double* out, double sign, const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    # out += sign * x * y
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += sign * x[i] * y[i]


cdef inline void _subtract_products(
    double* out, const double* x, const double* y, Py_ssize_t terms, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    # out -= (x[:terms] * y[:terms]).sum(0), with the sums kept in registers
    cdef double[8] sums
    cdef Py_ssize_t block, k, lane
    for block in range(count >> 3):
        for lane in range(8):
            sums[lane] = out[8 * block + lane]
        for k in range(terms):
            for lane in range(8):
                sums[lane] -= x[k * stride + 8 * block + lane] * y[k * stride + 8 * block + lane]
        for lane in range(8):
            out[8 * block + lane] = sums[lane]
    for lane in range(count & ~7, count):
        for k in range(terms):
            out[lane] -= x[k * stride + lane] * y[k * stride + lane]


cdef inline void batch_solve_lower(
    const double* factor, Py_ssize_t size, Py_ssize_t count, Py_ssize_t stride, double* x
) noexcept nogil:
    # x = inv(L) @ x
    cdef Py_ssize_t i
    for i in range(size):
        _subtract_products(x + i * stride, factor + packed(i, 0) * stride, x, i, count, stride)
        multiply(x + i * stride, x + i * stride, factor + packed(i, i) * stride, count)


cdef inline void batch_solve_upper(
    const double* factor, Py_ssize_t size, Py_ssize_t count, Py_ssize_t stride, double* x
) noexcept nogil:
    # x = inv(L') @ x
    cdef Py_ssize_t i, k
    for i in range(size - 1, -1, -1):
        multiply(x + i * stride, x + i * stride, factor + packed(i, i) * stride, count)
        for k in range(i):
            add_product(x + k * stride, -1, factor + packed(i, k) * stride, x + i * stride, count)


cdef inline void batch_cholesky(double* a, Py_ssize_t size, Py_ssize_t count, Py_ssize_t stride) noexcept nogil:
    # Replace each positive definite matrix by L, where a = L L', with the reciprocals of its diagonal.
    cdef Py_ssize_t i, b
    cdef double* row
    cdef double* pivot
    for i in range(size):
        row, pivot = a + packed(i, 0) * stride, a + packed(i, i) * stride
        batch_solve_lower(a, i, count, stride, row)
        _subtract_products(pivot, row, row, i, count, stride)
        for b in range(count):
            pivot[b] = 1 / sqrt(pivot[b])


cdef inline void product(
    double* out, Py_ssize_t out_stride, double keep, double scale,
    const double* a, Py_ssize_t a_stride, char a_form, const double* b, Py_ssize_t b_stride, char b_form,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    # out = keep * out + scale * a @ b, which is rows x columns. A form is b"N", or b"T" to transpose.
    cdef int m = <int> columns, n = <int> rows, k = <int> inner
    cdef int lda = <int> b_stride, ldb = <int> a_stride, ldc = <int> out_stride
    cdef int row, one = 1
    if rows <= 3 and a_form == b"T" and b_form == b"N":  # dgemm would spend longer on copying `b` than on sums
        for row in range(n):
            dgemv(&b_form, &m, &k, &scale, <double*> b, &lda, <double*> a + row, &ldb, &keep, out + row * ldc, &one)
        return
    dgemm(&b_form, &a_form, &m, &n, &k, &scale, <double*> b, &lda, <double*> a, &ldb, &keep, out, &ldc)
