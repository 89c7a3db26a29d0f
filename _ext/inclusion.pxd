# The prior on which of `taxa` taxa contribute to an outcome: a fixed rate, or a Beta(1, b) rate integrated out.

from libc.math cimport lgamma, log, log1p


cdef struct InclusionPrior:
    Py_ssize_t taxa
    double rate  # 0 when it is learned
    double sparsity  # b


cdef inline double prior_odds(const InclusionPrior* prior, Py_ssize_t others) noexcept nogil:
    # The odds that a taxon is included, when `others` of the rest are.
    if prior.rate > 0:
        return prior.rate / (1 - prior.rate)
    return (1.0 + others) / (prior.sparsity + (prior.taxa - 1 - others))


cdef inline double log_prior(const InclusionPrior* prior, Py_ssize_t size) noexcept nogil:
    # Of one particular set of `size` taxa, up to a constant.
    if prior.rate > 0:
        return size * (log(prior.rate) - log1p(-prior.rate))
    return lgamma(1.0 + size) + lgamma(prior.sparsity + (prior.taxa - size))
