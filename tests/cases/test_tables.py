"""Cases that arrive in memory, as an upload does."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hes
from hes.cases.reader import read_cases
from hes.cases.tables import open_table
from hes.errors import CaseError


def test_bytes_binary_files_and_text_give_the_cases_of_the_file(rules, saved, clean):
    base, path = hes.load(rules).rules, saved(clean)
    pl.read_csv(path).write_excel(workbook := io.BytesIO())
    with path.open("rb") as file:
        sources = [open_table(each) for each in (clean.encode("cp1252"), workbook.getvalue(), file)]
    for source in (*sources, open_table(clean, allow_paths=False)):
        np.testing.assert_array_equal(read_cases(source, base).cases.values, read_cases(path, base).cases.values)


def test_messages_give_the_name_of_an_upload(rules, clean):
    source = open_table(clean.replace("63", "630").encode(), name="ward.csv")
    with pytest.raises(CaseError, match=r"^ward\.csv: row 2, column age"):
        read_cases(source, hes.load(rules).rules)


def test_no_file_is_read_where_paths_are_not_allowed(rules, saved, clean):
    path = saved(clean)
    for source in (str(path), Path(path), "-"):
        with pytest.raises(CaseError):
            read_cases(open_table(source, allow_paths=False), hes.load(rules).rules)
