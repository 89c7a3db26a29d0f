"""What every registered model must do."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import MODELS, UNFILTERED, assert_same_posterior, fit_any, frames, small_study

import q2_dmsel as dmsel
from q2_dmsel._fitting import build_models
from q2_dmsel._models import COUNT_MODELS
from q2_dmsel._sampling import runner

pytestmark = [pytest.mark.parametrize("model", MODELS), pytest.mark.filterwarnings("ignore::q2_dmsel.UnsettledWarning")]
SHORT = {"warmup": 60, "draws": 200, "chains": 2}


def test_default_fit_converges_and_finds_the_effect(model):
    posterior = fit_any(model, *small_study(samples=80))
    best = (
        dmsel.select(posterior, threshold=0.3)
        .set_index(["feature_id", "term"])
        .sort_index()
        .loc[[("f0000", "dose")]]
        .iloc[0]
    )
    assert posterior.converged
    assert best["selected"]
    assert best["direction"] == 1
    assert 0 < best["effect_low"] < best["effect"] < best["effect_high"]
    assert posterior.associations["probability_error"].max() <= 0.02


def test_result_depends_on_the_seed_and_not_on_where_or_in_what_pieces_it_runs(model, monkeypatch):
    options = SHORT | ({} if model == "bracod" else {"subject": "mouse", "adjust": "noise"})
    one = fit_any(model, *small_study(), threads=1, **options)
    assert_same_posterior(one, fit_any(model, *small_study(), threads=3, **options))
    monkeypatch.setattr(runner, "REMOTE_TASK_SECONDS", 0)  # a new kernel for every sweep
    with ThreadPoolExecutor(1) as executor:
        assert_same_posterior(one, fit_any(model, *small_study(), executor=executor, **options))
    other = fit_any(model, *small_study(), random_seed=1, **options)
    assert not np.array_equal(one.draws["effect"], other.draws["effect"])


def test_order_of_samples_and_features_changes_nothing(model):
    table, metadata = small_study()
    shuffled = fit_any(model, table.iloc[::-1, ::-1], metadata.sample(frac=1, random_state=0), **SHORT)
    assert_same_posterior(fit_any(model, table, metadata, **SHORT), shuffled)


def test_stored_and_pickled_posteriors_are_whole(model, tmp_path):
    posterior = fit_any(model, *small_study(), output=tmp_path / "posterior.h5", **SHORT)
    for copy in dmsel.load(tmp_path / "posterior.h5"), pickle.loads(pickle.dumps(posterior)):
        assert_same_posterior(posterior, copy)
        assert copy.options == posterior.options
        assert repr(copy) == repr(posterior)


def test_extending_a_store_gives_the_longer_run(model, tmp_path):
    fit_any(model, *small_study(), output=tmp_path / "short.h5", **SHORT)
    longer = fit_any(model, *small_study(), **(SHORT | {"draws": 1300}))
    assert_same_posterior(dmsel.extend(tmp_path / "short.h5", draws=1100), longer)


def test_a_kernel_refuses_an_array_of_another_layout(model):
    posterior = fit_any(model, *small_study(), warmup=0, draws=1, chains=1)
    (built,) = build_models(posterior.study, model, posterior.options)
    state = built.start(np.random.default_rng(0))
    for wrong in state["moments"][:, :2], state["moments"].astype(np.float32), state["moments"][:, ::-1]:
        with pytest.raises(ValueError, match="contiguous values of float64"):
            built.kernel(state | {"moments": wrong}, np.random.SFC64(0))


def extreme_studies():
    rng = np.random.default_rng(0)
    x = rng.normal(size=30)

    def table(depth, shapes):
        return np.array([rng.multinomial(depth, rng.dirichlet(shapes)) for _ in x])

    separated = table(2000, [3] * 6)
    separated[x < 0, 0] = 0
    return {
        "a billion reads": (table(10**9, [3, 2, 1, 0.5, 0.1, 0.1]), x),
        "a billion reads without overdispersion": (rng.multinomial(10**9, [0.5, 0.3, 0.15, 0.05], 30), x),
        "one taxon at 99.9%": (table(10**5, [5000, 2, 1, 1, 1]), x),
        "two taxa": (table(500, [2, 1]), x),
        "perfect separation": (separated, (x > 0) * 1.0),
        "a 100-sigma outlier": (table(2000, [2, 1, 1, 0.3, 0.1]), np.r_[100, x[1:]]),
        "a handful of reads": (table(2, [1] * 8), x),
    }


@pytest.mark.parametrize("case", extreme_studies())
def test_extreme_data_give_finite_results(model, case):
    counts, x = extreme_studies()[case]
    posterior = fit_any(model, *frames(counts, x=x), "x", "x", draws=400, chains=2, **UNFILTERED)
    rows = dmsel.select(posterior)
    assert np.isfinite(rows[["probability", "probability_error", "effect", "effect_low", "effect_high"]]).all(axis=None)
    assert rows["probability"].between(0, 1).all()
    if case == "perfect separation":
        assert rows.loc[0, ["feature_id", "direction"]].tolist() == ["f0000", 1]
        assert rows.loc[0, "selected"] or model == "bracod"  # with few taxa its posterior prefers a wide spike
    elif model in COUNT_MODELS:
        assert not rows["selected"].any()


def test_effects_are_in_the_users_units(model):
    table, metadata = small_study()
    plain = fit_any(model, table, metadata, "dose", **SHORT).associations
    scaled = fit_any(model, table, metadata.assign(dose=metadata["dose"] * 1024), "dose", **SHORT).associations
    factor = 1 / 1024 if model in COUNT_MODELS else 1024
    pd.testing.assert_series_equal(scaled["effect"], plain["effect"] * factor)
