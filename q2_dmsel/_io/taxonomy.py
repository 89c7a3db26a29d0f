"""Taxonomies from any source."""

from typing import Any

import pandas as pd

from .lineages import clean_lineage


def read_taxonomy(source: Any) -> pd.Series:
    if not isinstance(source, pd.DataFrame | pd.Series):
        source = pd.read_csv(source, sep="\t", dtype=str, keep_default_na=False)
        source = source.set_index(source.columns[0])
    return (source.iloc[:, 0] if isinstance(source, pd.DataFrame) else source).map(clean_lineage)
