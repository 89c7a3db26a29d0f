"""The manual's commands run, its links lead somewhere, and its reference is current."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA

ROOT = DATA.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial-covariates.md", "docs/tutorial-outcome.md"])
def test_examples_run_and_converge(page, tmp_path, monkeypatch, recwarn):
    (tmp_path / "data").symlink_to(DATA)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        else:
            finished = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert finished.returncode == 0, finished.stderr
            assert "Not converged" not in finished.stderr
    assert list(tmp_path.glob("*.html"))
    assert not [warning for warning in recwarn if "Not converged" in str(warning.message)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    expected = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["reference"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == expected, "run docs/make_reference.py"
