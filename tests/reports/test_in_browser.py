"""The pages in headless Chromium. The `visit` fixture checks each for requests, errors and width."""

from hes.views.refinement_page import write_refinement_page
from tests.conftest import KNOWLEDGE

ODD = "<img src=x onerror=console.log(1)></title></style><script>console.log(2)</script>&lt;'{{ 7 }}" + "w" * 80


def shown_ids(page):
    return page.locator("tbody tr:visible td.id").all_inner_texts()


def test_the_index_sorts_filters_and_leads_to_the_pages(cli, ward, tmp_path, visit):
    cli("report", *ward, "-o", tmp_path / "out")
    page = visit(tmp_path / "out" / "index.html")
    page.get_by_role("button", name="Patient ID").click()
    assert shown_ids(page) == ["007", "P-1", "P-2", "P-9", "P-10"]
    page.get_by_role("button", name="Patient ID").click()
    assert shown_ids(page) == ["P-10", "P-9", "P-2", "P-1", "007"]
    page.get_by_role("button", name="Verdict").click()
    assert shown_ids(page) == ["P-9", "P-1", "P-10", "007", "P-2"]
    page.get_by_role("combobox").select_option("concluded")
    assert shown_ids(page) == ["007", "P-2"]
    page.get_by_role("searchbox").fill("MEASLES")
    assert (shown_ids(page), page.locator("output").inner_text()) == (["007"], "1 of 5 shown")
    page.get_by_role("link", name="Case 1").click()
    assert page.locator("h1").inner_text() == "Case 1: 007"


def test_each_verdict_is_told_in_words_and_each_bar_has_its_votes_length(cli, ward, tmp_path, visit):
    cli("report", *ward, "-o", tmp_path / "out", "--similar", ward[1])
    for number, verdict in [(1, "concluded"), (2, "unsettled"), (5, "undecided"), (3, "disputed")]:
        page = visit(tmp_path / "out" / f"case-{number}.html")
        assert verdict in page.locator(".verdict h2").inner_text().lower()
    widths = [bar.bounding_box()["width"] for bar in page.locator(".bar").all()]
    assert [round(width / widths[0], 1) for width in widths] == [1, 0.8, 0.4, 0.2]


def test_the_pointer_of_an_estimate_stands_in_its_shape(cli, tmp_path, visit):
    base, case = KNOWLEDGE.parent / "examples" / "greenhouse.rules", "temperature,humidity,soil_moisture\n23,50,\n"
    cli("report", base, "-", "--case", 1, "-o", tmp_path / "page.html", input=case)
    page = visit(tmp_path / "page.html")
    shape, pointer = (page.locator(f".estimate .{part}").first.bounding_box() for part in ("known", "mark"))
    assert abs(shape["x"] + shape["width"] / 2 - pointer["x"] - pointer["width"] / 2) < 1
    assert page.locator(".estimate .interval").count() == 1


def test_a_page_with_several_outputs_prints_without_overflow(cli, tmp_path, visit):
    folder = KNOWLEDGE / "machine"
    cli("report", folder / "machine.rules", folder / "cases.csv", "--case", 4, "-o", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator(".verdict").count() == 4
    page.set_viewport_size({"width": 670, "height": 1000})  # A4, less its margins.
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 670
    assert page.get_by_text("Signature").is_visible()


def test_users_text_stays_text(cli, tmp_path, visit):
    (tmp_path / "odd.rules").write_text(
        f'TITLE "{ODD}" INPUT "x{ODD}": number "{ODD}" "{ODD}" = rising(0, 2) CONCEPT "c{ODD}" "{ODD}" '
        f'OUTPUT "y{ODD}": "{ODD}", b ADVICE "{ODD}" "{ODD}" RULE "r{ODD}": IF "x{ODD}" IS "{ODD}" THEN "c{ODD}" '
        f'RULE "s{ODD}": IF "c{ODD}" THEN "y{ODD}" IS "{ODD}" BECAUSE "{ODD}"'
    )
    (tmp_path / "cases.csv").write_text(f"id,x{ODD}\n../{ODD},1\n")
    cli("report", tmp_path / "odd.rules", tmp_path / "cases.csv", "-o", tmp_path / "out")
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["case-1.html", "index.html"]
    for name, scripts in [("case-1.html", 0), ("index.html", 1)]:
        page = visit(tmp_path / "out" / name)
        assert (page.locator("img").count(), page.locator("script").count()) == (0, scripts)
        assert page.title().endswith(ODD)
        assert f"../{ODD}" in page.locator("body").inner_text()


def test_the_refinement_page_fits_a_phone(refinement, tmp_path, visit):
    write_refinement_page(refinement, tmp_path / "page.html")
    assert visit(tmp_path / "page.html").locator("svg.plot:visible").count() == 3
