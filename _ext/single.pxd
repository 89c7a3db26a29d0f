# Branch-free maths in single precision, for loops over every cell of a table (see vector.pxd). Each function is good
# to a few units in the last place, and each range is cut so that no product of two results is subnormal.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy

from variates cimport bitgen_t


cdef extern from "<math.h>" nogil:
    float sqrtf(float x)
    float fabsf(float x)
    # Cython writes every literal as a double, which would halve the vectors of any expression that held one.
    const float ZERO "0.0f"
    const float HALF "0.5f"
    const float ONE "1.0f"


cdef inline float at_least(float x, float low) noexcept nogil:
    # For a bound that is not negative. Such floats are ordered like their bits, and integers have a vector maximum
    # that the compiler may use without assuming that nothing is NaN.
    return _from_bits(max(<int32_t> _bits_of(x), <int32_t> _bits_of(low)))


cdef inline float at_most(float x, float high) noexcept nogil:
    return _from_bits(min(<int32_t> _bits_of(x), <int32_t> _bits_of(high)))


cdef inline float cubic(float x, float a, float b, float c, float d) noexcept nogil:
    return a + x * (b + x * (c + x * d))


cdef inline float quartic(float x, float a, float b, float c, float d, float e) noexcept nogil:
    return a + x * cubic(x, b, c, d, e)


cdef inline uint32_t _bits_of(float x) noexcept nogil:
    cdef uint32_t bits
    memcpy(&bits, &x, 4)
    return bits


cdef inline float _from_bits(uint32_t bits) noexcept nogil:
    cdef float x
    memcpy(&x, &bits, 4)
    return x


cdef inline float exp_less(float x, float less) noexcept nogil:
    # exp(x) - less, with x cut to [-40, 40]. For a `less` of 1 it keeps its precision near 0.
    cdef float rounder = 12582912.0, log2e = 1.44269504, high = 0.693359375, low = -2.12194440e-4
    x = _from_bits(min(_bits_of(at_most(x, 40)), _bits_of(-40)))
    cdef float shifted = x * log2e + rounder  # adding 1.5 * 2^23 rounds to an integer
    cdef float k = shifted - rounder
    cdef float r = (x - k * high) - k * low
    cdef float power = _from_bits((_bits_of(shifted) + 127) << 23)
    return (power - less) + power * (r + r * r * quartic(r, 0.5, 0.16666577, 0.041666555, 0.0083631730, 0.0013926176))


cdef inline float single_exp(float x) noexcept nogil:
    return exp_less(x, 0)


cdef inline float single_log(float x) noexcept nogil:
    # For finite x >= 1.2e-38.
    cdef int32_t exponent = (<int32_t> _bits_of(x) - 0x3F3504F3) >> 23  # puts the mantissa in [0.707, 1.414)
    cdef float mantissa = _from_bits(_bits_of(x) - (<uint32_t> exponent << 23)), log2 = 0.693147181
    cdef float s = (mantissa - ONE) / (mantissa + ONE)
    return <float> exponent * log2 + s * cubic(s * s, 2, 0.66666776, 0.39977531, 0.29871730)


cdef inline void fill_uniforms(bitgen_t* rng, float* out, Py_ssize_t size) noexcept nogil:
    # Strictly inside (0, 1), two from each word. `out` needs room for an even number.
    cdef uint64_t word
    cdef float below_one = 0.99999994
    cdef Py_ssize_t k
    for k in range((size + 1) >> 1):
        word = rng.next_uint64(rng.state)
        memcpy(out + 2 * k, &word, 8)
    for k in range(size):
        out[k] = _from_bits(_bits_of(ONE) | (_bits_of(out[k]) >> 9)) - below_one
