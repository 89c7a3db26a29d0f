# Branch-free maths that the C compiler can vectorise, and the means to compile a function for several CPUs.
#
# Everything here is plain inline code. It runs at vector speed inside a function declared as
#     cdef cloned name(...) noexcept nogil:
# which returns nothing, has its callees inlined, and is compiled for AVX-512, AVX2 and any x86-64.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GLIBC__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(DMSEL_PORTABLE)
    #define DMSEL_CLONED __attribute__((flatten, target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) void
    #define DMSEL_WIDE __builtin_cpu_supports("avx2")
    #else
    #define DMSEL_CLONED __attribute__((flatten)) void
    #define DMSEL_WIDE 0
    #endif
    """
    ctypedef void cloned "DMSEL_CLONED"
    const bint WIDE "DMSEL_WIDE"  # whether vectors of 32 bytes run natively; otherwise they are slower than plain loops

ctypedef fused real:
    float
    double

ctypedef fused other_real:
    float
    double

ctypedef fused number:
    unsigned char
    float
    double

ctypedef fused other_number:
    unsigned char
    float
    double


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double vector_exp(double x) noexcept nogil:
    # For x <= 709. Below -708 it returns exp(-708), which is zero for every purpose here.
    x = x if x > -708.0 else -708.0
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0  # adding 1.5 * 2^52 rounds to an integer
    cdef double k = shifted - 6755399441055744.0
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600)
    cdef double series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    return series * from_bits((bits_of(shifted) + 1023) << 52)


cdef inline double vector_log(double x) noexcept nogil:
    # For finite x >= 2.3e-308; anything else gives garbage, so callers check their range.
    cdef uint64_t exponent = (bits_of(x) + 0x00095F619980C433ULL) >> 52  # puts the mantissa in [0.707, 1.414)
    cdef double mantissa = from_bits(bits_of(x) - ((exponent - 1023) << 52))
    cdef double k = from_bits(exponent | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double s = (mantissa - 1.0) / (mantissa + 1.0)
    cdef double z = s * s
    cdef double z2 = z * z
    cdef double low = (2.0 / 3 + z * (2.0 / 5)) + z2 * (2.0 / 7 + z * (2.0 / 9))
    cdef double high = (2.0 / 11 + z * (2.0 / 13)) + z2 * (2.0 / 15 + z * (2.0 / 17))
    return k * 0.6931471805599453 + s * (2.0 + z * (low + z2 * z2 * high))


cdef inline double total(const real* x, Py_ssize_t n) noexcept nogil:
    # Separate partial sums let the compiler use vectors without reordering any addition.
    cdef double[8] partial
    cdef double rest = 0
    cdef Py_ssize_t i, lane
    for lane in range(8):
        partial[lane] = 0
    for i in range(n >> 3):
        for lane in range(8):
            partial[lane] += x[8 * i + lane]
    for i in range(n & ~7, n):
        rest += x[i]
    return rest + _sum_of_lanes(partial)


cdef inline double dot(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    cdef double[8] partial
    cdef double rest = 0
    cdef Py_ssize_t i, lane
    for lane in range(8):
        partial[lane] = 0
    for i in range(n >> 3):
        for lane in range(8):
            partial[lane] += x[8 * i + lane] * y[8 * i + lane]
    for i in range(n & ~7, n):
        rest += x[i] * y[i]
    return rest + _sum_of_lanes(partial)


cdef inline double _sum_of_lanes(const double* x) noexcept nogil:
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))


cdef inline void add_scaled(real* y, double a, const other_real* x, Py_ssize_t n) noexcept nogil:
    # y += a * x
    cdef real factor = <real> a
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += factor * <real> x[i]


cdef inline void multiply(real* out, const real* x, const real* y, Py_ssize_t n) noexcept nogil:
    # out = x * y
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * y[i]


cdef inline void convert(number* out, const other_number* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <number> x[i]
