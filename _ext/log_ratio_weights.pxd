# Products with the samples' precision W. Integrating out the subject effects makes it block diagonal.

from batched cimport PLAIN, TURNED, clear, copy, product
from log_ratio_state cimport SUBJECT, Sampler, design_row
from products cimport row_products
from vector cimport add_scaled, dot, multiply


cdef inline double shrinkage(Sampler* s, double subject_size) noexcept nogil:
    return s.variances[SUBJECT] / (1 + s.variances[SUBJECT] * subject_size)


cdef inline void sum_by_subject(Sampler* s, const double* x) noexcept nogil:
    cdef Py_ssize_t i
    clear(s.subject_sums, s.subjects)
    for i in range(s.samples):
        s.subject_sums[s.subject_of[i]] += x[i]


cdef inline void sum_columns(Sampler* s) noexcept nogil:
    cdef Py_ssize_t column, subject
    for column in range(s.columns):
        multiply(s.weighted, design_row(s, column), s.weights, s.samples)
        s.squares[column] = dot(s.weighted, design_row(s, column), s.samples)
        if s.subjects:
            sum_by_subject(s, s.weighted)
        for subject in range(s.subjects):
            s.subject_squares[subject * s.columns + column] = s.subject_sums[subject] * s.subject_sums[subject]


cdef inline void _weigh(Sampler* s, double* out, const double* x) noexcept nogil:
    # out = W @ x
    cdef Py_ssize_t i
    multiply(out, x, s.weights, s.samples)
    if s.subjects:
        sum_by_subject(s, out)
        for i in range(s.subjects):
            s.subject_sums[i] *= shrinkage(s, s.subject_sizes[i])
        for i in range(s.samples):
            out[i] -= s.weights[i] * s.subject_sums[s.subject_of[i]]


cdef inline void fill_row(Sampler* s, Py_ssize_t place, Py_ssize_t column) noexcept nogil:
    # A row costs a pass over the whole design, and the same few taxa enter again and again.
    cdef Py_ssize_t slot = column % s.slots
    cdef double* row = s.cached_rows + slot * s.columns
    if s.subjects or s.cached_columns[slot] != column:  # with subjects, W changes in every sweep
        _weigh(s, s.weighted, design_row(s, column))
        row_products(row, s.design, s.columns, s.samples, s.weighted)
        s.cached_columns[slot] = column
    copy(s.active.gram + place * s.columns, row, s.columns)


cdef inline void weigh_columns(Sampler* s) noexcept nogil:
    cdef Py_ssize_t a
    copy(s.base_information, s.squares, s.columns)
    if not s.subjects:  # rows then outlive a sweep, so they must be rounded as a newly included one is
        for a in range(s.active.size):
            fill_row(s, a, s.active.members[a])
        return
    for a in range(s.subjects):
        add_scaled(s.base_information, -shrinkage(s, s.subject_sizes[a]), s.subject_squares + a * s.columns, s.columns)
    for a in range(s.active.size):
        _weigh(s, s.weighted + a * s.samples, design_row(s, s.active.members[a]))
    product(
        s.active.gram, s.columns, 0, 1, s.weighted, s.samples, PLAIN,
        s.design, s.samples, TURNED, s.active.size, s.samples, s.columns,
    )


cdef inline void weigh_response(Sampler* s) noexcept nogil:
    _weigh(s, s.weighted, s.response)
    s.response_square = dot(s.weighted, s.response, s.samples)
    row_products(s.base_score, s.design, s.columns, s.samples, s.weighted)
