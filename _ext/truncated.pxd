# The standard normal distribution cut to an interval, accurate however far out the interval lies.

from libc.math cimport M_PI, M_SQRT1_2, erf, erfc, exp, log, sqrt

from variates cimport bitgen_t, exponential, normal, uniform


cdef struct Truncated:
    double log_mass
    double mean
    double square  # the mean square


cdef inline double _mills_ratio(double x) noexcept nogil:
    # P(Z > x) / density(x), for x >= 0
    if x < 30:
        return sqrt(M_PI / 2) * erfc(x * M_SQRT1_2) * exp(0.5 * x * x)
    cdef double z = 1 / (x * x)
    return (1 - z * (1 - 3 * z * (1 - 5 * z * (1 - 7 * z)))) / x


cdef inline Truncated truncated_moments(double low, double high) noexcept nogil:
    # For finite low < high.
    cdef double sign = 1, at_low, at_high, mass, log_unit = -0.5 * log(2 * M_PI)
    if low + high < 0:
        sign, low, high = -1, -high, -low
    if low > 0:  # densities and mass are in units of the density at `low`, which may underflow
        at_low, at_high = 1, exp(-0.5 * (high - low) * (high + low))
        mass = _mills_ratio(low) - (at_high * _mills_ratio(high) if at_high > 1e-17 else 0)
        log_unit -= 0.5 * low * low
    else:
        at_low, at_high = exp(-0.5 * low * low), exp(-0.5 * high * high)
        mass = sqrt(M_PI / 2) * (erf(high * M_SQRT1_2) - erf(low * M_SQRT1_2))
    cdef Truncated result
    result.log_mass = log_unit + log(mass)
    result.mean = sign * (at_low - at_high) / mass
    result.square = 1 + (low * at_low - high * at_high) / mass
    return result


cdef inline double truncated_normal(bitgen_t* rng, double low, double high) noexcept nogil:
    # Rejection from whichever of three envelopes fits (Robert 1995). One end may be infinite.
    # Each loop goes on only while a comparison holds, so that NaN cannot hang it.
    cdef double sign = 1, x
    if low + high < 0:
        sign, low, high = -1, -high, -low
    cdef double peak = low if low > 0 else 0
    cdef double rate = 0.5 * (peak + sqrt(peak * peak + 4))
    if (high - peak) * rate < 1.2:
        while True:
            x = low + (high - low) * uniform(rng)
            if not 2 * exponential(rng) < (x - peak) * (x + peak):
                return sign * x
    if low > 0:
        while True:
            x = low + exponential(rng) / rate
            if not (x > high or 2 * exponential(rng) < (x - rate) * (x - rate)):
                return sign * x
    while True:
        x = normal(rng)
        if not (x < low or x > high):
            return sign * x
