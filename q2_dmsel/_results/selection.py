"""Which associations to report."""

import numpy as np
import pandas as pd

from .._options import Cut
from .decoys import decoys_of, permutation_q_values
from .posterior import Posterior, contrast_terms, term_probabilities

_LEADING = ["feature_id", "term", "contrast", "taxon", "probability", "probability_error", "q_value", "selected"]
_TRAILING = ["r_hat", "effective_size", "settled"]


def select_associations(posterior: Posterior, cut: Cut | None = None) -> pd.DataFrame:
    """Return every association, the most probable first, with its q-value and whether it is selected."""
    cut = cut or Cut()
    table = posterior.associations
    # A category is one discovery however many contrasts it has, so q-values come from one row of each term.
    by_term, term = term_probabilities(posterior), contrast_terms(posterior)

    def on_rows(values: np.ndarray) -> np.ndarray:
        return values.reshape(by_term.shape)[:, term].ravel()

    q_value, probability = on_rows(q_values(by_term.ravel())), table["probability"].to_numpy()
    if posterior.calibrated:
        table["bayesian_q_value"] = q_value
        table["permutation_q_value"] = on_rows(permutation_q_values(by_term.ravel(), *decoys_of(posterior)))
        q_value = np.maximum(q_value, table["permutation_q_value"].to_numpy())
    table["q_value"] = q_value
    if cut.threshold is None:
        table["selected"] = (q_value <= cut.fdr + 1e-12) & (probability >= 0.5)  # 1 - 0.7 is a little over 0.3
    else:
        table["selected"] = probability >= cut.threshold
    if len(term) > by_term.shape[1]:
        _, low, high = stronger_effects(table)
        table["contrast_credible"] = (probability >= 0.5) & (low * high > 0)
    columns = _LEADING + [name for name in table if name not in _LEADING + _TRAILING] + _TRAILING
    return table[columns].take(np.argsort(-probability, kind="stable")).reset_index(drop=True)


def q_values(probability: np.ndarray) -> np.ndarray:
    """Return the mean of 1 - probability over each association and all that are at least as probable."""
    errors, inverse, counts = np.unique(1 - probability, return_inverse=True, return_counts=True)
    return (np.cumsum(errors * counts) / np.cumsum(counts))[inverse]


def count_discoveries(selection: pd.DataFrame) -> int:
    return len(selection.loc[selection["selected"], ["feature_id", "term"]].drop_duplicates())


def stronger_effects(table: pd.DataFrame) -> np.ndarray:
    """Return each row's effect, and the low and the high end of its interval.

    A model with several parts names the stronger in "part"; that part's effect is "<part>_effect" if it has one.
    """
    ends = ("", "_low", "_high")
    effects = table[[f"effect{end}" for end in ends]].to_numpy(float, copy=True)
    for part in table["part"].unique() if "part" in table else ():
        if f"{part}_effect" in table:
            own = (table["part"] == part).to_numpy()
            effects[own] = table.loc[own, [f"{part}_effect{end}" for end in ends]]
    return effects.T
