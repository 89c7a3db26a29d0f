"""The report in headless Chromium. Without a browser these tests are skipped, or with CI=true they fail."""

import os
import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from report_support import HOSTILE_LEVEL, HOSTILE_TAXA, counts_posterior, hostile_posterior, report


@pytest.fixture(scope="module")
def browser():
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    names = ("chromium", "chromium-browser", "google-chrome")
    executable = next(filter(None, map(shutil.which, names)), None)
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        give_up("needs playwright")
    if executable is None:
        give_up("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@contextmanager
def opened(browser, path):
    """Yield a tab, and check at the end that it logged nothing and asked for nothing beyond its own folder."""
    tab, trouble = browser.new_page(offline=True), []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        tab.on(event, lambda what: trouble.append(str(what)))
    own = (path.parent.as_uri(), "data:", "blob:")
    tab.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
    tab.goto(path.as_uri())
    yield tab
    tab.close()
    assert not trouble


def column(table, name):
    table.locator("tbody tr").first.wait_for()
    position = table.locator(f"th[data-name={name}]").evaluate("head => head.cellIndex")
    cells = table.locator(f"td:nth-child({position + 1})")
    return cells.evaluate_all("cells => cells.map(cell => cell.firstChild?.data ?? '')")


def download(tab, button):
    with tab.expect_download() as started:
        button.click()
    return started.value.suggested_filename, started.value.path().read_text(encoding="utf-8")


def test_search_sorting_and_paging(browser, tmp_path):
    rows = report(counts_posterior(), tmp_path).table("selection")
    with opened(browser, tmp_path / "report.html") as tab:
        table = tab.locator("#table-selection")
        assert column(table, "taxon") == list(rows["taxon"][:15])
        table.get_by_role("button", name="Next").click()
        assert column(table, "taxon") == list(rows["taxon"][15:30])

        table.get_by_role("searchbox").fill("family1 DOSE")
        assert sorted(column(table, "taxon")) == ["Genus1", "Genus5"]
        table.get_by_role("searchbox").fill("no such taxon")
        assert table.get_by_role("status").inner_text() == "No row matches"
        table.get_by_role("searchbox").fill("")

        for ascending in (True, False):
            table.get_by_role("button", name="Effect").click()
            shown = [float(cell.replace("−", "-")) for cell in column(table, "effect")]
            assert shown == pytest.approx(list(rows["effect"].sort_values(ascending=ascending)[:15]), rel=6e-3)
        table.get_by_role("button", name="Taxon").click()
        table.get_by_label("Selected only").check()
        assert column(table, "taxon") == sorted(rows.query("selected")["taxon"])


def test_downloads_inside_an_iframe(browser, tmp_path):
    page = report(counts_posterior(), tmp_path)
    frame = '<link rel="icon" href="data:,"><iframe src="report.html" width="1000" height="700"></iframe>'
    (tmp_path / "viewer.html").write_text(frame)
    with opened(browser, tmp_path / "viewer.html") as tab:
        inner = tab.frame_locator("iframe")
        for name in ("selection", "dropped"):
            table = inner.locator(f"#table-{name}")
            table.locator("tbody tr").first.wait_for()
            assert download(tab, table.get_by_text("Download TSV")) == (f"{name}.tsv", page.downloads[f"{name}.tsv"])
        name, svg = download(tab, inner.locator("#figure-effects button"))
        texts = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
        assert name == "effects.svg" and [text.text for text in texts] == page.figures["effects"]
        assert "@article{wadsworth2017," in download(tab, inner.get_by_text("Download references.bib"))[1]
        inner.get_by_text("Copy the paragraph").click()
        assert inner.locator("body").evaluate("() => getSelection().toString()").startswith("Associations of taxa")


def test_users_text_is_shown_as_typed_and_fits_a_phone(browser, tmp_path):
    report(hostile_posterior(), tmp_path, threshold=0)
    with opened(browser, tmp_path / "report.html") as tab:
        table = tab.locator("#table-selection")
        assert column(tab.locator("#table-dropped"), "name") == ["-<img src=x>"]
        column(table, "taxon")
        for taxon in HOSTILE_TAXA:
            table.get_by_role("searchbox").fill(taxon)
            assert {name.removesuffix(" †") for name in column(table, "taxon")} == {taxon}
        assert HOSTILE_LEVEL in table.inner_text()
        assert tab.locator("img, b").count() == 0
        tab.set_viewport_size({"width": 400, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 400
