"""What `summarize` says and holds, read from its HTML."""

import re

import numpy as np
import pandas as pd
import pytest
from report_support import (
    HOSTILE_LEVEL,
    HOSTILE_TAXA,
    HOSTILE_TERM,
    Page,
    counts_posterior,
    crowded_posterior,
    fit,
    fit_outcome,
    hostile_posterior,
    outcome_posterior,
    report,
    with_arrays,
)
from support import MODELS, frames, run_command, small_study

import q2_dmsel as dmsel
from q2_dmsel._io.exports import to_tsv
from q2_dmsel._models import COUNT_MODELS, model_class
from q2_dmsel._report.citations import references
from q2_dmsel._results.selection import count_discoveries, select_associations

COMMON_FIGURES = {
    *("effects", "association-map", "association-graph", "raw-data", "probabilities"),
    *("probability-against-effect", "discoveries", "model-size", "diagnostics"),
}


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return report(counts_posterior(), tmp_path_factory.mktemp("report"))


def test_opens_with_the_answer(page):
    opening = page.prose.partition("Figure 1.")[0]
    assert "2 associations at a false discovery rate of 0.1" in opening
    assert "The 2 chains agree" in opening
    assert "Dropped 1 sample and 1 feature" in opening
    assert "Genus0 is more abundant as dose rises" in opening
    assert re.search("Genus1 is more abundant where group is “c” than where it is “[ab]”", opening)
    effect = dmsel.select(counts_posterior()).query("taxon == 'Genus0' and term == 'dose'").iloc[0]
    interval = f"{effect.effect:.3f}, 95% interval {effect.effect_low:.3f} to {effect.effect_high:.3f}"
    assert f"{interval} (log fold change per unit of dose)" in opening
    assert "†" not in page.prose


def test_direction_follows_the_baseline(tmp_path):
    posterior = fit(*small_study(samples=60), "group", adjust="dose", subject="mouse", reference_levels="group::c")
    prose = report(posterior, tmp_path).prose
    assert re.search("f0001 is less abundant where group is “[ab]” than where it is “c”", prose)
    assert "adjusted for dose" in prose and "random effects of mouse" in prose


def test_download_is_the_selection_table_with_abundance_and_lineage(page):
    selection, study = dmsel.select(counts_posterior()), counts_posterior().study
    lines = ["\t".join(line.split("\t")[: selection.shape[1]]) for line in page.downloads["selection.tsv"].splitlines()]
    assert lines == to_tsv(selection).splitlines()
    first = page.table("selection").query("feature_id == 'f0000'").iloc[0]
    assert first["lineage"] == study.lineages[0]
    assert first["mean_abundance"] == pytest.approx(np.mean(study.counts[:, 0] / study.depths), rel=1e-5)


def test_lists_everything_that_was_dropped(page):
    dropped = counts_posterior().study.dropped
    assert len(dropped) == 2
    assert sorted(page.table("dropped").to_numpy().tolist()) == sorted(dropped.to_numpy().tolist())


def test_methods_state_the_settings_and_cite(page):
    for phrase in (
        "(Wadsworth et al. 2017)",
        "prior probability of an association at 0.01 and the slab variance at 10",
        "59 of 60 samples and 8 of 9 features",
        "Bayesian false discovery rate of 0.1 (Newton et al. 2004)",
        "https://doi.org/10.1186/s12859-017-1516-0",
    ):
        assert phrase in page.prose
    assert dict(page.table("settings").to_numpy())["formula"] == "dose + group + noise"


def test_needs_no_other_file_and_repeats_no_id(page):
    sources = [
        value for tag, found in page.tags if tag != "a" for key, value in found.items() if "href" in key or key == "src"
    ]
    assert sources and all(source.startswith(("#", "data:")) for source in sources)
    ids = [found["id"] for _, found in page.tags if "id" in found]
    assert len(ids) == len(set(ids))
    assert {source[1:] for source in sources if source[0] == "#"} <= set(ids)


def test_command_gives_the_same_bytes_from_a_store(page, tmp_path):
    counts_posterior().save(tmp_path / "posterior.h5")
    arguments = ["summarize", tmp_path / "posterior.h5"]
    assert "--output" in run_command(*arguments).output
    assert run_command(*arguments, "--output", tmp_path / "r.html").exit_code == 0
    assert Page(tmp_path / "r.html").html == page.html


@pytest.mark.parametrize("model", MODELS)
def test_every_model_has_a_whole_report(model, tmp_path):
    is_counts = model in COUNT_MODELS
    posterior = counts_posterior(model) if is_counts else outcome_posterior(model)
    page, kind = report(posterior, tmp_path), model_class(model)
    assert page.figures.keys() >= COMMON_FIGURES | {"predictive-check" if is_counts else "observed-against-predicted"}
    assert f"{count_discoveries(select_associations(posterior))} associations at a false" in page.prose
    assert kind.description in page.prose and kind.caution.replace("`", "") in page.prose
    assert all(references()[key].full in page.prose for key in kind.citations)
    assert not re.search(r"\b(nan|None)\b", page.prose + " ".join(map(" ".join, page.figures.values())))


def test_outcomes_have_units_baselines_and_credible_sets(tmp_path):
    page = report(outcome_posterior(), tmp_path)
    assert "dose is higher where f0000 is more abundant" in page.prose
    assert "units of dose per unit of natural-log abundance" in page.prose
    assert "sick is more often yes (against no) where f0000 " in page.prose
    assert "a contributor in 1 credible set" in page.prose
    assert set(re.findall(r"f\d+", page.table("credible-sets")["taxa"].item())) == {"f0002", "f0003"}
    assert "without the samples that lack it: 's0001'" in page.prose


def test_an_empty_result_says_so_and_shows_the_nearest(tmp_path):
    posterior = fit(*small_study(), "noise", adjust="dose + group")
    probability = np.linspace(0.01, 0.4, 8)[:, None]
    page, nearest = report(with_arrays(posterior, "associations", probability=probability), tmp_path), "f0007"
    assert "No association at a false discovery rate of 0.1" in page.prose
    assert f"none of them selected {nearest} may be" in page.prose
    assert nearest in page.figures["effects"]
    assert "association-graph" not in page.figures


def test_a_threshold_replaces_the_rate(tmp_path):
    prose = report(counts_posterior(), tmp_path, threshold=0).prose
    assert "24 associations with a probability of at least 0 " in prose


@pytest.mark.parametrize("draws", [1, 20])
def test_unsettled_results_are_marked(draws, tmp_path):
    posterior = fit(*small_study(), "dose", draws=draws, chains=1)
    with pytest.warns(dmsel.UnsettledWarning):
        dmsel.summarize(posterior, tmp_path / "report.html")
    page = Page(tmp_path / "report.html")
    assert "Not converged" in page.prose and "did not meet these criteria" in page.prose
    assert all(
        "f0000 †" in page.figures[name] for name in ("effects", "association-map", "association-graph", "raw-data")
    )


def test_says_when_the_model_does_not_fit(page, tmp_path):
    rng = np.random.default_rng(0)
    # One precision cannot serve taxa that are steady and taxa that vary a thousandfold.
    counts = rng.poisson(200 * np.exp(rng.normal(size=(80, 20)) * np.resize([0.05, 2.5], 20)))
    misfit = report(fit(*frames(counts, x=rng.normal(size=80)), "x", draws=100), tmp_path)
    assert "The model does not fit this table" in misfit.prose
    assert "no serious misfit" in page.prose and "does not fit" not in page.prose


def test_shows_the_parts_that_a_posterior_holds(tmp_path):
    extras = {"prevalence_effect": -0.75, "prevalence_effect_low": -1.0, "prevalence_effect_high": -0.5}
    posterior = with_arrays(
        counts_posterior(), "associations", part=np.array("prevalence", object), direction=-1, **extras
    )
    page = report(with_arrays(posterior, "terms", community_probability=[0.1, 0.97, 0.0]), tmp_path)
    assert "Genus0 is less often present as dose rises" in page.prose
    assert (
        "effect −0.750, 95% interval −1.00 to −0.500 (change in the probit of presence per unit of dose)" in page.prose
    )
    assert "The community as a whole shifts with group (probability 0.97)." in page.prose
    assert "less often present" in page.figures["association-map"]
    assert "Presence (probit)" in page.figures["effects"]


def test_users_text_stays_text(tmp_path):
    page = report(hostile_posterior(), tmp_path, threshold=0)
    tags = [tag for tag, _ in page.tags]
    assert tags.count("script") == 1 and not {"b", "img"} & set(tags)
    assert HOSTILE_TAXA[0] in page.prose and f"“{HOSTILE_LEVEL}”" in page.prose
    for name in ("effects", "association-map", "association-graph"):
        drawn = {text.removesuffix(" †") for text in page.figures[name]}
        assert {taxon.replace("\t", " ") for taxon in HOSTILE_TAXA} <= drawn
    assert HOSTILE_TERM in page.figures["raw-data"]
    for name in page.downloads:
        cells = page.table(name.removesuffix(".tsv")).to_numpy().ravel()
        assert not [cell for cell in cells if isinstance(cell, str) and cell[0] in "=+-@"]
    assert "'=1+1" in set(page.table("selection")["taxon"])


@pytest.mark.parametrize(
    "formula", ["dose:group + log(dose)", "dose:noise + group:half", "dose:group:half", "many", "rank(dose) + half"]
)
def test_every_kind_of_term_is_drawn(formula, tmp_path):
    table, metadata = small_study(samples=60, features=3)
    metadata = metadata.assign(half=np.resize(["x", "y"], 60), many=np.resize(list("abcdefghijkl"), 60))
    posterior = fit(table, metadata, formula, draws=50, prior_inclusion=0.5)
    drawn = " ".join(report(posterior, tmp_path, threshold=0).figures["raw-data"])
    assert all(f"with {term}" in drawn for term in posterior.study.selectable.terms)


def test_relative_abundances_and_an_outcome_that_is_mostly_zero(tmp_path):
    table, metadata = small_study(samples=60)
    metadata["rare"] = np.exp(metadata["dose"]).where(metadata["dose"] > metadata["dose"].quantile(0.8), 0)
    page = report(fit_outcome(table.div(table.sum(axis=1), axis=0), metadata, "rare", draws=200), tmp_path)
    assert "reduced to two classes" in page.prose and "reads" not in page.prose
    assert {"low", "high"} <= set(page.figures["observed-against-predicted"])


def test_a_foreign_tree_is_refused_and_the_old_report_kept(tmp_path):
    (tmp_path / "tree.nwk").write_text("((a,b),c);")
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(dmsel.InputError, match="No tip of the tree is a feature"):
        report(counts_posterior(), tmp_path, tree=tmp_path / "tree.nwk")
    assert (tmp_path / "report.html").read_text() == "old"


def test_stays_small_with_thousands_of_taxa_and_a_hundred_terms(tmp_path):
    page = report(crowded_posterior(features=2000, terms=100, hits=900), tmp_path)
    assert len(page.html.encode()) < 5_000_000
    rows = page.table("selection")
    assert rows["selected"].sum() >= 900 and not rows["selected"].iloc[-1]
    assert f"first {len(rows):,} of 200,000 rows" in page.prose
    assert len(page.table("dropped")) == 2000
    assert max(map(len, page.figures.values())) < 250
    assert any(text.startswith("Family") for text in page.figures["association-map"])


def test_citations_are_whole():
    assert {"wadsworth2017", "verster2022"} <= references().keys()
    listed = pd.Series({key: entry.short for key, entry in references().items()})
    assert listed.str.fullmatch(r"[A-Z].* (19|20)\d\d").all()
    assert all(entry.fields["title"] in entry.full for entry in references().values())
