"""CSV and its relatives.

Python's `csv` module decides what a file holds, as it shows short and empty rows. A large block in which every row
is plainly whole goes to Polars instead, for speed.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, islice
from typing import TextIO

import numpy as np

from hes.cases.cells import Cells, Column, as_list, without_empty_columns, without_empty_rows
from hes.cases.headings import HEADER_WITHIN, find_header
from hes.errors import CaseError

BLOCK = 2**23  # Characters in a batch.
WORTH_POLARS = 2**18  # Below this, loading Polars takes longer than it saves.
csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK))  # By default, a long note would stop the reading.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    spaced: bool  # Spaces come between a separator and a quoted cell.

    def records(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=self.spaced, strict=strict)


@dataclass(frozen=True)
class _Layout(_Dialect):
    headings: tuple[str, ...]
    length: int  # Cells in a whole row. More than the headings where rows end in a separator.

    def fault(self, record: Sequence[str]) -> str | None:
        width = len(self.headings)
        if len(record) in (width, self.length) and not any(map(str.strip, record[width:])):
            return None
        if len(record) < width:
            return f"this row is short: it has {len(record)} of the {width} cells that the headings call for."
        return (
            f"this row is too long: it has {len(record)} cells under {width} headings. "
            f"A cell that holds {self.separator!r} needs double quotes around it."
        )

    def fit_to_width(self, record: list[str]) -> list[str]:
        """A faulty row with one cell for each heading, and none of its text lost."""
        width = len(self.headings)
        padded = record + [""] * (width - len(record))
        return [*padded[: width - 1], self.separator.join(padded[width - 1 :])]


def read_delimited(text: TextIO, names: Collection[str]) -> Iterator[Cells]:
    """The rows below the headings, a block at a time. There is always one batch, if only an empty one."""
    head = "".join(islice(text, 2 * HEADER_WITHIN))
    layout, row, block = _find_layout(head, names)
    for number in count():
        block += text.read(BLOCK) + text.readline()
        whole = _whole_rows(block, layout, row) if len(block) >= WORTH_POLARS else None
        cells, row = whole or _any_rows(block, text, layout, row)
        block = text.readline()
        yield cells if block or number else without_empty_columns(cells)
        if not block:
            return


def _find_layout(head: str, names: Collection[str]) -> tuple[_Layout, int, str]:
    """The layout, the number of the row after the headings, and the rest of the text."""
    stated = _SEPARATOR_LINE.match(head)
    trials = []  # The tab comes first, so that in a file of one column a comma separates nothing.
    for separator in stated[1] if stated else ["\t", *(each for each in ",;| " if each in head)]:
        dialect = _Dialect(separator, bool(re.search(f'{re.escape(separator)} +"' if separator != " " else "  ", head)))
        records: list[list[str]] = []
        with suppress(csv.Error, ValueError):  # A wrong separator, or a fault that reading will meet again.
            records.extend(islice(dialect.records(io.StringIO(head)), HEADER_WITHIN))
        if stated and records:
            records[0] = []
        trials.append((find_header(records, names), dialect, records))
    # Spaces occur in any text, so they separate cells only where that finds more of the headings.
    (header, matches, width), dialect, records = max(
        trials, key=lambda trial: (trial[0].matches, trial[1].separator != " ", trial[0].width)
    )
    if "\0" in head and (not matches or "\0" in "".join(records[header])):
        raise CaseError("this is not a table of text. Save it as CSV (UTF-8) or as an Excel workbook.")
    if not width:
        raise CaseError("this file is empty. Expected a row of headings, and a row for each case.")
    rest = io.StringIO(head)
    taken: list[str] = []
    above = dialect.records(_record_lines(rest, taken))
    for row in range(1, header + 2):
        taken.clear()
        _next_record(above, taken, dialect, row)
    headings, below, text = records[header], [record for record in records[header + 1 :] if record], rest.read()
    if matches and below and all(len(record) == len(headings) + 1 and record[-1].strip() for record in below):
        if _are_row_names(below, "".join(taken), text):
            headings = ["", *headings]
        elif len(below) > 1:
            raise CaseError(
                "every row has one cell more than there are headings. Add the missing heading, or put double quotes "
                f"around cells that hold {dialect.separator!r}. In R's write.table, give row.names = FALSE."
            )
    return _layout(dialect, headings, below), header + 2, text


def _are_row_names(rows: list[list[str]], heading_line: str, text: str) -> bool:
    """R's `write.table` starts each row with its quoted name, and gives that column no heading."""
    are_quoted = heading_line.startswith('"') and all(f'\n"{row[0]}"' in "\n" + text for row in rows)
    return are_quoted and len({row[0] for row in rows}) == len(rows)


def _layout(dialect: _Dialect, headings: list[str], below: list[list[str]]) -> _Layout:
    """Allow for a separator at the end of the headings, or of the rows as a rule.

    One at the end of a lone row is reported, since a stray separator may have pushed its cells along.
    """
    lengths = Counter(len(record) for record in below if any(record))
    usual = lengths.most_common(1)[0][0] if lengths else len(headings)
    while len(headings) > usual and not headings[-1].strip():
        headings.pop()
    ends_empty = not any(cell.strip() for record in below if len(record) == usual for cell in record[len(headings) :])
    length = max(usual, len(headings)) if ends_empty else len(headings)
    return _Layout(dialect.separator, dialect.spaced, tuple(headings), length)


def _any_rows(block: str, more: TextIO, layout: _Layout, row: int) -> tuple[Cells, int]:
    """The block's rows and the next row's number. A quoted cell that is still open at its end reads on."""
    lines, width = io.StringIO(block), len(layout.headings)
    taken: list[str] = []
    records = layout.records(_record_lines(chain(lines, more), taken))
    kept: list[tuple[str, ...]] = []
    numbers: list[int] = []
    broken: dict[int, str] = {}
    while lines.tell() < len(block):
        taken.clear()
        record = _next_record(records, taken, layout, row)
        if any(map(str.strip, record)) or (width == 1 and taken[0].startswith('""')):
            if len(record) != width:
                if fault := layout.fault(record):
                    broken[len(kept)] = fault
                    record = layout.fit_to_width(record)
                record = record[:width]
            kept.append(tuple(record))
            numbers.append(row)
        row += 1
    columns: Sequence[Column] = list(zip(*kept, strict=True)) or [()] * width
    if len(block) >= WORTH_POLARS:
        import polars as pl

        columns = [pl.Series(as_list(column), dtype=pl.String).replace("", None) for column in columns]
    return Cells(layout.headings, columns, np.array(numbers, dtype=np.intp), broken, layout.separator), row


def _record_lines(lines: Iterator[str], taken: list[str]) -> Iterator[str]:
    for line in lines:
        taken.append(line)
        yield line


def _next_record(records: Iterator[list[str]], taken: list[str], dialect: _Dialect, row: int) -> list[str]:
    """A quote that is never closed would swallow the rows after it, so a cell of several lines must be flawless."""
    try:
        record = next(records)
        if len(taken) > 1 or (record and record[-1].endswith("\n")):
            next(dialect.records(taken, strict=True))
    except csv.Error:
        raise CaseError(
            f"row {row}: a double quote opens a cell that is not properly closed, "
            f"or a cell is longer than the limit of {csv.field_size_limit():,} characters."
        ) from None
    return record


def _whole_rows(block: str, layout: _Layout, row: int) -> tuple[Cells, int] | None:
    """As `_any_rows`, or None unless every line is blank or one whole row."""
    import polars as pl

    separator, width, has_quotes = layout.separator, len(layout.headings), '"' in block
    if (
        width == 1
        or not separator.isascii()
        or (layout.spaced and separator == " ")
        or (has_quotes and (layout.spaced or block.count('"') % 2))
    ):
        return None
    data = (block if block.endswith("\n") else block + "\n").encode()
    schema = {str(position): pl.String for position in range(layout.length)}
    try:
        columns = pl.read_csv(data, has_header=False, separator=separator, schema=schema).get_columns()
    except pl.exceptions.PolarsError:
        return None
    octets = np.frombuffer(data, dtype=np.uint8)
    line_ends = np.flatnonzero(octets == ord("\n"))
    lines, filled = len(line_ends), np.count_nonzero(np.diff(line_ends, prepend=-1) > 1)
    # Polars refuses long rows and pads short ones, so the right number of separators means that none is short.
    surplus = int(np.count_nonzero(octets == ord(separator)) - filled * (layout.length - 1))
    if has_quotes:
        surplus -= sum(int(column.str.count_matches(separator, literal=True).sum()) for column in columns)
    if surplus or len(columns[0]) != lines or any(column.null_count() < lines for column in columns[width:]):
        return None
    cells = Cells(layout.headings, columns[:width], np.arange(row, row + lines), separator=separator)
    return without_empty_rows(cells), row + lines
