import re
from dataclasses import replace

import pytest

from hes.api.workbench import starting
from hes.api.workbench.columns import read_table
from hes.api.workbench.corrections import Correction, Corrector
from hes.api.workbench.workspace import Workbench
from hes.errors import HesError
from hes.files import KNOWLEDGE, Upload

CASES = (KNOWLEDGE / "heart" / "cases.csv").read_text()
HEADINGS = ["Patient ID", "dose", "smokes", "signs", "seen", "billed", "<b>grade", "outcome"]
SIGNS = ["cough; rash", "rash", "fever; cough"]


def make_row(n):
    dose, seen = n % 17 / 2 if n % 4 else 60, f"2026-03-{n % 28 + 1:02}"
    return [n, dose, 1 + n % 3 % 2, SIGNS[n % 3], seen, n % 2 * 50, n % 5, ["well", "ill"][n % 2]]


ROWS = list(map(make_row, range(200)))


class Clinic:
    """A base that was drafted from `ROWS`."""

    def __init__(self, book):
        bench, text = Workbench(book), "\n".join(",".join(map(str, row)) for row in [HEADINGS, *ROWS])
        self.key = starting.start_from_file(bench, Upload("clinic.csv", text.encode()), "ann").key
        self.space = starting.start_from_table(bench, self.key, "outcome", "clinic", "ann").space
        self.corrector = Corrector(self.space, self.key, "ann")

    @property
    def reading(self):
        return read_table(self.space, self.space.tables.get(self.key))

    @property
    def rules(self):
        return self.space.open_base().rules

    def column(self, heading):
        return self.reading.columns[HEADINGS.index(heading)]

    def correct(self, heading, **typed):
        column = self.column(heading)
        self.corrector.correct(column.position, replace(Correction.of(column.declared), **typed))
        return self.column(heading).declared

    def write(self, text):
        self.space.file.overwrite(self.space.file.read().text + text, "ann", "Wrote")
        self.space.open_base()


@pytest.fixture
def clinic(book):
    return Clinic(book)


def test_a_table_that_the_rules_refuse_is_mended_on_the_page(author, space):
    text = CASES.replace("cholesterol", "chol", 1).replace(",male,", ",M,", 4).replace("\n63,", "\n999,", 2)
    page = author.open("heart/data")
    page.click("text=upload or choose another")
    with page.expect_navigation():
        page.set_input_files("#file", {"name": "new.csv", "mimeType": "text/csv", "buffer": text.encode()})
    assert 'no column "cholesterol"' in page.inner_text("[role=alert]")
    author.check_access()
    page.get_by_label("The column of cholesterol").select_option(label="chol")
    author.press("Read cholesterol from it")
    assert "row 2, column age" in page.inner_text("[role=alert]")

    author.press("Correct age")
    page.get_by_label("“999”").select_option("unknown")
    page.fill("#most", "old")
    author.press("Save")
    assert '"old" is not a number' in page.inner_text("[role=alert]") and page.input_value("#most") == "old"
    author.check_access()
    page.fill("#most", "120")
    author.press("Save")
    author.press("Back to all columns")
    author.press("Correct sex")
    page.get_by_label("“M”").select_option(label="male")
    author.press("Save")
    author.press("Back to all columns")
    assert "303 cases" in page.inner_text("main")
    rules = space.open_base().rules
    assert (rules.inputs["age"].range, rules.inputs["age"].codes) == ((18, 120), (("999", None),))
    assert rules.inputs["sex"].codes == (("M", "male"),)
    assert "# Textbook, but this referred population contradicts it." in space.file.read().text

    author.press("Leave out sex")
    assert 'the rule "risk factors" uses it' in page.inner_text("[role=alert]")
    author.press("Leave out resting_ecg")
    assert "resting_ecg" not in space.open_base().rules.inputs
    author.press("Take in resting_ecg")
    assert len(space.open_base().rules.inputs["resting_ecg"].values) == 3


def test_tables_are_chosen_and_removed(author, space, book):
    book.record("heart", "P-1", {"age": 60}, "ann")
    page = author.open("heart/data")
    page.click("text=upload or choose another")
    author.press("Use The recorded cases")
    assert "1 case," in page.inner_text("main")
    page.click("text=upload or choose another")
    page.on("dialog", lambda dialog: dialog.accept())
    author.press("Remove cases.csv")
    assert [each.key for each in space.tables.list_all()] == ["recorded"]


def test_the_page_shows_the_columns_whatever_is_wrong(client, space, folder):
    assert "cannot be read yet" in client.post("/workbench/heart/data", files={"file": ("a.csv", "")}).text
    assert "holds rules" in client.post("/workbench/heart/data", files={"file": ("a.fcl", "x")}).text
    twice = CASES.replace("cholesterol", "Age", 1)
    said = client.post("/workbench/heart/data", files={"file": ("b.csv", twice)}).text
    assert "is repeated" in said and "Correct<span" in said
    (folder / "heart.rules").write_text("RULE")
    said = client.get("/workbench/heart/data").text
    assert "The rules have errors" in said and "max_" in said and "Take in" not in said
    assert "The rules have errors" in client.get(f"/workbench/heart/data/{space.tables.in_use.key}/columns/1").text


def test_a_form_from_before_an_edit_elsewhere_comes_back_as_typed(client, space):
    path = f"/workbench/heart/data/{space.tables.in_use.key}/columns/1"
    typed = {"kind": "category", "label": "gender", "revision": space.file.read().revision}
    space.file.overwrite(space.file.read().text + "# More\n", "ann", "Wrote")
    reply = client.post(path, data=typed)
    assert reply.status_code == 409 and 'value="gender"' in reply.text
    typed["revision"] = re.search(r'"revision" value="(\w+)', reply.text)[1]
    assert [client.post(path, data=typed).status_code for _ in range(2)] == [200, 200]
    assert space.open_base().rules.inputs["sex"].label == "gender"


@pytest.mark.parametrize("name", ["embolism", "heart", "machine", "seizures"])
def test_columns_are_read_as_the_reader_does_and_an_untouched_form_changes_nothing(book, name):
    space = starting.start_bundled(Workbench(book), name, "ann").space
    reading, before = read_table(space, table := space.tables.in_use), space.file.read()
    for column in (each for each in reading.columns if each.declared):
        if column.declared.name in reading.rules.inputs and not column.declared.only_if:
            expected = reading.cases.cases.column(column.declared.name)
            assert column.read.values[0] == pytest.approx(expected, nan_ok=True)
        assert column.bars.rows and not column.misfit_count
        meanings = {each.text: each.meaning for each in column.list_odd_cells()}
        typed = replace(Correction.of(column.declared), meanings=meanings)
        Corrector(space, table.key, "ann").correct(column.position, typed)
    assert space.file.read() == before


def test_each_column_tells_how_it_was_read(clinic, client):
    assert "identifier" in clinic.column("Patient ID").why_left_out
    assert [each.kind for each in clinic.reading.columns[1:5]] == ["number", "whole number", "list", "date"]
    assert [each.heading for each in clinic.reading.list_page(1)[:2]] == ["outcome", "billed"]
    assert "every case" in clinic.column("billed").leak
    bars = clinic.column("signs").bars
    assert (bars.classes, bars.bins) == (["ill", "well"], ["cough", "fever", "rash"])
    assert bars.counts.sum(axis=0).tolist() == [133, 66, 134]
    assert "<b>grade" not in client.get("/workbench/clinic/data").text


def test_a_code_for_unknown_leaves_the_drafted_terms(clinic):
    assert clinic.rules.inputs["dose"].terms[-1].points[-1] == 60
    dose = clinic.correct("dose", unknown="-9, 60", unit="mg", least="0", most="9,5", protected=True)
    assert (dose.codes, dose.range, dose.unit) == ((("-9", None), ("60", None)), (0, 9.5), "mg")
    assert dose.protected and dose.terms[-1].points[-1] <= 8
    assert "50 unknown" in clinic.column("dose").summary


def test_one_and_two_become_no_and_yes(clinic):
    clinic.correct("smokes", kind="yes/no")
    assert [(each.text, each.meaning) for each in clinic.column("smokes").list_odd_cells()] == [
        ("2", ""),
        ("1", "as:yes"),
    ]
    clinic.correct("smokes", meanings={"1": "as:no", "2": "as:yes"})
    assert clinic.reading.cases.cases.column("smokes").tolist() == [row[2] - 1 for row in ROWS]


def test_numbered_values_are_given_names(clinic, client):
    clinic.correct("smokes", kind="category")
    path = f"/workbench/clinic/data/{clinic.key}/columns/{HEADINGS.index('smokes')}"
    form = {"kind": "category", "label:1": "never", "label:2": "daily", "revision": clinic.space.file.read().revision}
    assert "“2” is called" in client.get(path).text
    client.post(path, data=form)
    assert clinic.rules.inputs["smokes"].value_labels == (("1", "never"), ("2", "daily"))
    assert "never, daily" in client.get("/workbench/clinic/data").text


def test_values_are_added_and_given_up(clinic):
    assert clinic.correct("<b>grade", kind="category", unknown="4").values == ("0", "1", "2", "3")
    clinic.correct("<b>grade", unknown="", allows_others=True)
    assert [each.text for each in clinic.column("<b>grade").list_odd_cells()] == ["4"]
    assert clinic.correct("<b>grade", meanings={"4": "new"}, blank="0").values[-1] == "4"
    assert clinic.column("<b>grade").declared.blank == "0"


def test_another_outcome_takes_the_place_of_the_first(clinic):
    clinic.corrector.make_outcome(HEADINGS.index("smokes"))
    assert list(clinic.rules.outputs) == ["smokes"] and not {"smokes", "outcome"} & set(clinic.rules.inputs)
    assert clinic.correct("smokes", kind="number").terms


@pytest.mark.parametrize(
    ("heading", "typed", "said"),
    [
        ("dose", {"kind": "category"}, 'the rule "heavy" uses it'),
        ("dose", {"least": "0", "most": "5"}, "test high dose"),
        ("dose", {"least": "0"}, "both ends"),
        ("dose", {"least": "0", "most": "1,000"}, "ambiguous"),
        ("dose", {"unknown": "9,9"}, "one code or two"),
        ("dose", {"blank": "nil"}, "not a number"),
        ("signs", {"unknown": "fever"}, "rule heavy"),
        ("seen", {"kind": "number"}, "cannot be read as number"),
    ],
)
def test_a_correction_that_does_harm_is_refused(clinic, heading, typed, said):
    clinic.write(
        "RULE heavy: IF dose IS high AND signs HAS fever THEN outcome IS ill\n"
        'TEST "high dose": GIVEN dose = 60, billed = 0, signs = "fever" EXPECT outcome IS ill\n'
    )
    before = clinic.space.file.read()
    with pytest.raises(HesError, match=said):
        clinic.correct(heading, **typed)
    with pytest.raises(HesError, match='the rule "heavy"'):
        clinic.corrector.make_outcome(HEADINGS.index("smokes"))
    assert clinic.space.file.read() == before
    clinic.corrector.leave_out(HEADINGS.index("billed"))
    assert clinic.space.open_base().test()


def test_a_shared_declaration_is_not_changed_from_here(clinic, folder):
    (folder / "part.rules").write_text("INPUT dose: number\n")
    clinic.space.file.overwrite('INCLUDE "part.rules"\nOUTPUT outcome: ill, well\n', "ann", "Wrote")
    with pytest.raises(HesError, match=r"declared in .*part\.rules"):
        clinic.correct("dose", unit="mg")
    clinic.corrector.take_in(HEADINGS.index("seen"))
    assert list(clinic.rules.inputs) == ["dose", "seen"] and "INCLUDE" in clinic.space.file.read().text
