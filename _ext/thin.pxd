# Products in single precision of a wide matrix with one that has only a few rows or columns. BLAS would spend as long
# on repacking the wide one as on the sums. Each tile keeps twelve vectors of sums in registers.

from batched cimport PLAIN, Form, product
from vector cimport WIDE, cloned


cdef extern from *:
    """
    typedef float dmsel_floats __attribute__((vector_size(32), aligned(4), may_alias));
    static const float dmsel_fresh[64] = {[32 ... 63] = 1};
    #define dmsel_sum(x) (((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7])))
    """
    ctypedef float Floats "dmsel_floats"  # eight, which the C compiler adds and multiplies at once
    const float* FRESH "dmsel_fresh"  # SPAN zeros and then ones, to mask the columns that a last tile repeats
    float sum_of "dmsel_sum" (Floats x) nogil

cdef enum:
    SPAN = 32  # columns of a tile
    REACH = 12  # rows of a wide matrix that are walked along together


cdef inline cloned add_thin_product(
    float* out, Py_ssize_t out_stride, float scale, const float* a, Py_ssize_t a_stride, Form a_form,
    const float* b, Py_ssize_t b_stride, Form b_form, Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    # out += scale * a @ b, which is rows x columns
    cdef Py_ssize_t down = a_stride if a_form == PLAIN else 1, across = 1 if a_form == PLAIN else a_stride
    cdef Py_ssize_t row, column
    if WIDE and b_form == PLAIN and columns >= SPAN:
        for row in range((rows + REACH - 1) // REACH):
            _add_band(out + row * REACH * out_stride, out_stride, scale, a + row * REACH * down, down, across,
                      b, b_stride, min(rows - row * REACH, <Py_ssize_t> REACH), inner, columns)
    elif WIDE and b_form != PLAIN and a_form == PLAIN and inner >= 8:
        for column in range((columns + 2) // 3):
            for row in range((rows + 3) // 4):
                _add_dots(out + 4 * row * out_stride + 3 * column, out_stride, scale, a + 4 * row * a_stride, a_stride,
                          b + 3 * column * b_stride, b_stride, rows - 4 * row, inner, columns - 3 * column)
    else:
        product(out, out_stride, 1, scale, a, a_stride, a_form, b, b_stride, b_form, rows, inner, columns)


cdef inline void _add_band(
    float* out, Py_ssize_t out_stride, float scale, const float* a, Py_ssize_t down, Py_ssize_t across,
    const float* b, Py_ssize_t b_stride, Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    cdef Py_ssize_t stretch, tile, group, first, start, stretches = (inner + 2 * REACH - 1) // (2 * REACH)
    for stretch in range(stretches):
        first = stretch * inner // stretches
        for tile in range((columns + SPAN - 1) // SPAN):
            start = min(tile * SPAN, columns - SPAN)
            for group in range((rows + 2) // 3):
                _add_tile(
                    out + 3 * group * out_stride + start, out_stride, scale, a + 3 * group * down + first * across,
                    down, across, b + first * b_stride + start, b_stride, rows - 3 * group,
                    (stretch + 1) * inner // stretches - first, <const Floats*> (FRESH + SPAN + start - tile * SPAN),
                )


cdef inline void _add_tile(
    float* out, Py_ssize_t out_stride, float scale, const float* a, Py_ssize_t down, Py_ssize_t across,
    const float* b, Py_ssize_t b_stride, Py_ssize_t rows, Py_ssize_t inner, const Floats* fresh,
) noexcept nogil:
    # Up to three rows.
    cdef Floats[12] sums
    cdef Py_ssize_t[3] starts
    cdef Py_ssize_t row, k, part
    for row in range(3):
        starts[row] = min(row, rows - 1) * down
        for part in range(4):
            sums[4 * row + part] = a[starts[row]] * (<const Floats*> b)[part]
    for k in range(1, inner):
        for part in range(4):
            for row in range(3):
                sums[4 * row + part] += a[starts[row] + k * across] * (<const Floats*> (b + k * b_stride))[part]
    for row in range(3):
        if row < rows:
            for part in range(4):
                (<Floats*> (out + row * out_stride))[part] += scale * fresh[part] * sums[4 * row + part]


cdef inline void _add_dots(
    float* out, Py_ssize_t out_stride, float scale, const float* a, Py_ssize_t a_stride,
    const float* b, Py_ssize_t b_stride, Py_ssize_t rows, Py_ssize_t inner, Py_ssize_t columns,
) noexcept nogil:
    # Of up to four rows of a with up to three of b.
    cdef Floats[12] sums
    cdef const Floats* left[4]
    cdef const Floats* right[3]
    cdef Py_ssize_t row, column, k, whole = (inner - 1) >> 3
    cdef Floats fresh = _ending(<const Floats*> FRESH, SPAN + inner - 8 * whole)[0]
    for column in range(3):
        right[column] = <const Floats*> (b + min(column, columns - 1) * b_stride)
    for row in range(4):
        left[row] = <const Floats*> (a + min(row, rows - 1) * a_stride)
        for column in range(3):
            sums[3 * row + column] = fresh * _ending(left[row], inner)[0] * _ending(right[column], inner)[0]
    for k in range(whole):
        for row in range(4):
            for column in range(3):
                sums[3 * row + column] += left[row][k] * right[column][k]
    for row in range(4):
        for column in range(3):
            if row < rows and column < columns:
                out[row * out_stride + column] += scale * sum_of(sums[3 * row + column])


cdef inline const Floats* _ending(const Floats* x, Py_ssize_t size) noexcept nogil:
    return <const Floats*> (<const float*> x + size - 8)
