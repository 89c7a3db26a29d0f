# Running sums of a reported effect: the "moments" of q2_dmsel/_models/base.py, 3 x (features x contrasts).


cdef inline void tally(
    double* moments, Py_ssize_t rows, Py_ssize_t row, double weight, double mean, double variance
) noexcept nogil:
    # Add one sweep. A plain draw has weight 1 and variance 0; a conditional distribution gives its own.
    moments[row] += weight
    moments[rows + row] += weight * mean
    moments[2 * rows + row] += weight * (mean * mean + variance)
