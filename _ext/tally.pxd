# Running sums of the reported effects: the "moments" of q2_dmsel/_models/base.py.


cdef inline void tally(
    double[:, :, :, ::1] moments, Py_ssize_t effect, Py_ssize_t feature, Py_ssize_t contrast,
    double weight, double mean, double variance,
) noexcept nogil:
    # Add one sweep. A plain draw has weight 1 and variance 0; a conditional distribution gives its own.
    moments[effect, 0, feature, contrast] += weight
    moments[effect, 1, feature, contrast] += weight * mean
    moments[effect, 2, feature, contrast] += weight * (mean * mean + variance)
