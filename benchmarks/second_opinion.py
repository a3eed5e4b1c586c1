"""What the network adds to the rules on unseen cases: the errors that it points to, the promise, and the fences."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.model_selection import ShuffleSplit

import hes
from benchmarks.common import SHARED, peer_folds, reloaded, show
from hes.cases.reader import read_cases
from hes.engine.answers import Verdict
from hes.network.record import measure_clarity

MAX_ERROR, HIDDEN, FEW = 0.05, 0.2, (20, 100)


def _read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def _answer_fold(taught: pd.DataFrame, unseen: pd.DataFrame) -> pd.DataFrame:
    """A row for each unseen case."""
    promised = reloaded(hes.learn(taught, taught.columns[-1], estimate=False, max_error=MAX_ERROR).base)
    base, (name,) = replace(promised, max_errors={}), promised.rules.outputs
    cases = read_cases(unseen, base.rules, labels=True, skip_bad=True).cases
    is_hidden = np.random.default_rng(0).random(cases.values.shape) < HIDDEN
    whole, partly = (
        base.answer(x)[name] for x in (cases, replace(cases, values=np.where(is_hidden, np.nan, cases.values)))
    )
    return pd.DataFrame({
        "wrong": whole.answer != cases.labels[name],
        "own": whole.probabilities()[whole.answer, np.arange(len(cases))],
        "clarity": measure_clarity(whole),
        "disputed": whole.verdict == Verdict.DISPUTED,
        "promised": promised.answer(cases)[name].verdict == Verdict.CONCLUDED,
        "partly_proved": partly.proved,
        "partly_disputed": partly.verdict == Verdict.DISPUTED,
    })  # fmt: skip


def _measure_opinion(path: Path, seed: int, jobs: int) -> list[object]:
    table = _read(path)
    calls = (delayed(_answer_fold)(table.iloc[a], table.iloc[b]) for a, b in peer_folds(table.iloc[:, -1], seed))
    rows = pd.concat(Parallel(jobs)(calls), ignore_index=True).sample(frac=1, random_state=0)  # Ties fall by chance.
    own, network = (rows.sort_values(x, kind="stable")["wrong"][: len(rows) // 10].sum() for x in ("own", "clarity"))
    shares = (
        rows["promised"].mean(),
        rows["wrong"][rows["promised"]].mean(),
        rows["disputed"].mean(),
        rows["wrong"][rows["disputed"]].mean(),
        rows["partly_disputed"][rows["partly_proved"]].mean(),
    )
    return [path.stem, int(own), int(network), float(network / own), *(100 * float(each) for each in shares)]


def _count_stopped(taught: pd.DataFrame, unseen: pd.DataFrame) -> tuple[int, int]:
    base = reloaded(hes.learn(taught, taught.columns[-1], estimate=False).base)
    (name,) = base.rules.outputs
    answers = base.run(unseen.iloc[:, :-1], skip_bad=True)
    return int((answers[f"{name}_withheld"] != "").sum()), len(unseen)


def _measure_stops(path: Path, seed: int, jobs: int) -> Iterator[object]:
    table = _read(path)
    yield path.stem
    draws = (ShuffleSplit(5, train_size=size, random_state=seed).split(table) for size in FEW)
    for splits in (*draws, peer_folds(table.iloc[:, -1], seed)):
        mixed = [(a, b) for a, b in splits if table.iloc[a, -1].nunique() > 1]
        counts = Parallel(jobs)(delayed(_count_stopped)(table.iloc[a], table.iloc[b]) for a, b in mixed)
        yield 100 * sum(stopped for stopped, _ in counts) / sum(cases for _, cases in counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("works", nargs="*", metavar="WORK", help="opinion or fences; both if none is named")
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    parser.add_argument("--jobs", type=int, default=1)
    options, tables = parser.parse_args(), sorted((SHARED / "data").glob("*.csv"))
    if "opinion" in options.works or not options.works:
        rows = [_measure_opinion(path, options.seed, options.jobs) for path in tables]
        rows.append(
            ["mean", *(float(mean(x for x in column if x == x)) for column in list(zip(*rows, strict=True))[1:])]
        )
        headings = [
            "table",
            ">errors in the rules'\nclosest tenth",
            ">in the\nnetwork's",
            ">ratio",
            f">concluded at\n--max-error {MAX_ERROR} %",
            ">wrong %",
            ">disputed %",
            ">wrong %",
            f">disputed % of proved,\n{HIDDEN:.0%} unknown",
        ]
        show(
            f"Learned bases, folds of seed {options.seed}",
            headings,
            [[x if x == x else "-" for x in row] for row in rows],
        )
    if "fences" in options.works or not options.works:
        tables += (path for path in sorted((SHARED / "practice").glob("*.csv")) if path.stem != "peers")
        headings = ["table", *(f">from {size} cases" for size in FEW), ">from the other folds"]
        rows = [list(_measure_stops(path, options.seed, options.jobs)) for path in tables]
        show("Ordinary cases stopped as unfamiliar, %", headings, rows)
