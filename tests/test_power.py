"""Power agrees with theory, and never passes duplicated samples off as new ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import frames, run_command, small_study

import q2_dmsel as dmsel
from q2_dmsel import plots
from q2_dmsel._models import COUNT_MODELS, OUTCOME_MODELS
from q2_dmsel._options import Preparation
from q2_dmsel._trust.pilot import read_pilot, synthetic_samples
from q2_dmsel._trust.power import detectable_effect

TABLE, METADATA = small_study(samples=60, features=12)
SHORT = {"draws": 60, "warmup": 60, "threads": 1}


@pytest.mark.parametrize("model", COUNT_MODELS | OUTCOME_MODELS)
def test_power_grows_with_effects_and_samples(model):
    effects = [0.05, 1.5] if model in OUTCOME_MODELS else [1.05, 6]
    table = dmsel.power(
        TABLE, model=model, sample_sizes=[100, 8], effect_sizes=effects, associations=2, replicates=3, **SHORT
    )
    assert table["samples"].tolist() == [8, 8, 100, 100]
    assert table["source"].tolist() == ["pilot", "pilot", "synthetic", "synthetic"]
    _, few, faint, ample = table["power"]
    assert ample > 0.8 and few < ample and faint < 0.4
    assert effects[0] < table["detectable_effect"].iloc[-1] < effects[1]


def test_power_is_that_of_a_z_test_at_the_same_cut():
    table = frames(np.random.default_rng(0).lognormal(8, 1, (200, 30)).round())[0]
    priors = {"prior_inclusion": 0.05, "slab_variance": 0.1, "threshold": 0.5}
    options = {"sample_sizes": 100, "effect_sizes": 0.3, "associations": 1, "replicates": 80}
    row = dmsel.power(table, model="log-ratio", **priors, **options, **SHORT).iloc[0]
    information = 100 * 0.1  # the Bayes factor passes the prior odds of 19 at this z
    z = np.sqrt(2 * np.log(19 * np.sqrt(1 + information)) * (1 + 1 / information))
    assert row["power"] == pytest.approx(stats.norm.sf(z - 0.3 * np.sqrt(100)), abs=3 * row["power_error"])


def test_without_effects_the_fdr_is_the_share_of_studies_with_an_alarm():
    options = {"model": "dm", "associations": 0, "sample_sizes": 20, "replicates": 2, **SHORT}
    table = dmsel.power(TABLE, threshold=0, **options)
    assert table.loc[0, ["fdr", "discoveries"]].tolist() == [1, 12] and table["power"].isna().all()
    assert dmsel.power(TABLE, threshold=1, **options)["fdr"].tolist() == [0]
    assert plots.power(table).axes


def test_a_study_takes_one_sample_of_each_subject():
    pilot = read_pilot(TABLE, METADATA, Preparation(subject=["mouse"], adjust="dose"), for_outcome=False)
    counts, rows = pilot.draw(15, np.random.default_rng(0))
    assert METADATA["mouse"].iloc[rows].is_unique and np.array_equal(counts, TABLE.iloc[rows])
    study = pilot.study(counts, rows, np.resize(np.array(["a", "b"], object), 15))
    assert np.array_equal(study.metadata["dose"], METADATA["dose"].iloc[rows]) and study.adjust.terms == ["dose"]
    table = dmsel.power(TABLE, METADATA, subject="mouse", model="dm", effect_sizes=2, replicates=2, **SHORT)
    assert table[["samples", "source"]].to_numpy().tolist() == [[7, "pilot"], [15, "pilot"], [30, "synthetic"]]


def test_synthetic_samples_are_new_and_resemble_the_pilot():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(60, 80)) + np.linspace(-1, 5, 80)
    logs[:, 50:70] += 2 * rng.normal(size=(60, 1))
    pilot = rng.poisson(np.exp(logs)).astype(float)
    new = synthetic_samples(pilot, 2000, True, rng)
    assert len(np.unique(np.vstack([new, pilot]), axis=0)) == 2060 and (new == new.round()).all()
    assert np.allclose((new == 0).mean(axis=0), (pilot == 0).mean(axis=0), atol=0.05)
    old_logs, new_logs = (np.log1p(1e4 * table / table.sum(axis=1, keepdims=True)) for table in (pilot, new))
    assert np.median(new_logs.std(axis=0) / old_logs.std(axis=0)) == pytest.approx(1, abs=0.1)
    assert np.corrcoef(new_logs[:, 50:70].T).mean() > 0.75 * np.corrcoef(old_logs[:, 50:70].T).mean()
    # Resampled samples would span only the pilot's 60 dimensions.
    assert np.linalg.eigvalsh(np.corrcoef(new_logs.T))[1] > 0.1


def test_an_outcome_model_takes_relative_abundances():
    shares = TABLE.div(TABLE.sum(axis=1), axis=0)
    table = dmsel.power(shares, model="log-ratio", sample_sizes=[60, 90], effect_sizes=2, replicates=2, **SHORT)
    assert table["power"].tolist() == [1, 1]


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.floats(0.1, 0.9))
def test_every_effect_from_the_detectable_one_on_has_the_power(powers, target):
    effects, powers = np.array([2.0, 4, 8, 16]), np.array(powers)
    smallest = detectable_effect(list(effects), powers, target)
    assert np.isnan(smallest) == (powers[-1] < target)
    assert (powers[effects > smallest + 1e-9] >= target).all()
    if smallest > 2:
        assert np.interp(np.log(smallest), np.log(effects), powers) == pytest.approx(target)


def test_a_row_depends_neither_on_threads_nor_on_the_other_rows():
    options = {"model": "dm", "replicates": 3, "associations": 4, "draws": 30, "warmup": 30}
    alone = dmsel.power(TABLE, sample_sizes=70, effect_sizes=1.5, threads=1, **options)
    among = dmsel.power(TABLE, sample_sizes=[20, 70], effect_sizes=[1.2, 1.5], threads=3, **options)
    columns = ["power", "power_error", "fdr", "discoveries"]
    assert alone[columns].iloc[0].equals(among[columns].iloc[-1])


def test_the_command_prints_the_table_and_draws_it(tmp_path):
    TABLE.T.rename_axis("#OTU ID").to_csv(tmp_path / "pilot.tsv", sep="\t")
    arguments = ["power", "--table", tmp_path / "pilot.tsv", "--plot", tmp_path / "power.png", "--model=dm"]
    arguments += ["--effect-sizes=4", "--effect-sizes=8", "--replicates=2", "--draws=30", "--warmup=30"]
    result = run_command(*arguments)
    assert result.exit_code == 0, result.output
    assert (tmp_path / "power.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "power.tsv").write_text(result.output)
    table = pd.read_csv(tmp_path / "power.tsv", sep="\t")
    curves = plots.power(table).axes[0].lines[:3]
    assert [y for curve in curves for y in curve.get_ydata()] == table["power"].tolist()
    assert [curve.get_linestyle() for curve in curves] == ["-", "-", "--"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subject": "mouse"}, "they need metadata"),
        ({"metadata": METADATA, "adjust": "dose", "sample_sizes": 61}, "no metadata to adjust for"),
        ({"metadata": METADATA, "subject": "group"}, "3 independent samples"),
        ({"effect_sizes": 0.5}, "fold change above 1"),
        ({"model": "bracod", "pattern": "guild"}, "bracod fits an outcome"),
        ({"associations": 13}, "12 are common enough"),
        ({"plot": "power.txt"}, "must end in"),
    ],
)
def test_impossible_requests_are_named(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dmsel.InputError, match=message):
        dmsel.power(TABLE, **options)
