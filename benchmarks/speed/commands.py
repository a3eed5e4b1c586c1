"""`hes run`, `explain` and `refine` as whole processes, beside their peers."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import polars as pl

import hes
from benchmarks.common import HEART_CASES, HEART_RULES
from benchmarks.peers import workload
from benchmarks.processes import PEERS, run_hes, run_python
from benchmarks.speed.rows import Row

_RULES_TO_REFINE = 20


def csv(folder: Path) -> Iterator[Row]:
    cases, answers = folder / "cases.csv", folder / "answers.csv"
    million = pl.read_csv(HEART_CASES).sample(1_000_000, with_replacement=True, seed=0)
    million.write_csv(cases)
    run = partial(run_hes, "run", HEART_RULES, cases, "-o", answers)
    ours = run(repeats=3).cpu_seconds
    theirs = run_python(PEERS / "polars_copy.py", cases, answers, folder / "copy.csv", repeats=3).cpu_seconds
    row = Row("hes run, a million heart cases", f"{ours:.2f} s")
    yield row.within_time_of(f"Polars {theirs:.2f} s", ours / theirs, 3)
    with cases.open("ab") as file:
        for _ in range(9):
            million.write_csv(file, include_header=False)
    yield Row.of_memory("hes run, ten million heart cases", run().peak_megabytes, 1000)


def explain(folder: Path) -> Iterator[Row]:
    bases = {"heart": HEART_RULES, "refined heart": folder / "refined.rules"}
    hes.refine(HEART_RULES, HEART_CASES, estimate=False).base.save(bases["refined heart"])
    forms = {"--set": ("--set", "age=63", "sex=male"), "--case": (HEART_CASES, "--case", 3)}
    for (name, base), (form, case) in product(bases.items(), forms.items()):
        ours = run_hes("explain", base, *case, repeats=5).cpu_seconds
        numpy = run_python("-c", "import numpy", repeats=5).cpu_seconds
        row = Row(f"hes explain {form}, {name}", f"{ours:.2f} s")
        yield row.within_time_of(f"import numpy {numpy:.2f} s", ours / numpy, 5)


def refine(folder: Path) -> Iterator[Row]:
    cases, work = workload.saved_cases(folder, 100_000), "hes refine, 100,000 cases of 40 inputs"
    ours = run_hes("refine", workload.saved_rules(folder, _RULES_TO_REFINE), cases, "-o", folder / "new.rules")
    theirs = run_python(PEERS / "forest.py", cases)
    row = Row(work, f"{ours.cpu_seconds:,.0f} s")
    yield row.within_time_of(f"300 trees {theirs.cpu_seconds:,.0f} s", ours.cpu_seconds / theirs.cpu_seconds, 1)
    yield Row.of_memory(work, ours.peak_megabytes, 2000, f"300 trees {theirs.peak_megabytes:,.0f} MB")


def cluster(folder: Path) -> Iterator[Row]:
    """By the clock on the wall, so it needs two idle cores. The cluster is running before the clock starts."""
    from distributed import LocalCluster

    files = workload.saved_rules(folder, _RULES_TO_REFINE), workload.saved_cases(folder, 1_000)

    def wall(*flags: object) -> float:
        return run_hes("refine", *files, "-o", folder / "new.rules", "--force", *flags).wall_seconds

    alone, walls = wall(), {"--jobs 2": wall("--jobs", 2)}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        patch.dict(os.environ),  # Dask leaves its workers' settings there, which would slow every later row.
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=scheduler) as workers,
    ):
        walls["2 Dask workers"] = wall("--scheduler", workers.scheduler_address)
    for name, together in walls.items():
        work = f"hes refine, 1,000 cases, {name}, wall time"
        yield Row(work, f"{together:.1f} s", f"one core {alone:.1f} s", f"{alone / together:.1f}× faster")
