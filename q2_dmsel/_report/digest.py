"""A posterior and its selection, arranged once for all the figures, tables and sentences."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._options import Cut, PosteriorSource, TreeSource
from .._results.posterior import as_posterior
from .._results.selection import select_associations, stronger_effects
from .lineup import by_taxonomy, by_tree

NEAREST_CANDIDATES = 10
_MOST_QUOTAS = 6


class Digest:
    """What a report shows.

    Attributes
    ----------
    selection
        The table that `select` gives.
    contrasts
        A row for each contrast: its term, label and unit, and `scale`, which makes effects of different units alike.
    rows
        The selection, with each row's position among the features (`feature`) and the contrasts (`column`), and
        the effect of its stronger part as `estimate`, `low` and `high`.
    pairs
        The clearest row of each feature and term, the most probable first. A selected one is a discovery.
    """

    def __init__(self, posterior: PosteriorSource, cut: Cut, tree: TreeSource = None) -> None:
        self.posterior, self.cut = as_posterior(posterior), cut
        self.study = self.posterior.study
        self.lineup = by_taxonomy(self.study) if tree is None else by_tree(self.study, tree)
        self.noun = "outcome" if self.study.outcomes else "term"
        self.terms = self._by_term(self.posterior.terms)
        self.selection = select_associations(self.posterior, cut)
        self.contrasts = self._contrasts()
        self.rows = self._rows()
        ranked = self.rows.take(np.lexsort((-self.rows["clarity"], -self.rows["probability"])))
        self.pairs = ranked.drop_duplicates(["feature", "term"])
        self.discoveries = self.pairs[self.pairs["selected"]]

    @property
    def cut_phrase(self) -> str:
        if self.cut.threshold is None:
            return f"at a false discovery rate of {self.cut.fdr:g}"
        return f"with a probability of at least {self.cut.threshold:g}"

    @property
    def expected_fdr(self) -> float:
        return float(self.discoveries["q_value"].to_numpy().max(initial=0))

    @cached_property
    def mean_abundance(self) -> np.ndarray:
        return (1 / self.study.depths) @ self.study.counts / len(self.study.depths)

    def abundance(self, feature: int) -> np.ndarray:
        """Return a feature's share of each sample."""
        return self.study.counts[:, feature] / self.study.depths

    def recipe(self, term: str) -> dict[str, Any]:
        design = self.study.selectable
        return design.recipe[design.terms.index(term)]

    def outcome_levels(self, name: str) -> list[str]:
        """Name the 0 and the 1 of an outcome that is modelled as binary."""
        halved = self.terms["transform"][name] == "presence"
        return ["low", "high"] if halved else self.study.outcome_levels.get(name, [])

    def leading(self, most: int) -> pd.DataFrame:
        """Return the clearest discoveries or, if there is none, the nearest candidates.

        Each term has a quota, so that one with hundreds of discoveries leaves room for the others.
        """
        found = self.discoveries
        if found.empty:
            return self.pairs.head(min(most, NEAREST_CANDIDATES))
        quota = max(1, most // min(found["term"].nunique(), _MOST_QUOTAS))
        rounds = found.groupby("term", sort=False).cumcount().to_numpy() // quota
        return found.take(np.sort(np.argsort(rounds, kind="stable")[:most]))

    def describe_leading(self, shown: int) -> str:
        """Say what `leading` gave."""
        found = len(self.discoveries)
        if not found:
            return "Nothing was selected; these are the nearest candidates."
        if shown == found:
            return "Every selected association is shown."
        shared = f", shared among the {self.noun}s" if self.discoveries["term"].nunique() > 1 else ""
        return f"Of the {found:,} selected associations, {shown} of the clearest are shown{shared}."

    def scales(self, rows: pd.DataFrame) -> tuple[np.ndarray, bool]:
        """Return what puts these rows' effects on one axis, and whether that takes them out of their own units."""
        scales = self.contrasts["scale"].to_numpy()[rows["column"]]
        mixed = bool(len(scales)) and not np.allclose(scales, scales[0], rtol=1e-3, atol=0)
        return (scales if mixed else np.ones(len(rows))), mixed

    def _by_term(self, terms: pd.DataFrame) -> pd.DataFrame:
        names = pd.Index(self.study.outcomes or self.study.selectable.terms, name="term")
        return terms.set_index("term") if "term" in terms else pd.DataFrame(index=names)

    def _contrasts(self) -> pd.DataFrame:
        arrays = self.posterior.arrays("associations")
        table = pd.DataFrame({"term": arrays["term_name"], "contrast": arrays["contrast_name"]})
        table["label"] = self.posterior.group("associations")["contrast"].values
        if self.study.outcomes:
            table["unit"] = self.terms["unit"].to_numpy()
            table["scale"] = self._outcome_scales()
        else:
            design = self.study.selectable
            recipes = [design.recipe[term] for term in design.contrast_terms]
            table["unit"] = [f"log fold change {recipe['unit']}".strip() for recipe in recipes]
            table["scale"] = [_covariate_scale(recipe) for recipe in recipes]
        return table.drop_duplicates(["term", "contrast"], ignore_index=True)

    def _outcome_scales(self) -> np.ndarray:
        """Return one over the standard deviation of each outcome as it was modelled; a binary one has no unit."""
        binary = [bool(self.outcome_levels(name)) for name in self.study.outcomes]
        return np.where(binary, 1, 1 / np.nanstd(self.posterior.arrays("samples")["observed"], axis=0))

    def _rows(self) -> pd.DataFrame:
        table, keys = self.selection, ["term", "contrast"]
        estimate, low, high = stronger_effects(table)
        with np.errstate(divide="ignore", invalid="ignore"):
            clarity = np.nan_to_num(np.abs(estimate) / (high - low))
        return table.assign(
            feature=pd.Index(self.study.feature_ids).get_indexer(table["feature_id"]),
            column=pd.MultiIndex.from_frame(self.contrasts[keys]).get_indexer(pd.MultiIndex.from_frame(table[keys])),
            part=table.get("part", "abundance"),
            estimate=estimate,
            low=low,
            high=high,
            clarity=clarity,
        )


def contrast_levels(contrast: str, levels: list[str]) -> tuple[str, str]:
    """Return the level and the baseline of "b vs a". Either may itself hold " vs "."""
    splits = ((level, contrast.removeprefix(f"{level} vs ")) for level in levels if contrast.startswith(f"{level} vs "))
    return next(split for split in splits if split[1] in levels)


def _covariate_scale(recipe: dict[str, Any]) -> float:
    return float(np.prod([part["scale"] for part in recipe.get("parts", [recipe]) if part["kind"] == "numeric"]))
