# A Gaussian regression with its coefficients integrated out, kept up to date as columns enter and leave.
#
# With sample precisions W, active columns A and prior variances D (all relative to the noise variance), the
# response has precision M = W - W X_A inv(X_A' W X_A + inv(D)) X_A' W. Only the active rows of X' W X are held, so
# memory and the cost of a change are (active columns) x (all columns).

from batched cimport clear, copy
from vector cimport add_scaled, cloned, dot


cdef struct ActiveSet:
    Py_ssize_t columns
    Py_ssize_t capacity
    Py_ssize_t size
    Py_ssize_t* members  # the active columns
    Py_ssize_t* places  # each column's place among them, or -1
    double* gram  # capacity x columns: the members' rows of X' W X
    double* covariance  # capacity x capacity: of the members' coefficients
    double* means  # of the members' coefficients
    double* information  # x' M x for each column
    double* score  # x' M y for each column
    double* overlap  # scratch, for each column
    double* weights  # scratch, for each member


cdef inline void empty(ActiveSet* active, const double* information, const double* score) noexcept nogil:
    # Start again from M = W. `members` and `gram` are kept, so that they can be entered again.
    active.size = 0
    copy(active.information, information, active.columns)
    copy(active.score, score, active.columns)


cdef inline void _combine_rows(ActiveSet* active, const double* weights) noexcept nogil:
    # overlap += weights @ gram
    cdef Py_ssize_t a = 0, j, columns = active.columns
    cdef double* out = active.overlap
    cdef const double* row
    cdef double w0, w1, w2, w3
    while a + 4 <= active.size:  # four rows at a time, for a quarter of the stores
        row = active.gram + a * columns
        w0, w1, w2, w3 = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for j in range(columns):
            out[j] += (w0 * row[j] + w1 * row[columns + j]) + (w2 * row[2 * columns + j] + w3 * row[3 * columns + j])
        a += 4
    for j in range(a, active.size):
        add_scaled(out, weights[j], active.gram + j * columns, columns)


cdef inline void _shift_columns(ActiveSet* active, double information_step, double score_step) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(active.columns):
        active.information[j] += information_step * active.overlap[j] * active.overlap[j]
        active.score[j] += score_step * active.overlap[j]


cdef inline cloned enter(ActiveSet* active, Py_ssize_t column, double prior_variance) noexcept nogil:
    # The column's row of X' W X must already be row `size` of `gram`.
    cdef Py_ssize_t a, size = active.size, stride = active.capacity
    cdef double* weights = active.weights
    cdef double* border = active.covariance + size * stride
    cdef double variance = 1 / (max(active.information[column], 0.0) + 1 / prior_variance)
    cdef double mean = variance * active.score[column]
    for a in range(size):
        border[a] = active.gram[a * active.columns + column]
    for a in range(size):
        weights[a] = -dot(active.covariance + a * stride, border, size)
    copy(active.overlap, active.gram + size * active.columns, active.columns)
    _combine_rows(active, weights)
    _shift_columns(active, -variance, -mean)
    for a in range(size):
        border[a] = active.covariance[a * stride + size] = variance * weights[a]
        add_scaled(active.covariance + a * stride, border[a], weights, size)
        active.means[a] += mean * weights[a]
    border[size], active.means[size] = variance, mean
    active.members[size], active.places[column] = column, size
    active.size += 1


cdef inline cloned find_overlap(ActiveSet* active, Py_ssize_t place) noexcept nogil:
    # Without this member, whose coefficient has mean m and variance v, each column's information would be higher by
    # overlap^2 / v and its score by overlap * m / v.
    clear(active.overlap, active.columns)
    _combine_rows(active, active.covariance + place * active.capacity)


cdef inline cloned leave(ActiveSet* active, Py_ssize_t place) noexcept nogil:
    # The last member takes the place of the one that leaves.
    cdef Py_ssize_t a, size = active.size, last = active.size - 1, stride = active.capacity
    cdef double* weights = active.weights
    find_overlap(active, place)
    copy(weights, active.covariance + place * stride, size)
    cdef double precision = 1 / weights[place]
    cdef double step = active.means[place] * precision
    _shift_columns(active, precision, step)
    for a in range(size):
        add_scaled(active.covariance + a * stride, -precision * weights[a], weights, size)
        active.covariance[a * stride + place] = active.covariance[a * stride + last]
        active.means[a] -= step * weights[a]
    active.places[active.members[place]] = -1
    if place != last:
        copy(active.covariance + place * stride, active.covariance + last * stride, last)
        copy(active.gram + place * active.columns, active.gram + last * active.columns, active.columns)
        active.means[place], active.members[place] = active.means[last], active.members[last]
        active.places[active.members[place]] = place
    active.size = last
