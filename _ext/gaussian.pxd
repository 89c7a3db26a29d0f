# The standard normal distribution, branch-free so that loops over it vectorise (see vector.pxd).
# Both rational functions are least-squares fits to SciPy's values, good to 1e-11.

from libc.math cimport fabs, sqrt

from vector cimport vector_exp, vector_log


cdef inline double _cubic(double x, double a, double b, double c, double d) noexcept nogil:
    return (a + b * x) + (x * x) * (c + d * x)


cdef inline double normal_tail(double x) noexcept nogil:
    # P(Z > |x|). Beyond 37 it stays at 6e-300, so that it can be divided by and its log taken.
    x = fabs(x)
    x = x if x < 37.0 else 37.0
    cdef double x4 = (x * x) * (x * x)
    cdef double above = _cubic(x, 0.4999999999999391, 0.6599036275655826, 0.42772066308907836, 0.17132851400076965)
    above += x4 * _cubic(x, 0.04535990532840061, 0.007932782590138689, 0.0008549494850439936, 4.469979293775203e-05)
    cdef double below = _cubic(x, 0.4491180364390495, 0.11584343530828412, 0.019996583565703652, 0.0021430405429041046)
    below = x4 * (below + x4 * 0.00011204576490958759)
    below += _cubic(x, 1.0, 2.1176918159165297, 2.045114931037756, 1.1815382652893396)
    return vector_exp(-0.5 * x * x) * (above / below)


cdef inline double normal_below(double x) noexcept nogil:
    # P(Z < x)
    cdef double tail = normal_tail(x)
    return tail if x < 0 else 1.0 - tail


cdef inline double normal_quantile(double p) noexcept nogil:
    # The x with P(Z < x) = p, for p and 1 - p of at least 2.3e-308.
    cdef double r = sqrt(-2.0 * vector_log(p if p < 0.5 else 1.0 - p))
    cdef double r4 = (r * r) * (r * r)
    cdef double above = _cubic(r, 22.755193832389548, 9.45541598049444, 1.522776155177924, 0.08807443620928776)
    above = r4 * (above + r4 * 0.0013405494895141615)
    above += _cubic(r, -3.6078903978033363, -28.97191951167316, -33.9793730129885, 9.410630505056258)
    cdef double below = _cubic(r, 9.839270638940848, 1.5308344348105842, 0.08808480715740258, 0.001340511995490471)
    below = r4 * (below + r4 * 9.821570357408079e-11)
    below += _cubic(r, 1.0, 13.096074104480072, 33.01365605328131, 27.730352480659892)
    return (-above if p < 0.5 else above) / below
