"""Result tables with one row for each ID, as QIIME 2's Metadata and differentials need them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

# `--p-where` loads metadata into SQLite, whose tables have at most 2,000 columns. One is the ID.
MOST_COLUMNS = 1999
_NO_BRACKETS = str.maketrans("[]", "()")  # a name is quoted with brackets in `--p-where`


def selection_by_feature(selection: pd.DataFrame) -> pd.DataFrame:
    """Summarise each feature over all terms, then give columns for each term, the most probable first."""
    ranked = selection.sort_values("probability", ascending=False, kind="stable")
    by_feature = ranked.groupby("feature_id", sort=False)
    summary = by_feature.agg({"taxon": "first", "selected": "max", "probability": "max", "q_value": "min"})
    summary["settled"] = by_feature["settled"].min()
    found = ranked[ranked["selected"]].drop_duplicates(["feature_id", "term"])
    summary["selected_terms"] = found.groupby("feature_id")["term"].agg("; ".join)
    columns = list(summary.items())
    for term, rows in ranked.groupby("term", sort=False):
        own = _labelled(term, rows.drop_duplicates("feature_id"), "feature_id", ["selected", "probability", "q_value"])
        for contrast, part in rows.groupby("contrast"):
            own += _labelled(_contrast_label(term, contrast), part, "feature_id", ["direction", "effect"])
        if len(columns) + len(own) > MOST_COLUMNS:
            break
        columns += own
    return _frame(columns, summary.index, "feature-id")


def differentials(selection: pd.DataFrame) -> pd.DataFrame:
    """Give each contrast a column of effects, weighted by the probability that there is an association at all."""
    averaged = selection.assign(effect=(selection["probability"] * selection["effect"]).fillna(0))
    columns = [
        (_contrast_label(term, contrast), rows.set_index("feature_id")["effect"])
        for (term, contrast), rows in averaged.groupby(["term", "contrast"])
    ]
    return _frame(columns, selection["feature_id"].unique(), "feature-id")


def predictions_by_sample(predictions: pd.DataFrame) -> pd.DataFrame:
    shared = [name for name in ("fold", "note") if name in predictions]
    fields = [name for name in predictions if name not in ("sample_id", "term", *shared)]
    samples = predictions.drop_duplicates("sample_id").set_index("sample_id")
    columns = list(samples[shared].items())
    for term, rows in predictions.groupby("term", sort=False):
        columns += _labelled(term, rows, "sample_id", fields)
    return _frame(columns, samples.index, "sample-id")


def truth_by_feature(truth: pd.DataFrame) -> pd.DataFrame:
    """Say whether each feature has any association, and give the effects of the terms that have one."""
    associated = truth.groupby("feature_id", sort=False)["associated"].max()
    columns = [("associated", associated)]
    for term, rows in truth.groupby("term", sort=False):
        if rows["associated"].any():
            columns += _labelled(term, rows, "feature_id", ["effect"])
    return _frame(columns, associated.index, "feature-id")


def sample_variables(metadata: pd.DataFrame) -> pd.DataFrame:
    return _frame(metadata.items(), metadata.index, "sample-id")


def numbered_rows(table: pd.DataFrame) -> pd.DataFrame:
    table = table.set_axis([str(number) for number in range(1, len(table) + 1)])
    return _frame(table.items(), table.index, "id")


def _contrast_label(term: str, contrast: str) -> str:
    return f"{term} ({contrast})" if contrast else term


def _labelled(label: str, rows: pd.DataFrame, ids: str, fields: list[str]) -> list[tuple[str, pd.Series]]:
    return [(f"{label} {field}", values) for field, values in rows.set_index(ids)[fields].items()]


def _frame(columns: Iterable[tuple[str, pd.Series]], ids: Iterable[str], id_header: str) -> pd.DataFrame:
    """Join columns in the only forms that Metadata takes: finite float64, and text that is never empty."""
    index, taken, joined = pd.Index(ids, dtype=object, name=id_header), {id_header}, {}
    for label, values in columns:
        name = _unused(label.translate(_NO_BRACKETS), taken)
        if values.dtype.kind in "iuf":
            joined[name] = values.astype(float).replace([np.inf, -np.inf], np.nan).reindex(index)
        else:
            text = values.dropna().astype(str)
            joined[name] = text[text != ""].astype(object).reindex(index)
    return pd.DataFrame(joined, index)


def _unused(name: str, taken: set[str]) -> str:
    """Mark a name until it differs from those taken in more than letter case, which SQLite ignores."""
    while name.casefold() in taken:
        name += "_"
    taken.add(name.casefold())
    return name
