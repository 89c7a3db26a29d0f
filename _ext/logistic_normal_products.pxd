# Products with the arrays that have a value for each cell. Those are in single precision, and all else is in double.

from batched cimport PLAIN, TURNED, Form, clear
from logistic_normal_chain cimport Chain
from thin cimport add_thin_product
from vector cimport add_scaled, convert, other_real, real

ctypedef fused third_real:
    float
    double


cdef inline void cell_product(
    Chain* c, real* out, Py_ssize_t out_stride, double scale,
    const other_real* a, Py_ssize_t a_stride, Form a_form, const third_real* b, Py_ssize_t b_stride, Form b_form,
    Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    # `product` in single precision. It adds to an array of cells, and overwrites an array of doubles.
    cdef float* free = c.narrow
    cdef const float* left = _narrowed(&free, a, &a_stride, a_form, rows, inner)
    cdef const float* right = _narrowed(&free, b, &b_stride, b_form, inner, columns)
    cdef Py_ssize_t row, stride = out_stride
    cdef float* sums
    if real is float:
        sums = out
    else:
        sums, stride = free, columns
        clear(sums, rows * columns)
    add_thin_product(sums, stride, <float> scale, left, a_stride, a_form, right, b_stride, b_form, rows, inner, columns)
    if real is double:
        for row in range(rows):
            convert(out + row * out_stride, free + row * columns, columns)


cdef inline const float* _narrowed(
    float** free, const real* x, Py_ssize_t* stride, Form form, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    cdef float* out = free[0]
    cdef Py_ssize_t row
    if real is float:
        return x
    else:
        if form == TURNED:
            rows, columns = columns, rows
        for row in range(rows):
            convert(out + row * columns, x + row * stride[0], columns)
        free[0], stride[0] = out + rows * columns, columns
        return out


cdef inline void subtract_fitted(
    Chain* c, Py_ssize_t first, Py_ssize_t count, const double* x, Py_ssize_t stride, Py_ssize_t width,
    const double* steps, Py_ssize_t step_stride,
) noexcept nogil:
    # residuals[:, first:first + count] -= x @ steps
    cell_product(c, c.residuals + first, c.columns, -1, x, stride, PLAIN, steps, step_stride, PLAIN,
                 c.samples, width, count)


cdef inline void sum_over_samples(
    Chain* c, double* out, const double* x, Py_ssize_t stride, Py_ssize_t width,
    const float* cells, Py_ssize_t cell_stride, Py_ssize_t count,
) noexcept nogil:
    # out = x.T @ cells, which is width x count
    cdef Py_ssize_t i, a
    if not c.precise:
        cell_product(c, out, count, 1, x, stride, TURNED, cells, cell_stride, PLAIN, width, c.samples, count)
        return
    clear(out, width * count)
    for i in range(c.samples):
        for a in range(width):
            add_scaled(out + a * count, x[i * stride + a], cells + i * cell_stride, count)


cdef inline void choose_precision(Chain* c) noexcept nogil:
    # Where the data say nothing, as of the abundance in a group without the taxon, information is the difference of two
    # equal sums. Their rounding, about 3e-7 of them, must stay far below the prior's precision.
    cdef Py_ssize_t k
    cdef double weight = 1, scale = 1
    for k in range(c.taxa):
        weight = max(weight, c.noise_precisions[k])
    for k in range(2 * c.terms):
        scale = max(scale, c.slab_scales[k])
    c.precise = c.samples * weight * scale * scale > 3e4


cdef inline void multiply_pairs(Chain* c, const double* x, Py_ssize_t stride, Py_ssize_t width) noexcept nogil:
    # Fill `pairs` with each sample's products of two covariates, in the order of `packed`.
    cdef double* pair = c.pairs
    cdef Py_ssize_t i, a, b
    for i in range(c.samples):
        for a in range(width):
            for b in range(a + 1):
                pair[b] = x[i * stride + a] * x[i * stride + b]
            pair += a + 1
