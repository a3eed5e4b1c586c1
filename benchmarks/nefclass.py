"""NEFCLASS and pruning: cross-validated accuracy from saved files, and how their time grows."""

import os
import time

import numpy as np
import polars as pl

import hes
from benchmarks.common import SHARED, peer_folds, reloaded, seconds, show
from hes.cases.drafting import draft_base
from hes.cases.reader import read_cases
from hes.learners.nefclass import NefclassSettings, learn_nefclass
from hes.learners.pruning import prune
from hes.network.network import Hybrid

TABLES = os.environ.get("HES_TABLES", "iris,breast_wisconsin,wine,heart_cleveland,pima_diabetes,promoters").split(",")
SHUFFLES = int(os.environ.get("HES_SHUFFLES", "1"))


def main() -> None:
    figures = [">accuracy", ">rules", ">conditions", ">CPU s"]
    headings = ["table", *figures, *(f">pruned {each[1:]}" for each in figures), ">most pruned rules"]
    show("Plain defaults, on the peers' folds", headings, [[name, *_cross_validated(name)] for name in TABLES])
    if "HES_TABLES" not in os.environ:
        sizes = [(2_000, 30), (20_000, 30), (2_000, 300)]
        show("CPU seconds", [">cases", ">rules", ">learn", ">prune"], [_timed(*size) for size in sizes])


def _cross_validated(name: str) -> list[float | int]:
    table = pl.read_csv(SHARED / "data" / f"{name}.csv", infer_schema_length=None)
    splits = [split for seed in range(SHUFFLES) for split in peer_folds(table[:, -1].to_numpy(), seed)]
    rows = np.array([_fold(table[training], table[test]) for training, test in splits])
    means = np.average(rows, axis=0, weights=[len(test) for _, test in splits])
    return [*means.tolist(), int(rows[:, 5].max())]


def _fold(training: pl.DataFrame, test: pl.DataFrame) -> list[float]:
    declared = draft_base(training, training.columns[-1], terms=False).base
    cases = read_cases(training, declared, labels=True).cases
    start = time.process_time()
    learned = hes.KnowledgeBase(learn_nefclass(declared, cases))
    middle = time.process_time()
    pruned = hes.KnowledgeBase.of(prune(learned, cases).base)
    end = time.process_time()
    return [*_scored(learned, test), middle - start, *_scored(pruned, test), end - middle]


def _scored(base: "hes.KnowledgeBase", test: pl.DataFrame) -> list[float]:
    saved = reloaded(base)
    (output,) = saved.rules.outputs
    right = saved.run(test)[f"{output}_rules"] == test[:, -1].to_numpy()
    return [100 * right.mean(), len(saved.rules.rules), saved.rules.condition_count]


def _timed(count: int, rules: int) -> list[float | int]:
    random = np.random.default_rng(0)
    columns = {f"x{at}": random.random(count) for at in range(6)}
    outcome = columns["x0"] + columns["x1"] * columns["x2"] + random.normal(0, 0.1, count)
    table = {**columns, "y": np.where(outcome > 0.75, "yes", "no")}
    declared = draft_base(table, "y", terms=False).base
    cases = read_cases(table, declared, labels=True).cases
    full = learn_nefclass(declared, cases, NefclassSettings(max_rules=rules, full_rules=True))
    learning = seconds(lambda: learn_nefclass(declared, cases, NefclassSettings(max_rules=rules)), repeats=1)
    return [count, len(full.rules), learning, seconds(lambda: prune(Hybrid(full), cases), repeats=1)]
