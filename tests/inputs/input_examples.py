"""A small study, and ways to save and compare it."""

import zipfile

import numpy as np
import pandas as pd

from q2_dmsel._design.prepare import prepare_study
from q2_dmsel._options import Preparation

SAMPLES = [f"S{number:02d}" for number in range(12)]
FEATURES = [f"otu{number}" for number in range(5)]
LINEAGES = [
    "k__Bacteria; p__Firmicutes; g__uncultured",
    "k__Bacteria; p__Firmicutes; g__uncultured",
    "k__Bacteria; p__Bacteroidota; g__uncultured",
    "k__Bacteria; p__Bacteroidota; g__Prevotella",
    "k__Bacteria; p__Firmicutes",
]


def counts():
    values = np.random.default_rng(0).integers(30, 3000, (len(SAMPLES), len(FEATURES)))
    values[::4, 1] = 0
    return pd.DataFrame(values, SAMPLES, FEATURES)


def metadata(**columns):
    rng = np.random.default_rng(1)
    standing = {"diet": ["chow", "high fat", "Müsli"] * 4, "age": rng.normal(30, 9, 12).round(2), "sex": list("FM") * 6}
    return pd.DataFrame(standing | columns, pd.Index(SAMPLES, name="sample-id"))


def prepare(table=None, sheet=None, formula="diet + age", outcome=None, **options):
    table, sheet = counts() if table is None else table, metadata() if sheet is None else sheet
    return prepare_study(table, sheet, Preparation(**options), formula=None if outcome else formula, outcome=outcome)


def dropped(study, kind):
    rows = study.dropped[study.dropped.kind == kind]
    return dict(zip(rows["name"], rows.reason))


def assert_same(study, clean):
    assert (study.sample_ids, study.feature_ids) == (clean.sample_ids, clean.feature_ids)
    np.testing.assert_array_equal(study.counts, clean.counts)
    for ours, theirs in ((study.selectable, clean.selectable), (study.adjust, clean.adjust)):
        assert (ours.terms, ours.contrasts) == (theirs.terms, theirs.contrasts)
        np.testing.assert_array_equal(ours.matrix, theirs.matrix)
        np.testing.assert_array_equal(ours.contrast_weights, theirs.contrast_weights)


def write(folder, contents, name="input.txt"):
    path = folder / name
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def write_artifact(folder, kind, filename, contents):
    path = folder / "artifact.qza"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("uuid/provenance/artifacts/other/metadata.yaml", "type: Ancestor\n")
        archive.writestr("uuid/metadata.yaml", f"uuid: uuid\ntype: {kind}\n")
        archive.writestr(f"uuid/data/{filename}", contents)
    return path
