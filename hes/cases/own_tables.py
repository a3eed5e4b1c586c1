"""Telling a table that hes wrote, which a later one may replace, from a file of the user's."""

import csv
import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from hes.errors import FileError
from hes.files import PathLike

# The headings of each kind of table, each followed by a tab.
ANSWERS = r"(.*\t)?([^\t]+)_conclusion\t\2_verdict\t\2_rules\t\2_network\t(\2_(score_[^\t]+|low|high)\t)+"
FEATURES = r"image\tgroup\t(f\d+\t)+class\t"
IMAGE_CLASSES = r"image\tclass\t(membership_[^\t]+\t)+"

# All that a workbook of ours holds, each dated 1980. A program that saves it again adds a part, or dates them anew.
_WORKBOOK_PARTS = {
    "[Content_Types].xml",
    "_rels/.rels",
    "docProps/app.xml",
    "docProps/core.xml",
    "xl/_rels/workbook.xml.rels",
    "xl/styles.xml",
    "xl/theme/theme1.xml",
    "xl/workbook.xml",
    "xl/worksheets/sheet1.xml",
}
_START = 2**22  # Bytes that hold the headings.


def check_replaceable(path: PathLike, kind: str) -> None:
    """Refuse a file with anything in it, unless it is a table of this kind that no other program has saved since."""
    if not os.path.isfile(path) or not Path(path).stat().st_size:  # noqa: PTH113 - `Path.is_file` can raise.
        return
    headings: list[str] = []
    with suppress(Exception):  # Whatever keeps it from being read, it is then not known to be ours.
        read = {".xlsx": _workbook_headings, ".parquet": _parquet_headings}.get(Path(path).suffix.lower())
        headings = (read or _csv_headings)(Path(path))
    # An apostrophe may guard a heading against spreadsheets.
    if not re.fullmatch(kind, "".join(each.lstrip("'") + "\t" for each in headings), re.DOTALL):
        raise FileError(
            f"{os.fspath(path)}: this file already exists, and is not just an earlier result of this command. "
            "Choose another name, or replace it with --force."
        )


def _csv_headings(path: Path) -> list[str]:
    """Excel and Notepad leave their mark: a byte-order mark, or a carriage return at the end of each line."""
    with path.open(encoding="utf-8", newline="") as file:
        lines = file.readlines(_START)
    records = csv.reader(lines, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
    headings = next(records)
    return [] if lines[0].startswith("\ufeff") or lines[records.line_num - 1].endswith("\r\n") else headings


def _workbook_headings(path: Path) -> list[str]:
    from xml.etree.ElementTree import iterparse

    with zipfile.ZipFile(path) as book:
        parts = {part.filename if part.date_time[0] == 1980 else None for part in book.infolist()}
        if parts != _WORKBOOK_PARTS or b'<sheet name="Answers"' not in book.read("xl/workbook.xml"):
            return []
        with book.open("xl/worksheets/sheet1.xml") as sheet:
            row = next(element for _, element in iterparse(sheet) if element.tag.endswith("}row"))
    return ["".join(cell.itertext()) for cell in row]


def _parquet_headings(path: Path) -> list[str]:
    import polars as pl

    with path.open("rb") as file:
        if "pandas" in pl.read_parquet_metadata(file):
            return []
        file.seek(0)
        return list(pl.read_parquet_schema(file))
