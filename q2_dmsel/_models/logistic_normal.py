"""The default count model: presence and log-normal abundance, with community factors that covariates can shift."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy import special

from .._design.study import Study
from .._kernels.logistic_normal import Kernel
from .base import Columns, Findings, Model, State
from .logistic_normal_priors import coefficient_priors, factor_count, grids, kernel_settings
from .logistic_normal_start import starting_state
from .neighbours import swap_graph
from .predictive import predictive_check


class LogisticNormal(Model):
    description = (
        "a zero-inflated Poisson log-normal regression with latent community factors, "
        "and spike-and-slab priors on each taxon's abundance and presence effects"
    )
    prior_defaults: ClassVar[Mapping[str, Any]] = {"prior_inclusion": "learn", "slab_variance": "learn"}
    effects = ("effect", "prevalence_effect")
    draw_axes: ClassVar[Mapping[str, tuple[str, ...]]] = dict.fromkeys(effects, ("feature", "contrast"))
    warmup = 150
    first_check = 128
    cell_sweeps = 3e9

    def __init__(self, study: Study, priors: Mapping[str, Any]) -> None:
        super().__init__(study, priors)
        counts, selectable = study.counts, study.selectable
        log_depths = np.log(study.depths)
        self.standing = np.c_[study.adjust.matrix, log_depths - log_depths.mean()]
        self.factors = factor_count(*counts.shape)
        self.settings = kernel_settings(priors, len(counts), len(self.terms))
        design = _orthogonal(selectable.matrix, study.adjust.matrix)
        self.data = {
            **_cells(counts),
            **_subject_layout(study.subjects),
            **_partners(design, selectable.term_starts),
            **coefficient_priors(counts.shape[1], study.adjust.matrix.shape[1], self.factors),
            **grids(priors, counts.shape[1]),
            "offsets": np.log(counts.sum(axis=1).clip(1)),
            "design": design,
            "term_starts": selectable.term_starts,
            "contrast_starts": selectable.contrast_starts,
            "contrast_weights": np.ascontiguousarray(selectable.contrast_weights),
            # A taxon that is nearly always seen says little about its presence, whatever its loadings suggest.
            "presence_weights": np.sqrt((4 * (counts == 0).mean(axis=0)).clip(0, 1)),
        }

    def start(self, rng: np.random.Generator) -> State:
        state = starting_state(self.study.counts, self.standing, self.factors, self.data, self.settings, rng)
        return state | self.empty_tallies()

    def empty_tallies(self) -> State:
        taxa, terms, contrasts = len(self.study.feature_ids), len(self.terms), len(self.contrasts)
        return super().empty_tallies() | {
            "evidence": np.zeros((terms + 3 * self.data["design"].shape[1], taxa)),
            "direct_sums": np.zeros((contrasts, taxa)),
            "direct_chances": np.zeros((terms, taxa)),
            "shift_chances": np.zeros(terms),
            "sizes": np.zeros(terms),
            "reported": np.zeros((len(self.effects), taxa, contrasts)),
        }

    def kernel(self, state: State, bit_generator: np.random.BitGenerator) -> Kernel:
        return Kernel(self.data, self.settings, state, bit_generator)

    def draw(self, state: State) -> Columns:
        return dict(zip(self.effects, state["reported"]))

    def trace(self, state: State) -> dict[str, float]:
        return {"model_size": state["sizes"].sum(), "community_shifts": float(np.count_nonzero(state["term_shifts"]))}

    def probability(self, evidence: np.ndarray) -> np.ndarray:
        """Add the chance of a direct effect with the community at rest to the sureness of a direction otherwise.

        That sureness is the length of the mean unit vector, P(increase) - P(decrease) for a single covariate, and
        it is taken from the surest of abundance, presence and the two together.
        """
        direct, directions = np.split(evidence, [len(self.terms)], axis=-2)
        directions = directions.reshape(*evidence.shape[:-2], 3, -1, evidence.shape[-1])
        squares = np.add.reduceat(directions**2, self.data["term_starts"][:-1], axis=-2)
        return np.swapaxes(direct + np.sqrt(squares.max(axis=-3)), -1, -2)

    def surest_effect(self, moments: np.ndarray) -> np.ndarray:
        weights, sums, squares = np.swapaxes(moments, 0, 1)
        spreads = np.sqrt((weights * squares - sums**2).clip(1e-300))
        sureness = weights * special.erf(np.abs(sums) / spreads / np.sqrt(2))
        return (sureness[1] * (self.data["presence_weights"][:, None] > 0) > sureness[0]).astype(int)

    def findings(self, states: Sequence[State], sweeps: int, draws: Columns) -> Findings:
        def mean(name: str) -> np.ndarray:
            return np.mean([state[name] for state in states], axis=0) / sweeps

        weights, sums, _ = np.swapaxes(mean("moments"), 0, 1)
        weights = weights.clip(1e-300)
        effects, direct = sums / weights, mean("direct_sums").T / weights[0]
        by_presence = self.surest_effect(mean("moments")) == 1
        return Findings(
            associations={
                "direction": np.where(np.where(by_presence, effects[1], effects[0]) < 0, -1, 1),
                "part": np.where(by_presence, "prevalence", "abundance").astype(object),
                "direct_effect": direct,
                "community_effect": effects[0] - direct,
                "direct_probability": mean("direct_chances").T[:, self.contrast_terms].clip(0, 1),
            },
            terms={"community_probability": mean("shift_chances").clip(0, 1)},
            features=predictive_check(self.study.counts, states, self.replicate),
        )

    def predictors(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean log rate and the probit of presence, as samples x features."""
        fitted = state["regressors"] @ state["coefficients"] + self.data["design"] @ state["effects"]
        for first, codes in zip(self.data["subject_starts"], self.study.subjects):
            fitted += state["subject_effects"][first + codes]
        taxa = len(self.study.feature_ids)
        return fitted[:, :taxa] + self.data["offsets"][:, None], fitted[:, taxa : 2 * taxa]

    def replicate(self, state: State, rng: np.random.Generator) -> np.ndarray:
        """Draw a table for the same samples, with their factors, and new noise and presence."""
        means, probits = self.predictors(state)
        precisions = np.outer(state["sample_precisions"][0], state["noise_precisions"])
        log_rates = rng.normal(means, precisions**-0.5).clip(max=40)  # NumPy's Poisson stops a little above
        return rng.poisson(np.exp(log_rates) * (rng.normal(probits) > 0)).astype(float)


def _cells(counts: np.ndarray) -> Columns:
    return {
        "counts": np.ascontiguousarray(counts, np.float32),
        "log_counts": np.ascontiguousarray(np.log(counts.clip(1)), np.float32),
        "seen": np.ascontiguousarray(counts > 0, np.float32),
        "seen_counts": (counts > 0).sum(axis=0, dtype=float),
    }


def _subject_layout(subjects: np.ndarray) -> Columns:
    sizes = [np.bincount(codes) for codes in subjects]
    return {
        "members": np.argsort(subjects, axis=1, kind="stable").ravel(),
        "member_starts": np.cumsum(np.concatenate([[0], *sizes])),
        "subject_starts": np.cumsum([0, *map(len, sizes)]),
    }


def _partners(design: np.ndarray, term_starts: np.ndarray) -> Columns:
    """Link closely correlated terms of equal width, each pair with the rotation that best turns one into the other."""
    graph, widths = swap_graph(design, least_correlation=0.6, starts=term_starts), np.diff(term_starts)
    graph.data *= np.equal(*(widths[ends] for ends in graph.nonzero()))
    graph.eliminate_zeros()
    blocks = np.split(design, term_starts[1:-1], axis=1)
    rotations: dict[tuple[int, int], np.ndarray] = {}
    for own, other in zip(*graph.nonzero()):
        left, _, right = np.linalg.svd(blocks[own].T @ blocks[other])
        rotations[own, other] = rotations[other, own].T if other < own else left @ right
    return {
        "partner_starts": graph.indptr.astype(np.intp),
        "partners": graph.indices.astype(np.intp),
        "partner_weights": graph.data,
        "rotation_starts": np.cumsum([0, *map(np.size, rotations.values())]),
        "rotations": np.concatenate([np.empty(0), *map(np.ravel, rotations.values())]),
    }


def _orthogonal(selectable: np.ndarray, adjust: np.ndarray) -> np.ndarray:
    """Take out what `adjust` explains. Effects keep their meaning, and shrinking `adjust` cannot leak into them."""
    if adjust.size:
        selectable = selectable - adjust @ np.linalg.lstsq(adjust, selectable, rcond=None)[0]
    return np.ascontiguousarray(selectable)
