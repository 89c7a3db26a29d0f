"""The validation command runs every part, keeps results by model, and reports them together."""

import subprocess
import sys

import pytest
from support import DATA

COMMAND = [sys.executable, str(DATA.parent / "benchmarks" / "validation")]
TINY = ["--replicates", "1", "--draws", "5"]


def validate(folder, *arguments, status=0):
    finished = subprocess.run(
        [*COMMAND, *map(str, arguments), "--output", str(folder)], capture_output=True, encoding="utf-8"
    )
    assert finished.returncode == status, finished.stderr
    return finished.stderr if status else finished.stdout


def cells(report, start):
    return next(line for line in report.splitlines() if line.startswith(start)).strip("| ").split(" | ")


def test_models_that_ran_apart_are_reported_together(tmp_path):
    first = validate(tmp_path, "wadsworth-1", "--models", "spearman", "--replicates", 2)
    both = validate(tmp_path, "wadsworth-1", "--models", "dm", "--replicates", 2, "--draws", 50)
    assert "`dm`" not in first
    assert cells(both, "| 0.01 | `spearman`") == cells(first, "| 0.01 | `spearman`")
    dm, spearman = (float(cells(both, f"| 0.01 | `{name}`")[4].split(" ± ")[0]) for name in ("dm", "spearman"))
    assert 0.6 < spearman < dm
    (tmp_path / "wadsworth-roc.png").unlink()
    assert validate(tmp_path, "--redraw") == both
    assert (tmp_path / "wadsworth-roc.png").read_bytes().startswith(b"\x89PNG")


def test_the_outcome_parts_and_real_tables_are_reported(tmp_path):
    parts = ["verster-2", "verster-3", "verster-4", "verster-5", "rat", "real-groups", "real-outcome", "real-power"]
    report = validate(tmp_path, *parts, *TINY, "--studies", DATA, "--models", "log-ratio", "clr-t-test")
    assert report.count("## ") == len(parts)
    assert "each of rat, simulated." in report
    assert cells(report, "| `log-ratio` | OTU")[2] == "469"
    assert len(list(tmp_path.glob("*.png"))) == 4


@pytest.mark.slow
def test_every_part_runs_with_every_model(tmp_path):
    report = validate(tmp_path, *TINY, "--studies", DATA)
    assert report.count("## ") == 11
    assert report.count("| `logistic-normal` | 1 | 5 |") == 3


@pytest.mark.parametrize(("part", "cause"), [("real-groups", "--studies must name"), ("figure-9", "no part figure-9")])
def test_a_part_that_cannot_run_is_refused(tmp_path, part, cause):
    assert cause in validate(tmp_path, part, status=2)
