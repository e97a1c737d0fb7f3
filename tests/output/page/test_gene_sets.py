"""Gene sets in the pages."""

from functools import partial

from playwright.sync_api import expect

import bayesfdr as bf
from tests.output.page.test_report import PHONE, drawn, printed, walk


def symbols(*bounds):
    return [f"Sym{i}" for i in range(*bounds)]


RISES, TWIN = "<b>rises</b>", "twin%WikiPathways_20201010%WP1%Homo sapiens"
SETS = {RISES: symbols(20, 30), TWIN: symbols(18, 28), "falls": symbols(5, 11)}
SETS |= {f"still {k}": symbols(k, k + 8) for k in range(80, 190, 8)}


def test_choosing_a_set_shows_its_scores_and_keeps_its_genes(browse, paired):
    page = browse(paired, partial(bf.report, gene_sets=SETS))
    names = page.locator("#set-table tbody td:first-child").all_text_contents()
    assert names.index("twin (WP1)") == names.index(RISES) + 1
    assert page.locator("#set-table .follower td:first-child").all_text_contents() == ["twin (WP1)"]
    walk(page)

    page.locator("#set-table tr", has_text="falls").press("Enter")
    expect(page.locator("#count")).to_have_text("6 of 200 genes match")
    assert sorted(page.locator("#table tbody td:first-child").all_text_contents()) == sorted(SETS["falls"])
    expect(page.locator("#set h3")).to_have_text("falls")
    page.wait_for_function("() => location.hash.includes('set=falls')")
    page.wait_for_timeout(500)
    control, treated = drawn(page, "set-scores", "Scatter")[1:3]
    assert len(control) == 4
    assert control[:, 1].min() > treated[:, 1].max()
    assert sum(map(len, drawn(page, "volcano", "Scatter")[1:-1])) == 6
    assert "Set: falls" in printed(page, "A4")

    page.click("#set-filter")
    expect(page.locator("#count")).to_have_text("200 genes")
    page.click("#more-sets")
    expect(page.locator("#set-count")).to_have_text("Showing 17 of 17 sets.")
    page.fill("#set-search", "STILL 1")
    expect(page.locator("#set-table tbody tr")).to_have_count(11)


def test_the_overlap_page_has_sets_by_contrasts(browse, paired, designed):
    results = {"KO": paired, "drug": designed(control="WT", treatment="drug", block="patient")}
    page = browse(results, partial(bf.overlap_report, linked=True, gene_sets=SETS), **PHONE)
    falls = bf.enrichment(paired, SETS).set_index("set").loc["falls"]
    cells = page.locator("#set-table tr", has_text="falls").locator("td")
    assert cells.nth(1).inner_text().split() == [
        "▼",
        f"{falls['log2fc']:.2f}",
        "q",
        f"{falls['q_value']:.2g}",
    ]
    assert cells.nth(1).locator("a").get_attribute("href") == "./KO/report.html#set=falls"
    assert not cells.nth(2).get_attribute("class")
    walk(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_print_has_every_called_set(browse, paired):
    many = {f"rises {k}": symbols(20, 29) + [f"Sym{k}"] for k in range(100, 120)}
    page = browse(paired, partial(bf.report, gene_sets=many))
    assert bf.enrichment(paired, many)["called"].all()
    assert "Showing 20 of 20 sets." in printed(page, "A4")
    expect(page.locator("#set-count")).to_have_text("Showing 12 of 20 sets.")
