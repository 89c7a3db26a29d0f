"""Feature tables from any source."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from .table import Table


def read_table(source: Any, sample_ids: Collection[str] | None = None) -> Table:
    if isinstance(source, pd.DataFrame):
        values = stored = source.to_numpy(float)
        samples, features = source.index.tolist(), source.columns.tolist()
    else:
        import biom

        table = source if isinstance(source, biom.Table) else biom.load_table(str(source))
        values = table.matrix_data.T.tocsr().astype(float)
        samples, features, stored = table.ids(), table.ids("observation"), values.data
    fraction = "" if np.array_equal(stored, np.rint(stored)) else "it has fractions"
    return Table(values, list(map(str, samples)), list(map(str, features)), [""] * len(features), fraction)
