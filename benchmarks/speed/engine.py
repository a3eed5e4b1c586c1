"""`base.run` on 1,000 rules, beside pyfuzzylite and C++ fuzzylite."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import hes
from benchmarks.common import seconds, seconds_each
from benchmarks.peers import workload
from benchmarks.processes import PYFUZZYLITE, run_program, run_pyfuzzylite
from benchmarks.speed.rows import Row

_LOGICS = ("minmax", "additive")
_RULES = 1000
_BATCH = 2**17


def batch(folder: Path) -> Iterator[Row]:
    """pyfuzzylite has no unknown values, so its rate is always that on whole cases."""
    for logic in _LOGICS:
        base = hes.parse(workload.rules_text(_RULES, logic))
        theirs = _pyfuzzylite_rate(folder, logic, 2**16, 2**13, 2**14, 2**15, 2**16) if PYFUZZYLITE else None
        for unknown in (0, 0.05):
            ours = _BATCH / seconds(partial(base.run, workload.uniform_cases(_BATCH, unknown)))
            row = Row(f"base.run, {_RULES:,} rules, {logic}, {unknown:.0%} unknown", f"{ours:,.0f}/s")
            if theirs:
                yield row.faster_than(f"pyfuzzylite {theirs:,.0f}/s", ours / theirs, 30)
            else:
                yield row.without("pyfuzzylite")


def one(folder: Path) -> Iterator[Row]:
    cases = [[case] for case in pl.DataFrame(workload.uniform_cases(200)).to_dicts()]
    for logic in _LOGICS:
        ours = seconds_each(hes.parse(workload.rules_text(_RULES, logic)).run, cases)
        row = Row(f"one case, {_RULES:,} rules, {logic}", f"{ours * 1e6:,.0f} µs")
        if PYFUZZYLITE:
            theirs = 1 / _pyfuzzylite_rate(folder, logic, 3, 1, 1, 1)
            yield row.faster_than(f"pyfuzzylite {theirs * 1e6:,.0f} µs", theirs / ours, 500)
        else:
            yield row.without("pyfuzzylite")
        if shutil.which("fuzzylite"):
            theirs = _fuzzylite_seconds(folder, logic)
            yield row.within_time_of(f"C++ fuzzylite {theirs * 1e6:,.0f} µs", ours / theirs, 0.5)
        else:
            yield row.without("C++ fuzzylite")


def _saved_system(folder: Path, logic: str) -> Path:
    path = folder / "peer.fll"
    path.write_text(workload.fll_text(_RULES, logic))
    return path


def _pyfuzzylite_rate(folder: Path, logic: str, count: int, *batch_sizes: int) -> float:
    """Cases a second, once its answers are seen to be ours."""
    cases = workload.uniform_cases(count)
    table = np.stack(list(cases.values()), axis=1)
    theirs, rate = run_pyfuzzylite(_saved_system(folder, logic), table, folder, *batch_sizes)
    answers = hes.parse(workload.rules_text(_RULES, logic)).run(cases)
    scores = np.array([answers[f"y_score_{name}"] for name in workload.CLASSES])
    np.testing.assert_allclose(theirs[:, 0], np.arange(len(scores)) @ scores / scores.sum(axis=0), atol=1e-6)
    return rate


def _fuzzylite_seconds(folder: Path, logic: str) -> float:
    """For one case, in its own benchmark. That reports wall time, so the CPU time of five further runs is taken."""
    system, cases, count = _saved_system(folder, logic), folder / "peer.fld", 1000
    pl.DataFrame(workload.uniform_cases(count)).write_csv(cases, separator=" ")
    once, six_times = (run_program("fuzzylite", "benchmark", system, cases, runs, repeats=2) for runs in (1, 6))
    return (six_times.cpu_seconds - once.cpu_seconds) / (5 * count)
