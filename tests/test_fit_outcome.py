"""fit_outcome, as users call it."""

import numpy as np
import pandas as pd
import pytest
from outcome_support import community, outcome_study
from support import UNFILTERED, frames

import q2_dmsel as dmsel
from q2_dmsel._models import OUTCOME_MODELS

QUICK = {"chains": 2, "threads": 1}
BRIEF = {"chains": 1, "warmup": 50, "draws": 100, "threads": 1}
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::q2_dmsel.UnsettledWarning")


def selection(table, metadata, outcome="y", **options):
    posterior = dmsel.fit_outcome(table, metadata, outcome, **{**QUICK, **options})
    return dmsel.select(posterior).set_index("feature_id").sort_index()


def found(rows):
    return set(rows.index[rows["probability"] > 0.8])


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_finds_contributors_and_their_effects_in_the_users_units(model):
    rows = selection(*outcome_study(), model=model)
    assert found(rows) == {"f0000", "f0001"}
    assert (rows["term"] == "y").all()
    for feature, truth in (("f0000", 2), ("f0001", -1.5)):
        assert rows["effect_low"][feature] < truth < rows["effect_high"][feature]
        assert rows["effect_high"][feature] - rows["effect_low"][feature] < 0.7
        assert rows["direction"][feature] == np.sign(truth)


@pytest.mark.parametrize("model", OUTCOME_MODELS)
@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_the_outcomes_unit_only_scales_the_effects(model, factor):
    table, metadata = outcome_study()
    plain, scaled = (selection(table, sheet, model=model, **BRIEF) for sheet in (metadata, metadata * factor))
    np.testing.assert_allclose(scaled["probability"], plain["probability"], atol=1e-4)
    np.testing.assert_allclose(scaled["effect"] / factor, plain["effect"], atol=1e-4)


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_takes_relative_abundances(model):
    table, metadata = outcome_study()
    counted = selection(table, metadata, model=model)
    shares = selection(100 * table.div(table.sum(axis=1), axis=0), metadata, model=model)
    np.testing.assert_allclose(shares["probability"], counted["probability"], atol=0.05)


def test_a_lone_contributor_gets_no_partner():
    rng = np.random.default_rng(0)
    counts, logs = community(rng, taxa=60)
    assert found(selection(*frames(counts, y=logs[:, 0] + 0.4 * rng.normal(size=80)))) == {"f0000"}


def test_depth_is_not_mistaken_for_taxa():
    rng = np.random.default_rng(0)
    y = rng.normal(size=100)
    counts = rng.poisson(np.exp(rng.uniform(-2, 4, 60) + rng.normal(size=(100, 60)) + y[:, None]))
    assert not selection(*frames(counts, y=y))["selected"].any()


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_adjust_removes_a_confounder(model):
    rng = np.random.default_rng(0)
    counts, logs = community(rng)
    age = logs[:, 5] + 0.3 * rng.normal(size=80)
    table, metadata = frames(counts, age=age, y=2 * age + logs[:, 0] + 0.5 * rng.normal(size=80))
    assert "f0005" in found(selection(table, metadata, model=model))
    assert found(selection(table, metadata, model=model, adjust="age")) & {"f0000", "f0005"} == {"f0000"}


def test_subject_keeps_repeated_samples_from_counting_as_evidence():
    rng = np.random.default_rng(0)
    mouse = np.arange(120) // 8
    logs = 1.5 * rng.normal(size=(15, 40))[mouse] + 0.4 * rng.normal(size=(120, 40))
    y = 2 * rng.normal(size=15)[mouse] + logs[:, 0] + 0.4 * rng.normal(size=120)
    table, metadata = frames(rng.poisson(np.exp(6 + logs)), y=y, mouse=mouse)
    assert len(found(selection(table, metadata)) - {"f0000"}) > 0
    assert found(selection(table, metadata, subject="mouse")) == {"f0000"}


def test_a_binary_outcome_follows_its_reference_level():
    table, metadata = outcome_study(samples=120)
    metadata["y"] = np.where(metadata["y"] > 10, "sick", "well")
    rows = selection(table, metadata)
    assert set(rows["probability"].nlargest(2).index) == {"f0000", "f0001"}
    assert (rows["contrast"]["f0000"], rows["direction"]["f0000"]) == ("well vs sick", -1)
    turned = selection(table, metadata, reference_levels=["y::well"])
    assert (turned["contrast"]["f0000"], turned["direction"]["f0000"]) == ("sick vs well", 1)


def test_a_skewed_outcome_is_logged_and_says_so():
    table, metadata = outcome_study()
    posterior = dmsel.fit_outcome(table, np.exp(metadata), "y", **QUICK)
    assert posterior.terms["transform"].item() == "log"
    assert posterior.terms["unit"].item().startswith("natural log of y")
    np.testing.assert_allclose(posterior.samples["observed"], metadata["y"])
    assert posterior.associations["effect"][0] == pytest.approx(2, abs=0.3)


def test_one_extreme_value_makes_no_discovery():
    rng = np.random.default_rng(0)
    counts, y = community(rng)[0], rng.normal(size=80)
    counts[0, 3] *= 300
    y[0] = 100
    assert "f0003" in found(selection(*frames(counts, y=y), transform="none"))
    assert not selection(*frames(counts, y=y))["selected"].any()


def test_twins_share_a_credible_set():
    rng = np.random.default_rng(0)
    counts, logs = community(rng)
    counts[:, 1] = counts[:, 0]
    rows = selection(*frames(counts, y=logs[:, 0] + logs[:, 2] + 1.5 * rng.normal(size=80)))
    sets = {tuple(members.index) for label, members in rows.groupby("credible_set") if label}
    assert sets == {("f0000", "f0001"), ("f0002",)}
    assert rows["probability"]["f0000"] == pytest.approx(rows["probability"]["f0001"], abs=0.06)
    assert rows["probability"]["f0000"] < 0.8 < 0.95 <= rows["credible_set_probability"]["f0000"]


@pytest.mark.parametrize("model", OUTCOME_MODELS)
def test_many_outcomes_are_each_fitted_as_if_alone(model):
    table, metadata = outcome_study()
    metadata = pd.DataFrame({"m_a": metadata["y"], "m_b": -metadata["y"], "m_flat": 1.0})
    metadata.iloc[:10, 1] = np.nan
    posterior = dmsel.fit_outcome(table, metadata, "m_*", model=model, **BRIEF)
    assert posterior.terms.set_index("term")["samples"].to_dict() == {"m_a": 80, "m_b": 70}
    assert posterior.samples.groupby("term")["fitted"].count().to_dict() == {"m_a": 80, "m_b": 70}
    assert "m_flat" in set(posterior.study.dropped["name"])
    rows = dmsel.select(posterior).set_index(["term", "feature_id"]).sort_index()
    alone = selection(table, metadata, "m_a", model=model, **BRIEF)
    np.testing.assert_array_equal(rows["probability"]["m_a"], alone["probability"])
    assert rows["effect"]["m_b", "f0000"] == pytest.approx(-2, abs=0.4)


def extreme_studies():
    rng = np.random.default_rng(0)
    counts, logs = community(rng, samples=40, taxa=8)
    y = logs[:, 0] + rng.normal(size=40)
    shares = counts / counts.sum(axis=1, keepdims=True)
    yield "a billion reads", counts * 50_000, y
    yield "one taxon at 99.9%", counts * np.r_[1, 10_000, np.ones(6, int)], y
    yield "two taxa", counts[:, :2], y
    yield "perfect separation", counts, np.where(logs[:, 0] > 0, "a", "b")
    yield "one case", counts, np.where(np.arange(40) == 0, "a", "b")
    yield "a 100-sigma outlier", counts, np.r_[150, y[1:]]
    yield "an exact fit", counts, np.log(shares[:, 0] / shares[:, 1])
    yield "identical samples", np.tile(counts[0], (40, 1)), y
    yield "identical taxa", np.tile(counts[:, :1], 8), y
    yield "one read in each sample", np.eye(8, dtype=int)[np.arange(40) % 8], y
    yield "five samples", counts[:5], y[:5]
    yield "shares down to 1e-200", shares * np.r_[1e-200, np.ones(7)], y
    yield "mostly zeros", counts, np.where(y > 1.5, np.exp(3 * y), 0)


@pytest.mark.parametrize("model", OUTCOME_MODELS)
@pytest.mark.parametrize(("counts", "y"), [pytest.param(*study, id=name) for name, *study in extreme_studies()])
def test_extreme_data_give_finite_results(model, counts, y):
    table, metadata = frames(counts, y=y)
    posterior = dmsel.fit_outcome(table, metadata, "y", model=model, **UNFILTERED, **{**BRIEF, "draws": 1000})
    rows = dmsel.select(posterior)
    assert rows["probability"].between(0, 1).all()
    assert np.isfinite(rows[["effect", "effect_low", "effect_high"]]).all(axis=None)
    assert np.isfinite(dmsel.predict(posterior, table).filter(like="prediction")).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "flat"}, "constant"),
        ({"outcome": "site"}, "text with 3 levels"),
        ({"outcome": "rare"}, "too few samples|Too few samples"),
        ({"outcome": "negative", "transform": "log"}, "negative values"),
        ({"spike_sd": 0.1}, "no option spike_sd"),
        ({"model": "bracod", "subject": "site"}, "no subject effects"),
        ({"model": "bracod", "transform": "presence"}, "needs the model log-ratio"),
        ({"model": "bracod", "spike_sd": 0.1, "slab_variance": 1.0}, "not both"),
        ({"model": "bracod", "spike_sd": 1e6}, "too large"),
        ({"slab_variance": 1e15}, "too large"),
    ],
)
def test_refusals_name_their_cause(options, message):
    table, metadata = outcome_study()
    metadata = metadata.assign(flat=2.0, site=np.resize(["a", "b", "c"], 80), negative=-metadata["y"])
    metadata["rare"] = metadata["y"].iloc[:3]
    with pytest.raises(dmsel.InputError, match=message):
        selection(table, metadata, **options)


def test_bracods_slab_variance_is_another_way_to_fix_its_spike():
    by_spike, by_slab = (
        selection(*outcome_study(), model="bracod", **BRIEF, **given)
        for given in ({"spike_sd": 0.001}, {"slab_variance": 0.25})
    )
    np.testing.assert_allclose(by_slab["probability"], by_spike["probability"], atol=1e-6)


@pytest.mark.parametrize("kind", ["number", "two groups"])
@pytest.mark.parametrize("subject", [["mouse"], ["mouse", "cage"]])
def test_an_outcome_measured_once_per_subject_is_regressed_on_the_subjects_means(kind, subject):
    rng = np.random.default_rng(0)
    mouse, own = np.repeat(np.arange(60), 3), rng.normal(size=(60, 30))
    latent = np.exp(own[mouse] + rng.normal(0, 0.3, (180, 30)))
    counts = rng.multinomial(20_000, latent / latent.sum(axis=1, keepdims=True))
    weight = (2 * own[:, 0] + rng.normal(size=60))[mouse]
    outcome = weight if kind == "number" else np.where(weight > 0, "heavy", "fine")
    table, metadata = frames(counts, y=outcome, mouse=mouse, cage=mouse // 4)
    posterior = dmsel.fit_outcome(table, metadata, "y", subject=subject)
    rows = dmsel.select(posterior)
    assert rows.loc[rows["selected"], "feature_id"].tolist() == ["f0000"]
    assert posterior.terms["unit"].item().endswith("averaged within mouse")
    if kind == "number":
        assert rows["effect_low"][0] < 2 < rows["effect_high"][0]
        predicted = dmsel.predict(posterior, table)
        assert ((predicted["prediction_low"] < weight) & (weight < predicted["prediction_high"])).mean() > 0.9
