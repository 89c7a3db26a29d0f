# The log rising factorial lgamma(x + y) - lgamma(x) and its derivative in x, in one loop that vectorises.

from vector cimport cloned, vector_log


cdef inline cloned log_rising(
    const double* x, const double* y, Py_ssize_t n, double* logs, double* derivatives,
) noexcept nogil:
    # For 1e-150 < x < 1e32 and 0 <= y < 1e18. Both arguments move up by 8, where Stirling's series is good to 1e-13.
    # The differences are taken term by term, so nothing cancels when x is much larger than y.
    cdef Py_ssize_t i
    cdef double low, high, over_both, over_low, over_high, step, ratio, log_ratio, over_product, product
    for i in range(n):
        low = x[i] + 8
        high = low + y[i]
        over_both = 1 / (low * high)
        over_low = over_both * high
        over_high = over_both * low
        step = y[i] * over_low
        ratio = 1 + step
        log_ratio = vector_log(ratio) + (step - (ratio - 1)) * (low * over_high)  # log1p(step)
        over_product = 1 / _eight_factors(x[i])
        product = _eight_factors(x[i] + y[i])
        logs[i] = (
            (low - 0.5) * log_ratio + y[i] * (vector_log(high) - 1) - vector_log(product * over_product)
            + (_lgamma_tail(over_high) - _lgamma_tail(over_low))
        )
        derivatives[i] = (
            log_ratio + (_digamma_tail(over_low) - _digamma_tail(over_high))
            + (_eight_factors_slope(x[i]) * over_product - _eight_factors_slope(x[i] + y[i]) / product)
        )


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
