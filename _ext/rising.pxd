# The log rising factorial lgamma(x + y) - lgamma(x) and its derivative in x, at vector speed.

from vector cimport cloned, vector_log

cdef enum:
    BLOCK = 128


cdef inline cloned log_rising(
    const double* x, const double* y, Py_ssize_t n, double* logs, double* derivatives,
) noexcept nogil:
    # For 1e-150 < x < 1e32 and 0 <= y < 1e18. Both arguments move up by 8, where Stirling's series is good to 1e-13.
    # The differences are taken term by term, so nothing cancels when x is much larger than y.
    cdef Py_ssize_t block
    for block in range((n + BLOCK - 1) // BLOCK):
        _log_rising_block(
            x + BLOCK * block, y + BLOCK * block, min(n - BLOCK * block, <Py_ssize_t> BLOCK),
            logs + BLOCK * block, derivatives + BLOCK * block,
        )


cdef inline void _log_rising_block(
    const double* x, const double* y, Py_ssize_t n, double* logs, double* derivatives,
) noexcept nogil:
    # Several short loops, because in one long one the CPU waits on each chain of dependent operations.
    cdef double[3 * BLOCK] arguments
    cdef double[BLOCK] rounding, tails, slopes
    cdef Py_ssize_t i
    cdef double low, high, over_both, over_low, over_high, step, over_product, product
    for i in range(n):
        low = x[i] + 8
        high = low + y[i]
        over_both = 1 / (low * high)
        over_low = over_both * high
        over_high = over_both * low
        step = y[i] * over_low
        arguments[i] = 1 + step
        arguments[n + i] = high
        rounding[i] = (step - ((1 + step) - 1)) * (low * over_high)  # turns log(1 + step) into log1p(step)
        tails[i] = _lgamma_tail(over_high) - _lgamma_tail(over_low)
        slopes[i] = _digamma_tail(over_low) - _digamma_tail(over_high)
    for i in range(n):
        over_product = 1 / _eight_factors(x[i])
        product = _eight_factors(x[i] + y[i])
        arguments[2 * n + i] = product * over_product
        slopes[i] += _eight_factors_slope(x[i]) * over_product - _eight_factors_slope(x[i] + y[i]) / product
    for i in range(3 * n):
        arguments[i] = vector_log(arguments[i])
    for i in range(n):
        step = arguments[i] + rounding[i]
        logs[i] = (x[i] + 7.5) * step + y[i] * (arguments[n + i] - 1) - arguments[2 * n + i] + tails[i]
        derivatives[i] = step + slopes[i]


cdef inline double _eight_factors(double x) noexcept nogil:
    # x (x + 1) ... (x + 7), with the outer factors paired
    cdef double u = x * (x + 7)
    return u * (720 + u * (252 + u * (28 + u)))


cdef inline double _eight_factors_slope(double x) noexcept nogil:
    cdef double u = x * (x + 7)
    return (720 + u * (504 + u * (84 + u * 4))) * (2 * x + 7)


cdef inline double _lgamma_tail(double r) noexcept nogil:
    # Stirling's series in r = 1 / x
    cdef double q = r * r
    return r * (1.0 / 12 - q * (1.0 / 360 - q * (1.0 / 1260 - q * (1.0 / 1680 - q * (1.0 / 1188 - q * 1.917e-3)))))


cdef inline double _digamma_tail(double r) noexcept nogil:
    # log(x) - digamma(x), in r = 1 / x
    cdef double q = r * r
    return 0.5 * r + q * (1.0 / 12 - q * (1.0 / 120 - q * (1.0 / 252 - q * (1.0 / 240 - q * (1.0 / 132)))))
