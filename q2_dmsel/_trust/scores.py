"""How well a selection recovers a known truth, by the measures of both papers."""

from typing import Any

import numpy as np
import pandas as pd

from .._errors import InputError, listing
from .._io.exports import as_written
from .._options import FilePath

_KEY = ["feature_id", "term"]


def score(selection: FilePath | pd.DataFrame, truth: FilePath | pd.DataFrame) -> pd.DataFrame:
    """Compare a selection with the truth of a simulation.

    Parameters
    ----------
    selection
        The table of `select`, or its file. Another method's needs the columns feature_id, term and selected, and for
        the AUC a column probability that is higher where it is surer. A pair that it lacks is not selected.
    truth
        The truth of `simulate`, or its file.

    Returns
    -------
    pandas.DataFrame
        The row "overall" scores pairs of a feature and a term. In the row "taxon" a feature is associated, or
        selected, if it is so with any term. A measure whose denominator is zero is NaN, but the MCC and FDR are then 0.

    Examples
    --------
    >>> dmsel.score(dmsel.select(posterior, threshold=0.5), truth).loc["overall", "mcc"]  # doctest: +SKIP
    """
    pairs = _pairs(selection, truth)
    levels = {"overall": pairs, "taxon": pairs.groupby("feature_id").max()}
    rows = {
        level: measures(rows["selected"].to_numpy(), rows["associated"].to_numpy()) | {"auc": _area(_curve(rows))}
        for level, rows in levels.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("level")


def roc_curve(selection: FilePath | pd.DataFrame, truth: FilePath | pd.DataFrame) -> pd.DataFrame:
    """Return the false and true positive rates at every threshold of the probability. Arguments are as for `score`."""
    return _curve(_pairs(selection, truth))


def measures(selected: np.ndarray, associated: np.ndarray) -> dict[str, Any]:
    """Score boolean arrays of the same shape."""
    missing, spurious = associated & ~selected, selected & ~associated
    hits, false, missed = (int(np.sum(cells)) for cells in (selected & associated, spurious, missing))
    passed = selected.size - hits - false - missed
    margins = (hits + false) * (hits + missed) * (passed + false) * (passed + missed)
    return {
        "true_positives": hits,
        "false_positives": false,
        "false_negatives": missed,
        "true_negatives": passed,
        "mcc": (hits * passed - false * missed) / margins**0.5 if margins else 0.0,
        "tpr": _share(hits, missed),
        "fpr": _share(false, passed),
        "fnr": _share(missed, hits),
        "accuracy": _share(hits + passed, false + missed),
        "precision": _share(hits, false),
        "fdr": false / max(hits + false, 1),
    }


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else np.nan


def _curve(rows: pd.DataFrame) -> pd.DataFrame:
    tallies = rows.groupby("probability")["associated"].agg(["sum", "size"])[::-1]
    true, false = (np.r_[0, np.cumsum(part)] for part in (tallies["sum"], tallies["size"] - tallies["sum"]))
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {"threshold": np.r_[np.inf, tallies.index], "fpr": false / false[-1], "tpr": true / true[-1]}
        )


def _area(curve: pd.DataFrame) -> float:
    heights = curve["tpr"].to_numpy()
    return float(np.diff(curve["fpr"]) @ (heights[1:] + heights[:-1]) / 2) if len(curve) > 1 else np.nan


def _pairs(selection: FilePath | pd.DataFrame, truth: FilePath | pd.DataFrame) -> pd.DataFrame:
    """Return, for each pair of the truth, whether it is associated and selected, and its probability."""
    found, known = _read(selection, "selection", "selected"), _read(truth, "truth", "associated")
    ranked = "probability" in found
    found = found.reindex(columns=[*_KEY, "selected", "probability"]).groupby(_KEY).max()
    pairs = known.groupby(_KEY)[["associated"]].max()
    if strangers := [" with ".join(pair) for pair in found.index.difference(pairs.index)]:
        raise InputError(f"The truth does not have {listing(strangers, 3)}. Is it that of the study that was fitted?")
    probability = found["probability"].reindex(pairs.index).fillna(-np.inf) if ranked else np.nan
    return pairs.assign(selected=found["selected"].reindex(pairs.index, fill_value=False), probability=probability)


def _read(source: FilePath | pd.DataFrame, name: str, flag: str) -> pd.DataFrame:
    if not isinstance(source, pd.DataFrame):
        source = pd.read_csv(source, sep="\t", converters=dict.fromkeys(_KEY, as_written))
    if lacking := [column for column in [*_KEY, flag] if column not in source]:
        raise InputError(f"The {name} lacks the columns {listing(lacking)}.")
    if not source[flag].isin([0, 1]).all():
        raise InputError(f"The column {flag!r} of the {name} must hold only True and False.")
    return source.astype(dict.fromkeys(_KEY, str) | {flag: bool})
