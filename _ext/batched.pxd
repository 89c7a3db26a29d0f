# Linear algebra on many small problems at once, and row-major products through BLAS.
#
# A batch of vectors is a `size x stride` array with a column for each problem. A batch of symmetric matrices has a
# row for each entry of the lower triangle, in the order of `packed`. Loops run along the batch, so they vectorise.

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dgemm, dgemv, sgemm, sgemv

from vector cimport WIDE, multiply, real


cdef extern from *:
    """
    typedef double dmsel_doubles __attribute__((vector_size(32), aligned(8), may_alias));
    """
    ctypedef double Doubles "dmsel_doubles"  # four, which the C compiler adds and multiplies at once


cdef enum Form:
    # Whether a matrix of a product is transposed, in the letters of BLAS.
    PLAIN = 78
    TURNED = 84


cdef inline Py_ssize_t packed(Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    # The place of an entry of a symmetric matrix. `packed(size, 0)` is the number of places.
    return row * (row + 1) // 2 + column if row >= column else column * (column + 1) // 2 + row


cdef inline void clear(real* x, Py_ssize_t n) noexcept nogil:
    memset(x, 0, n * sizeof(real))


cdef inline void copy(real* out, const real* x, Py_ssize_t n) noexcept nogil:
    memcpy(out, x, n * sizeof(real))


cdef inline void add_product(real* out, double sign, const real* x, const real* y, Py_ssize_t n) noexcept nogil:
    # out += sign * x * y
    cdef real factor = <real> sign
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * x[i] * y[i]


cdef inline Doubles* _four(const double* x) noexcept nogil:
    return <Doubles*> x


cdef inline void subtract_products(
    double* out, const double* x, const double* y, Py_ssize_t terms, Py_ssize_t count, Py_ssize_t stride
) noexcept nogil:
    # out -= (x[:terms] * y[:terms]).sum(0), with the sums kept in registers
    cdef Doubles first, second
    cdef Py_ssize_t block, k, lane, place
    cdef Py_ssize_t blocks = count >> 3 if WIDE else 0
    for block in range(blocks):
        first, second = _four(out + 8 * block)[0], _four(out + 8 * block)[1]
        for k in range(terms):
            place = k * stride + 8 * block
            first -= _four(x + place)[0] * _four(y + place)[0]
            second -= _four(x + place)[1] * _four(y + place)[1]
        _four(out + 8 * block)[0], _four(out + 8 * block)[1] = first, second
    for k in range(terms if 8 * blocks < count else 0):
        for lane in range(8 * blocks, count):
            out[lane] -= x[k * stride + lane] * y[k * stride + lane]


cdef inline void batch_solve_lower(
    const double* factor, Py_ssize_t size, Py_ssize_t count, Py_ssize_t stride, double* x
) noexcept nogil:
    # x = inv(L) @ x
    cdef Py_ssize_t i
    for i in range(size):
        subtract_products(x + i * stride, factor + packed(i, 0) * stride, x, i, count, stride)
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
        subtract_products(pivot, row, row, i, count, stride)
        for b in range(count):
            pivot[b] = 1 / sqrt(pivot[b])


cdef inline void product(
    real* out, Py_ssize_t out_stride, double keep, double scale,
    const real* a, Py_ssize_t a_stride, Form a_form, const real* b, Py_ssize_t b_stride, Form b_form,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    # out = keep * out + scale * a @ b, which is rows x columns.
    cdef int m = <int> columns, n = <int> rows, k = <int> inner
    cdef int lda = <int> b_stride, ldb = <int> a_stride, ldc = <int> out_stride
    cdef int row, one = 1
    cdef char left = a_form, right = b_form
    cdef real alpha = <real> scale, beta = <real> keep
    if real is float:
        gemv, gemm = sgemv, sgemm
    else:
        gemv, gemm = dgemv, dgemm
    if rows <= 3 and a_form == TURNED and b_form == PLAIN:  # gemm would spend longer on copying `b` than on sums
        for row in range(n):
            gemv(&right, &m, &k, &alpha, <real*> b, &lda, <real*> a + row, &ldb, &beta, out + row * ldc, &one)
        return
    gemm(&right, &left, &m, &n, &k, &alpha, <real*> b, &lda, <real*> a, &ldb, &beta, out, &ldc)
