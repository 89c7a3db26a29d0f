"""The Dirichlet-multinomial regression of Wadsworth et al. (2017), with optional subject effects."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from .._design.study import Design, Study
from .._kernels.dm import Kernel
from .base import Columns, Findings, Model, State
from .neighbours import swap_graph
from .predictive import draw_dirichlet, predictive_check

STANDING_VARIANCE = 10.0  # of the intercepts, as published, and of the `adjust` effects
PUBLISHED_RATE = 0.01  # of inclusion
INCLUSION_PRIOR = (0.5, 49.5)  # a Beta distribution with that rate as its mean
SLAB_PRIOR = (2.0, 1.0)  # an inverse-gamma distribution
TEMPERING_POWERS = (0.92, 0.8, 0.69, 0.59)
MOST_TEMPERED_TAXA = 2


class KernelData(NamedTuple):
    """What the kernel reads; _ext/dm_state.pxd describes each array."""

    design: np.ndarray
    depths: np.ndarray
    term_starts: np.ndarray
    column_terms: np.ndarray
    seen_starts: np.ndarray
    seen_samples: np.ndarray
    seen_counts: np.ndarray
    distinct_starts: np.ndarray
    distinct_counts: np.ndarray
    distinct_repeats: np.ndarray
    distinct_ranks: np.ndarray
    partner_starts: np.ndarray
    partners: np.ndarray
    partner_weights: np.ndarray
    subject_starts: np.ndarray
    sample_subjects: np.ndarray
    subject_design: np.ndarray
    between: np.ndarray
    contrast_starts: np.ndarray
    contrast_weights: np.ndarray
    standing_variance: float
    inclusion_prior: np.ndarray
    slab_prior: np.ndarray
    powers: np.ndarray


class DirichletMultinomial(Model):
    description = "a Dirichlet-multinomial regression with a spike-and-slab prior on each taxon's effects"
    citations = ("wadsworth2017",)
    caution = (
        "This model gives all taxa one precision, and on real tables it can report noise. "
        "Run `calibrate` before you report its discoveries."
    )
    prior_defaults: ClassVar[Mapping[str, Any]] = {"prior_inclusion": PUBLISHED_RATE, "slab_variance": 10.0}
    warmup = 300
    longest = 150_000  # its sweeps are quick, and a taxon that it fits badly changes its model only rarely
    cell_sweeps = 2e10

    def __init__(self, study: Study, priors: Mapping[str, Any]) -> None:
        super().__init__(study, priors)
        selectable = study.selectable
        standing = 1 + study.adjust.matrix.shape[1]
        design = np.ascontiguousarray(np.c_[np.ones(len(study.counts)), study.adjust.matrix, selectable.matrix].T)
        widths = np.diff(selectable.term_starts)
        column_terms = np.r_[np.full(standing, -1), np.repeat(np.arange(len(widths)), widths)]
        seen = sparse.csr_matrix(study.counts.T)
        partners = swap_graph(selectable.matrix, starts=selectable.term_starts)
        self.data = KernelData(
            design,
            study.counts.sum(axis=1),
            standing + selectable.term_starts,
            column_terms,
            *_packed(seen),
            *_distinct(study.counts),
            *_packed(partners),
            *_subject_layout(study.subjects, design, column_terms),
            selectable.contrast_starts,
            np.ascontiguousarray(selectable.contrast_weights),
            STANDING_VARIANCE,
            np.array(INCLUSION_PRIOR if priors["prior_inclusion"] == "learn" else ()),
            np.array(SLAB_PRIOR if priors["slab_variance"] == "learn" else ()),
            np.array(TEMPERING_POWERS),
        )
        self._taxa = slice(len(study.feature_ids))  # the slots that are not tempered copies
        self._to_contrasts = _contrast_matrix(selectable, standing)

    def start(self, rng: np.random.Generator) -> State:
        counts, data = self.study.counts, self.data
        (samples, taxa), groupings = counts.shape, len(data.sample_subjects)
        inclusion = PUBLISHED_RATE if len(data.inclusion_prior) else self.priors["prior_inclusion"]
        slab = 1.0 if len(data.slab_prior) else self.priors["slab_variance"]
        # A rare taxon's concentration sets how often it is seen, and a common one's is near its share of a few dozen.
        shares = (counts / data.depths[:, None]).mean(axis=0)
        concentration = 0.2 * ((counts > 0).sum(axis=0) + 0.5) / samples + 20 * shares
        # Tempered copies have no subject effects; those take up the misfit that makes tempering necessary.
        ladders = 0 if groupings else MOST_TEMPERED_TAXA
        slots = taxa + ladders * len(data.powers)
        coefficients = np.zeros((slots, len(data.design)))
        coefficients[:taxa, 0] = np.log(concentration) + rng.normal(0, 0.3, taxa) + rng.normal(0, 0.3)
        return self.empty_tallies() | {
            "coefficients": coefficients,
            "included": np.zeros((slots, len(self.terms)), np.int8),
            "prior_odds": np.full(len(self.terms), inclusion / (1 - inclusion)),
            "subject_effects": np.zeros((taxa, data.subject_starts[-1])),
            "subject_variances": np.full((taxa, groupings), 0.5),
            "variance_scales": np.full(groupings, 0.5),
            "scalars": np.array([slab, slab, 1.0, 0, 0]),  # Scalars, in _ext/dm_state.pxd
            # What warm-up adapts. Weights of zero ask the kernel for a first set.
            "weights": np.zeros((slots, samples), np.float32),
            "dominant": np.zeros(slots, np.int8),
            "step_lengths": np.ones(slots),
            "activity": np.ones(slots),
            "tempered": np.full(ladders, -1, np.intp),
            "frozen_others": np.zeros((ladders, samples)),
            "frozen_odds": np.zeros((slots - taxa, len(self.terms))),
            "familiarity": np.zeros((slots, len(self.terms)), np.float32),
            "remembered": np.zeros(coefficients.shape, np.float32),
            "shift_scales": np.full(data.term_starts[0], 0.2),
        }

    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        return Kernel(self.data, state, bit_generator)

    def draw(self, state: State) -> Columns:
        return {"effect": (self._to_contrasts @ state["coefficients"][self._taxa].T).T}

    def trace(self, state: State) -> dict[str, float]:
        return {
            "model_size": float(np.count_nonzero(state["included"][self._taxa])),
            "slab_variance": state["scalars"][0],
        }

    def findings(self, states: Sequence[State], sweeps: int, draws: Columns) -> Findings:
        return Findings(features=predictive_check(self.study.counts, states, self.replicate))

    def log_concentrations(self, state: State) -> np.ndarray:
        """Return the paper's log gamma, as samples x features."""
        subjects = sum(state["subject_effects"][:, codes] for codes in self.data.sample_subjects)
        return (state["coefficients"][self._taxa] @ self.data.design + subjects).T

    def replicate(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Draw a table with the observed depths."""
        shares = draw_dirichlet(np.exp(self.log_concentrations(state).clip(-300)), rng)
        return rng.multinomial(self.data.depths.astype(np.int64), shares)


def _packed(matrix: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data


def _distinct(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    values, ranks, repeats = zip(*(np.unique(taxon, return_inverse=True, return_counts=True) for taxon in counts.T))
    return np.cumsum([0, *map(len, values)]), np.concatenate(values), np.concatenate(repeats) * 1.0, np.array(ranks)


def _subject_layout(
    subjects: np.ndarray, design: np.ndarray, column_terms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Number the subjects of all groupings in one run, and find the terms that are constant within them."""
    rows, between = [np.empty((len(design), 0))], np.zeros((len(subjects), len(design)), np.intp)
    for codes, flags in zip(subjects, between):
        rows.append(design[:, np.unique(codes, return_index=True)[1]])
        varies = (rows[-1][:, codes] != design).any(axis=1)
        flags[:] = ~varies & ~np.isin(column_terms, column_terms[varies & (column_terms >= 0)])
    starts = np.cumsum([row.shape[1] for row in rows])
    return starts, np.ascontiguousarray(subjects + starts[:-1, None]), np.ascontiguousarray(np.hstack(rows)), between


def _contrast_matrix(design: Design, standing: int) -> sparse.csr_matrix:
    contrasts, offsets = np.nonzero(design.contrast_weights)
    columns = standing + design.term_starts[design.contrast_terms[contrasts]] + offsets
    shape = (len(design.contrasts), standing + design.matrix.shape[1])
    return sparse.csr_matrix((design.contrast_weights[contrasts, offsets], (contrasts, columns)), shape)
