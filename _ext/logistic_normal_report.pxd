# What is reported about a term: its total effects, direct and through the community, and the evidence for them.

from libc.math cimport sqrt

from batched cimport add_product, batch_solve_lower, clear, packed
from logistic_normal_chain cimport Chain, loadings
from logistic_normal_slab cimport Term
from vector cimport add_scaled, dot, total


cdef inline void find_indirect_effects(const Chain* c, Term* t) noexcept nogil:
    # What the term does to each taxon by shifting the community. Abundances are relative to their median.
    cdef Py_ssize_t a, k
    cdef double shift
    clear(t.indirect, t.width * c.columns)
    if c.term_shifts[t.index] == 0:
        return
    for a in range(t.width):
        for k in range(c.factors):
            shift = t.effects[a * c.columns + 2 * c.taxa + k]
            add_scaled(t.indirect + a * c.columns, shift, loadings(c, k), 2 * c.taxa)
    _centre_on_median(c, t.indirect, t.width)


cdef inline void _centre_on_median(const Chain* c, double* values, Py_ssize_t width) noexcept nogil:
    # Weiszfeld's steps from the mean towards the spatial median, which is the same however a category is coded.
    cdef Py_ssize_t step, a, j, taxa = c.taxa
    cdef double* weights = c.work
    cdef double* row
    cdef double centre, mass
    for step in range(6):
        clear(weights, taxa)
        for a in range(width if step else 0):
            add_product(weights, 1, values + a * c.columns, values + a * c.columns, taxa)
        for j in range(taxa):
            weights[j] = 1 / sqrt(weights[j] + 1e-4)
        mass = total(weights, taxa)
        for a in range(width):
            row = values + a * c.columns
            centre = dot(weights, row, taxa) / mass
            for j in range(taxa):
                row[j] -= centre


cdef inline void tally_evidence(Chain* c, const Term* t, double share) noexcept nogil:
    # With the community at rest, each taxon's chance of a direct effect. Otherwise every total effect is there, and
    # what counts is its direction, if it is large enough: that of abundance, of presence, and of the two together.
    cdef Py_ssize_t j, a, view, taxa = c.taxa, columns = c.columns
    c.sizes[t.index] = 0
    if c.term_shifts[t.index] == 0:
        add_scaled(c.evidence + t.index * taxa, share, t.associated, taxa)
        for j in range(taxa):
            c.sizes[t.index] += t.effects[j] != 0 or t.effects[taxa + j] != 0
        return
    cdef double* scales = c.work
    cdef double* lengths = c.work + columns
    cdef double* views = c.work + 3 * columns
    cdef double* row
    cdef double* evidence
    cdef double least
    _find_inverse_errors(c, t, scales)
    clear(lengths, 3 * taxa)
    for a in range(t.width):
        row = views + 3 * a * taxa
        for j in range(2 * taxa):
            row[j] = (t.effects[a * columns + j] + t.indirect[a * columns + j]) * scales[j]
        for j in range(taxa):
            row[taxa + j] *= c.presence_weights[j]
            row[2 * taxa + j] = (row[j] + row[taxa + j]) / sqrt(1 + c.presence_weights[j] ** 2)
        add_product(lengths, 1, row, row, 3 * taxa)
    for view in range(3):
        least = t.width * (c.settings.least_joint if view == 2 else c.settings.least_part) ** 2
        for j in range(view * taxa, (view + 1) * taxa):
            lengths[j] = 1 / sqrt(lengths[j]) if lengths[j] > least else 0.0
    for j in range(taxa):
        c.sizes[t.index] += lengths[j] + lengths[taxa + j] + lengths[2 * taxa + j] > 0
    for view in range(3):
        for a in range(t.width):
            evidence = c.evidence + (c.terms + view * c.covariates + c.term_starts[t.index] + a) * taxa
            add_product(evidence, share, views + (3 * a + view) * taxa, lengths + view * taxa, taxa)


cdef inline void report_no_effects(Chain* c, const Term* t) noexcept nogil:
    cdef Py_ssize_t row, first = c.contrast_starts[t.index]
    c.sizes[t.index] = 0
    for row in range(2 * c.taxa):
        clear(c.reported + row * c.contrasts + first, c.contrast_starts[t.index + 1] - first)


cdef inline void note_information(Chain* c, const Term* t, Py_ssize_t grouping) noexcept nogil:
    # One grouping is integrated out at a time, and a term of whole cages looks sure when that one is the mice.
    cdef Py_ssize_t a, j
    cdef double* least = c.least_information + t.index * c.columns
    clear(c.work, c.columns)
    for a in range(t.width):
        add_scaled(c.work, 1.0 / t.width, t.information + packed(a, a) * c.columns, c.columns)
    for j in range(c.columns):
        least[j] = c.work[j] if grouping <= 0 or c.work[j] < least[j] else least[j]


cdef inline void _find_inverse_errors(const Chain* c, const Term* t, double* out) noexcept nogil:
    # 1 / the standard error of each total effect, from the taxon's own noise and from that of the factors.
    cdef Py_ssize_t k, j, count = 2 * c.taxa
    for j in range(c.columns):
        out[j] = 1 / (c.least_information[t.index * c.columns + j] + 1e-6)
    for k in range(c.factors):
        add_product(out, out[count + k], loadings(c, k), loadings(c, k), count)
    for j in range(count):
        out[j] = 1 / sqrt(out[j])


cdef inline void tally_effects(Chain* c, Term* t) noexcept nogil:
    # The moments of each contrast, with direct effects integrated out, and its present value.
    cdef Py_ssize_t contrast, a, column, part, j, taxa = c.taxa, columns = c.columns, count = 2 * c.taxa
    cdef Py_ssize_t size = taxa * c.contrasts, place
    cdef double* direct = c.work  # the chance of a direct effect times its mean
    cdef double* squares = c.work + columns  # and times its mean square
    cdef double* indirect = c.work + 2 * columns
    cdef double* drawn = c.work + 3 * columns
    cdef double* solved = c.work + 4 * columns
    cdef double* moments
    cdef double weight, mean, pull
    cdef bint shifted = c.term_shifts[t.index] > 0
    for contrast in range(c.contrast_starts[t.index], c.contrast_starts[t.index + 1]):
        clear(c.work, 4 * columns)
        for a in range(t.width):
            weight = c.contrast_weights[contrast * c.widest + a]
            add_scaled(indirect, weight, t.indirect + a * columns, count)
            add_scaled(drawn, weight, t.effects + a * columns, count)
            for column in range(count):
                solved[a * columns + column] = weight
        batch_solve_lower(t.factor, t.width, count, columns, solved)
        for a in range(t.width):
            add_product(direct, 1, solved + a * columns, t.whitened + a * columns, count)
            add_product(squares, 1, solved + a * columns, solved + a * columns, count)
        for column in range(count):
            mean, pull = direct[column], solved[column] * t.pulls[column]
            direct[column] = t.chances[column] * mean + t.leanings[column] * pull
            squares[column] = (
                t.chances[column] * (squares[column] + mean * mean + pull * pull) + 2 * t.leanings[column] * mean * pull
            )
        for part in range(2):
            moments = c.moments + 3 * part * size
            for j in range(taxa):
                column, place = part * taxa + j, j * c.contrasts + contrast
                moments[place] += 1.0 if shifted else t.chances[column]
                moments[size + place] += direct[column] + indirect[column]
                moments[2 * size + place] += squares[column]
                moments[2 * size + place] += indirect[column] * (2 * direct[column] + indirect[column])
                c.reported[part * size + place] = drawn[column] + indirect[column]
        add_scaled(c.direct_sums + contrast * taxa, 1, direct, taxa)
    add_scaled(c.direct_chances + t.index * taxa, 1, t.associated, taxa)
