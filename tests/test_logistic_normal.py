"""What users get from the default count model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats
from support import UNFILTERED, frames

import q2_dmsel as dmsel
from q2_dmsel._models import logistic_normal

pytestmark = pytest.mark.filterwarnings("ignore:Not converged")


def fit(counts, formula, options=None, **columns):
    options = {"chains": 2, "draws": 400, "threads": 1, **UNFILTERED, **(options or {})}
    return dmsel.fit(*frames(counts, **columns), formula, **options)


def rows_of(posterior):
    return dmsel.select(posterior).sort_values(["term", "feature_id", "contrast"]).reset_index(drop=True)


def selected(rows):
    return {(int(feature[1:]), term) for feature, term in rows.loc[rows["selected"], ["feature_id", "term"]].to_numpy()}


def draw_counts(rng, logs, noise=0.5, reads=80):
    """Sequence a community to a depth that is unrelated to it: about `reads` per taxon."""
    shares = special.softmax(rng.normal(logs + np.linspace(0, 2, logs.shape[1]), noise), axis=1)
    return rng.poisson(shares * logs.shape[1] * reads * rng.lognormal(0, 0.3, (len(logs), 1)))


def two_groups(samples):
    treated = np.arange(samples) % 2 == 1
    return treated, np.where(treated, "treated", "control")


def test_is_the_default_and_tells_abundance_from_prevalence():
    rng = np.random.default_rng(0)
    treated, group = two_groups(100)
    logs = np.zeros((100, 20))
    logs[:, 0], logs[:, 1] = 1.2 * treated, -1.0 * treated
    counts = draw_counts(rng, logs)
    counts[treated & (rng.random(100) < 0.6), 2] = 0
    posterior = fit(counts, "group", group=group)
    rows = rows_of(posterior)
    assert posterior.model == "logistic-normal"
    assert selected(rows) == {(0, "group"), (1, "group"), (2, "group")}
    assert list(rows["part"][:3]) == ["abundance", "abundance", "prevalence"]
    assert list(rows["direction"][:3]) == [1, -1, -1]
    np.testing.assert_allclose(rows["effect"][:2], [1.2, -1.0], atol=0.25)
    assert rows["prevalence_effect_high"][2] < -1
    assert rows["direct_probability"][:3].min() > 0.95
    assert posterior.terms["community_probability"].item() < 0.3


def test_the_surer_part_is_watched_by_the_diagnostics():
    rng = np.random.default_rng(3)
    treated, group = two_groups(200)
    counts = draw_counts(rng, np.zeros((200, 20)))
    counts[:, :6] *= ~treated[:, None] | (rng.random((200, 6)) < 0.4)
    posterior = fit(counts, "group", group=group)
    rows = rows_of(posterior)[:6]
    assert (posterior.draws["effect"][..., :6, 0] != 0).mean(axis=(0, 1)).max() < 0.5  # so not that one
    assert (rows["part"] == "prevalence").all()
    assert np.isfinite(rows[["r_hat", "effective_size"]].to_numpy()).all()


def test_a_table_without_noise_beyond_its_counts_converges():
    rng = np.random.default_rng(4)
    dose = stats.zscore(rng.normal(size=40))
    logs = np.zeros((40, 40))
    logs[:, :4] = 0.25 * dose[:, None]
    posterior = fit(draw_counts(rng, logs, noise=0, reads=8), "dose", {"draws": None, "max_draws": 3000}, dose=dose)
    assert posterior.diagnostics["converged"].item()
    assert {taxon for taxon, _ in selected(rows_of(posterior))} <= {0, 1, 2, 3}


def test_rare_terms_among_many_get_the_probabilities_of_a_full_scan(monkeypatch):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(40, 32))
    logs = np.zeros((40, 8))
    logs[:, 0], logs[:, 1] = 0.33 * x[:, 0], 0.33 * x[:, 1]
    counts, columns = draw_counts(rng, logs), {f"x{k}": values for k, values in enumerate(x.T)}
    skipping = rows_of(fit(counts, ".", {"draws": 4000}, **columns))
    own = logistic_normal.kernel_settings
    monkeypatch.setattr(logistic_normal, "kernel_settings", lambda *given: own(*given) | {"least_attention": 1})
    scanning = rows_of(fit(counts, ".", {"draws": 4000}, **columns))
    errors = np.hypot(skipping["probability_error"], scanning["probability_error"])
    assert scanning["probability"].between(0.1, 0.9).any()
    assert ((skipping["probability"] - scanning["probability"]).abs() < 4 * errors + 0.002).all()


def test_intervals_cover_effects_in_the_users_units():
    rng = np.random.default_rng(1)
    dose, slopes = rng.normal(50, 10, 120), np.r_[rng.choice([-1, 1], 20) * rng.uniform(0.03, 0.08, 20), np.zeros(60)]
    rows = rows_of(fit(draw_counts(rng, np.outer(dose - 50, slopes)), "dose", dose=dose))[:20]
    assert ((rows["effect_low"] < slopes[:20]) & (slopes[:20] < rows["effect_high"])).sum() >= 17
    assert (rows["effect_high"] - rows["effect_low"]).mean() < 0.025


def test_a_shift_of_the_community_is_reported_as_such():
    rng = np.random.default_rng(2)
    treated, group = two_groups(100)
    loadings = np.linspace(-1, 1, 31)
    factor = rng.normal(1.5 * treated)
    posterior = fit(draw_counts(rng, np.outer(factor, loadings)), "group", group=group)
    rows = rows_of(posterior)
    shift = factor[treated].mean() - factor[~treated].mean()
    assert posterior.terms["community_probability"].item() > 0.95
    np.testing.assert_allclose(rows["effect"], shift * loadings, atol=0.35)
    np.testing.assert_allclose(rows["direct_effect"] + rows["community_effect"], rows["effect"], atol=1e-9)
    assert rows["direct_effect"].abs().max() < 0.2
    assert rows["selected"][np.abs(loadings) > 0.4].all()
    assert rows["probability"][15] < 0.7  # it does not load on the factor


def test_effects_of_one_sign_do_not_spread_to_other_taxa():
    rng = np.random.default_rng(3)
    treated, group = two_groups(80)
    counts = draw_counts(rng, 1.5 * np.outer(treated, np.arange(30) < 7))
    assert selected(rows_of(fit(counts, "group", group=group))) == {(j, "group") for j in range(7)}


def test_category_is_judged_the_same_whatever_its_levels_are_called():
    rng = np.random.default_rng(4)
    codes = np.arange(45) % 3
    logs = np.zeros((45, 12))
    logs[:, 0], logs[:, 1] = 1.5 * (codes == 2), 0.6 * (codes == 0)
    counts = draw_counts(rng, logs)
    first, second = (
        rows_of(fit(counts, "site", {"draws": 2500}, site=np.array(list(names))[codes])) for names in ("abc", "cab")
    )
    np.testing.assert_allclose(first["probability"], second["probability"], atol=0.04)
    assert list(first["contrast"][:3]) == ["b vs a", "c vs a", "c vs b"]
    np.testing.assert_allclose(first["effect"][:3], [0, 1.5, 1.5], atol=0.45)
    assert first["effect"][2] == pytest.approx(second["effect"][0], abs=0.03)


def test_order_of_taxa_and_samples_does_not_matter():
    rng = np.random.default_rng(5)
    dose = rng.normal(size=40)
    counts = draw_counts(rng, np.outer(dose, [0.6, 0.25, -0.2, *[0] * 9]), reads=4)
    forward = rows_of(fit(counts, "dose", {"draws": 3000}, dose=dose))["probability"]
    backward = rows_of(fit(counts[::-1, ::-1], "dose", {"draws": 3000}, dose=dose[::-1]))["probability"]
    np.testing.assert_allclose(forward, backward[::-1], atol=0.05)


def test_subjects_are_not_mistaken_for_effects():
    rng = np.random.default_rng(6)
    mouse, visit = np.divmod(np.arange(96), 8)
    logs = rng.normal(size=(12, 24))[mouse]
    logs[:, 0] += 0.12 * visit
    counts = draw_counts(rng, logs, noise=0.3)
    columns = {"diet": np.where(mouse % 2, "a", "b"), "visit": visit, "mouse": mouse}
    assert selected(rows_of(fit(counts, "diet + visit", {"subject": "mouse"}, **columns))) == {(0, "visit")}
    assert any(term == "diet" for _, term in selected(rows_of(fit(counts, "diet + visit", **columns))))


def test_adjusting_removes_a_confounder():
    rng = np.random.default_rng(7)
    age = rng.normal(size=80)
    counts = draw_counts(rng, np.outer(age, [1, -1, 0.8, *[0] * 13]))
    columns = {"age": age, "dose": age + rng.normal(0, 0.6, 80)}
    assert (0, "dose") in selected(rows_of(fit(counts, "dose", **columns)))
    assert not selected(rows_of(fit(counts, "dose", {"adjust": "age"}, **columns)))


def test_many_adjusting_levels_are_fitted_in_blocks():
    rng = np.random.default_rng(8)
    batch, dose = np.arange(160) % 40, rng.normal(size=160)
    counts = draw_counts(rng, rng.normal(size=(40, 10))[batch] + np.outer(dose, [0.4, *[0] * 9]), noise=0.3)
    rows = rows_of(fit(counts, "dose", {"adjust": "batch"}, dose=dose, batch=[f"b{code}" for code in batch]))
    assert selected(rows) == {(0, "dose")}
    assert 0.25 < rows["effect_low"][0] < 0.4 < rows["effect_high"][0] < 0.55


def test_shallow_samples_without_their_low_counts_are_no_discovery():
    rng = np.random.default_rng(9)
    treated, group = two_groups(100)
    counts = draw_counts(rng, np.zeros((100, 40)), noise=1.5, reads=np.where(treated, 10, 40)[:, None])
    assert not selected(rows_of(fit(counts * (counts > 2), "group", group=group)))


def test_taxon_absent_from_one_group_has_finite_effects_in_the_right_direction():
    rng = np.random.default_rng(10)
    treated, group = two_groups(30)
    counts = draw_counts(rng, np.zeros((30, 10)))
    counts[treated, 0] = 0
    rows = rows_of(fit(counts, "group", group=group))
    assert selected(rows) == {(0, "group")}
    assert (rows["direction"][0], rows["part"][0]) == (-1, "prevalence")
    assert -10 < rows["prevalence_effect_low"][0] < rows["prevalence_effect_high"][0] < 0
    assert -10 < rows["effect"][0] < 0


@pytest.mark.parametrize(("samples", "noise", "options"), [(60, 0.3, {"slab_variance": 1e6}), (20_000, 0.05, {})])
def test_rounding_does_not_pose_as_information_about_an_absent_taxon(samples, noise, options):
    rng = np.random.default_rng(16)
    mouse = np.arange(samples) % 20
    counts = draw_counts(rng, np.zeros((samples, 8)), noise=noise, reads=5000)
    counts[:, :3] *= mouse[:, None] % 4 > np.arange(3)
    options = {"subject": "mouse", "chains": 1, "warmup": 40, "draws": 40, **options}
    rows = rows_of(fit(counts, "group", options, group=np.array(list("abcd"))[mouse % 4], mouse=mouse))
    assert_finite(rows)
    assert selected(rows) <= {(0, "group"), (1, "group"), (2, "group")}


def test_more_covariates_than_samples():
    rng = np.random.default_rng(11)
    x = rng.normal(size=(40, 60))
    counts = draw_counts(rng, np.outer(x[:, 7], [1, -1, 1, *[0] * 13]))
    rows = rows_of(fit(counts, ".", **{f"x{k}": column for k, column in enumerate(x.T)}))
    assert selected(rows) == {(0, "x7"), (1, "x7"), (2, "x7")}


def test_near_copies_of_a_covariate_share_its_probability():
    rng = np.random.default_rng(12)
    dose = rng.normal(size=60)
    counts = draw_counts(rng, np.outer(dose, [1, -1, 1, *[0] * 13]))
    posterior = fit(counts, "a + b", {"chains": 1, "draws": 2000}, a=dose, b=rng.normal(-dose, 0.004))
    shares = rows_of(posterior).query("feature_id == 'f0000'")["probability"]
    assert shares.between(0.35, 0.8).all()


def test_fixed_priors_are_returned_where_the_data_say_nothing():
    rng = np.random.default_rng(13)
    options = {"prior_inclusion": 0.2, "slab_variance": 1e-8, "draws": 1500}
    rows = rows_of(fit(draw_counts(rng, np.zeros((20, 8))), "dose", options, dose=stats.zscore(np.arange(20), ddof=1)))
    np.testing.assert_allclose(rows["direct_probability"], 0.2, atol=0.005)


def test_predictive_check_agrees_with_a_table_from_the_model():
    rng = np.random.default_rng(14)
    counts = draw_counts(rng, np.zeros((120, 30)), noise=1, reads=10) * (
        rng.random((120, 30)) < np.linspace(0.4, 1, 30)
    )
    features = fit(counts, "dose", {"chains": 4, "draws": 100}, dose=rng.normal(size=120)).features
    for name in ("zeros", "spread"):
        inside = features[f"observed_{name}"].between(features[f"fitted_{name}_low"], features[f"fitted_{name}_high"])
        assert inside.mean() > 0.85


def assert_finite(rows):
    assert rows["probability"].between(0, 1).all()
    columns = [name for name in rows if "effect" in name and name != "effective_size"]
    assert np.isfinite(rows[[*columns, "direct_probability"]].to_numpy()).all()


def extreme_tables():
    rng = np.random.default_rng(15)
    ordinary = draw_counts(rng, np.zeros((24, 8)))
    treated = two_groups(24)[0][:, None]
    outlier = ordinary.astype(float)
    outlier[3, 2] = 1e15
    return {
        "a billion reads": ordinary * 2_000_000,
        "no noise at all": np.tile(10 ** np.arange(2, 10), (24, 1)),
        "one taxon at 99.9%": ordinary * np.array([50_000, *[1] * 7]),
        "two taxa": ordinary[:, :2],
        "perfect separation": ordinary * 1000 * (treated == (np.arange(8) < 4)),
        "one vast count": outlier,
        "one read each": np.eye(24, dtype=int),
    }


@pytest.mark.parametrize("name", extreme_tables())
def test_extreme_tables_give_finite_results(name):
    dose = np.r_[np.linspace(0, 1, 23), 1e6]
    columns = {"group": two_groups(24)[1], "dose": dose, "mouse": np.arange(24) // 3}
    assert_finite(rows_of(fit(extreme_tables()[name], "group + dose", {"subject": "mouse"}, **columns)))


@settings(max_examples=25)
@given(
    arrays(
        np.int64, st.tuples(st.integers(6, 12), st.integers(2, 9)), elements=st.sampled_from([0, 0, 1, 3, 80, 10**9])
    )
)
def test_any_small_table_gives_finite_results(counts):
    counts[:, :2] += 1
    assert_finite(rows_of(fit(counts, "dose", {"warmup": 50, "draws": 50}, dose=np.arange(len(counts)) ** 3)))
