"""The editor, the rule builder, terms, a case's page and the history, used in a browser."""

import re

import pytest
from playwright.sync_api import expect

from hes import api
from hes.files import Upload
from hes.web.workbench import ROUTERS

CLINIC = """\
# The clinic's own rules 🩺
INPUT age: number 0 .. 110 "years"
  # From the guideline.
  old = rising(50, 70)  # Not too steep.
INPUT smoker: yes/no
INPUT pain: none, mild, severe
  LABEL severe "<b>severe</b>"
OUTPUT risk: low, high

# The first thought.
RULE aged:   IF age IS old   THEN risk IS high WITH 0.6
DEFAULT risk IS low WITH 0.5
"""
CASES = "id,age,smoker,pain,risk\np1,30,no,none,low\np2,40,yes,severe,high\np3,62,no,mild,high\np4,80,no,none,high\n"


@pytest.fixture
def clinic(folder, service):
    (path := folder / "clinic.rules").write_text(CLINIC, "utf-8")
    service.app.state.workbench.open("clinic").tables.add(Upload("cases.csv", CASES.encode()))
    return path


def turn_to(page, tab):
    page.get_by_role("tab", name=tab).click()


def open_text(author, line=12):
    page = author.open(f"clinic/rules#line-{line}")
    expect(page.locator("#saved")).to_have_text("Saved")
    page.keyboard.press("End")
    return page


def saved(page, path):
    expect(page.locator("#saved")).to_have_text("Saved")
    return path.read_text("utf-8")


def test_typing_is_saved_and_shows_errors_completions_and_effects(author, clinic):
    page = open_text(author, 11)
    effects = page.locator("#effects")
    expect(effects).to_contain_text("Right in 2 of 4 cases")
    expect(page.locator(".cm-line .comment").first).to_have_text("# The clinic's own rules 🩺")
    expect(page.locator(".cm-line .enumMember").first).to_have_text("old")
    page.keyboard.type("\nRULE smoke: IF smokr THEN risk IS high")
    expect(page.locator("#problems")).to_contain_text("Did you mean smoker?")
    expect(page.locator(".problem.error")).to_have_text("smokr")
    expect(effects).to_have_class("outdated")
    assert "smokr" in saved(page, clinic)
    author.check_access()
    for _ in range(len("kr THEN risk IS high")):
        page.keyboard.press("Backspace")
    page.keyboard.press("Control+Space")
    page.get_by_role("option", name="smoker").click()
    page.keyboard.type(" THEN risk IS high ")
    expect(effects).to_contain_text("Right in 3 of 4 cases")
    expect(page.locator("#last-edit")).to_contain_text("it fixes 1 and breaks 0")
    expect(page.locator("#last-edit").get_by_role("link")).to_have_text("Case 2")
    expect(page.locator("#records tr", has_text="smoke").get_by_role("cell")).to_have_text(
        ["smoke", "1", "100%", "1", "0"]
    )
    author.check_access()


def test_a_rule_is_built_from_lists_and_undone(author, clinic):
    page = author.open("clinic/rules")
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_label("Finding").select_option("pain")
    page.get_by_label("What must be so").select_option(label="is one of …")
    page.get_by_label("mild").check()
    page.get_by_label("<b>severe</b>").check()
    page.get_by_role("button", name="Add a condition").click()
    page.get_by_label("Finding").last.select_option("age")
    page.get_by_label("What must be so").last.select_option(label="is at least …")
    page.get_by_role("textbox", name="Number").fill("35,5")
    page.get_by_label("Conclusion").select_option(label="risk is high")
    page.get_by_label("with weight").fill("7")
    page.get_by_role("button", name="Add it").click()
    expect(page.locator("#preview")).to_contain_text("at most 1")
    page.get_by_label("with weight").fill("0,8")
    page.get_by_label("Name", exact=True).fill("Pain at 35+")
    expect(page.locator("#preview")).to_contain_text("It holds in 2 of 4 cases: 100% high")
    author.check_access()
    page.reload()  # A half-built rule is work too.
    expect(page.get_by_label("Name", exact=True)).to_have_value("Pain at 35+")
    page.get_by_role("button", name="Add it").click()
    expect(page.locator("#effects")).to_contain_text("Right in 4 of 4 cases")
    expect(page.locator("#rule-list")).to_contain_text(
        "If pain is mild or <b>severe</b> and age is at least 35.5 years"
    )
    added = (
        "RULE pain_at_35_plus: IF pain IS ONE OF (mild, severe) AND age >= 35.5 THEN risk IS high WITH 0.8\n"
        '  LABEL "Pain at 35+"\n'
    )
    assert saved(page, clinic) == CLINIC.replace("DEFAULT", f"{added}DEFAULT")
    author.check_access()
    page.reload()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#last-edit")).to_contain_text("breaks 2")
    assert saved(page, clinic) == CLINIC


def test_rules_and_defaults_are_changed_and_removed_by_keyboard(author, clinic):
    page = author.open("clinic/rules")
    page.get_by_role("button", name="Edit aged").press("Enter")
    page.get_by_label("with weight").fill("0.9")
    page.keyboard.press("Enter")
    expect(page.locator("#last-edit")).to_contain_text("0.6 → 0.9")
    assert "# The first thought.\nRULE aged: IF age IS old THEN risk IS high WITH 0.9\n" in saved(page, clinic)
    page.get_by_role("button", name="Remove Default").press("Enter")
    expect(page.locator("#last-edit")).to_contain_text("removed")
    assert "DEFAULT" not in saved(page, clinic)
    page.keyboard.press("Control+z")
    expect(page.locator("#rule-list")).to_contain_text("Always: risk is low, with weight 0.5")


def test_a_term_is_dragged_typed_and_added(author, clinic):
    page = author.open("clinic/rules")
    turn_to(page, "Terms")
    expect(page.locator("#curves polygon")).to_have_count(2)
    author.check_access()
    handle = page.get_by_role("slider", name="old: full")
    handle.hover()
    page.mouse.down()
    page.mouse.move(0, 300, steps=6)
    expect(handle).to_have_attribute("aria-valuenow", "50.0")  # It stops at its neighbour.
    page.mouse.up()
    expect(page.locator("#last-edit")).to_contain_text("rising(50, 70) → rising(50, 50)")
    assert saved(page, clinic) == CLINIC.replace("(50, 70)", "(50, 50)")
    page.get_by_role("button", name="Undo").click()  # The whole drag.
    expect(handle).to_have_attribute("aria-valuenow", "70.0")
    handle.press("ArrowLeft")
    expect(page.get_by_role("textbox", name="full")).to_have_value("69")
    page.get_by_role("textbox", name="start").fill("75")
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("out of order")
    page.get_by_role("textbox", name="start").fill("42,5")
    page.keyboard.press("Enter")
    expect(page.locator("#last-edit")).to_contain_text("rising(42.5, 69)")
    page.get_by_role("button", name="Remove old").click()
    expect(page.locator("#notice")).to_contain_text("That would break the rules")
    page.get_by_label("A new term").fill("young")
    page.locator("#term-shape").select_option(label="low values")
    handle.press("ArrowRight")  # The curves are drawn again, and the form stays as it was filled in.
    expect(page.get_by_role("textbox", name="full")).to_have_value("70")
    expect(page.get_by_label("A new term")).to_have_value("young")
    page.get_by_role("button", name="Add the term").click()
    expect(page.get_by_role("slider")).to_have_count(4)
    expect(page.get_by_label("A new term")).to_have_value("")
    assert re.search(r"# Not too steep.\n  young = falling\(\d+, \d+\)\n", saved(page, clinic))


def test_a_case_shows_its_graph_and_becomes_a_test(author, clinic):
    page = author.open("clinic/rules")
    page.get_by_text("The cases that are answered wrongly").click()
    author.press("Case 2")
    expect(page.get_by_role("heading", name="Case 2 id p2")).to_be_visible()
    assert page.locator(".graph img").evaluate("image => image.naturalWidth")
    assert "0.00" in page.request.get(f"{page.url}/graph").text()
    author.check_access()
    for _ in range(2):
        author.press("risk is high as in truth")
    expect(page.get_by_role("status")).to_contain_text("The rules fail it")
    (test,) = api.load(clinic).rules.tests
    assert dict(test.given) == {"age": 40, "smoker": 1, "pain": "severe"}
    author.press(re.compile("^Rules$"))
    expect(page.locator("#tests")).to_contain_text("1 of 1 fails")


def test_a_name_is_changed_everywhere_and_the_text_is_tidied(author, clinic):
    page = open_text(author, 4)
    page.keyboard.press("Home")
    page.once("dialog", lambda dialog: dialog.accept("elderly"))
    page.keyboard.press("F2")
    expect(page.locator(".cm-content")).to_contain_text("age IS elderly")
    page.get_by_role("button", name="Tidy").click()
    expect(page.locator(".cm-content")).not_to_contain_text(re.compile("aged:  "))
    assert "# The first thought.\nRULE aged: IF age IS elderly THEN" in saved(page, clinic)


def test_two_tabs_and_another_editor_lose_nothing(open_author, service, clinic):
    first, second = (open_text(open_author(service), line) for line in (5, 12))
    second.route("**/revision", lambda route: route.abort())  # So that it has not heard of the others' edits.
    first.keyboard.type("  # from the first")
    assert "from the first" in saved(first, clinic)
    clinic.write_text(clinic.read_text("utf-8").replace("own rules", "edited rules"), "utf-8", newline="\r\n")
    second.keyboard.type("  # from the second")
    expect(second.locator(".cm-content")).to_contain_text("from the first")
    expect(first.locator(".cm-content")).to_contain_text("from the second")
    whole = saved(second, clinic)
    assert all(each in whole for each in ("edited rules", "yes/no  # from the first\n", "0.5  # from the second\n"))
    assert clinic.read_bytes().count(b"\r\n") == whole.count("\n")
    clinic.write_text(whole.replace("WITH 0.5", "WITH 0.4").replace("0.6", "0.7"), "utf-8")
    second.keyboard.type("!")
    expect(second.get_by_role("dialog")).to_contain_text("WITH 0.4")
    second.get_by_role("button", name="Keep the lines from here").click()
    expect(second.locator(".cm-content")).to_contain_text("WITH 0.7")
    assert saved(second, clinic) == whole.replace("second", "second!").replace("0.6", "0.7")


def test_what_is_typed_while_the_service_is_down_is_saved_later(open_author, start_service, service, book, clinic):
    page = open_text(open_author(service))
    service.stop()
    page.keyboard.type("  # meanwhile")
    expect(page.locator("#notice")).to_contain_text("kept in this browser")
    page.goto("about:blank")
    again = start_service(book, port=int(service.url.rpartition(":")[2]))
    page = open_text(open_author(again))  # Another tab.
    assert saved(page, clinic) == CLINIC.replace("0.5", "0.5  # meanwhile")


def test_a_point_that_is_typed_while_the_service_is_down_is_set_later(author, start_service, service, book, clinic):
    page = author.open("clinic/rules")
    turn_to(page, "Terms")
    expect(point := page.get_by_role("textbox", name="full")).to_have_value("70")
    service.stop()
    point.fill("75")  # With no Enter.
    expect(page.locator("#saved")).to_have_text("Not saved")
    start_service(book, port=int(service.url.rpartition(":")[2]))
    assert saved(page, clinic) == CLINIC.replace("(50, 70)", "(50, 75)")


def test_typing_on_does_not_answer_the_question_about_a_clash(author, clinic):
    page, theirs = open_text(author), CLINIC.replace("0.5", "0.4")
    page.route("**/revision", lambda route: route.abort())
    clinic.write_text(theirs, "utf-8")
    page.keyboard.type(" # and I go on", delay=60)
    expect(page.get_by_role("dialog")).to_contain_text("0.5 # and I go on")
    page.keyboard.type(" \n")
    expect(page.get_by_role("dialog")).to_be_visible()
    assert clinic.read_text("utf-8") == theirs


def test_an_outputs_numbers_and_formulas_are_edited_as_terms(author, clinic):
    text = CLINIC + "OUTPUT dose: number\n  usual = 10\n  by_age = age / 2\nRULE d: IF smoker THEN dose IS usual\n"
    clinic.write_text(text, "utf-8")
    page = author.open("clinic/rules")
    turn_to(page, "Terms")
    page.get_by_label("Terms of").select_option("dose")
    page.get_by_role("slider", name="usual").press("ArrowRight")
    expect(page.get_by_role("textbox", name="value")).to_have_value("10.1")
    for typed, part, said in (("age / smokr", "#notice", "smokr"), ("age / 4 + 1", "#last-edit", "age / 4 + 1")):
        page.get_by_role("textbox", name="formula").fill(typed)
        page.keyboard.press("Enter")
        expect(page.locator(part)).to_contain_text(said)
    page.get_by_label("A new term").fill("other")
    page.get_by_role("button", name="Add the term").click()
    expect(page.get_by_role("slider")).to_have_count(2)
    author.check_access()
    assert re.search(r"usual += 10.1\n  by_age += age / 4 \+ 1\n  other += \d", saved(page, clinic))


def test_the_form_sets_priorities_usual_weights_and_further_conclusions(author, clinic):
    def begin(conclusion):
        page.get_by_role("button", name="Add a rule").click()
        page.get_by_label("Finding").select_option("smoker")
        page.get_by_label("Conclusion", exact=True).select_option(label=conclusion)

    clinic.write_text(CLINIC + 'OUTPUT plan: wait, scan\nTEST "<i>": GIVEN age = 20 EXPECT risk IS low\n', "utf-8")
    page = author.open("clinic/rules")
    begin("a new concept …")
    page.get_by_label("called").fill("exposed")
    page.get_by_role("button", name="Add it").click()
    begin("risk is high")
    page.get_by_role("button", name="Add a conclusion").click()
    page.get_by_label("Conclusion", exact=True).last.select_option(label="plan is scan")
    page.get_by_label("Standing").select_option("decisive")
    page.get_by_label("Priority").fill("2")
    author.check_access()
    page.get_by_role("button", name="Add it").click()
    expect(page.locator("#rule-list")).to_contain_text("decisive, priority 2")
    page.get_by_text("Each test").click()
    page.get_by_role("button", name="Remove <i>").click()
    expect(page.locator("#tests")).to_contain_text("None yet")
    assert "THEN exposed\nDECISIVE RULE smoker_2 PRIORITY 2: IF smoker THEN risk IS high, plan IS scan\n" in saved(
        page, clinic
    )


def test_the_history_brings_back_what_another_editor_saved_over(author, clinic):
    page = open_text(author)
    page.keyboard.type("  # mine")
    mine = saved(page, clinic)
    clinic.write_text(CLINIC.replace("0.6", "0.1"), "utf-8")
    author.open("clinic/history")
    expect(page.locator("li", has_text="Saved outside the workbench").first).to_contain_text("WITH 0.1")
    author.check_access()
    author.press("text, Edited")
    assert clinic.read_text("utf-8") == mine


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "There is nothing in this file yet"),
        (b'INCLUDE "../outside.rules"\n', "outside the folder"),
        ("INPUT âge: numbr\nRULE </script>".encode("cp1252"), "2 errors|1 error"),
    ],
)
def test_a_broken_file_opens_with_its_errors(author, clinic, content, said):
    clinic.write_bytes(content)
    (clinic.parent.parent / "outside.rules").write_text(CLINIC, "utf-8")
    page = author.open("clinic/rules")
    expect(page.locator("#problems")).to_contain_text(re.compile(said))
    expect(page.locator("#effects")).to_contain_text("Once the errors are mended")
    turn_to(page, "Text")
    expect(page.locator(".cm-content")).to_contain_text(content.decode("cp1252").split("\n")[0])
    assert clinic.read_bytes() == content


def test_only_authors_reach_the_workbench(service, stranger, book, clinic):
    book.accounts.add("bob", "user", None)
    headers = {"Authorization": f"Bearer {book.accounts.issue_token('bob')}"}
    paths = [(each.path, method) for router in ROUTERS for each in router.routes for method in each.methods]
    for path, method in paths:
        address = re.sub(r"\{\w+\}", "1", path.replace("{name}", "clinic"))
        assert stranger.request(method, address, headers=headers).status_code == 403, path
