# The standard normal distribution in single precision (see single.pxd). The rational functions are fits to SciPy's.

from single cimport HALF, ONE, at_least, at_most, cubic, fabsf, quartic, single_exp, single_log, sqrtf


cdef inline float normal_density(float x) noexcept nogil:
    # Beyond 8.9 it stays at 2e-18, so that the tail can be divided by and its log taken.
    return <float> 0.39894228 * single_exp(-HALF * x * x)


cdef inline float normal_tail(float x, float density) noexcept nogil:
    # P(Z > |x|), given the density at x.
    x = at_most(fabsf(x), 9)
    return density * (
        cubic(x, 1.25331392, 0.874617360, 0.281206321, 0.0384570557)
        / quartic(x, 1, 1.49571905, 0.917860099, 0.280865679, 0.038467534)
    )


cdef inline float normal_quantile(float p) noexcept nogil:
    # The x with P(Z < x) = p.
    cdef float r = sqrtf(<float> -2 * single_log(at_least(at_most(p, at_least(ONE - p, 3e-8)), 1e-26)))
    cdef float distance = r - (
        cubic(r, 3.16506317, 8.15772038, 1.98418665, 0.0579798207)
        / quartic(r, 1, 5.11879194, 3.87457684, 0.518806784, 0.00906471158)
    )
    return -distance if p < HALF else distance
