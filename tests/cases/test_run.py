"""`hes run`."""

import csv
import datetime
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hes.cases import csv as delimited
from tests.conftest import needs_links

ADDED = ["risk_conclusion", "risk_verdict", "risk_rules", "risk_network", "risk_score_low", "risk_score_high"]
NOTES = ["=1+1", "@SUM(A1)", "+cmd", "-2+3", "<r><t>x</t></r>", "-1.5", "007", "12345678901234567890", "++"]


def test_the_table_comes_back_with_its_answers(cli, rules, clean, saved, any_size):
    result = cli("run", rules, saved(clean))
    added = [",".join(ADDED), "high,concluded,high,,0.25,0.775", *["high,concluded,high,,0.25,0.5"]]
    added.append("low,concluded,low,,0.25,0.0")
    assert result.stdout.splitlines() == [",".join(pair) for pair in zip(clean.splitlines(), added, strict=True)]
    assert result.stderr == "risk: 3 cases, 3 concluded.\n"


def test_skipped_rows_are_invalid_and_keep_their_cells(run, clean, saved, any_size):
    rows = run(saved(clean.replace("63", "sixty") + "010,5\n011,5,5,EU,1,no,low,extra\n"), "--skip-bad")
    assert [row["risk_verdict"] for row in rows] == ["invalid", "concluded", "concluded", "invalid", "invalid"]
    assert [rows[0][name] for name in ("age", *ADDED)] == ["sixty", "", "invalid", "", "", "", ""]
    assert rows[4]["risk"] == "low,extra"


def test_a_missing_column_may_be_allowed(run, saved):
    assert run(saved("age\n80\n"), "--allow-missing")[0]["risk_verdict"] == "unsettled"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
@pytest.mark.parametrize("count", [0, 3, 300])
def test_a_result_can_be_run_again(suffix, count, run, clean, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 1000)
    header, *lines = clean.splitlines(keepends=True)
    run(saved(header + "".join(lines) * (count // 3)), "-o", answers := tmp_path / f"answers.{suffix}")
    rows = run(answers)
    assert [row["id"] for row in rows] == ["007", "008", "009"] * (count // 3)
    assert all(row["risk_rules"] == row["risk_rules_earlier"] != "" for row in rows)


@pytest.fixture
def noted(saved):
    lines = [f"{note},50,-950,EU,1,no\n" for note in NOTES]
    return saved("=note,age,monthly_income,region,grade,smoker\n" + "".join(lines))


def test_no_text_becomes_a_formula_in_csv(run, noted, any_size):
    rows = run(noted)
    assert [row["'=note"] for row in rows] == [f"'{note}" for note in NOTES[:4]] + NOTES[4:]
    assert rows[0]["monthly_income"] == "-950"


def test_no_text_becomes_a_formula_in_excel(run, noted, tmp_path):
    run(noted, "-o", path := tmp_path / "answers.xlsx")
    sheet = openpyxl.load_workbook(path).active
    assert [cell.value for cell in sheet["A"]] == ["=note", *NOTES[:5], -1.5, *NOTES[6:]]
    assert {cell.data_type for cell in sheet["A"]} == {"s", "n"}
    assert sheet["C2"].value == -950


def test_parquet_keeps_types(run, clean, saved, tmp_path):
    run(saved(clean), "-o", first := tmp_path / "first.parquet")
    frame = pl.read_parquet(first)
    assert (frame["id"][0], frame["age"].to_list()) == ("007", [63, 41.5, None])
    odd = {"day": datetime.date(2024, 1, 2), "span": datetime.timedelta(1), "tags": pl.lit(["a"]), "raw": pl.lit(b"x")}
    frame.with_columns(**odd).write_parquet(second := tmp_path / "second.parquet")
    assert run(second)[0]["day"] == "2024-01-02"
    run(second, "-o", tmp_path / "third.xlsx")
    assert run(tmp_path / "third.xlsx")[0]["day"] == "2024-01-02"


ODD_TYPES = [
    (pd.period_range("2024-01", periods=1, freq="M"), "2024-01"),
    (pd.period_range("2024-04", periods=1, freq="Q"), "2024Q2"),
    (pd.to_datetime(["2024-01-01T10:00+05:30"]), "04:30"),
    (pd.interval_range(0, 7, 1), "7"),
    (pa.array(["{}"], pa.json_()), "{}"),
    (pa.array([38.1], pa.float32()), "38.1"),
    (pa.array([-719_528], pa.date32()), "0000-01-01"),
    (pa.array([2**62], pa.duration("ms")), "4611686018427387904"),
    (pa.array([Decimal(10**50)], pa.decimal256(60, 2)), "#UNREADABLE!"),
    (pa.array([[0]], pa.list_(pa.timestamp("s", "+05:30"))), "1970"),
    (pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())), "a"),
    (pa.nulls(1), ""),
]


@pytest.mark.parametrize(("column", "shown"), ODD_TYPES)
def test_a_column_of_any_type_comes_through(column, shown, run, tmp_path):
    table = pa.table({"odd": column}) if isinstance(column, pa.Array) else pa.table(pd.DataFrame({"odd": column}))
    pq.write_table(table.append_column("age", [[63]]), path := tmp_path / "cases.parquet")
    for suffix in ("csv", "xlsx", "parquet"):
        run(path, "--allow-missing", "-o", answers := tmp_path / f"answers.{suffix}")
        assert shown in run(answers, "--allow-missing")[0]["odd"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_repeated_headings_come_through(suffix, cli, rules, run, saved, tmp_path):
    run(saved("note,age,note\nfirst,63,second\n"), "--allow-missing", "-o", path := tmp_path / f"answers.{suffix}")
    assert "\nfirst,63,second," in cli("run", rules, path, "--allow-missing").stdout


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_late_fault_leaves_everything_as_it_was(suffix, cli, rules, clean, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    cases = saved(clean + "1,5,5,EU,1,no,low\n" * 300 + "1,bad,5,EU,1,no,low\n")
    old = saved("old", f"answers.{suffix}")
    assert "bad" in cli("run", rules, cases, "-o", old, "--force", status=1).stderr
    assert old.read_text() == "old"
    assert set(tmp_path.iterdir()) == {rules, cases, old}
    assert not cli("run", rules, cases, status=1).stdout


@needs_links
def test_no_file_that_is_read_is_written(cli, rules, clean, saved, tmp_path):
    cases = saved(clean)
    (tmp_path / "soft.csv").symlink_to(cases)
    (tmp_path / "hard.csv").hardlink_to(rules)
    for name in ("cases.csv", "soft.csv", "hard.csv"):
        assert "reads that file" in cli("run", rules, cases, "-o", tmp_path / name, status=1).stderr
    assert "cannot be written as .xls" in cli("run", rules, cases, "-o", tmp_path / "a.xls", status=1).stderr
    assert "folder does not exist" in cli("run", rules, cases, "-o", tmp_path / "no" / "a.csv", status=1).stderr
    assert cases.read_text(encoding="utf-8") == clean


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet"])
def test_only_earlier_answers_are_replaced_without_force(suffix, run, cli, rules, clean, saved):
    cases, path = saved(clean), saved("the only copy", f"register.{suffix}")
    assert "--force" in cli("run", rules, cases, "-o", path, status=1).stderr
    assert path.read_text() == "the only copy"
    run(cases, "-o", path, "--force")
    other = "INPUT age: number OUTPUT z: number 0 .. 9 some = triangle(2, 4, 6) RULE r: IF age > 1 THEN z IS some"
    cli("run", saved(other, "other.rules"), saved('"a\nb",age\n1,2\n', "other.csv"), "-o", path)
    run(cases, "-o", path)
    assert [row["id"] for row in run(path)] == ["007", "008", "009"]
    run(cases, "-o", saved("", f"empty.{suffix}"))


def in_openpyxl(change):
    def save(path):
        change(book := openpyxl.load_workbook(path))
        book.save(path)

    return save


@pytest.mark.parametrize(
    ("suffix", "change"),
    [
        ("xlsx", in_openpyxl(lambda book: book.create_sheet("Mine"))),
        ("xlsx", in_openpyxl(lambda book: book.active.cell(2, 1, "seen by me"))),
        ("csv", lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b",note\n"))),
        ("csv", lambda path: path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))),
        ("parquet", lambda path: pl.read_parquet(path).with_columns(note=1).write_parquet(path)),
        ("parquet", lambda path: pd.read_parquet(path).assign(id="mine").to_parquet(path)),
    ],
)
def test_answers_that_were_worked_on_are_the_users(suffix, change, run, cli, rules, clean, saved, tmp_path):
    run(cases := saved(clean), "-o", path := tmp_path / f"answers.{suffix}")
    change(path)
    before = path.read_bytes()
    assert "--force" in cli("run", rules, cases, "-o", path, status=1).stderr
    assert path.read_bytes() == before


def test_a_closed_pipe_is_quiet(rules, clean, saved):
    command = [sys.executable, "-m", "hes", "run", rules, saved(clean + "1,5,5,EU,1,no,low\n" * 5000)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert next(csv.reader(process.stdout))[-6:] == ADDED
        process.stdout.close()
        assert process.stderr.read() == ""


def test_a_numeric_output(cli, saved):
    rules = """
    INPUT x: number 0 .. 9 big = smooth_rising(2, 4)
    OUTPUT y: number 0 .. 10 some = triangle(2, 4, 6)
    RULE r: IF x IS big THEN y IS some
    """
    result = cli("run", saved(rules, "y.rules"), saved("x,y\nbig,4.5\n1,\n10,1\n"), "--skip-bad")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [row["y_verdict"] for row in rows] == ["concluded", "undecided", "invalid"]
    assert [row["y_rules"] and round(float(row["y_rules"]), 6) for row in rows] == [4, "", ""]
