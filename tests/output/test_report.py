import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import bayesfdr as bf


@pytest.fixture(scope="module")
def opened(result, tmp_path_factory):
    """The report in a headless browser, and every request, error and dialog that it caused."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    path = tmp_path_factory.mktemp("report") / "report.html"
    bf.report(result, path)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=browser) as chromium:
        page, events = chromium.new_page(offline=True), []
        for kind in ("pageerror", "console", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: request.url.startswith("http") and events.append(request))
        page.goto(path.as_uri())
        yield page, events


@pytest.fixture
def page(opened):
    page, events = opened
    page.reload()
    expect(page.locator("#count")).to_have_text("1–25 of 300")
    yield page
    assert events == []


def column(page, number):
    return page.locator(f"tbody td:nth-child({number})").all_text_contents()


def test_the_answer_comes_first_and_every_plot_is_drawn(page, result):
    calls = int(result["significance"]["called"].sum())
    assert page.inner_text("h1").startswith(f"{calls} genes differ between 処理 and _<b>$\\x$ at")
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 6
    assert "so not tested: SYM42." in page.inner_text("#genes")
    assert "known (sd = 0.5)" in page.inner_text("#methods")
    page.check("#called")
    expect(page.locator("#count")).to_have_text(f"1–25 of {calls}")


def test_the_table_pages_and_sorts_by_number_with_blanks_last(page, result):
    table = bf.table(result)
    assert column(page, 1) == list(table["gene"][:25])
    page.click("#next")
    assert column(page, 1) == list(table["gene"][25:50])
    for ascending in (True, False):
        page.get_by_role("button", name="Raw log₂ FC").click()
        expected = table.sort_values("log2fc_raw", ascending=ascending)["log2fc_raw"][:25]
        assert [float(text) for text in column(page, 7)] == pytest.approx(list(expected), abs=0.006)


def test_search_finds_ids_and_annotations_and_markup_stays_text(page):
    page.fill("#search", "<IMG")
    assert column(page, 1) == ["</script><img src=x onerror=alert(1)>"]
    page.fill("#search", " sym41 ")
    assert page.locator("tbody td").all_text_contents() == ["g41", "SYM41", "mine", *[""] * 7, "all missing"]
    page.fill("#search", "nothing")
    expect(page.locator("#count")).to_have_text("No gene matches")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_gene_without_an_effect_or_a_call_still_gets_a_report(result, result_for, tmp_path):
    lone = result_for(result["experiment"].to_dataset().isel(gene=[100]), fdr=0.001).drop_nodes("effects")
    bf.report(lone, tmp_path / "report.html")
    assert "No gene is found to differ" in (tmp_path / "report.html").read_text("utf-8")
