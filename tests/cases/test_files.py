"""Files as people save them give the same cases as a clean one, or a message that names the cause."""

import csv
import datetime
import io
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import hes
from hes import files
from hes.cases import csv as delimited
from hes.cases.reader import read_cases

NAN = np.nan
VALUES = [[63, 41.5, NAN], [1234.5, -950, 2500], [0, 2, 3], [2, 0, 1], [1, 0, 0], [NAN] * 3]
HEADER = "age,monthly_income,region,grade,Smokes?\n"


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def below_header(text, change):
    header, _, body = text.partition("\n")
    return f"{header}\n{each_line(body, change)}"


def as_r_writes(text, separator):
    header, *rows = [line.split(",") for line in text.splitlines()]
    rows = [[f'"{name}"', *(f'"{c}"' if c.isalpha() else c or "NA" for c in row)] for name, row in enumerate(rows, 1)]
    return "".join(separator.join(row) + "\n" for row in [[f'"{each}"' for each in header], *rows])


FORMS = {
    "clean": lambda text: text,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "thousands": lambda text: text.replace(",", ";").replace("1234.5", "1.234,5").replace("2500", "2.500"),
    "quoted thousands": lambda text: text.replace("1234.5", '"1,234.5"').replace("2500", '"2,500"'),
    "tabs": lambda text: text.replace(",", "\t"),
    "stated separator": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "carriage returns": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "title": lambda text: "Risk study; spring, 2024\nage\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,,,,\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n \n"),
    "headings": lambda text: text.replace("monthly_income", " Monthly Income").replace("Smokes?", "SMOKER"),
    "reversed": lambda text: each_line(text, lambda line: ",".join(line.split(",")[::-1])),
    "decomposed": lambda text: unicodedata.normalize("NFD", text.upper()),
    "yes and no": lambda text: text.replace("yes", "TRUE").replace(",no", ",0", 1).replace(",no", ","),
    "padded": lambda text: text.replace(",", " ,\u00a0"),
    "all quoted": lambda text: each_line(text, lambda line: '"' + line.replace(",", '", "') + '"'),
    "floats for grades": lambda text: text.replace(",3,", ",3.0,"),
    "unknown spelled out": lambda text: text.replace("009,,", "009,n/a,"),
    "units": lambda text: text.replace(",63,", ",63 years,"),
    "trailing separators": lambda text: each_line(text, lambda line: line + ","),
    "trailing in rows": lambda text: below_header(text, lambda line: line + ","),
    "trailing in header": lambda text: text.replace("risk\n", "risk,,\n"),
    "line in a cell": lambda text: text.replace("008", '"0\n0,""8"'),
    "units below the headings": lambda text: text.replace("risk\n", "risk\n,(years),EUR/month,,,,\n"),
    "dashes below the headings": lambda text: text.replace("risk\n", "risk\n,-,-,,-,,\n"),
    "full stops and full width": lambda text: text.replace("Zürich", "Zürich.").replace("41.5", "４１．５"),
    "headings again": lambda text: text.replace("009", text.partition("\n")[0] + "\n009"),
    "totals": lambda text: text + "Total,104.5,2784.5,,6,,\nMean,52.3,928.17,,2,,\n",
    "totals with no label": lambda text: text + ",104.5,2784.5,,6,,\n",
    "subtotals": lambda text: text.replace("009", "Ward A total,104.5,284.5,,,,\n009") + "Ward B total,,2500,,,,\n",
    "a repeated heading": lambda text: each_line(text, lambda line: line + ",note,note"),
    "a long note": lambda text: text.replace("008", "x" * 200_000),
    "a null in a note": lambda text: text.replace("008", "0\x008"),
    "write.table": lambda text: as_r_writes(text, " "),
    "write.table with tabs": lambda text: as_r_writes(text, "\t"),
    "aligned": lambda text: text.replace(",,", ",NA,").replace(",", "   "),
    "inches": lambda text: text.replace("008", '8" pipe'),
}


def assert_clean(source, rules, **options):
    cases = read_cases(source, hes.load(rules).rules, labels=True, **options).cases
    np.testing.assert_array_equal(cases.values, VALUES)
    assert cases.labels["risk"].tolist() == [1, 0, 0]


@pytest.mark.parametrize("form", FORMS)
def test_a_csv_file_in_any_form(form, rules, clean, saved, any_size):
    assert_clean(saved(FORMS[form](clean)), rules)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + '50,"1,234",EU,1,no\n', 'row 2, column monthly_income: "1,234" is ambiguous'),
        (HEADER.replace(",", ";") + "50,5;1.234;EU;1;no\n", '"1.234" is ambiguous: the point'),
        (HEADER + "50,1,EU,1,no\n\n50,1,EU,1\n", "row 4: this row is short"),
        (HEADER + "50,1,EU,1,no\n50,1,5,EU,1,\n", "row 3: this row is too long"),
        (HEADER + "50,1,EU,1\n50,1,EU,1,no,x\n", "row 2: this row is short"),
        (HEADER + '50,1,"EU,1,no\n50,1,EU,1,no\n', "row 2: a double quote opens"),
        (HEADER + "130,1,EU,1,no\n", '"130" is out of range. Expected a number from 0 to 120 (years)'),
        (HEADER + "50,1e999,EU,1,no\n", "is infinite"),
        (HEADER + "50,1,Zurich,1,no\n", "Did you mean Zürich?"),
        (HEADER + "50,1,EU,1,2\n", "Expected yes, no or a degree from 0 to 1"),
        ("Age," + HEADER, 'the heading "Age" is repeated, in columns 1 and 2'),
        (HEADER.replace("region", "regoin"), 'no column "region", which the rules need. Is it "regoin"?'),
        ("50,1,EU,1,no\n", "no row holds the headings"),
        ('"' + HEADER + "50,1,EU,1,no\n", "row 1: a double quote opens"),
        (HEADER.encode("utf-8-sig") + b"50,1,Z\xfcrich,1,no\n", "characters cannot be read as utf-8"),
        (HEADER + "1,50,1,EU,1,no\n2,50,1,EU,1,no\n", "every row has one cell more than there are headings"),
        (HEADER + "months,EUR,,,\n50,1,EU,1,no\n", 'gives age the unit "months", but the rules declare "years"'),
        (HEADER + "How old?,What pay?,,,\n50,1,EU,1,no\n", "row 2: this looks like a second row of headings"),
        (HEADER + "50,1,EU,1,no\n" * 3 + "Total,9,,,\n", 'row 5: "Total" looks like a row of totals'),
        (HEADER.replace("\n", ",kg\n").replace(",", "\t") + "50\t2.500\tEU\t1\tno\t70,5\n", '"2.500" is ambiguous'),
        ("", "this file is empty"),
        ("\n \n", "this file is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "cases.csv: this"),
    ],
)
def test_a_fault_is_named(content, message, cli, rules, saved, any_size):
    result = cli("run", rules, saved(content), status=1)
    assert message in result.stderr
    assert not result.stdout


def test_faults_are_listed_in_order_and_capped(cli, rules, saved, monkeypatch, any_size):
    monkeypatch.setattr(delimited, "BLOCK", 500)
    text = HEADER + ("50,1,EU,1,no\n" * 49 + "abc,1,XX,1,no\n") * 20
    lines = cli("run", rules, saved(text), status=1).stderr.splitlines()
    places = [line.split(": ")[1] for line in lines[:20]]
    assert places == [f"row {row}, column {name}" for row in range(51, 502, 50) for name in ("age", "region")]
    assert "and 20 more, in 20 bad rows" in lines[20]


cells = st.text(' ,"\na1', max_size=4)


@given(st.lists(st.tuples(cells, st.integers(0, 99), cells), max_size=20), st.integers(1, 60))
def test_cells_come_back_whatever_the_blocks(tmp_path_factory, rows, block):
    path = tmp_path_factory.mktemp("blocks") / "cases.csv"
    rows = [("a", 1, "b")] * 2 * delimited.HEADER_WITHIN + rows
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("first", "x", "last"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK", block)
        patch.setattr(delimited, "WORTH_POLARS", 0)
        table = read_cases(path, hes.parse("INPUT x: number OUTPUT y: a, b").rules)
    assert table.cases.column("x").tolist() == [x for _, x, _ in rows]
    assert table.texts(2) == [last.strip() for *_, last in rows]
    assert table.rows.tolist() == list(range(2, len(rows) + 2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_longer_than_the_sample_of_its_encoding(rules, saved, monkeypatch, encoding):
    path = saved((HEADER + "50,1,Zürich,1,no\r\n" * 20).encode(encoding))
    for sample in range(200, 240):
        monkeypatch.setattr(files, "_SAMPLE", sample)
        assert read_cases(path, hes.load(rules).rules).cases.column("region").tolist() == [2] * 20


@pytest.mark.parametrize("block", [2000, 2**23])
def test_a_late_decimal_comma_counts(block, saved, monkeypatch, any_size):
    monkeypatch.setattr(delimited, "BLOCK", block)
    base, rows = hes.parse("INPUT x: number OUTPUT y: a, b").rules, "a\t7\n" * 6000
    with pytest.raises(hes.HesError, match=r'"2\.500" is ambiguous'):
        read_cases(saved(f"id\tx\na\t2.500\n{rows}b\t2,5\n"), base)
    assert read_cases(saved(f"id\tx\n{rows}b\t2,5\nb\t1,125\n"), base).cases.values[0, -2:].tolist() == [2.5, 1.125]


def test_cases_that_only_look_like_totals(saved):
    rows = "".join(f"{kind},{size}\n" for kind, size in [("Partial", 20), ("Total", 5), ("Partial", 15), ("Total", 40)])
    for declaration in ("INPUT kind: partial, total", ""):
        base = hes.parse(f"{declaration} INPUT size: number OUTPUT y: a, b").rules
        assert read_cases(saved("kind,size\n" + rows), base).cases.column("size").tolist() == [20, 5, 15, 40]


def test_a_row_that_is_passed_over_is_named(cli, rules, clean, saved):
    assert "Row 5 holds totals" in cli("run", rules, saved(FORMS["totals with no label"](clean))).stderr


def test_a_file_of_one_column(saved, any_size):
    base = hes.parse("INPUT x: number OUTPUT y: a, b").rules
    np.testing.assert_array_equal(read_cases(saved('x\n1,5\n\n""\n2\n'), base).cases.values, [[1.5, NAN, 2]])


def test_a_name_is_only_a_name(cli, rules, clean, saved, tmp_path):
    assert_clean(saved(clean, "[a].csv" if os.name == "nt" else "[a]*.csv"), rules)
    assert "cannot read this file" in cli("run", rules, tmp_path / "*.csv", status=1).stderr


def test_standard_input(run, clean, saved):
    assert run("-", input=clean.encode("utf-16")) == run(saved(clean))


def test_a_small_file_does_not_load_polars(rules, clean, saved):
    script = "import hes, sys; hes.load(sys.argv[1]).run(sys.argv[2]); print('polars' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script, rules, saved(clean)], text=True).strip() == "False"


def test_parquet_as_a_file_and_a_folder(cli, rules, clean, saved, tmp_path):
    frame = pl.read_csv(io.StringIO(clean))
    frame.write_parquet(path := tmp_path / "cases[1].parquet")
    assert_clean(path, rules)
    (folder := tmp_path / "parts").mkdir()
    frame[:1].write_parquet(folder / "part.2.parquet")
    frame[1:].write_parquet(folder / "part.10.parquet")
    assert_clean(folder, rules)
    cut = saved(path.read_bytes()[:-30], "cut.parquet")
    assert "cannot be read as Parquet" in cli("run", rules, cut, status=1).stderr


def test_json_lines_with_mixed_types_and_bad_lines(run, rules, clean, saved):
    records = pl.read_csv(io.StringIO(clean)).to_dicts()
    records[0] |= {"age": "63", "Smokes?": True, "grade": 3.0, "tags": ["a", {"b": 1}]}
    del records[2]["age"]
    lines = [json.dumps(record) for record in records]
    assert_clean(saved("\n\n".join(lines), "cases.jsonl"), rules)
    assert_clean(saved(json.dumps(records, indent=2), "cases.json"), rules)
    path = saved("\n".join([lines[0], '{"age": ', "[1]", '{"age": 1, "age": 2}']), "bad.jsonl")
    assert [row["risk_verdict"] for row in run(path, "--skip-bad")] == ["concluded", *["invalid"] * 3]


def workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row, 1):
                    if str(cell).startswith("#"):
                        sheet.write_formula(number, column, "=1/0", None, cell)
                    else:
                        sheet.write(number, column, cell)
    return path


SHEET = [
    [],
    ["Risk study"],
    ["id", "age", "Monthly income", "region", "grade", "Smokes?", "risk", "seen", "dose"],
    ["007", 63, 1234.5, "NA", 3, True, "high", datetime.date(2024, 1, 2), 1e-12],
    [],
    [8, 41.5, "-950", "Zürich", 1, False, "low", None, "?"],
    [9, "#N/A", 2500, "None", 2, None, "low"],
]


def test_a_workbook(run, rules, tmp_path):
    path = workbook(tmp_path / "book.xlsx", {"Notes": [["Read me"]], "Empty": [], "Cases": SHEET})
    assert_clean(path, rules)
    first = run(path)[0]
    assert (first["id"], first["grade"], first["seen"], float(first["dose"])) == ("007", "3", "2024-01-02", 1e-12)


@pytest.mark.parametrize("suffix", ["xls", "ods"])
def test_a_workbook_that_libreoffice_saved(run, cli, rules, suffix):
    """Its sheets are those of `test_faults_in_a_workbook`."""
    path = Path(__file__).parent / "workbooks" / f"seasons.{suffix}"
    assert_clean(path, rules, sheet="Spring")
    first = run(path, "--sheet", "Spring")[0]
    assert (first["id"], first["grade"], first["seen"], float(first["dose"])) == ("007", "3", "2024-01-02", 1e-12)
    message = cli("run", rules, path, "--sheet", "Autumn", status=1).stderr
    assert 'row 8, column age: "2024-03-04' in message
    assert 'row 8, column Smokes?: "#DIV/0!"' in message


def test_faults_in_a_workbook(cli, rules, saved, tmp_path):
    bad = [*SHEET, [10, datetime.date(2024, 3, 4), 1, "EU", 1, "#DIV/0!"]]
    path = workbook(tmp_path / "book.xlsx", {"Spring": SHEET, "Autumn": bad})
    assert '"Spring" or "Autumn". Choose one with --sheet' in cli("run", rules, path, status=1).stderr
    assert_clean(path, rules, sheet="spring")
    assert "Did you mean Autumn?" in cli("run", rules, path, "--sheet", "Autum", status=1).stderr
    message = cli("run", rules, path, "--sheet", "2", status=1).stderr
    assert 'row 8, column age: "2024-03-04' in message
    assert 'row 8, column Smokes?: "#DIV/0!"' in message
    assert "may be damaged" in cli("run", rules, saved(path.read_bytes()[:900], "cut.xlsx"), status=1).stderr
    assert "not a workbook" in cli("run", rules, saved(HEADER, "text.xls"), status=1).stderr
