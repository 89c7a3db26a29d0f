"""The plugin's actions through the framework's Python API."""

import inspect
import io
import re

import numpy as np
import pandas as pd
import pytest
import skbio
from plugin_support import QUICK, actions, as_metadata, as_table, qiime2
from qiime2.sdk.usage import ExecutionUsage
from support import small_study

import q2_dmsel as dmsel
from q2_dmsel._signature import Action, File, PythonOnly

PUBLIC = {name: action for name, action in vars(dmsel).items() if isinstance(action, Action)}
COUNTS, METADATA = small_study()


@pytest.fixture(scope="module")
def study():
    return as_table(COUNTS), as_metadata(METADATA)


@pytest.fixture(scope="module")
def posterior(study):
    return actions()["fit"](*study, "dose + group", **QUICK).posterior


def tree_of(names):
    newick = "(" + ",".join(f"{name}:1" for name in names) + ")root;"
    return qiime2.Artifact.import_data("Phylogeny[Rooted]", skbio.TreeNode.read(io.StringIO(newick)))


@pytest.mark.parametrize("name", PUBLIC)
def test_every_action_has_the_options_defaults_and_help_of_its_function(name):
    specs = actions()[name].signature.signature_order
    options = {
        key: option
        for key, option in PUBLIC[name].options.items()
        if option.marker not in (PythonOnly(), File("output")) and key not in ("resume", "progress")
    }
    assert specs.keys() == options.keys()
    for key, spec in specs.items():
        assert spec.description == options[key].help
        assert (spec.default if spec.has_default() else inspect.Parameter.empty) == options[key].default


@pytest.mark.parametrize("name", PUBLIC)
def test_the_framework_and_the_function_accept_the_same_values(name):
    def accepted(option, value):
        try:
            option.check(value)
        except dmsel.InputError:
            return False
        return True

    for key, spec in actions()[name].signature.parameters.items():
        option = PUBLIC[name].options[key]
        if option.marker or option.forms[0].item:
            continue
        for value in (-1, 0, 1, 2, 256, 257, -0.5, 0.0, 0.5, 1.0, 1.5, "learn", "dm", "genus"):
            assert (value in spec.qiime_type) == accepted(option, value), (key, value)


@pytest.mark.parametrize("name", sorted(actions()))
def test_usage_examples(name):
    assert actions()[name].examples
    for example in actions()[name].examples.values():
        example(ExecutionUsage())


def test_both_papers_are_cited(posterior):
    plugin = qiime2.sdk.PluginManager().plugins["dmsel"]
    dois = ["10.1186/s12859-017-1516-0", "10.1371/journal.pcbi.1010108"]
    assert [citation.fields["doi"] for citation in plugin.citations] == dois
    assert set(dois) <= {citation.fields.get("doi") for citation in posterior.citations.values()}


def test_the_result_is_that_of_the_function(posterior):
    expected = dmsel.select(dmsel.fit(COUNTS, METADATA, "dose + group", **QUICK))
    pd.testing.assert_frame_equal(dmsel.select(posterior.view(dmsel.Posterior)), expected)
    selection, differentials = actions()["select"](posterior)
    pd.testing.assert_frame_equal(selection.view(pd.DataFrame), expected, rtol=1e-5, check_dtype=False)
    ranks = differentials.view(pd.DataFrame)
    assert list(ranks) == ["dose", "group (b vs a)", "group (c vs a)", "group (c vs b)"]
    dose = expected[expected["term"] == "dose"].set_index("feature_id")
    np.testing.assert_allclose(ranks["dose"][dose.index], dose["probability"] * dose["effect"], atol=1e-12)
    assert ranks.idxmax()[["dose", "group (c vs a)"]].tolist() == ["f0000", "f0001"]


def test_selecting_nothing_is_a_result(study):
    results = actions()["analyze"](*study, "noise", threshold=1.0, **QUICK)
    assert results.selection.view(qiime2.Metadata).get_ids("selected='True'") == set()
    for artifact in results[:3]:
        artifact.validate("max")


@pytest.mark.parametrize(("kind", "contrasts"), [("categorical", {"2 vs 1", "3 vs 1", "3 vs 2"}), ("numeric", {""})])
def test_the_type_of_a_metadata_column_holds(study, tmp_path, kind, contrasts):
    rows = [f"{sample}\t{'abc'.index(group) + 1}\n" for sample, group in METADATA["group"].items()]
    (tmp_path / "typed.tsv").write_text(f"sample-id\tsite\n#q2:types\t{kind}\n" + "".join(rows))
    (fitted,) = actions()["fit"](study[0], qiime2.Metadata.load(str(tmp_path / "typed.tsv")), "site", **QUICK)
    assert set(fitted.view(dmsel.Posterior).associations["contrast"]) == contrasts


def test_taxonomy_and_tree_reach_the_report(study, tmp_path):
    lineages = [f"k__Bacteria; p__Firmicutes; g__Genus{(number + 1) // 2}" for number in range(8)]
    taxa = pd.DataFrame({"Taxon": lineages}, pd.Index(COUNTS.columns, name="Feature ID"))
    extras = {"taxonomy": qiime2.Artifact.import_data("FeatureData[Taxonomy]", taxa), "tree": tree_of(COUNTS.columns)}
    results = actions()["analyze"](*study, "dose", level="genus", **extras, **QUICK)
    by_feature = results.selection.view(qiime2.Metadata)
    assert by_feature.id_count == 5
    assert "k__Bacteria;p__Firmicutes;g__Genus0" in by_feature.get_ids("selected='True'")
    results.visualization.export_data(str(tmp_path))
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "Genus0" in page
    assert "phylogeny" in page


def test_a_pipeline_refuses_a_foreign_tree_before_it_fits(study, capsys):
    with pytest.raises(dmsel.InputError, match="No tip of the tree"):
        actions()["analyze"](*study, "dose", tree=tree_of("xyz"), **QUICK)
    assert "Fitted" not in "".join(capsys.readouterr())


def test_only_outcomes_take_relative_frequencies(study):
    shares = as_table(COUNTS.div(COUNTS.sum(axis=1), axis=0), "RelativeFrequency")
    with pytest.raises(TypeError, match="RelativeFrequency"):
        actions()["fit"](shares, study[1], "dose")
    (fitted,) = actions()["fit_outcome"](shares, study[1], ["dose"], threads=1)
    assert "f0000" in actions()["select"](fitted).selection.view(qiime2.Metadata).get_ids("selected='True'")
    predictions = actions()["predict"](fitted, shares, study[1]).predictions.view(qiime2.Metadata).to_dataframe()
    np.testing.assert_allclose(predictions["dose observed"][METADATA.index], METADATA["dose"], rtol=1e-5)
    assert predictions["dose prediction"].corr(METADATA["dose"]) > 0.5


def test_cross_validation_gives_scores_or_predictions(study):
    (scores,) = actions()["cross_validate"](*study, ["dose"], folds=2, threads=1)
    assert str(scores.type) == "DMSelScores"
    assert scores.view(qiime2.Metadata).get_ids("term='dose' AND score > baseline") == {"1"}
    (held_out,) = actions()["cross_validate"](*study, ["dose"], folds=2, threads=1, per_sample=True)
    assert len(held_out.view(qiime2.Metadata).get_ids("fold=1")) == 20


def test_an_unsettled_fit_says_so_and_can_be_extended(study):
    with pytest.warns(Warning, match="Not converged") as caught:
        (short,) = actions()["fit"](*study, "dose", draws=8, warmup=4, **QUICK)
        selection = actions()["select"](short).selection
    if qiime2.__name__ == "rachis":
        assert "RachisWarning" in {warning.category.__name__ for warning in caught}
    assert selection.view(qiime2.Metadata).get_ids("settled='False'")
    (longer,) = actions()["extend"](short, draws=2000, threads=1)
    assert longer.view(dmsel.Posterior).diagnostics["draws"].tolist() == [2008]


def test_an_action_runs_in_another_process(posterior):
    selection, _ = actions()["select"].asynchronous(posterior).result(timeout=120)
    assert "f0000" in selection.view(qiime2.Metadata).get_ids("selected='True'")


def test_a_simulated_study_goes_straight_into_a_fit():
    sizes = {"samples": 60, "features": 10, "covariates": 3, "associations": 2, "effect_size": [1.0]}
    table, metadata, truth = actions()["simulate"](**sizes)
    expected = dmsel.simulate(**sizes)
    np.testing.assert_allclose(metadata.view(qiime2.Metadata).to_dataframe(), expected.metadata, rtol=1e-13)
    associated = truth.view(qiime2.Metadata).get_ids("associated='True'")
    assert associated == set(expected.truth.query("associated")["feature_id"])
    (fitted,) = actions()["fit"](table, metadata.view(qiime2.Metadata), ".", **QUICK)
    assert actions()["select"](fitted).selection.view(qiime2.Metadata).get_ids("selected='True'") == associated


def test_a_calibration_reaches_the_selection(posterior):
    (calibrated,) = actions()["calibrate"](posterior, refits=2, draws=100, threads=1)
    calibrated.validate("max")
    selection = actions()["select"](calibrated).selection.view(pd.DataFrame)
    assert selection["q_value"].equals(selection[["bayesian_q_value", "permutation_q_value"]].max(axis=1))


def test_the_power_page_has_its_figure_and_table(study, tmp_path):
    grid = {"model": "dm", "sample_sizes": [20], "effect_sizes": [8.0], "replicates": 2, "draws": 100, "threads": 1}
    actions()["power"](study[0], **grid).visualization.export_data(str(tmp_path))
    links = re.findall(r'(?:src|href)="([^"]*)"', (tmp_path / "index.html").read_text(encoding="utf-8"))
    assert set(links) == {"power.svg", "power.tsv"} <= {path.name for path in tmp_path.iterdir()}
    assert (
        pd.read_csv(tmp_path / "power.tsv", sep="\t")["power"].tolist() == dmsel.power(COUNTS, **grid)["power"].tolist()
    )


def test_a_scheduler_gives_the_result_of_threads(study, posterior):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        (remote,) = actions()["fit"](*study, "dose + group", scheduler=cluster.scheduler_address, **QUICK)
        assert cluster.scheduler.n_tasks
    pd.testing.assert_frame_equal(*(fit.view(dmsel.Posterior).associations for fit in (remote, posterior)))
