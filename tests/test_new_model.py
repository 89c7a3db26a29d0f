"""A new model is one module and one line of the registry. Every action must then take it, with no other change."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import small_study, write_study

import q2_dmsel as dmsel

# One process runs all the commands, since each start would cost more than the work.
RUN_COMMANDS = """
import shlex, sys
from q2_dmsel._cli import dmsel
for line in sys.stdin:
    dmsel(shlex.split(line), standalone_mode=False)
"""
STUDY = "--table table.tsv --metadata metadata.tsv --model toy"
KINDS = {
    "COUNT_MODELS": ("ToyCounts", [f"fit {STUDY} --formula 'dose + noise' --output toy.h5"]),
    "OUTCOME_MODELS": (
        "ToyOutcome",
        [
            f"fit-outcome {STUDY} --outcome dose --output toy.h5",
            "predict toy.h5 --table table.tsv --output predictions.tsv",
            f"cross-validate {STUDY} --outcome dose --folds 2 --output scores.tsv",
        ],
    ),
}
FOR_BOTH = [
    "extend toy.h5 --draws 64 --output longer.h5",
    "calibrate longer.h5 --draws 20 --output calibrated.h5",
    "select calibrated.h5 --output selection.tsv",
    "summarize calibrated.h5 --output report.html",
    "power --table table.tsv --model toy --sample-sizes 30 --effect-sizes 8 --replicates 2 --output power.tsv",
]


@pytest.mark.parametrize("registry", KINDS)
def test_a_registered_model_works_in_every_action(registry, tmp_path):
    package, (name, commands) = tmp_path / "q2_dmsel", KINDS[registry]
    shutil.copytree(Path(dmsel.__file__).parent, package)
    shutil.copy(Path(__file__).with_name("toy_model.py"), package / "_models" / "toy.py")
    with (package / "_models" / "__init__.py").open("a") as file:
        file.write(f'{registry}["toy"] = "toy:{name}"\n')
    table, metadata = small_study(samples=80)
    write_study(tmp_path, table, metadata)

    script = "\n".join(commands + FOR_BOTH)
    finished = subprocess.run(
        [sys.executable, "-c", RUN_COMMANDS], input=script, cwd=tmp_path, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    assert "Not converged" not in finished.stderr

    def written(name):
        return pd.read_csv(tmp_path / f"{name}.tsv", sep="\t")

    best = written("selection").loc[0, ["feature_id", "term", "direction", "selected"]]
    assert best.tolist() == ["f0000", "dose", 1, True]
    assert dmsel.load(tmp_path / "calibrated.h5").model == "toy"
    assert "a toy regression" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert written("power")["power"].item() > 0
    if registry == "OUTCOME_MODELS":
        assert written("predictions")["prediction"].corr(metadata["dose"].reset_index(drop=True)) > 0.5
        assert written("scores")["score"].item() > 0.2
