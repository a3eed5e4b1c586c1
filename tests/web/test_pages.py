"""The consultation and case pages, used in a browser at a phone's width."""

import re
import shutil
from datetime import date

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hes import api
from hes.files import KNOWLEDGE

WIDTH = 390
MARKUP = '<img src=x onerror="alert(1)">&amp;'
CLINIC = """
TITLE "Clinic <b>round</b>"
NOTICE "Not for real use."
INPUT collapse: yes/no
  ASK FIRST "Has the patient collapsed?"
INPUT age: whole number 0 .. 110 "years"
  ASK FIRST "How old?"
INPUT troponin: number 0 .. 50 "ng/mL"
  low = falling(0.02, 0.04)
  raised = rising(0.02, 0.04)
  ASK FIRST "Troponin?"
INPUT signs: any of cough, rash
  LABEL rash "a <i>rash</i>"
  ASK FIRST "Which signs?"
INPUT onset: date
  ASK FIRST "When did it begin?"
INPUT today: date
  ASK FIRST "What day is it?"
INPUT sex: female, male
  ASK FIRST "Sex?"
INPUT pregnant: yes/no
  ASK "Pregnant?"
  ONLY IF sex IS female ELSE no
INPUT town: leeds, york, ...
  ASK "Town?"
OUTPUT plan: home, admit, resuscitate
  URGENT resuscitate
  ADVICE resuscitate "Call for help."
DECISIVE RULE down: IF collapse THEN plan IS resuscitate
RULE heart: IF troponin IS raised THEN plan IS admit BECAUSE "The heart may be hurt."
DEFAULT plan IS home WITH 0.4
"""
DOSE = """
INPUT heavy: yes/no
OUTPUT dose: number 0 .. 100 "mg"
  usual = triangle(40, 50, 60)
RULE r: IF heavy THEN dose IS usual
"""
WELL = {"collapse": "no", "age": 40, "troponin": 0.01}


class Visitor:
    def __init__(self, page):
        self.page = page

    def press(self, name):
        """A button or a link, and wait for the page that follows."""
        page = self.page
        with page.expect_navigation():
            page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()

    def unfold(self, name):
        self.page.locator("summary", has_text=name).click()

    def field(self, question):
        return self.page.get_by_role("group", name=question)

    def tick(self, label, question=None):
        (self.field(question) if question else self.page).get_by_label(label, exact=True).check()

    def box(self, question):
        return self.field(question).locator("input[type=text], input[type=date]")

    def start(self, case_id="P-1", way="one question", base="clinic"):
        self.page.goto(f"/bases/{base}/consult")
        self.page.get_by_label("ID").fill(case_id)
        self.press(way)

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text, use_inner_text=True)

    def check_page(self):
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH
        found = Axe().run(self.page)
        assert found.violations_count == 0, found.generate_report()


@pytest.fixture
def folder(tmp_path):
    (served := tmp_path / "bases").mkdir()
    (served / "clinic.rules").write_text(CLINIC, "utf-8")
    return served


@pytest.fixture
def addresses():
    return []


@pytest.fixture
def open_window(browser, service, addresses):
    """No page may raise an error, break the content policy, or ask anything of another server."""
    contexts, errors = [], []

    def open_one(**options):
        context = browser.new_context(viewport={"width": WIDTH, "height": 780}, base_url=service.url, **options)
        contexts.append(context)
        context.set_default_timeout(15_000)
        page = context.new_page()
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Failed to load resource" in said.text or errors.append(said.text))
        page.goto(service.login_url)
        return Visitor(page)

    yield open_one
    for context in contexts:
        context.close()
    assert errors == []
    assert all(each.startswith((service.url, "data:")) for each in addresses)


@pytest.fixture
def nurse(open_window):
    return open_window()


def answers_in(book):
    (entry,) = book.consultations.list_open("owner")
    return book.consultations.open(entry.key, "owner").session.answers


def test_a_case_is_answered_recorded_and_signed_by_keyboard_alone(nurse, book, addresses):
    page = nurse.page

    def enter(*keys, on=None):
        if on:
            for _ in range(40):
                page.keyboard.press("Tab")
                if page.evaluate("document.activeElement.innerText").startswith(on):
                    break
        else:
            expect(page.locator("[autofocus]")).to_be_focused()
        for key in keys:
            page.keyboard.press(key) if key[0].isupper() else page.keyboard.type(key)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        nurse.check_page()

    page.goto("/")
    enter(on="Start a consultation")
    nurse.sees("Not for real use.")
    enter("zq-77")
    enter("ArrowDown")
    enter("107")
    enter("<0.01")
    enter("Space", "Tab", "Space")
    enter("03032020")
    enter()
    enter("Space")
    nurse.sees("plan is home")
    enter(on="Record this case")
    enter(on="Sign")
    nurse.sees("Signed by owner")
    record = book.records.get("clinic", "zq-77")
    assert record.signed_by == "owner"
    assert record.case == {
        "collapse": "no",
        "age": 107,
        "troponin": "<0.01",
        "signs": "cough; rash",
        "onset": "2020-03-03",
        "today": date.today().isoformat(),
        "sex": "female",
    }
    assert not [each for each in addresses if re.search("zq-77|troponin|cough|female|2020-", each)]


def test_it_works_without_scripts(open_window, book):
    clerk = open_window(java_script_enabled=False)
    clerk.start(way="whole form")
    clerk.tick("No", "collapsed")
    clerk.field("Troponin").get_by_role("combobox").select_option("Raised")
    clerk.tick("Don’t know", "How old")
    clerk.tick("None of these")
    clerk.field("Town").get_by_label("Another").fill("Hull")
    clerk.press("Save and see")
    clerk.sees("Troponin is raised")
    clerk.sees("counts as another value")
    clerk.press("Whole form")
    clerk.box("How old").fill("50")  # With "Don't know" left ticked.
    clerk.tick("Cough")
    clerk.press("Save and see")
    assert answers_in(book).items() >= {"collapse": "no", "age": 50, "troponin": "raised", "signs": "cough"}.items()
    clerk.press("Record this case")
    clerk.press("Print the report")
    expect(clerk.page.get_by_role("heading", name="Case P-1")).to_be_visible()


def test_a_bad_value_is_told_beside_its_field_and_nothing_is_lost(open_window, book):
    clerk = open_window(java_script_enabled=False)
    clerk.start(way="whole form")
    clerk.box("How old").fill("170")
    clerk.box("Troponin").fill("0.5")
    clerk.tick("Male")
    clerk.tick("Yes", "Pregnant")
    clerk.tick("Cough")
    clerk.tick("None of these")
    clerk.press("Save and see")
    expect(clerk.field("How old")).to_contain_text('"170" is out of range')
    expect(clerk.box("How old")).to_have_value("170")
    expect(clerk.field("Pregnant")).to_contain_text("This applies only if sex is female")
    expect(clerk.field("Which signs")).to_contain_text("do not go together")
    assert answers_in(book) == {"troponin": 0.5, "sex": "male"}


def test_an_urgent_conclusion_comes_at_once_and_first(nurse):
    nurse.start(way="whole form")
    nurse.tick("Yes", "collapsed")
    expect(nurse.page.locator("main > :first-child")).to_contain_text("Call for help.")
    nurse.box("Town").scroll_into_view_if_needed()
    expect(nurse.page.locator("#alarm-line")).to_be_in_viewport()
    expect(nurse.page.locator("#alarm-line")).to_contain_text("URGENT")
    nurse.check_page()
    nurse.press("Questions")
    expect(nurse.page.get_by_role("alert")).to_contain_text("URGENT")
    nurse.tick("No")
    nurse.press("Next")
    nurse.sees("It is no longer proved")


def test_back_reload_and_restart_lose_no_answer(nurse, book, service, start_service, folder):
    nurse.start()
    nurse.tick("No")
    nurse.press("Next")
    nurse.box("How old").fill("40")
    nurse.press("Next")
    nurse.unfold("Why this question")
    nurse.sees("The heart may be hurt.")
    nurse.page.go_back()
    expect(nurse.box("How old")).to_have_value("40")
    nurse.box("How old").fill("41")
    service.stop()
    start_service(api.open_casebook(folder), int(service.url.rpartition(":")[2]))
    nurse.press("Next")
    nurse.page.reload()
    nurse.sees("Troponin?")
    assert answers_in(book) == {"collapse": "no", "age": 41}
    nurse.press("Back")
    nurse.press("Take this answer back")
    assert answers_in(book) == {"collapse": "no"}
    nurse.page.goto("/")
    nurse.check_page()
    nurse.press("Go on")
    nurse.sees("How old?")
    nurse.start("p-1")
    nurse.sees("already begun")


def test_the_whole_form_saves_as_it_is_filled_in(nurse, book):
    nurse.start(way="whole form")
    nurse.tick("Female")
    nurse.tick("Yes", "Pregnant")
    nurse.tick("Don’t know", "How old")
    nurse.box("How old").fill("30")
    nurse.box("Troponin").fill("many")
    nurse.tick("Male")
    nurse.sees("Pregnant no longer applies")
    expect(nurse.field("Pregnant").get_by_label("Yes")).not_to_be_checked()
    expect(nurse.field("Troponin")).to_contain_text('"many"')
    nurse.page.reload()
    expect(nurse.box("How old")).to_have_value("30")
    assert answers_in(book) == {"sex": "male", "age": 30}


def test_leaving_the_form_stops_at_an_answer_that_was_refused(nurse):
    nurse.start(way="whole form")
    nurse.box("How old").fill("170")
    nurse.page.get_by_role("link", name="Verdict").click()
    nurse.sees("out of range")
    expect(nurse.box("How old")).to_be_focused()
    nurse.box("How old").fill("17")
    nurse.press(re.compile("^Verdict"))
    nurse.sees("17 years")


def test_a_second_window_neither_misplaces_nor_overwrites_an_answer(nurse, open_window, book):
    other, late = open_window(), open_window(java_script_enabled=False)
    late.start(way="whole form")
    nurse.start()
    nurse.tick("No")
    nurse.press("Next")
    other.page.goto(nurse.page.url)
    nurse.box("How old").fill("40")
    nurse.press("Next")
    other.box("How old").fill("4")  # A good troponin too, which is the open question by now.
    other.press("Next")
    other.sees("in another window, or by someone else: 40 years")
    assert answers_in(book) == {"collapse": "no", "age": 40}
    other.press("Next")
    late.tick("Male")
    late.press("Save and see")
    assert answers_in(book) == {"collapse": "no", "age": 4, "sex": "male"}
    nurse.box("Troponin").fill("3")
    nurse.press("Next")
    late.press("Record this case")
    late.sees("changed in another window")
    assert book.records.count("clinic")["records"] == 0


def test_a_form_that_is_sent_twice_counts_once(client, book):
    def send_twice(path, **data):
        first, second = (client.post(path, data=data) for _ in range(2))
        assert (first.status_code, second.status_code, first.url.path) == (200, 200, second.url.path)
        return second.url.path

    here = send_twice("/bases/clinic/consult", case_id="P-1").partition("/questions")[0]
    send_twice(f"{here}/answer", **{"was:collapse": "", "is:collapse": "no"})
    assert answers_in(book) == {"collapse": "no"}
    revision = book.consultations.open(here.rpartition("/")[2], "owner").revision
    record = send_twice(f"{here}/record", case_id="P-1", revision=revision)
    send_twice(f"{record}/correction", revision=1, **{"was:age": "", "is:age": "5"})
    send_twice(f"{record}/decision", revision=2, reason="Frail", **{"was:plan": "", "is:plan": "admit"})
    send_twice(f"{record}/outcome", revision=3, **{"was:plan": "", "is:plan": "admit"})
    send_twice(f"{record}/sign", revision=4)
    assert book.records.get("clinic", "P-1").revision == 5
    assert client.get(f"{here}/form").url.path == record
    assert "already a record" in client.post("/bases/clinic/consult", data={"case_id": "p-1"}).text


def test_the_second_half_of_a_double_click_answers_nothing(nurse):
    nurse.start()
    nurse.page.get_by_label("Yes").hover()
    nurse.page.mouse.down(click_count=2)
    nurse.page.mouse.up(click_count=2)
    expect(nurse.page.get_by_label("Yes")).not_to_be_checked()


def test_what_if_changes_nothing_until_it_is_kept(nurse, book):
    book.consultations.answer(book.consultations.start("clinic", "owner", "P-1").key, "owner", WELL)
    nurse.start()
    nurse.press("What if")
    nurse.box("Troponin").fill("2")
    nurse.press("Try it")
    expect(nurse.page.locator("#trial")).to_contain_text("plan is admit")
    nurse.sees("2 ng/mL, in place of 0.01 ng/mL")
    nurse.check_page()
    assert answers_in(book) == WELL
    nurse.press("Keep these answers")
    assert answers_in(book) == WELL | {"troponin": 2}
    nurse.unfold("Discard")
    nurse.press("Discard it")
    assert book.consultations.list_open("owner") == []


def test_cases_are_listed_urgent_first_searched_and_paged(nurse, book, addresses):
    book.record("clinic", "zq-urgent", {"collapse": "yes"}, "ann")
    book.record("clinic", "zq-open", {"collapse": "no"}, "ann")
    for number in range(52):
        book.record("clinic", f"zq-{number}", WELL, "ann")
    ids = nurse.page.locator(".records a")
    nurse.page.goto("/cases")
    nurse.check_page()
    assert ids.all_inner_texts()[:2] == ["zq-urgent", "zq-51"]
    nurse.press("Next page")
    assert ids.all_inner_texts() == ["zq-2", "zq-1", "zq-0", "zq-open"]
    nurse.press("2 cases waiting")
    assert ids.all_inner_texts() == ["zq-urgent", "zq-open"]
    nurse.page.get_by_label("ID").fill("Q-OP")
    nurse.press("Search")
    nurse.press("zq-open")
    nurse.page.go_back()
    expect(ids).to_have_text(["zq-open"])
    assert not [each for each in addresses if "q-op" in each.lower()]


def test_an_edit_that_crosses_another_is_told_and_not_lost(nurse, book):
    nurse.page.goto(f"/records/{book.record('clinic', 'P-1', WELL, 'ann').number}")
    nurse.unfold("Decide otherwise")
    nurse.page.locator("#decision").get_by_label("Plan").select_option("Admit")
    nurse.page.get_by_label("Your reason").fill("Lives alone")
    book.records.correct("clinic", "P-1", {"age": 90}, "bob", 1)
    nurse.press("Save the decision")
    expect(nurse.page.get_by_role("alert")).to_contain_text(re.compile("was not stored.*bob.*90 years", re.DOTALL))
    nurse.check_page()
    nurse.press("Save the decision")
    assert book.records.get("clinic", "P-1").decisions["plan"]["reason"] == "Lives alone"

    nurse.press("Correct an answer")
    nurse.box("Troponin").fill("3")
    book.records.correct("clinic", "P-1", {"age": 91}, "bob", 3)
    nurse.press("Save the correction")
    nurse.sees("was not stored")
    nurse.check_page()
    nurse.press("Save the correction")
    assert book.records.get("clinic", "P-1").case == WELL | {"age": 91, "troponin": 3}

    book.records.correct("clinic", "P-1", {"troponin": 0}, "bob", 5)
    nurse.press("Sign")
    nurse.sees("was not stored")
    assert book.records.get("clinic", "P-1").signed_by is None
    nurse.unfold("true outcome")
    nurse.page.locator("#outcome").get_by_label("Plan").select_option("Home")
    nurse.press("Save the outcome")
    assert book.records.get("clinic", "P-1").outcomes == {"plan": "home"}


def test_the_report_is_printed_from_the_record(nurse, book):
    nurse.page.add_init_script("window.print = () => (top.printed = document.body.innerText)")
    nurse.page.goto(f"/records/{book.record('clinic', 'P-1', WELL, 'ann').number}")
    nurse.press("Sign")
    nurse.page.get_by_role("link", name="Print the report").click()
    expect(nurse.page.frame_locator("iframe").locator("footer")).to_contain_text("Signed by owner")
    assert "Case P-1" in nurse.page.wait_for_function("() => window.printed").json_value()


def test_users_text_stays_text(nurse, book):
    nurse.start(MARKUP, "whole form")
    nurse.sees("A <i>rash</i>")
    nurse.box("How old").fill(MARKUP)
    nurse.press("Save and see")
    expect(nurse.box("How old")).to_have_value(MARKUP)
    nurse.press("Verdict")
    nurse.press("Record this case")
    book.records.decide("clinic", MARKUP, {"plan": "home"}, MARKUP, "ann", 1)
    for path in (nurse.page.url, "/cases", "/records/1/correction", "/records/1/report"):
        nurse.page.goto(path)
        expect(nurse.page.locator("body")).to_contain_text(MARKUP)
        expect(nurse.page.locator("body")).to_contain_text("Clinic <b>round</b>")
        assert nurse.page.locator("img").count() == 0


def test_a_user_neither_erases_nor_adds_a_base_nor_sees_another_s_consultation(stranger, book, folder):
    book.accounts.add("bob", "user", None)
    stranger.headers["Authorization"] = f"Bearer {book.accounts.issue_token('bob')}"
    here = f"/records/{book.record('clinic', 'P-1', WELL, 'ann').number}"
    page = stranger.get(here).text
    assert "Decide otherwise" in page and "Erase" not in page
    assert stranger.post(f"{here}/erase", data={"revision": 1}).status_code == 403
    assert stranger.post("/workbench/.bundled", data={"name": "heart"}).status_code == 403
    key = book.consultations.start("clinic", "ann", "P-2").key
    assert "P-2" not in stranger.get("/").text
    assert stranger.get(f"/consultations/{key}/form").status_code == 404


def test_outcomes_from_a_spreadsheet_show_as_each_version_s_error(nurse, book, tmp_path):
    book.record("clinic", "P-0", WELL, "ann")
    book.bases.release("clinic", "ann")
    for number in range(1, 5):
        book.record("clinic", f"P-{number}", WELL, "ann")
    book.records.decide("clinic", "P-4", {"plan": "admit"}, "Frail", "ann", 1)
    (table := tmp_path / "outcomes.csv").write_text("ID;Plan\nP-1;home\nP-2;admit\nP-3;home\nP-4;home\nP-9;home\n")
    nurse.page.goto("/cases")
    nurse.press("Outcomes")
    nurse.page.get_by_label("Excel or CSV").set_input_files(table)
    nurse.press("Enter the outcomes")
    nurse.sees(re.compile('row 6.*"P-9".*use “Skip bad rows”', re.DOTALL))
    nurse.check_page()
    assert book.records.count("clinic")["outcomes"] == 0
    nurse.page.get_by_label("Excel or CSV").set_input_files(table)
    nurse.tick("Skip bad rows")
    nurse.press("Enter the outcomes")
    nurse.sees("Entered the outcomes of 4 records.")
    nurse.press("Over time")
    nurse.press("By day")
    nurse.check_page()
    rows = [" ".join(each.split()) for each in nurse.page.locator("tbody tr").all_inner_texts()]
    assert rows == [
        "1 4 4 concluded 25.0% 1 of 4 1",
        "draft 1 1 concluded not known 0",
        f"{date.today()} 5 5 concluded 25.0% 1 of 4 1",
    ]


def test_a_number_is_decided_and_judged(nurse, book, folder):
    (folder / "dose.rules").write_text(DOSE)
    nurse.page.goto(f"/records/{book.record('dose', 'P-1', {'heavy': 'yes'}, 'ann').number}")
    nurse.unfold("true outcome")
    box = nurse.page.locator("#outcome").get_by_label("Dose, in mg")
    box.fill("much")
    nurse.press("Save the outcome")
    expect(box).to_have_value("much")
    box.fill("53")
    nurse.press("Save the outcome")
    nurse.sees("Dose: 53 mg")
    nurse.check_page()
    (folder / "dose.rules").unlink()  # Its records outlive it.
    nurse.page.goto("/bases/dose/trends")
    nurse.sees("3 mg")


def test_an_author_erases_a_record(nurse, book):
    nurse.page.goto(f"/records/{book.record('clinic', 'P-1', WELL, 'ann').number}")
    nurse.unfold("Erase")
    nurse.press("Erase it for good")
    nurse.sees("has been erased")
    assert book.records.count("clinic")["records"] == 0


def test_the_first_page_tells_how_each_base_stands(nurse, book, folder):
    (folder / "clinic.rules").unlink()
    nurse.page.goto("/")
    nurse.check_page()
    nurse.sees("no rule bases here yet")
    shutil.copy(KNOWLEDGE / "machine" / "machine.rules", folder)
    nurse.page.reload()
    nurse.sees("draft, not released")
    book.bases.release("machine", "ann")
    (folder / "broken.rules").write_text("OUTPUT y: a, b\nRULE r: IF fever THEN y IS a\n")
    nurse.page.reload()
    nurse.sees("version 1")
    nurse.sees("fever")
    nurse.check_page()


@pytest.mark.parametrize("name", ["embolism", "heart", "machine", "seizures"])
def test_every_page_of_a_bundled_base_is_accessible(nurse, folder, name):
    shutil.copy(KNOWLEDGE / name / f"{name}.rules", folder)
    nurse.start(base=name)
    for step in ("Whole form", "Verdict", "Record this case", "All cases"):
        nurse.press(step)
        nurse.page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        nurse.check_page()
