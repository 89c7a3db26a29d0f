"""Taxonomies: a column of lineages (QIIME, mothur), or a column per rank (DADA2, phyloseq)."""

from dataclasses import replace
from typing import Any

import pandas as pd

from .._errors import InputError, listing
from .files import read_file
from .ledger import Ledger
from .lineages import clean_lineage, lineage_columns, looks_like_lineage
from .metadata import frame_columns, id_column, sheet_columns
from .numbers import is_number
from .sheets import read_sheet


def read_taxonomy(source: Any, feature_ids: list[str] | None = None) -> pd.Series:
    """Map feature IDs to ranks joined by "; ". `attrs["ranks"]` names the ranks if the source has a column for each."""
    if isinstance(source, pd.DataFrame | pd.Series):
        name, columns = "the taxonomy", frame_columns(pd.DataFrame(source))
    else:
        sheet = read_sheet(read_file(source, "taxonomy", "taxonomy.tsv"), Ledger())
        if any(map(looks_like_lineage, sheet.header[1:])):  # QIIME 1 and reference databases write no header
            first = next(line for line, _ in sheet.source())
            sheet = replace(sheet, header=[f"column {n}" for n in range(len(sheet.header))], header_line=first - 1)
        name, columns = sheet.name, sheet_columns(sheet)
    ids = columns.pop(id_column(columns, [] if feature_ids is None else [feature_ids])).texts()
    places, ranks = lineage_columns([column.name for column in columns])
    texts = [columns[place].texts() for place in places]
    if not texts:
        texts = [cells for column in columns if not all(map(is_number, filter(None, cells := column.texts())))]
        texts = [cells for cells in texts if any(";" in cell or "|" in cell for cell in cells)][:1] or texts
    if not texts or not ids:
        raise InputError(f"There are no lineages in {name}. It needs feature IDs, and a column Taxon or one per rank.")
    lineages: dict[str, str] = {}
    for feature_id, lineage in zip(ids, map(clean_lineage, zip(*texts))):
        if lineages.setdefault(feature_id, lineage) != lineage:
            both = listing([lineages[feature_id], lineage])
            raise InputError(f"In {name}, the feature {feature_id!r} has two lineages: {both}.")
    taxonomy = pd.Series(lineages, name="Taxon", dtype=object)
    taxonomy.attrs["ranks"] = ranks
    return taxonomy
