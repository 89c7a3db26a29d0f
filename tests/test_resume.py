"""Interrupted runs, in real processes."""

import signal
import subprocess
import sys
import time

import pytest
from support import assert_same_posterior, small_study, write_study

import q2_dmsel as dmsel
from q2_dmsel._io.checkpoints import checkpoint_path
from q2_dmsel._sampling import runner

# The command itself, with checkpoints far more often than a user needs them.
COMMAND = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from q2_dmsel._sampling import runner; runner.CHECKPOINT_SECONDS = 0.05;"
    "from q2_dmsel._cli import main; main()"
)
DRAWS = 8_000


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    files = write_study(tmp_path_factory.mktemp("study"), *small_study())
    return files, dmsel.fit(files[1], files[3], "dose + group", model="dm", draws=DRAWS)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes_to_the_same_result(sent, study, tmp_path):
    (files, unbroken), output = study, tmp_path / "posterior.h5"
    checkpoint = checkpoint_path(output)
    command = [sys.executable, "-c", COMMAND, "fit", *files, "--formula", "dose + group", "--model", "dm"]
    command += ["--draws", str(DRAWS), "--output", output]
    with subprocess.Popen([*command, "--threads", "1"], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_size > 10_000):
            time.sleep(0.005)
        process.send_signal(sent)
        message = process.stderr.read()
    assert process.returncode == (-9 if sent == signal.SIGKILL else 130)
    assert message == ("" if sent == signal.SIGKILL else "Interrupted. Repeat the command with --resume to go on.\n")
    for path in (output, checkpoint):
        with pytest.raises(dmsel.InputError, match="unfinished"):
            dmsel.select(path)
    subprocess.run([*command, "--resume"], check=True)
    assert_same_posterior(dmsel.load(output), unbroken)
    assert list(tmp_path.iterdir()) == [output]


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """An adaptive run that is interrupted at its second look at the diagnostics."""
    options = {"formula": "dose + noise", "model": "dm", "chains": 1, "prior_inclusion": 0.5, "slab_variance": 0.1}
    options["output"] = tmp_path / "posterior.h5"
    diagnose = runner.diagnose

    def interrupt(model, chains):
        if chains[0].sweeps > model.first_check:
            raise KeyboardInterrupt
        return diagnose(model, chains)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "diagnose", interrupt)
        dmsel.fit(*small_study(), **options)
    return options


def test_resuming_uses_the_checkpoint_and_then_the_finished_store(interrupted, monkeypatch):
    unbroken = dmsel.fit(*small_study(), **(interrupted | {"output": None}))
    monkeypatch.delattr("q2_dmsel._fitting.start_runs")
    for _ in range(2):
        assert_same_posterior(dmsel.fit(*small_study(), resume=True, **interrupted), unbroken)


def test_resuming_with_other_data_or_options_is_refused_and_loses_nothing(interrupted):
    table, metadata = small_study()
    saved = checkpoint_path(interrupted["output"]).read_bytes()
    for study, changes in [
        ((table + 1, metadata), {}),
        ((table, metadata.assign(dose=metadata["dose"] + 1)), {}),
        ((table, metadata), {"random_seed": 1}),
        ((table, metadata), {"formula": "dose"}),
    ]:
        with pytest.raises(dmsel.InputError, match="other data or options"):
            dmsel.fit(*study, resume=True, **(interrupted | changes))
    assert checkpoint_path(interrupted["output"]).read_bytes() == saved


def test_a_damaged_checkpoint_gets_a_clear_error(interrupted):
    checkpoint = checkpoint_path(interrupted["output"])
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    with pytest.raises(dmsel.InputError, match="not a usable checkpoint"):
        dmsel.fit(*small_study(), resume=True, **interrupted)
