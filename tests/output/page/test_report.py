"""The report, used in a browser as a reader would."""

import io
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import bayesfdr as bf
from bayesfdr.notes import Note, stored
from bayesfdr.output.figures.samples import pca
from bayesfdr.output.findings import Findings
from bayesfdr.output.page import payload, report

expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def shared(browse, paired):
    return browse(paired, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(shared):
    """The report of pairs with symbols, with nothing filtered."""
    shared.fill("#search", "")
    shared.evaluate("document.querySelector('#filters').reset()")
    expect(shared.locator("#count")).to_have_text("200 genes")
    shared.click("#best a")
    return shared


@pytest.fixture(scope="module")
def table(paired):
    table = bf.table(paired)
    return table.assign(name=table["gene_name"].where(table["gene_name"].fillna("") != "", table["gene"]))


def column(page, title):
    number = [text.strip() for text in page.locator("#table th").all_inner_texts()].index(title) + 1
    return page.locator(f"#table tbody td:nth-child({number})").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return Path(download.value.path()).read_text("utf-8")


def spot(page, plot, x, y):
    """Where the window shows this place of a plot."""
    page.locator(f"#{plot} .plot").scroll_into_view_if_needed()
    script = """([plot, x, y]) => {
        const { frame, el } = document.getElementById(plot).view, box = el.getBoundingClientRect();
        return [box.left + frame.x_scale.compute(x), box.top + frame.y_scale.compute(y)];
    }"""
    return page.evaluate(script, [plot, float(x), float(y)])


def drawn(page, plot, kind):
    """The points of each of a plot's glyphs of this kind."""
    script = """([plot, kind]) => document.getElementById(plot).view.model.renderers
        .filter(({ glyph }) => glyph.type === kind)
        .map(({ data_source: { data } }) => Array.from(data.x, (x, i) => [x, data.y[i]]))"""
    return [np.array(points, float).reshape(-1, 2) for points in page.evaluate(script, [plot, kind])]


def names_in(page, plot):
    """The names written in a plot, each with its point's x and its own centre as shares of the frame."""
    script = """plot => {
        const { renderers, x_range: across, y_range: up } = document.getElementById(plot).view.model;
        const { data } = renderers.find(({ glyph }) => glyph.type === "Text").data_source;
        const share = (value, { start, end }) => (value - start) / (end - start);
        return data.text.map((text, i) =>
            [text, [data.x[i] * data.across[i], share(data.across[i], across), share(data.up[i], up)]]);
    }"""
    return dict(page.evaluate(script, plot))


def walk(page):
    """Go by Tab from the top of a page to its end. Every control must be met, in order, and show its focus."""
    count = page.evaluate("""() => {
        const all = document.querySelectorAll("a,button,input,select,textarea,summary,.dt-column-order,tbody tr");
        const inert = ".disabled, #pairs tr, #set-table tr:not([data-set])";
        window.stops = [...all].filter((each) => each.checkVisibility() && !each.matches(inert));
        window.met = [];
        addEventListener("focusin", ({ target }) => {
            const { outlineStyle } = getComputedStyle(target);
            const { boxShadow } = getComputedStyle(target.firstElementChild ?? target);
            if (target.offsetWidth >= 5 && outlineStyle + boxShadow !== "nonenone") met.push(stops.indexOf(target));
        });
        stops[0].focus();
        return stops.length;
    }""")
    for _ in range(count + 2):  # a box that scrolls may be a stop too
        page.keyboard.press("Tab")
    assert [at for at in page.evaluate("met") if at > 0][: count - 1] == list(range(1, count))


def printed(page, paper):
    sheets = PdfReader(io.BytesIO(page.pdf(format=paper))).pages
    return unicodedata.normalize("NFKC", "\n".join(sheet.extract_text() for sheet in sheets))  # ligatures


def test_the_first_screen_has_the_answer_and_the_verdict_and_every_plot_is_drawn(page, table):
    assert page.inner_text("h1").startswith(f"{table['called'].sum()} genes differ between KO and WT at")
    assert page.inner_text("#verdict").startswith("All checks passed.")
    assert page.locator("#verdict").bounding_box()["y"] < 300
    assert page.locator("#best a").all_inner_texts() == list(table["name"][:8])
    assert all(page.locator("#table .meaning td").all_inner_texts()[:-1])
    coloured = """[...document.querySelectorAll("figure")].map(({ id, view }) => {
        const { canvas } = view.export("png");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return [id, data.some((red, i) => i % 4 === 0 && Math.abs(red - data[i + 2]) > 80)];
    })"""
    plots = [
        "volcano",
        "ma",
        "profile",
        "posterior",
        "heatmap",
        "pca",
        "noise",
        "p_values",
        "scores",
        "fdr_curve",
    ]
    assert dict(page.evaluate(coloured)) == dict.fromkeys(plots, True)


def test_numbers_are_rounded_once_and_sorted_as_numbers(page, table):
    page.select_option(".dt-length select", "200")
    for title, name in (("log₂ FC", "log2fc"), ("Raw log₂ FC", "log2fc_raw"), ("Level", "mean_log2")):
        assert column(page, title) == [f"{value:z.2f}" for value in table[name]]
    assert list(map(float, column(page, "q-value"))) == [float(f"{q:.2g}") for q in table["q_value"]]
    page.select_option(".dt-length select", "15")
    for expected in (
        table.sort_values("log2fc_raw"),
        table.sort_values("log2fc_raw", ascending=False),
        table,
    ):
        page.locator("#table th", has_text="Raw").click()
        expect(page.locator("#table tbody td:first-child")).to_have_text(list(expected["name"][:15]))


def test_the_called_genes_that_fell_twofold_are_counted_copied_and_downloaded(page, table):
    page.select_option("[name=call]", "called")
    page.select_option("[name=direction]", "higher in WT")
    expect(page.locator("#estimate")).to_be_hidden()
    page.fill("[name=fold]", "4")
    wanted = table[table["called"] & (table["log2fc"] <= -2)].reset_index(drop=True)
    assert 2 < len(wanted) < (table["called"] & (table["log2fc"] < 0)).sum()
    expect(page.locator("#count")).to_have_text(f"{len(wanted)} of 200 genes match")
    expect(page.locator("#estimate")).to_contain_text("--min-lfc 2")

    text = downloaded(page)
    saved = pd.read_csv(io.StringIO(text), sep="\t")
    exact = ["gene", "log2fc", "log2fc_low", "q_value", "called", "status"]
    pd.testing.assert_frame_equal(saved[exact], wanted[exact], check_exact=True, check_dtype=False)
    assert {"MARCH1", "'=cmd|x"} <= set(saved["gene_name"])
    for button, expected in (("#copy", text), ("#copy-names", "\n".join(wanted["name"]).replace("=", "'="))):
        page.click(button)
        expect(page.locator("#copied")).to_have_text(f"Copied {len(wanted)} genes.")
        assert page.evaluate("navigator.clipboard.readText()") == expected
    page.wait_for_function("() => volcano.view.model.renderers[3].data_source.get_length() === 0")
    bright = np.vstack(drawn(page, "volcano", "Scatter")[1:4])
    assert 0.8 * len(wanted) < len(bright) <= len(wanted)
    assert set(bright[:, 0]) <= set(wanted["log2fc_raw"])


@pytest.mark.parametrize(
    ("query", "names", "missing"),
    [
        ("sym19", ["Sym19", *(f"Sym{i}" for i in range(190, 200))], None),
        ("sym19, MARCH1\nnothing\tSYM7", ["Sym19", "MARCH1", "Sym7"], "nothing"),
        ("ENSG00000000007 ENSG00000000008.99", ["Sym7", "Sym8"], None),
        ("ENSG00000000002.77", ["ENSG00000000002.3"], None),
        ("AL627309.1; Sym5", ["AL627309.1", "Sym5"], None),
        ("zinc fing", ["MARCH1", "Sym50", "Sym100", "Sym150"], None),
    ],
)
def test_search_takes_pieces_lists_symbols_and_versions(page, query, names, missing):
    page.fill("#search", query)
    assert sorted(column(page, "Gene")) == sorted(names)
    assert page.text_content("#not-found") == (f"Not found (1): {missing}." if missing else "")


def test_search_says_when_a_filter_hides_a_match(page):
    page.select_option("[name=call]", "called")
    page.fill("#search", "MARCH1 Sym120")
    expect(page.locator("#hidden-matches")).to_contain_text("hide 1 gene that your search found: Sym120.")
    page.click("text=Clear the filters")
    expect(page.locator("#count")).to_have_text("2 of 200 genes match")


def test_a_point_names_its_gene_and_a_click_shows_its_pairs_and_its_row(page, table, study):
    gene = table.iloc[19]
    at = spot(page, "volcano", gene["log2fc_raw"], gene["log_odds"])
    page.mouse.move(*at)
    expect(page.locator("#tip")).to_contain_text(f"{gene['name']}\nlog₂ FC {gene['log2fc']:.2f}")
    page.mouse.click(*at)
    expect(page.locator("#gene h3")).to_have_text(gene["name"])
    expect(page.locator("#table tr.chosen td").first).to_have_text(gene["name"])
    expect(page.locator("#gene-result")).to_contain_text(
        f"interval {gene['log2fc_low']:.2f} to {gene['log2fc_high']:.2f}"
    )
    np.testing.assert_array_equal(
        drawn(page, "ma", "Scatter")[-1], [gene[["mean_log2", "log2fc_raw"]].astype(float)]
    )

    values = study[0].loc[gene["gene"]].iloc[:12].to_numpy(float).reshape(4, 3)[:, :2]
    page.wait_for_function(
        "low => Math.abs(posterior.view.model.renderers[1].data_source.data.x[0] - low) < 0.002",
        arg=gene["log2fc_low"],
    )
    page.wait_for_function(
        "y => Math.abs(profile.view.model.renderers[1].data_source.data.y[0] - y) < 0.006", arg=values[0, 0]
    )
    np.testing.assert_allclose(
        drawn(page, "profile", "Line")[0][:, 1].reshape(4, 3)[:, :2], values, atol=0.0051
    )
    assert page.locator("#profile .plot > .bk-Figure").count() == 1

    page.locator("#table tbody tr").nth(2).click()
    expect(page.locator("#gene h3")).to_have_text(table["name"][17])
    page.mouse.click(*spot(page, "heatmap", 0, 0))
    expect(page.locator("#gene h3")).to_have_text(table.query("log2fc > 0")["name"].iloc[0])


def test_the_keyboard_reaches_everything_and_no_row_keeps_it(page, table):
    page.locator("#table tbody tr").nth(1).click()
    top = page.evaluate("scrollY")
    page.keyboard.press("PageDown")
    page.wait_for_function("top => scrollY > top", arg=top)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#gene h3")).to_have_text(table["name"][2])
    page.locator("#quality tbody tr").nth(5).press("Enter")
    expect(page.locator("#quality tbody tr").nth(5)).to_have_class("chosen")
    for order in ("ascending", "descending", None):
        page.locator("#table th .dt-column-order").first.press("Enter")
        page.wait_for_function("order => document.querySelector('#table th').ariaSort === order", arg=order)
    walk(page)


@pytest.mark.parametrize("typed", ["-4", "0.25"])
def test_a_fall_can_be_typed_either_way_and_a_useless_size_is_said_to_be_so(page, table, typed):
    page.fill("[name=fold]", typed)
    expect(page.locator("#count")).to_have_text(f"{(table['log2fc'] <= -2).sum()} of 200 genes match")
    expect(page.locator("#estimate")).to_contain_text("fall of at least 4-fold (higher in WT)")
    page.fill("[name=fold]", "0")
    expect(page.locator("#estimate")).to_contain_text("not used")
    page.evaluate("dispatchEvent(new Event('beforeprint')); dispatchEvent(new Event('afterprint'))")
    assert "match" not in page.text_content("#printed")


def test_the_panel_and_the_volcano_follow_a_search(page):
    page.fill("#search", "ym150")
    expect(page.locator("#gene h3")).to_have_text("Sym150")
    page.wait_for_timeout(300)  # the plots wait for the typing to stop
    assert list(names_in(page, "volcano")) == ["Sym150"]
    page.fill("#search", "nothing")
    expect(page.locator("#gene h3")).to_have_text("No gene matches")
    expect(page.locator("#gene-plots")).to_be_hidden()


def test_names_keep_their_side_and_stay_in_the_frame(page, table):
    page.wait_for_timeout(300)
    whole = names_in(page, "volcano")
    assert set(whole) == set(table["name"][:8])
    first = table.iloc[0]
    page.mouse.move(*spot(page, "volcano", first["log2fc_raw"] - 0.1, first["log_odds"] + 0.1))
    page.mouse.down()
    page.mouse.move(*spot(page, "volcano", first["log2fc_raw"] + 0.5, first["log_odds"] / 2), steps=4)
    page.mouse.up()
    expect(page.get_by_text("Zoom out")).to_be_visible()
    zoomed = names_in(page, "volcano")
    page.click("text=Zoom out")
    assert {first["name"]} <= set(zoomed) < set(whole)
    for side, across, up in [*whole.values(), *zoomed.values()]:
        assert min(side, across, 1 - across, up, 1 - up) > 0


def test_the_methods_are_copied_with_their_references(page):
    page.click("#copy-methods")
    expect(page.locator("#methods-copied")).to_have_text("Copied.")
    text = page.evaluate("navigator.clipboard.readText()")
    assert text.startswith(page.inner_text("#paragraph"))
    assert "Bayesian Analysis 5" in text


def test_a_drag_zooms_and_a_button_undoes_it(page):
    width = "ma.view.model.x_range.end - ma.view.model.x_range.start"
    whole = page.evaluate(width)
    page.mouse.move(*spot(page, "ma", 7, -1))
    page.mouse.down()
    page.mouse.move(*spot(page, "ma", 9, 1), steps=4)
    page.mouse.up()
    expect(page.get_by_text("Zoom out")).to_be_visible()
    assert page.evaluate(width) == pytest.approx(2, abs=0.2)
    page.click("text=Zoom out")
    assert page.evaluate(width) == whole


def test_samples_are_named_and_coloured_by_any_column(page, paired):
    page.select_option("#colour", label="<i>sex $$x$$")
    expect(page.locator("#pca .legend > *")).to_have_text(["<i>sex $$x$$", "●F", "▲M"])
    names = pca(paired["experiment"].to_dataset()).names
    at = spot(page, "pca", names.x[3], names.y[3])
    page.mouse.move(*at)
    expect(page.locator("#tip")).to_contain_text(f"{names.texts[3]}\ncondition: KO\npatient: q")
    page.mouse.click(*at)
    expect(page.locator("#quality .chosen td").first).to_have_text(names.texts[3])


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_print_has_every_column_and_says_what_it_leaves_out(page, table, paper):
    calls = table["called"].sum()
    text = printed(page, paper)
    assert f"partial: the first {calls} of 200 genes, with all the {calls} called" in text
    lines = [line.split() for line in text.splitlines()]
    for row in table[:calls].itertuples():
        cells = next(line for line in lines if line[:1] == [row.name] and "called" in line)
        assert float(cells[1]) == float(f"{row.q_value:.2g}")
        assert cells[-1] == row.description.split()[-1]
    assert "largest R-hat" in text
    assert page.locator("canvas.paper").count() == 10
    page.select_option("[name=call]", "called")
    assert f"complete: {calls} genes that match (Call: called)" in printed(page, paper)
    assert len(column(page, "Gene")) == 15


def test_on_a_laptop_the_result_of_a_gene_shows_without_scrolling(browse, paired):
    page = browse(paired, viewport={"width": 1250, "height": 800})
    cell = page.locator("#table th", has_text="Result").bounding_box()
    frame = page.locator(".dt-layout-table").bounding_box()
    assert cell["x"] + cell["width"] <= frame["x"] + frame["width"]


def test_on_a_phone_a_gene_stays_beside_its_q_value(browse, paired, table):
    page = browse(paired, **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    name, q = (page.locator("#table tbody td").nth(i) for i in (0, 1))
    assert q.bounding_box()["x"] + q.bounding_box()["width"] < 360
    page.evaluate("document.querySelector('.dt-layout-table').scrollLeft = 500")
    assert 0 <= name.bounding_box()["x"] < 20
    page.touchscreen.tap(*spot(page, "volcano", table["log2fc_raw"][2], table["log_odds"][2]))
    expect(page.locator("#gene h3")).to_have_text(table["name"][2])


def test_users_text_stays_text_and_a_caution_says_what_to_do(browse, result):
    troubled = result.copy(deep=True)
    troubled["experiment"] = (
        troubled["experiment"].to_dataset().rename(annotation_status="annotation_=<img src=x>")
    )
    troubled["significance"].attrs["fdp_bound"] = 0.6
    note = Note.of("worded caution", ["s2"], text="Check <img src=x>.")
    troubled["experiment"]["noise_level"].values[:] = [2, 2, 2, 2, 2, 2, 4.68, 2]
    long = ";".join(f"P{i:05}" for i in range(100))
    for name in ("input_gene", "annotation_=<img src=x>"):
        troubled["experiment"][name].values[50] = f"{long};{name[:5]}"
    troubled["experiment"].attrs = result["experiment"].attrs | stored([note])
    page = browse(troubled)
    assert "between 処理 and _<b>$\\x$ at" in page.inner_text("h1")
    verdict = page.inner_text("#verdict")
    assert verdict.startswith("3 checks need your attention")
    assert "Check <img src=x" in verdict
    assert "confirm it in other samples" in verdict
    assert "so not tested: SYM42." in page.inner_text("#genes")
    assert "s6 (2.3 times)" in verdict
    marked = [row.split("\t") for row in page.locator("#quality .suspect").all_inner_texts()]
    assert [(row[0], row[3]) for row in marked] == [("s2", "1.0"), ("s6", "2.3")]
    assert set(names_in(page, "noise")) == {"s2 (1.0)", "s6 (2.3)"}
    assert len(drawn(page, "pca", "Scatter")[-2]) == 2

    page.fill("#search", "P00099;annot")
    assert column(page, "Gene") == ["SYM50"]
    page.evaluate("location.hash = 'gene=twice&row=6'")
    expect(page.locator("#gene h3")).to_have_text("SYM5")

    page.fill("#search", "<IMG")
    page.click("#table tbody tr")
    expect(page.locator("#gene-about")).to_contain_text("</script><img src=x onerror=alert(1)>")
    assert page.locator("img, main b > b").count() == 0
    page.fill("#search", "")
    saved = pd.read_csv(io.StringIO(downloaded(page)), sep="\t", dtype=str, keep_default_na=False)
    assert column(page, "=<img src=x>")[0] == saved["'=<img src=x>"][0] == "mine"
    assert list(saved["gene"]) == list(bf.table(troubled)["gene"].replace("=1+1", "'=1+1"))
    assert f"{long};annot" in set(saved["'=<img src=x>"])

    page.select_option("[name=status]", "seen in every 処理 sample and no _<b>$\\x$ sample (1)")
    expect(page.locator("#gene-result")).to_contain_text("Not tested: seen in every")
    page.select_option("[name=status]", "any")
    page.locator("#table th", has_text="q-value").dblclick()
    assert all(column(page, "q-value"))


def test_with_200_samples_and_no_calls_the_page_says_what_could_have_been_found(
    browse, result_for, monkeypatch
):
    names = [f"s{j:03}" for j in range(200)]
    matrix = pd.DataFrame(np.random.default_rng(0).normal(8, 0.5, (120, 200)), columns=names).rename(
        index="g{}".format
    )
    sheet = pd.DataFrame({"sample": names, "condition": ["A", "B"] * 100, "age": range(200)})
    data = bf.experiment(matrix, sheet, control="A", treatment="B", values="log2", normalize="none")
    monkeypatch.setattr(report, "DATA_BYTES", 0)
    monkeypatch.setattr(report, "FEWEST_PROFILES", 10)
    page = browse(result_for(data, fdr=0.001))
    assert page.inner_text("h1").startswith("No gene is found to differ")
    assert "-fold would be found in most genes" in page.inner_text(".answer")
    assert page.locator("#quality tbody tr").count() == sum(map(len, drawn(page, "pca", "Scatter"))) == 200
    page.select_option("#colour", label="age")
    expect(page.locator("#pca .legend span").first).to_contain_text("0 to 39")
    page.locator("#table tbody tr").nth(12).click()
    expect(page.locator("#gene-result")).to_contain_text("The rest are in normalized.tsv")


def test_a_joint_test_is_filtered_and_drawn_by_its_span(browse, joint):
    page, table = browse(joint), bf.table(joint)
    assert "differ among the levels of condition" in page.inner_text("h1")
    for name in joint["experiment"]["coefficient"].values:
        assert column(page, f"log₂ FC: {name}".replace("=", " ")) == [
            f"{value:z.2f}" for value in table[f"log2fc[{name}]"][:15]
        ]
    assert page.locator("[name=direction]").count() == 0
    walk(page)
    assert len(drawn(page, "posterior", "Scatter")[1]) == 2
    assert set(drawn(page, "volcano", "Scatter")[2][:, 0]) <= set(table["log2fc_span"])
    page.fill("[name=fold]", "16")
    large = (table["log2fc_span"] >= 4).sum()
    assert large > (table.filter(like="log2fc[").abs().max(axis=1) >= 4).sum()
    expect(page.locator("#count")).to_have_text(f"{large} of 200 genes match")


def test_a_slope_is_per_unit_is_filtered_over_its_range_and_is_drawn(browse, slope, study):
    page, table = browse(slope), bf.table(slope)
    walk(page)
    assert column(page, "log₂ FC per unit")[0] == f"{table['log2fc'][0]:.3f}"
    page.fill("[name=fold]", "8")
    large = (table["log2fc"].abs() * (71 - 23) >= 3).sum()
    assert large > 5
    expect(page.locator("#count")).to_have_text(f"{large} of 200 genes match")
    expect(page.locator("#estimate")).to_contain_text("--min-lfc 0.0625")
    page.fill("[name=fold]", "")
    x, y = drawn(page, "profile", "Line")[-1].T
    mean = study[0].loc[table["gene"][0]].iloc[:12].mean()
    np.testing.assert_allclose(y, mean + table["log2fc"][0] * (x - x.mean()), atol=0.005)


def test_proteins_seen_in_one_group_are_counted_and_listed_with_their_samples(browse, proteins):
    page, table = browse(proteins), bf.table(proteins)
    text = page.inner_text("body").lower().replace("genomewide", "")
    walk(page)
    assert "gene" not in text
    assert "bound" not in text
    lacking = table[table["flag"] == "no value in treatment"]
    assert f"{lacking['called'].sum()} has no value at all in KO" in page.inner_text(".answer")
    page.select_option("[name=status]", f"no value in KO ({len(lacking)})")
    assert "called; no value in KO" in column(page, "Result")
    assert column(page, "Values in WT") == list(map(str, lacking["n_control"][:15]))
    assert page.locator("#table td.flagged").count() == len(column(page, "Result"))
    page.fill("#search", "P0")
    expect(page.locator("#gene-result")).to_contain_text("Samples with a value: 4 of 4 in WT; 0 of 4 in KO.")
    assert sum(np.isnan(curves[:, 0]).sum() for curves in drawn(page, "missingness", "Line")) == 8


def test_a_named_effect_is_filtered_on_its_own_scale_and_compared_groups_count_their_values(
    browse, study, result_for
):
    matrix = study[0].copy()
    matrix.loc[matrix.index[0], ["s00", "s02", "s05"]] = np.nan
    result = result_for(bf.experiment(matrix, study[1], contrast="KO - WT", values="log2", normalize="none"))
    result.attrs["effect"] = "the log2 ratio of the sds"
    page = browse(result)
    page.fill("[name=fold]", "3")
    expect(page.locator("#count")).to_have_text(
        f"{(bf.table(result)['log2fc'].abs() >= 3).sum()} of 200 genes match"
    )
    text = (page.inner_text("header") + page.inner_text("#genes")).lower()
    assert [word for word in ("higher in", "fold", "log₂ fc", "a rise") if word in text] == []
    page.fill("[name=fold]", "")
    page.fill("#search", "MARCH1")
    assert column(page, "Values in WT") + column(page, "Values in KO") == ["3", "4"]


def test_a_result_of_format_1_gives_a_whole_report(browse):
    page = browse(bf.load(Path(__file__).parents[1] / "format1"))
    assert page.inner_text("h1").startswith("13 genes differ between KO and WT")
    assert "Higher in KO: 6. Higher in WT: 7." in page.inner_text(".answer")
    assert "Seen only in KO (1)" in page.inner_text("#genes")
    assert page.evaluate("[...document.querySelectorAll('figure')].filter(({ view }) => view).length") == 11
    assert page.locator("#quality tbody tr").count() == 8
    page.select_option("[name=call]", "called")
    expect(page.locator("#count")).to_have_text("13 of 48 genes match")


def test_several_contrasts_show_their_overlap(browse, designed):
    results = {
        name: designed(contrast=text) for name, text in (("<b>KO", "KO - WT"), ("drug #2", "drug - WT"))
    }
    a, b = (bf.table(result).set_index("gene").sort_index() for result in results.values())
    both = a["called"] & b["called"]
    page = browse(results, lambda results, path: bf.overlap_report(results, path, linked=True))
    some = (a["called"] | b["called"]).sum()
    assert (
        page.inner_text("h1")
        == f"{some} genes are called in at least one of 2 contrasts, and {both.sum()} in both"
    )
    opposite = (both & (a["log2fc"] * b["log2fc"] < 0)).sum()
    assert page.locator("#pairs td").all_inner_texts() == [
        "<b>KO and drug #2",
        str(both.sum()),
        str(opposite),
    ]
    assert (
        page.locator("#contrasts").get_by_role("link", name="drug #2").get_attribute("href")
        == "./drug%20%232/report.html"
    )

    page.click("[data-members='10']")
    saved = pd.read_csv(io.StringIO(downloaded(page)), sep="\t", index_col="gene").sort_index()
    assert list(saved.index) == list(a.index[a["called"] & ~b["called"]])
    np.testing.assert_allclose(saved["log2fc[drug #2]"], b["log2fc"][saved.index])
    gene = saved.iloc[0]
    page.mouse.move(*spot(page, "scatter", gene["log2fc[<b>KO]"], gene["log2fc[drug #2]"]))
    expect(page.locator("#tip")).to_contain_text("MARCH1\n<b>KO: log₂ FC")


def test_the_overlap_gives_a_caution_once_with_the_contrasts_that_have_it(paired, tmp_path):
    troubled = paired.copy(deep=True)
    troubled["sample_stats"].attrs["max_rhat"] = 1.2
    bf.overlap_report({"a": troubled, "b": paired, "c": troubled}, tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text("utf-8")
    assert text.count("may not have settled") == text.count("<b>a, c.</b> The fit may not") == 1


def test_the_overlap_leads_to_a_gene_in_its_report_and_back_with_its_flag(browse, proteins):
    def write(results, path):
        bf.overlap_report(results, path, linked=True)
        bf.report(proteins, path.parent / "a b" / "report.html", linked=True)

    page = browse({"a b": proteins, "c": proteins}, write)
    walk(page)
    page.select_option("[name='in c']", "called, with no value in one group")
    page.fill("#search", "P0")
    expect(page.locator("#gene li").first).to_contain_text("no value in KO, so the size is a guess")
    assert page.locator("#table td.flagged").count() == 2
    assert list(pd.read_csv(io.StringIO(downloaded(page)), sep="\t")["flag[c]"]) == ["no value in KO"]

    page.select_option("[name='in c']", "not called")
    page.fill("#search", "P123")
    expect(page.locator("#gene h3")).to_have_text("P123")
    page.click("#gene a")
    expect(page.locator("#gene-link")).to_have_attribute("href", "../report.html#gene=P123")
    expect(page.locator("#table .chosen td").first).to_have_text("P123")
    page.go_back()
    expect(page.locator("#count")).to_have_text("1 of 300 proteins match")
    expect(page.locator("[name='in c']")).to_have_value("not")
    expect(page.locator("#gene h3")).to_have_text("P123")


def test_an_annotation_too_long_for_the_page_shows_its_cuts_and_an_id_has_none(paired, monkeypatch):
    monkeypatch.setattr(payload, "COLUMN_LETTERS", 200 * 7)
    found = Findings(paired)
    columns = dict(payload.gene_table(found, bf.table(paired), found.order, [], [])["columns"])
    assert set(columns["description"]) == {"unknown", "zinc f…"}
    assert list(columns["gene"]) == list(bf.table(paired)["gene"])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_gene_without_an_effect_or_a_call_still_gets_a_report(result, result_for, tmp_path):
    lone = result_for(result["experiment"].to_dataset().isel(gene=[100]), fdr=0.001).drop_nodes("effects")
    bf.report(lone, tmp_path / "report.html")
    assert "No gene is found to differ" in (tmp_path / "report.html").read_text("utf-8")


def test_writing_the_page_imports_no_plotting_library(tmp_path):
    script = "import sys, bayesfdr as bf; bf.report(bf.load(sys.argv[1]), sys.argv[2]); print(*sys.modules)"
    command = [sys.executable, "-c", script, Path(__file__).parents[1] / "format1", tmp_path / "report.html"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "jinja2" in imported
    assert not imported & {"matplotlib", "bokeh", "itables", "xlsxwriter", "scipy.stats"}
