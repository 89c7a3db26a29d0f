"""Stores in tests/stores/ are never rewritten: every later version must open them whole, with the same results."""

from pathlib import Path

import pandas as pd
import pytest
from support import MODELS, small_study

import q2_dmsel as dmsel
from q2_dmsel._io.store import FORMAT_VERSION

FOLDER = Path(__file__).parent / "stores"
STORES = sorted(FOLDER.glob("format-*/*.h5"))

pytestmark = pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")


def test_the_present_format_has_a_store_of_every_model():
    assert {dmsel.load(path).model for path in (FOLDER / f"format-{FORMAT_VERSION}").glob("*.h5")} == set(MODELS)


@pytest.mark.parametrize("path", STORES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_posterior_opens_whole(path, tmp_path):
    posterior = dmsel.load(path)
    expected = pd.read_csv(path.with_suffix(".tsv"), sep="\t")
    dmsel.select(posterior, output=tmp_path / "selection.tsv")
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "selection.tsv", sep="\t")[list(expected)], expected)
    assert posterior.study.counts.shape == (39, 8)
    assert posterior.study.dropped["name"].tolist() == ["s0003"]
    assert posterior.draws["effect"].shape[:3] == (2, 64, 8)
    assert posterior.traces["model_size"].shape[:2] == (2, 64)

    posterior.save(tmp_path / "again.h5")
    assert repr(dmsel.load(tmp_path / "again.h5")) == repr(posterior)
    dmsel.summarize(posterior, tmp_path / "report.html")
    assert "f0000" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert dmsel.calibrate(posterior, refits=1, warmup=5, draws=10).calibrated
    assert dmsel.extend(posterior, draws=8).diagnostics["draws"].tolist() == [72]
    if posterior.study.outcomes:
        predicted = dmsel.predict(posterior, *small_study())
        assert predicted["prediction"].corr(predicted["observed"]) > 0.6
