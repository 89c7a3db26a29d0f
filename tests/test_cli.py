"""The `dmsel` command, and the signatures that it is built from."""

import inspect
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import assert_same_posterior, run_command, small_study, write_study

import q2_dmsel as dmsel
from q2_dmsel._cli import dmsel as command


@pytest.fixture
def fit(tmp_path):
    table, metadata = small_study()
    files = write_study(tmp_path, table, metadata.assign(same=1))
    return ["fit", *files, "--model", "dm", "--formula", "dose + group", "--output", tmp_path / "posterior.h5"]


def test_the_command_gives_what_python_gives(fit, tmp_path):
    options = ["--prior-inclusion", "learn", "--slab-variance", "2", "--reference-levels", "group::b", "--chains", "2"]
    result = run_command(*fit, *options)
    assert result.exit_code == 0
    assert "The 2 chains agree" in result.output
    settings = {"prior_inclusion": "learn", "slab_variance": 2, "reference_levels": "group::b", "chains": 2}
    expected = dmsel.fit(fit[2], fit[4], "dose + group", model="dm", **settings)
    assert_same_posterior(dmsel.load(fit[-1]), expected)

    printed = run_command("select", fit[-1], "--fdr", "0.05").stdout
    assert run_command("select", fit[-1], "--fdr", "0.05", "--output", tmp_path / "selection.tsv").output == ""
    assert (tmp_path / "selection.tsv").read_text() == printed
    table, selection = pd.read_csv(io.StringIO(printed), sep="\t"), dmsel.select(expected, fdr=0.05)
    assert list(table) == list(selection)
    np.testing.assert_allclose(table["effect"], selection["effect"], rtol=1e-5)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--formula", "dsoe"], "Did you mean 'dose'"),
        (["--formula", "same"], "'same'"),
        (["--model", "DM"], "Did you mean 'dm'"),
        (["--chains", "0"], "chains must be a whole number between 1 and 256"),
        (["--draws", "many"], "draws must be a whole number"),
        (["--prior-inclusion", "1"], "strictly between 0 and 1 or 'learn'"),
        (["--slab-variance", "nan"], "slab_variance must be"),
        (["--table", "absent.biom"], "absent.biom"),
        (["--output", "absent/posterior.h5"], "Cannot write absent/posterior.h5"),
        (["--output", "."], "is a folder"),
        (["--output", "metadata.tsv"], "is also an input"),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(fit, extra, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit[-1].write_text("the previous result")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run_command(*fit, *extra)
    assert result.exit_code == 1
    assert message in result.output
    assert len(result.output.splitlines()) == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_unsettled_results_are_said_by_fit_and_by_select(fit):
    assert "Not converged" in run_command(*fit, "--max-draws", "10").output
    selected = subprocess.run([sys.executable, "-m", "q2_dmsel", "select", fit[-1]], capture_output=True, text=True)
    assert selected.stderr.startswith("Warning: Not converged")
    assert selected.stdout.startswith("feature_id\t")


def test_help_imports_nothing_heavy():
    script = "import sys, q2_dmsel._cli; print(sorted({'numpy', 'pandas', 'h5py', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("name", command.commands)
def test_every_option_has_the_same_help_in_python_and_on_the_command_line(name):
    action = getattr(dmsel, name.replace("-", "_"))
    assert run_command(name, "--help").exit_code == 0
    assert {parameter.name for parameter in command.commands[name].params} == set(action.options) - {"executor"}
    for option in inspect.signature(action).parameters:
        assert f"\n{option}\n    {action.options[option].help.split()[0]}" in action.__doc__


def test_python_takes_numpy_numbers_and_refuses_a_wrong_option():
    assert dmsel.fit.options["chains"].check(np.int32(2)) == 2
    with pytest.raises(ValueError, match="chains must be"):
        dmsel.fit(*small_study(), "dose", chains=2.5)
    with pytest.raises(TypeError, match="chain"):
        dmsel.fit(*small_study(), "dose", chain=2)
    with pytest.raises(ValueError, match="log-ratio model has no option spike_sd"):
        dmsel.fit_outcome(*small_study(), "dose", spike_sd=0.1)
