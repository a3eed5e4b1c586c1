"""The columns of weights and times."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hes
from hes.cases.roles import Roles, read_with_roles
from hes.errors import CaseError

BASE = hes.parse("INPUT x: number OUTPUT y: a, b RULE r: IF x > 1 THEN y IS b").rules


def read(cells, role, skip_bad=False):
    table = {"x": [1] * len(cells), "extra": cells, "y": ["a"] * len(cells)}
    return read_with_roles(table, BASE, Roles(**{role: "extra"}), skip_bad=skip_bad, labels=True).cases


@pytest.mark.parametrize(
    "cells",
    [
        ["9", "10", "10.5"],
        ["2023-12-31", "2024-01-02", "2024-01-02T08:30:00"],
        ["2024-01-01T12:00+05:00", "2024-01-01T08:00Z", "2024-01-01 09:00"],
        ["2023/12/31", "2024/1/2", "2024/01/10"],
        ["02.01.2024", "01.02.2024", "1.3.24"],
        ["02/01/2024", "13/01/2024", "01/02/2024"],
        ["1/2/24", "1/13/24 9:00 AM", "1/13/24 1:00 PM"],
        ["01/01/2024", "01/02/2024", "01/03/2024"],
        ["31 Dec 2023", "Jan 2, 2024", "3-Feb-24"],
        ["Dec-2023", "January 2024", "2024-02"],
        ["12.2023", "01.2024", "02.2024"],
        ["2023 Q4", "Q1 2024", "2024-Q2"],
        [date(2023, 12, 31), datetime(2024, 1, 2), datetime(2024, 1, 2, 8)],
        pd.Series(pd.to_datetime(["2023-12-31", "2024-01-02", "2024-01-03"])),
        pl.Series([date(2023, 12, 31), date(2024, 1, 2), date(2024, 1, 3)]),
        np.array(["2023-12-31", "2024-01-02", "2024-01-03"], dtype="datetime64[ns]"),
    ],
)
def test_times_come_in_their_order(cells):
    assert (np.diff(read(cells, "time").times) > 0).all()


@pytest.mark.parametrize(
    ("role", "cells", "message"),
    [
        ("time", ["01/02/2024", "02/01/2024"], '"01/02/2024" is ambiguous'),
        ("time", ["13/02/2024", "14/02/2024", "02/15/2024"], 'row 3, column extra: "02/15/2024" is no time'),
        ("time", ["2024-01-01", "soon"], 'row 2, column extra: "soon" is no time'),
        ("time", [1, None], "row 2, column extra: the time is missing"),
        ("weight", [1, -2], 'row 2, column extra: "-2" is no weight. Expected a number of 0 or more'),
        ("weight", ["1", "heavy"], '"heavy" is no weight'),
        ("weight", ["1", "<5"], '"<5" is no weight'),
        ("weight", [1, np.inf], "is no weight"),
        ("weight", ["1", ""], "the weight is missing"),
        ("weight", ["1", "1,234"], "is ambiguous"),
        ("weight", [0, 0], "every weight is 0"),
    ],
)
def test_a_bad_cell_is_named(role, cells, message):
    with pytest.raises(CaseError, match=message):
        read(cells, role)


def test_weights_are_read_as_people_write_them_and_bad_rows_can_be_skipped():
    cases = read(["$1,200.50", "?", "$0", "$3"], "weight", skip_bad=True)
    assert (cases.weights.tolist(), cases.labelled("y").tolist()) == ([1200.5, 0, 3], [True, False, True])


def test_the_column_must_exist_and_not_be_the_outcome():
    for heading, message in (("y", "cannot hold the weights"), ("wieght", 'no column "wieght"')):
        with pytest.raises(CaseError, match=message):
            read_with_roles({"x": [1], "y": ["a"]}, BASE, Roles(weight=heading), skip_bad=False)
