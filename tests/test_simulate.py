"""The generators give what their settings say."""

import biom
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support import DATA, small_study

import q2_dmsel as dmsel
from q2_dmsel import _cli

RAT = DATA / "rat" / "table.biom"
TEMPLATE = small_study(samples=400, features=30)[0]


def counts(table):
    return pd.DataFrame(table.matrix_data.T.toarray(), table.ids(), table.ids("observation"))


def effects(truth):
    return truth.pivot(index="feature_id", columns="term", values="effect")


def test_wadsworth_defaults_are_the_papers():
    table, metadata, truth = dmsel.simulate()
    true = truth.query("associated")
    assert table.shape == (50, 100) and metadata.shape == (100, 50) and len(truth) == 2500
    assert counts(table).sum(axis=1).between(1000, 2000).all()
    assert true["term"].value_counts().tolist() == [5] * 5 and true["feature_id"].nunique() == 9
    assert true["effect"].abs().between(0.5, 1).all() and set(np.sign(true["effect"])) == {-1, 1}
    assert np.diag(metadata.corr(), 1).mean() == pytest.approx(0.4, abs=0.04)
    assert np.diag(metadata.corr(), 2).mean() == pytest.approx(0.16, abs=0.04)


@given(st.integers(1, 8), st.integers(1, 8), st.integers(1, 64))
def test_associations_use_exactly_the_covariates_and_features_asked_for(covariates, features, associations):
    layout = {"associations": associations, "associated_covariates": covariates, "associated_features": features}
    if not max(covariates, features) <= associations <= covariates * features:
        with pytest.raises(dmsel.InputError, match="cannot be shared"):
            dmsel.simulate(samples=4, features=8, covariates=8, **layout)
        return
    true = dmsel.simulate(samples=4, features=8, covariates=8, **layout).truth.query("associated")
    assert (len(true), true["term"].nunique(), true["feature_id"].nunique()) == (associations, covariates, features)


@given(st.integers(2, 12), st.integers(1, 12), st.floats(0, 1))
def test_any_possible_number_of_associations_finds_a_layout(features, covariates, share):
    wanted = round(share * features * covariates)
    truth = dmsel.simulate(samples=4, features=features, covariates=covariates, associations=wanted).truth
    assert truth["associated"].sum() == wanted


@pytest.mark.parametrize("psi", [0, 0.01, 0.1])
def test_overdispersion_is_the_correlation_of_reads(psi):
    table = dmsel.simulate(samples=5000, features=5, covariates=1, associations=0, depth=200, overdispersion=psi).table
    shares = counts(table) / 200
    inflation = shares.var() / (shares.mean() * (1 - shares.mean()) / 200)
    assert inflation.median() == pytest.approx(1 + 199 * psi, rel=0.06)


def test_wadsworth_effects_are_slopes_of_log_ratios():
    table, x, truth = dmsel.simulate(template=TEMPLATE, covariates=6, associations=9, overdispersion=0, depth=10**10)
    slopes = np.linalg.lstsq(x, np.log(counts(table)), rcond=None)[0].T
    assert np.allclose(slopes - np.median(slopes, axis=0), effects(truth), atol=0.01)


def test_verster_has_its_outcome_noise_and_correlations():
    options = {"samples": 3000, "features": 20, "associations": 4, "correlated": 6, "correlation": 0.7}
    table, metadata, truth = dmsel.simulate("verster", depth=10**12, noise_sd=0, **options)
    logs = np.log(counts(table) + 0.5)
    assert truth["associated"].sum() == 4 and truth["effect"].abs().max() <= 5
    followers = truth.query("correlated_with != ''")
    assert len(followers) == 6 and not followers["associated"].any()
    assert set(followers["correlated_with"]) == set(truth.query("associated")["feature_id"])
    # Ratios to two independent bystanders cancel the unknown total, and leave the covariance of the pair.
    first, second = truth.query("~associated and correlated_with == ''")["feature_id"][:2]

    def covariance(a, b):
        return (logs[a] - logs[first]).cov(logs[b] - logs[second])

    for a, b in zip(followers["feature_id"], followers["correlated_with"]):
        assert covariance(a, b) / np.sqrt(covariance(a, a) * covariance(b, b)) == pytest.approx(0.7, abs=0.1)
    for name, effect in truth.query("associated")[["feature_id", "effect"]].to_numpy():
        slope = metadata["outcome"].cov(logs[name] - logs[first]) / covariance(name, name)
        assert slope == pytest.approx(effect, abs=0.8)


def test_verster_imitates_the_common_features_of_a_template():
    table, rat = counts(dmsel.simulate("verster", RAT).table), counts(biom.load_table(str(RAT)))
    assert table.shape == (119, 120) and (table.sum(axis=1) == 100_000).all()
    assert np.log1p(table).mean().corr(np.log1p(rat).mean()) > 0.95


@pytest.mark.parametrize("part", ["abundance", "prevalence"])
@pytest.mark.parametrize("pattern", ["balanced", "one-sided", "guild"])
def test_implants_thin_only_their_targets_by_the_stated_fold(part, pattern):
    table, metadata, truth = dmsel.simulate(
        "implant", TEMPLATE, associations=6, effect_size=3, part=part, pattern=pattern
    )
    new, effect = counts(table), effects(truth)["group"]
    assert metadata["group"].value_counts().tolist() == [200, 200]
    assert (new <= TEMPLATE).all(axis=None) and (new == TEMPLATE).all().equals(effect.rename_axis(None) == 0)
    assert (effect > 0).sum() == (3 if pattern == "balanced" else 0)
    kept = new.groupby(metadata["group"]).sum() / TEMPLATE.groupby(metadata["group"]).sum()
    assert np.allclose(np.log(kept.loc["treated"] / kept.loc["control"]), effect, atol=0.35)
    assert ((new == TEMPLATE) | (new == 0)).all(axis=None) == (part == "prevalence")


def test_a_guild_is_a_set_of_correlated_taxa():
    rng = np.random.default_rng(0)
    logs = np.repeat(rng.normal(size=(400, 6)), 5, axis=1)
    template = TEMPLATE * 0 + rng.poisson(100 * np.exp(logs))
    truth = dmsel.simulate("implant", template, associations=5, pattern="guild").truth
    assert len(set(np.flatnonzero(truth["associated"]) // 5)) == 1


def test_an_implanted_outcome_has_the_stated_slopes():
    table, metadata, truth = dmsel.simulate("implant-outcome", TEMPLATE, associations=3, effect_size=0.5)
    logs = np.log(TEMPLATE + TEMPLATE[TEMPLATE > 0].min().min() / 2)
    ratios, effect = logs.sub(logs.mean(axis=1), axis=0), effects(truth)["outcome"]
    assert (counts(table) == TEMPLATE).all(axis=None)
    assert np.allclose((effect * ratios.std())[effect != 0].abs(), 0.5)
    assert (metadata["outcome"] - ratios @ effect).std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("generator", ["wadsworth", "verster", "implant", "implant-outcome"])
def test_the_command_writes_the_study_of_its_seed(generator, tmp_path):
    paths = {part: tmp_path / part for part in ("table", "metadata", "truth")}
    arguments = ["simulate", f"--generator={generator}", f"--template={RAT}", "--features=40", "--random-seed=3"]
    result = CliRunner().invoke(_cli.dmsel, [*arguments, *(f"--output-{part}={path}" for part, path in paths.items())])
    assert result.exit_code == 0, result.output
    table, metadata, truth = dmsel.simulate(generator, RAT, features=40, random_seed=3)
    assert counts(biom.load_table(str(paths["table"]))).equals(counts(table))
    pd.testing.assert_frame_equal(pd.read_csv(paths["metadata"], sep="\t", index_col=0), metadata, check_dtype=False)
    assert dmsel.score(truth.assign(selected=truth["associated"]), paths["truth"]).loc["overall", "mcc"] == 1
    assert not truth.equals(dmsel.simulate(generator, RAT, features=40).truth)


def test_a_templates_taxonomy_is_kept(tmp_path):
    lineages = [{"taxonomy": ["k__Bacteria", f"g__G{j}"][: 1 + j % 2]} for j in range(30)]
    template = biom.Table(TEMPLATE.to_numpy().T, list(TEMPLATE.columns), list(TEMPLATE.index), lineages)
    dmsel.simulate("implant", template, output_table=tmp_path / "table.biom")
    assert list(biom.load_table(str(tmp_path / "table.biom")).metadata(axis="observation")) == lineages


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"generator": "implant"}, "needs a template"),
        ({"generator": "verster", "covariates": 3}, "has no option covariates"),
        ({"generator": "verster", "features": 10}, "20 contributors"),
        ({"effect_size": [1, 2, 3]}, "two ends of a range"),
        ({"samples": 10**6, "features": 10**6}, "past the limit"),
        ({"generator": "implant", "template": TEMPLATE, "samples": 401}, "Duplicated samples"),
        ({"generator": "implant", "template": TEMPLATE, "effect_size": 0.5}, "fold change above 1"),
        ({"generator": "implant", "template": TEMPLATE, "associations": 31}, "30 are common enough"),
        ({"generator": "implant", "template": TEMPLATE / 7}, "does not hold counts"),
        ({"template": TEMPLATE, "features": 31}, "30 features that occur"),
    ],
)
def test_impossible_settings_are_named(options, message):
    with pytest.raises(dmsel.InputError, match=message):
        dmsel.simulate(**options)


def test_two_outputs_cannot_overwrite_each_other(tmp_path):
    with pytest.raises(dmsel.InputError, match="same name"):
        dmsel.simulate(output_table=tmp_path / "study", output_truth=tmp_path / "study")
