"""Outcomes from tables, records as tables, and their figures."""

import csv
import json
from datetime import UTC, datetime
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest

import hes
from hes.casebook.figures import check_drift
from hes.errors import CaseError, ConflictError
from tests.casebook.conftest import GRAVE, ILL, WARD, WELL

DOSE = """\
INPUT fever: yes/no
OUTPUT dose: number 0 .. 10
  low = triangle(0, 2, 4)
RULE any: IF fever THEN dose IS low
"""


@pytest.fixture
def filled(book):
    for case_id, case in {"007": WELL, "=1+1": ILL, "P-3": GRAVE}.items():
        book.record("ward", case_id, case, "bob")
    return book


def enter(book, text, name="ward", **options):
    return book.tables.enter_outcomes(name, hes.Upload("o.csv", text.encode()), "ann", **options)


def list_outcomes(book):
    return {each.id: each.outcomes["plan"] for each in book.records.search("ward", has_outcome=True).records}


def test_outcomes_come_from_a_sheet_as_people_save_it(filled):
    result = enter(filled, "Follow-up\n\nNo;Patient ID;Plan\n1;007; Work\n2;p-3;stay in bed\n3;=1+1;\n4;gone;\n\n")
    assert (result.entered, result.unchanged) == (2, 2)
    assert list_outcomes(filled) == {"007": "work", "P-3": "rest"}
    assert enter(filled, "id,plan\n007,rest\n", replace=True).entered == 1


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (",rest", "row 3.*an outcome, but no ID"),
        ("7,rest", 'row 3.*no record of ward has the ID "7"'),
        ("P-3,rets", 'row 3, column plan: "rets".*Did you mean rest'),
        ("007,rest", "row 3.*an earlier row"),
        ("=1+1,work", "row 3.*--replace"),
    ],
)
def test_one_bad_row_stops_all_unless_it_is_skipped(filled, rows, words):
    filled.records.set_outcome("ward", "=1+1", {"plan": "rest"}, "bob")
    with pytest.raises(CaseError, match=words):
        enter(filled, f"id,plan\n007,work\n{rows}\n")
    assert list_outcomes(filled) == {"=1+1": "rest"}
    assert "Skipped 1 bad row" in enter(filled, f"id,plan\n007,work\n{rows}\n", skip_bad=True).notes[0]
    assert list_outcomes(filled) == {"=1+1": "rest", "007": "work"}


def test_a_column_is_not_taken_for_the_ids_by_its_look(filled):
    with pytest.raises(CaseError, match="with --id"):
        enter(filled, "bed,who,plan\n007,P-3,rest\n")
    enter(filled, "bed,who,plan\n007,P-3,rest\n", id_column="who")
    assert list_outcomes(filled) == {"P-3": "rest"}


def test_a_numeric_outcome_and_its_error(book, folder):
    (folder / "dose.rules").write_text(DOSE)
    for case_id in "ab":
        book.record("dose", case_id, {"fever": "yes"}, "bob")
    enter(book, "id;dose\na;2,5\nb;0,5\n", "dose")
    (tally,) = book.figures("dose")
    assert (tally.judged, tally.wrong, tally.error) == (2, None, pytest.approx(1))
    assert "answers otherwise" not in book.records.report(book.records.get("dose", "a"))


def test_an_export_stays_text_and_can_be_filled_in(filled, folder):
    filled.records.decide("ward", "P-3", {"plan": "rest"}, "=cmd()", "ann", 1)
    filled.records.sign("ward", "P-3", "ann", 2)
    for name in ("e.xlsx", "e.csv", "e.parquet") * 2:
        filled.tables.export("ward", folder / name)
    sheet = openpyxl.load_workbook(folder / "e.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["id", "007", "=1+1", "P-3"]
    assert all(cell.data_type != "f" for row in sheet for cell in row)
    rows = list(csv.DictReader((folder / "e.csv").read_text().splitlines()))
    assert (rows[2]["plan_decision_reason"], rows[2]["signed_by"], rows[0]["doses"]) == ("'=cmd()", "ann", "unknown")
    enter(filled, "id,plan\n" + "".join(f"{row['id']},rest\n" for row in rows))
    assert len(list_outcomes(filled)) == 3


def test_the_casebook_and_its_export_give_the_answers_that_were_recorded(filled, folder, database):
    (folder / "ward.rules").write_text(WARD + "RULE dosed: IF doses > 3 THEN plan IS rest\n")
    (folder / "dose.rules").write_text(DOSE)
    filled.record("dose", "other", {"fever": "yes"}, "bob")
    cases = [{"fever": "yes", "signs[rash]": "yes"}, {"fever": "no"}, {"fever": "no", "doses": ""}, {"doses": ">3"}]
    made = [filled.record("ward", number, case, "bob") for number, case in enumerate(cases)]
    filled.tables.export("ward", folder / "e.csv")
    for source in (database or "casebook.sqlite", "e.csv", filled.tables.as_cases("ward")):
        answers = hes.load("ward.rules").run(source)
        assert list(answers["plan_verdict"][3:]) == [each.verdict for each in made]
        assert list(answers["plan_rules"][1:4]) == ["rest", "admit", "admit"]
    assert [each.verdict for each in made[1:3]] == ["unsettled", "concluded"]


def test_the_base_is_told_by_the_headings_and_a_draft_gets_only_its_inputs(filled, folder, database):
    source = database or "casebook.sqlite"
    (folder / "dose.rules").write_text(DOSE)
    filled.record("dose", "other", {"fever": "yes"}, "bob")
    enter(filled, "id,plan\n007,work\n=1+1,rest\nP-3,admit\n")
    drafted = hes.api.init(source, "plan").text
    assert "INPUT fever" in drafted and "recorded_on" not in drafted
    assert hes.load("ward.rules").evaluate(source, by="recorded_on").to_dict()["cases"] == 3
    assert len(hes.load("dose.rules").run(source)["dose_verdict"]) == 1
    with pytest.raises(CaseError, match="records of dose and ward"):
        hes.parse("INPUT a: yes/no\nINPUT age: number\nINPUT b: yes/no\nOUTPUT y: u, v").run(source)


def test_figures_by_version_and_by_period(book, folder, monkeypatch):
    for number, case in enumerate([WELL, ILL, ILL, {}, GRAVE]):
        moment = datetime(2026, 1 + number // 3, 15, 12, tzinfo=UTC)
        monkeypatch.setattr("hes.api.records.now", lambda moment=moment: moment)
        book.record("ward", number, case, "bob")
        if number == 1:
            book.bases.release("ward", "ann")
    enter(book, "id,plan\n0,work\n1,work\n2,rest\n3,rest\n")
    for number, value in {0: "work", 1: "work", 3: "rest"}.items():
        book.records.decide("ward", number, {"plan": value}, "Seen", "ann", 2)
    figures = [
        (x.group, x.records, x.urgent, x.overridden, x.outcomes, x.judged, x.error) for x in book.figures("ward")
    ]
    assert figures == [("draft", 2, 0, 1, 2, 2, 0.5), ("1", 3, 1, 0, 2, 1, 0)]
    months = [(each.group, each.verdicts["concluded"], each.wrong) for each in book.figures("ward", "month")]
    assert months == [("2026-01", 3, 1), ("2026-02", 1, None)]
    assert "no training cases" in book.drift("ward").text


def test_drift_is_found_where_it_is_and_nowhere_else(heart_refined, heart_cases):
    rows, base = list(csv.DictReader(heart_cases.read_text().splitlines())), heart_refined.base
    samples = [[rows[at] for at in np.random.default_rng(seed).integers(len(rows), size=500)] for seed in range(20)]
    assert not any(check_drift(base, sample).drifted for sample in samples)
    moved = [row | {"age": int(row["age"]) + 10, "chest_pain": "typical_ang"} for row in samples[0]]
    assert [each.input for each in check_drift(base, moved).drifted] == ["chest_pain", "age"]
    only_old = [{key: value for key, value in row.items() if key != "age" or int(value) > 55} for row in samples[0]]
    assert "age" not in check_drift(base, only_old).compared


def test_the_loop_at_the_terminal(hes_at, folder, database):
    assert "no casebook yet" in hes_at("cases list ward.rules", status=1)
    hes_at("release ward.rules --who ann")
    (folder / "ward.rules").write_text(WARD + "RULE half made")
    assert "--draft" in hes_at("consult ward.rules") and "ward.rules:" in hes_at("consult ward.rules --draft", status=1)
    assert "--id" in hes_at("consult ward.rules --record", status=2)
    assert "Nothing was recorded" in hes_at("consult ward.rules --record --id a", status=1)
    assert "Recorded as a" in hes_at("consult ward.rules --record --id a", input="no\n")
    assert "already a record" in hes_at("consult ward.rules --record --id a", status=1)
    refusal = hes_at("consult ward.rules --record --id a --set fever=yes signs=none", status=1)
    assert "other answers" in refusal and "--set fever=yes" in refusal
    assert '"version": "1"' in hes_at("consult ward.rules --record --id b --json --set fever=yes", input="rash\n")
    hes_at("cases outcome ward.rules a rest --who ann")
    assert "--replace" in hes_at("cases outcome ward.rules a work --who bob", status=1)
    assert "(was stay in bed)" in hes_at("cases outcome ward.rules a plan=work --who bob --replace")
    assert [each["id"] for each in json.loads(hes_at("cases list ward.rules --waiting --json"))["records"]] == ["b"]
    (folder / "ward.rules").write_text(WARD)
    assert "1 of 1" in hes_at(f"evaluate ward.rules {database or 'casebook.sqlite'}")
    assert "Nothing was erased" in hes_at("cases erase ward.rules a", input="n\n", status=1)
    hes_at("cases erase ward.rules a", input="y\n")
    assert "no record" in hes_at("cases report ward.rules a -o a.html", status=1)


def test_accounts_at_the_terminal(hes_at, book):
    assert "10 to" in hes_at("accounts add ann", input="short\n", status=1)
    hes_at("accounts add ann --author", input="a long password\n")
    assert book.accounts.identify(book.accounts.log_in("ann", "a long password"), "login").role == "author"
    assert book.accounts.identify(hes_at("accounts add robot --program").split()[-1]).name == "robot"
    hes_at("accounts remove ann")
    assert "robot" in (listing := hes_at("accounts list")) and "ann" not in listing


def test_a_saved_consultation_is_a_table_of_one_case(folder):
    (folder / "ward.rules").write_text(WARD + "RULE dosed: IF doses > 3 THEN plan IS rest\n")
    session = (base := hes.load("ward.rules")).consult()
    session.change({"fever": "no", "doses": "unknown"})
    session.id = "P-1"
    session.save("case.json")
    assert list(base.run("case.json")["plan_verdict"]) == [session.result["plan"].verdict] == ["unsettled"]
    assert "P-1" in hes.api.Report(base, "case.json").render_one(1)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_an_export_in_batches_is_the_same_table(filled, monkeypatch, suffix):
    filled.record("ward", "P-4", {"fever": "yes", "age": 61.5, "signs[rash]": "yes"}, "bob")  # A list known in part.
    filled.records.sign("ward", "P-4", "ann", 1)
    read = {"csv": pd.read_csv, "xlsx": partial(pd.read_excel, engine="openpyxl"), "parquet": pd.read_parquet}[suffix]
    filled.tables.export("ward", f"whole.{suffix}")
    monkeypatch.setattr("hes.casebook.records._BATCH", 1)
    assert filled.tables.export("ward", f"parts.{suffix}").records == 4
    pd.testing.assert_frame_equal(parts := read(f"parts.{suffix}"), read(f"whole.{suffix}"))
    assert list(parts["signs[rash]"]) == ["unknown", "no", "yes", "yes"]


def test_an_export_is_refused_if_a_new_record_needs_other_columns(filled, folder, monkeypatch):
    count = filled.records.store.count

    def record_meanwhile(name):
        filled.record("ward", "P-4", {"signs[rash]": "yes"}, "bob")
        return count(name)

    monkeypatch.setattr(filled.records.store, "count", record_meanwhile)
    with pytest.raises(ConflictError, match="Export them again"):
        filled.tables.export("ward", "all.csv")
    assert not (folder / "all.csv").exists()
