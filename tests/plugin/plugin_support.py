"""Shared by the plugin's tests. Importing it skips a test module where QIIME 2 is absent."""

import biom
import pytest

qiime2 = pytest.importorskip("qiime2")

QUICK = {"model": "dm", "chains": 2, "threads": 1}


def actions():
    return qiime2.sdk.PluginManager().plugins["dmsel"].actions


def as_biom(counts):
    return biom.Table(counts.to_numpy().T, list(counts.columns), list(counts.index))


def as_table(counts, kind="Frequency"):
    return qiime2.Artifact.import_data(f"FeatureTable[{kind}]", as_biom(counts))


def as_metadata(frame):
    return qiime2.Metadata(frame.astype({name: object for name in frame if frame[name].dtype.kind == "O"}))
