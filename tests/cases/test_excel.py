"""A workbook is read as it shows."""

import csv
import datetime
import io
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

import hes
from hes.cases.drafting import draft_base
from hes.cases.reader import read_cases

RULES = """
INPUT humidity: number 0 .. 100 "%"
INPUT share: number 0 .. 1
INPUT smoker: yes/no BLANK no
OUTPUT y: low, high
RULE r: IF humidity > 60 AND share <= 0.3 AND smoker THEN y IS high
"""
BASE = hes.parse(RULES)


def write_ward(path):
    """LibreOffice saved the same as `ward.xls` and `ward.ods`."""
    with xlsxwriter.Workbook(path) as book:
        old, chart, sheet = book.add_worksheet("Old"), book.add_chartsheet("Chart"), book.add_worksheet("R&D")
        percent, literal, time, span = (
            book.add_format({"num_format": each}) for each in ("0.0%", '0"%"', "hh:mm", "[h]:mm")
        )
        old.write_row(0, 0, ["humidity", "share", "smoker"])
        old.write_row(1, 0, [1, 1, "no"])
        sheet.merge_range("B1:H1", "Ward study")
        sheet.merge_range("B4:C4", "Air")
        sheet.write_row("B5", ["humidity", "share"])
        for column, heading in zip("DEFGH", ["smoker", "seen", "stay", "remark", "y"], strict=True):
            sheet.merge_range(f"{column}4:{column}5", heading)
        sheet.merge_range("B6:H6", "First floor")
        sheet.write_row("B7", [0.8, 0.07], percent)
        sheet.write("B8", 55, literal)
        sheet.write_formula("C8", "=0.1+0.2", None, 0.1 + 0.2)
        sheet.write_formula("B9", "=0.5+0.07", percent, 0.57)
        sheet.merge_range("D7:D8", "yes")
        sheet.write_formula("D9", '=""', None, " ")
        sheet.write("E7", 0.5, time)
        sheet.write("F7", 1.25, span)
        sheet.write_formula("G7", "=1/0", None, "#DIV/0!")
        sheet.write_column("H7", ["high", "low", "low"])
        (plot := book.add_chart({"type": "line"})).add_series({"values": "=Old!$A$2:$A$2"})
        chart.set_chart(plot)
        sheet.activate()
        old.hide()
    return path


@pytest.fixture(params=["xlsx", "xls", "ods"])
def ward(request, tmp_path):
    if request.param == "xlsx":
        return write_ward(tmp_path / "ward.xlsx")
    return Path(__file__).parent / "workbooks" / f"ward.{request.param}"


def test_cells_are_read_as_they_show(ward):
    table = read_cases(ward, BASE.rules)
    assert table.rows.tolist() == [7, 8, 9]
    assert table.cases.column("humidity").tolist() == [80, 55, 57]
    assert table.cases.column("share")[:2].tolist() == [0.07, 0.3]
    assert table.cases.column("smoker").tolist() == [1, 1, 0]
    inputs = draft_base(ward, "y").base.inputs
    assert (inputs["humidity"].unit, inputs["smoker"].kind) == ("%", "fact")


def test_cells_are_written_as_they_showed(ward, cli, saved, tmp_path):
    rules = saved(RULES, "ward.rules")
    first = next(csv.DictReader(io.StringIO(cli("run", rules, ward).stdout)))
    assert (first["humidity"], first["seen"], first["remark"]) == ("80%", "12:00:00", "#DIV/0!")
    cli("run", rules, ward, "-o", path := tmp_path / "answers.xlsx")
    humidity, _, _, seen, stay, *_ = openpyxl.load_workbook(path).active[2]
    assert (humidity.value, humidity.number_format) == (0.8, "0%")
    assert seen.value == datetime.time(12)
    assert stay.value == ("PT30H00M00S" if ward.suffix == ".ods" else datetime.timedelta(hours=30))


def test_a_hidden_sheet_is_read_only_by_name(ward):
    assert read_cases(ward, BASE.rules, sheet="old").cases.column("humidity").tolist() == [1]
    assert len(read_cases(ward, BASE.rules, sheet="2").cases) == 3
    with pytest.raises(hes.HesError, match=r'sheet "Chart" (has no cells|is empty)'):
        BASE.run(ward, sheet="Chart")


def test_cases_on_a_hidden_sheet_alone(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    (sheet := book.create_sheet("Data")).append(["humidity", "share", "smoker"])
    sheet.sheet_state = "hidden"
    book.save(path := tmp_path / "book.xlsx")
    with pytest.raises(hes.HesError, match='only a hidden sheet has the headings: "Data"'):
        BASE.run(path)


def test_a_case_two_rows_high_is_one_case(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["humidity", "share", "smoker"])
        for row in (1, 3):
            for column, cell in enumerate([70, 0.25, "yes"]):
                sheet.merge_range(row, column, row + 1, column, cell)
    assert BASE.run(path)["y_conclusion"].tolist() == ["high", "high"]


def by_openpyxl(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)


def by_xlsxwriter(path, rows):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)


@pytest.mark.parametrize("write", [by_openpyxl, by_xlsxwriter])
def test_a_formula_with_no_result_is_a_bad_cell(write, tmp_path):
    rows = [
        ["humidity", "share", "smoker", "twice", "y"],
        [70, 0, "=A2>0", "=2*A2", "low"],
        [9, 1, "no", "=2*A3", "high"],
    ]
    write(path := tmp_path / "book.xlsx", rows)
    with pytest.raises(hes.HesError, match=r"row 2, column smoker: .* a formula whose result was not saved"):
        BASE.run(path)
    assert BASE.run(path, skip_bad=True)["y_verdict"].tolist() == ["invalid", "undecided"]
    assert list(draft_base(path, "y").left_out) == ["smoker", "twice"]


def changed(source, path, part, *pairs):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            for pattern, replacement in pairs if name == part else ():
                content, count = re.subn(pattern, replacement, content)
                assert count
            new.writestr(name, content)
    return path


def test_an_ods_formula_with_no_result(tmp_path):
    without_result = (
        rb'<table:table-cell[^>]*(table:formula="of:=0.1\+0.2").*?</table:table-cell>',
        rb"<table:table-cell \1/>",
    )
    path = changed(
        Path(__file__).parent / "workbooks" / "ward.ods", tmp_path / "book.ods", "content.xml", without_result
    )
    with pytest.raises(hes.HesError, match=r"row 8, column share: .* a formula whose result was not saved"):
        BASE.run(path)


def test_a_sheet_whose_tags_have_a_prefix(tmp_path):
    prefixed = (rb"<(/?)(?=\w)", rb"<\1x:"), (b"xmlns=", b"xmlns:x=")
    path = changed(write_ward(tmp_path / "ward.xlsx"), tmp_path / "book.xlsx", "xl/worksheets/sheet2.xml", *prefixed)
    assert read_cases(path, BASE.rules).cases.column("humidity").tolist() == [80, 55, 57]
