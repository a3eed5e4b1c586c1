"""Each Parquet file of a folder is read as it would be alone."""

import csv
import datetime
import io
from decimal import Decimal

import polars as pl
import pytest

import hes
from hes.cases import parquet
from hes.cases.reader import read_cases
from tests.conftest import needs_links

RULES = "INPUT x: number OUTPUT y: p, q RULE r: IF x > 0.1 THEN y IS p DEFAULT y IS q WITH 0.5"


@pytest.fixture
def rules(saved):
    return saved(RULES, "base.rules")


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "parts"


@pytest.fixture
def part(folder):
    def write(name, x=(1,), **columns):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        pl.DataFrame({"x": x, **columns}).write_parquet(path)
        return path

    return write


@pytest.fixture
def column(run, folder):
    return lambda heading: [row[heading] for row in run(folder)]


@pytest.fixture
def saved_column(run, folder, tmp_path):
    def read(heading):
        run(folder, "-o", tmp_path / "answers.parquet")
        return pl.read_parquet(tmp_path / "answers.parquet")[heading].to_list()

    return read


@pytest.mark.parametrize("names", [["007", "008"], ["0012", "12", "1e3"], ["1.50", "TRUE", "-0", "9" * 30]])
def test_the_names_of_subfolders_come_back_unchanged(part, column, saved_column, names):
    for name in names:
        part(f"machine={name}/0.parquet")
    assert sorted(column("machine")) == sorted(saved_column("machine")) == sorted(names)


def test_subfolders_as_other_programs_name_them(part, saved_column):
    part("year=2024/_site=a%2Fb/x=9/0.parquet")
    part("year=__HIVE_DEFAULT_PARTITION__/_site=c/0.parquet")
    assert [saved_column(name) for name in ("year", "_site", "x")] == [[2024, None], ["a/b", "c"], [1, 1]]


def test_which_files_hold_cases(cli, rules, folder, part, column):
    for name in ("0.parquet", "_temporary/0/0.parquet", ".ipynb_checkpoints/0.parquet", "._0.parquet", "_metadata"):
        part(name)
    part("1.PARQUET", [2])
    (folder / "README.txt").write_text("Two cases.")
    assert column("x") == ["1", "2"]
    assert "reads that file" in cli("run", rules, folder, "-o", folder / "2.PARQUET", status=1).stderr
    part("2.pq")
    assert "2.pq is Parquet, but" in cli("run", rules, folder, status=1).stderr


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda _: b"", lambda data: data[:4] + bytes(40) + data[44:]]
)
def test_a_damaged_file_is_named(cli, rules, folder, part, damage):
    part("0.parquet")
    path = part("1.parquet")
    path.write_bytes(damage(path.read_bytes()))
    assert "1.parquet cannot be read as Parquet" in cli("run", rules, folder, status=1).stderr


def test_single_precision_beside_double(part, column, saved_column):
    part("0.parquet", pl.Series([0.1], dtype=pl.Float32))
    part("1.parquet", [5.0])
    assert column("y_rules") == ["q", "p"]
    assert saved_column("x") == [0.1, 5.0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([2**53 + 1, 5.5], ["9007199254740993", "5.5"]),
        ([7, 5.5], [7.0, 5.5]),
        ([7, None], [7, None]),
        ([7, "007"], ["7", "007"]),
        ([7, True], ["7", "true"]),
        ([7, datetime.date(2024, 1, 2)], ["7", "2024-01-02"]),
        ([Decimal("1.5"), Decimal("2.25")], [Decimal("1.5"), Decimal("2.25")]),
    ],
)
def test_no_cell_changes_for_the_type_of_another_file(cli, rules, part, column, saved_column, cells, expected):
    paths = [part(f"{number}.parquet", id=[cell]) for number, cell in enumerate(cells)]
    alone = [next(csv.DictReader(io.StringIO(cli("run", rules, path).stdout)))["id"] for path in paths]
    assert column("id") == alone
    assert saved_column("id") == expected


def test_each_file_has_its_own_decimal_marks(folder, part, saved_column):
    for number, cells in enumerate([[0.5], ["2,5", "1,234"], ["1,250,000", "1,234"], ["3"]]):
        part(f"{number}.parquet", cells)
    cases = read_cases(folder, hes.parse(RULES).rules).cases
    assert cases.values[0].tolist() == [0.5, 2.5, 1.234, 1250000, 1234, 3]
    assert saved_column("x") == ["0.5", "2,5", "1,234", "1,250,000", "1,234", "3"]


def test_rows_are_placed_among_empty_small_and_large_files(cli, rules, folder, part, monkeypatch):
    monkeypatch.setattr(parquet, "BATCH", 1000)
    part("0.parquet", pl.Series([], dtype=pl.String))
    assert cli("run", rules, folder).stdout.count("\n") == 1
    for number, length in enumerate([2, 3, 2100, 1], 1):
        part(f"{number}.parquet", ["1"] * (length - 1) + ["bad"])
    lines = cli("run", rules, folder, status=1).stderr.splitlines()[:4]
    assert [line.split(": ")[1].removesuffix(".parquet), column x") for line in lines] == [
        "row 2 (row 2 of 1",
        "row 5 (row 3 of 2",
        "row 2105 (row 2100 of 3",
        "row 2106 (row 1 of 4",
    ]


@needs_links
def test_a_linked_subfolder_is_refused_rather_than_passed_over(part, folder, rules):
    elsewhere = part("year=2024/0.parquet").parent
    (folder / "more").symlink_to(elsewhere)
    with pytest.raises(hes.HesError, match="more is a link to a folder"):
        hes.load(rules).run(folder)
