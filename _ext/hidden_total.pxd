# What BRACoD's unobserved total abundance does to a Gaussian regression.
#
# Its likelihood has the variance v = noise + total_variance * S^2, where S is the sum of the coefficients. With v as
# the parameter, the half-normal prior on the noise variance becomes a factor in S. An auxiliary cap on the noise
# variance, drawn under that density, turns the factor into a band: inner < |S| < outer. Everything else is Gaussian,
# so S can be integrated over the band.

from libc.math cimport INFINITY, exp, log1p, sqrt

from truncated cimport Truncated, truncated_moments, truncated_normal
from variates cimport bitgen_t, uniform


cdef struct Band:
    double inner
    double outer


cdef inline Band band_for(double variance, double noise_cap, double total_variance) noexcept nogil:
    return Band(sqrt(max(variance - noise_cap, 0.0) / total_variance), sqrt(variance / total_variance))


cdef inline Truncated _side(Band band, double side, double mean, double sd) noexcept nogil:
    if side > 0:
        return truncated_moments((band.inner - mean) / sd, (band.outer - mean) / sd)
    return truncated_moments((-band.outer - mean) / sd, (-band.inner - mean) / sd)


cdef inline Truncated within_band(Band band, double mean, double sd) noexcept nogil:
    # The mass of N(mean, sd^2) in the band, and the moments of (S - mean) / sd there.
    if band.inner == 0:
        return truncated_moments((-band.outer - mean) / sd, (band.outer - mean) / sd)
    cdef Truncated near = _side(band, mean, mean, sd), far = _side(band, -1 if mean > 0 else 1, mean, sd)
    if not far.log_mass > -INFINITY:
        return near
    cdef double odds = exp(far.log_mass - near.log_mass)
    return Truncated(
        near.log_mass + log1p(odds),
        (near.mean + odds * far.mean) / (1 + odds),
        (near.square + odds * far.square) / (1 + odds),
    )


cdef inline double draw_within_band(bitgen_t* rng, Band band, double mean, double sd) noexcept nogil:
    cdef double low = -band.outer, high = band.outer
    if band.inner > 0:
        if uniform(rng) < exp(_side(band, 1, mean, sd).log_mass - within_band(band, mean, sd).log_mass):
            low = band.inner
        else:
            high = -band.inner
    return mean + sd * truncated_normal(rng, (low - mean) / sd, (high - mean) / sd)
