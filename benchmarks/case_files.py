"""`hes run` on a million cases beside Polars alone, its memory on ten million, and the reader's cost in Python."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import HEART, seconds, show
from hes.cases.reader import read_cases
from hes.language.parser import parse_rules

MILLION = 1_000_000
# Polars reads the cases, and writes them with added columns that are copies of one case's answers.
POLARS_ALONE = """
import sys, polars as pl
cases = pl.read_csv(sys.argv[1])
added = pl.read_csv(sys.argv[2], n_rows=1)[:, cases.width:]
cases.with_columns(pl.lit(column[0]).alias(column.name) for column in added).write_csv(sys.argv[3])
"""
# The operating system counts a parent's memory towards its child's peak, so a small process does the launching.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stderr=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


def process(*arguments: object, repeats: int = 1) -> tuple[float, ...]:
    """CPU seconds, wall seconds and peak megabytes of the quickest of several runs of Python."""
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    return min(tuple(map(float, subprocess.check_output(command).split())) for _ in range(repeats))


def whole_runs(folder: Path) -> None:
    cases, answers = folder / "cases.csv", folder / "answers.csv"
    million = pl.read_csv(HEART / "cases.csv").sample(MILLION, with_replacement=True, seed=0)
    million.write_csv(cases)
    run = ("-m", "hes", "run", HEART / "heart.rules", cases, "-o")
    ours = process(*run, answers, repeats=2)
    peer = process("-c", POLARS_ALONE, cases, answers, folder / "copy.csv", repeats=2)
    rows = [("Polars alone", "1 million", *peer, 1.0), ("hes run", "1 million", *ours, ours[0] / peer[0])]
    if not os.environ.get("HES_QUICK"):
        with cases.open("ab") as file:
            for _ in range(9):
                million.write_csv(file, include_header=False)
        rows.append(("hes run", "10 million", *process(*run, answers), ""))
    show("Heart cases, CSV to CSV", ["program", ">cases", ">CPU s", ">wall s", ">peak MB", ">CPU over Polars"], rows)


def in_python() -> None:
    names = [f"x{number}" for number in range(40)]
    base = parse_rules("".join(f"INPUT {name}: number 0 .. 1\n" for name in names) + "OUTPUT y: a, b")
    numbers = np.random.default_rng(0).random((len(names), MILLION))
    columns = dict(zip(names, numbers, strict=True))
    one, frame = [{name: float(column[0]) for name, column in columns.items()}], pl.DataFrame(columns)
    rows = [
        ("a list of one dict", seconds(lambda: [read_cases(one, base) for _ in range(1000)]) * 1e3, "µs"),
        ("a million rows, NumPy columns", seconds(lambda: read_cases(columns, base)) * 1e3, "ms"),
        ("a million rows, Polars frame", seconds(lambda: read_cases(frame, base)) * 1e3, "ms"),
        ("copying as many numbers", seconds(numbers.copy) * 1e3, "ms"),
    ]
    show("Reading 40 inputs", ["source", ">CPU time", "unit"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        whole_runs(Path(folder))
    in_python()
