"""A study from import to report, through QIIME 2's real command line."""

import os
import shlex
import subprocess
import sys
import zipfile

import biom
import pandas as pd
import pytest
from plugin_support import as_biom, qiime2
from support import small_study

import q2_dmsel as dmsel

pytest.importorskip("q2cli")
pytest.importorskip("q2_feature_table")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Give a function that runs `qiime` or `dmsel` in a folder that has a table and its metadata."""
    monkeypatch.chdir(tmp_path)
    counts, metadata = small_study()
    with biom.util.biom_open("table.biom", "w") as file:
        as_biom(counts).to_hdf5(file, "test")
    metadata.to_csv("metadata.tsv", sep="\t")
    (tmp_path / "temporary").mkdir()
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "config"), "TMPDIR": str(tmp_path / "temporary")}

    def run(line, status=0):
        program, *arguments = shlex.split(line)
        command = [sys.executable, "-m", {"qiime": "q2cli", "dmsel": "q2_dmsel"}[program], *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run("qiime tools import --type FeatureTable[Frequency] --input-path table.biom --output-path table.qza")
    return run


def payload(archive, name):
    with zipfile.ZipFile(archive) as opened:
        return opened.read(next(entry for entry in opened.namelist() if entry.endswith(f"/data/{name}"))).decode()


def test_from_import_to_report(run, tmp_path):
    log = run(
        "qiime dmsel fit --i-table table.qza --m-metadata-file metadata.tsv --p-formula 'dose + group' "
        "--p-reference-levels group::b --p-prior-inclusion 0.1 --p-slab-variance learn --o-posterior fit.qza --verbose"
    )
    assert "40 samples, 8 features and 2 terms" in log
    run("qiime dmsel select --i-posterior fit.qza --p-fdr 0.05 --o-selection found.qza --o-differentials ranks.qza")
    run(
        "qiime feature-table filter-features --i-table table.qza --m-metadata-file found.qza "
        """--p-where "[dose selected]='True' OR [group probability] > 0.9" --o-filtered-table kept.qza"""
    )
    run("qiime dmsel summarize --i-posterior fit.qza --p-fdr 0.05 --o-visualization report.qzv")
    assert "valid at level=max" in run("qiime tools validate fit.qza")
    run("qiime tools export --input-path fit.qza --output-path exported")

    selection = dmsel.select("fit.qza", fdr=0.05)
    assert {"a vs b", "c vs b"} <= set(selection["contrast"])
    wanted = selection.query("(term == 'dose' and selected) or (term == 'group' and probability > 0.9)")
    kept = qiime2.Artifact.load("kept.qza").view(biom.Table).ids("observation")
    assert {"f0000", "f0001"} <= set(kept) == set(wanted["feature_id"]) != set(selection["feature_id"])

    # The `dmsel` command gives the same from the artifact and from the exported store.
    for source in ("fit.qza", "exported/posterior.h5"):
        assert run(f"dmsel select {source} --fdr 0.05") == payload("found.qza", "selection.tsv")
    run("dmsel summarize fit.qza --fdr 0.05 --output report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == payload("report.qzv", "index.html")


def test_outcome_from_table_to_prediction(run, tmp_path):
    assert "qiime dmsel analyze-outcome" in run("qiime dmsel analyze-outcome --help")
    run(
        "qiime dmsel analyze-outcome --i-table table.qza --m-metadata-file metadata.tsv --p-outcome dose noise "
        "--p-subject mouse --output-dir results"
    )
    assert {path.name for path in (tmp_path / "results").iterdir()} == {
        "posterior.qza",
        "selection.qza",
        "differentials.qza",
        "visualization.qzv",
    }
    run("qiime dmsel predict --i-posterior results/posterior.qza --i-table table.qza --o-predictions predictions.qza")
    predictions = qiime2.Artifact.load("predictions.qza").view(qiime2.Metadata).to_dataframe()
    assert predictions["dose prediction"].corr(pd.read_csv("metadata.tsv", sep="\t", index_col=0)["dose"]) > 0.5
    run(
        "qiime dmsel cross-validate --i-table table.qza --m-metadata-file metadata.tsv --p-outcome dose "
        "--p-folds 2 --p-per-sample true --o-scores held-out.qza"
    )
    assert qiime2.Artifact.peek("held-out.qza").type == "SampleData[DMSelPredictions]"


def test_a_mistake_gets_the_message_of_the_action(run, tmp_path):
    line = "qiime dmsel fit --i-table table.qza --m-metadata-file metadata.tsv --p-formula dosse --o-posterior fit.qza"
    message = run(line, status=1)
    assert "Did you mean 'dose'" in message
    assert "Traceback" not in message
    assert not (tmp_path / "fit.qza").exists()
