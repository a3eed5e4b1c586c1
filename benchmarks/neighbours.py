"""Fuzzy kNN: accuracy on telugu_vowel, and time and memory beside scikit-learn's distance-weighted kNN."""

import tracemalloc
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.common import SHARED, seconds, show
from hes.arrays import Floats, Ints
from hes.estimators import FuzzyKNNClassifier

VARIANTS = ("keller", "per_feature")


def accuracy() -> None:
    table = pl.read_csv(SHARED / "data" / "telugu_vowel.csv")
    X, y = table[:, :-1].to_numpy(), table[:, -1].to_numpy()
    rows = []
    for variant in VARIANTS:
        for scale in (False, True):
            row: list[object] = [variant, scale]
            for share in (0.5, 0.8):
                splits = [train_test_split(X, y, train_size=share, stratify=y, random_state=at) for at in range(20)]
                model = FuzzyKNNClassifier(variant=variant, scale=scale)
                scores = [100 * model.fit(X_fit, y_fit).score(X_new, y_new) for X_fit, X_new, y_fit, y_new in splits]
                row += [float(np.mean(scores)), float(np.std(scores))]
            rows.append(row)
    show("telugu_vowel, 20 splits", ["variant", "scaled", ">50% training", ">sd", ">80% training", ">sd"], rows)


def speed() -> None:
    rows = []
    sizes = (1_000, 4, 0), (100_000, 4, 0), (20_000, 8, 0), (10_000, 30, 0), (100_000, 30, 0), (5_000, 8, 0.05)
    for count, width, unknown in sizes:
        random = np.random.default_rng(0)
        X, new = tables = random.normal(size=(2, count, width))
        y = (X[:, :3] + random.normal(size=(count, 3))).argmax(axis=1)
        tables[random.random(tables.shape) < unknown] = np.nan
        peer = KNeighborsClassifier(weights="distance", metric="nan_euclidean" if unknown else "minkowski")
        models = [*(FuzzyKNNClassifier(variant=variant) for variant in VARIANTS), peer]
        times = [seconds(partial(_answer, model, X, y, new), 2 if count > 1_000 else 9) * 1000 for model in models]
        tracemalloc.start()
        _answer(models[1], X, y, new)
        rows.append([f"{count:,} × {width}", f"{unknown:.0%}", *times, tracemalloc.get_traced_memory()[1] / 2**20])
        tracemalloc.stop()
    headings = ["cases", ">unknown", *(f">{name}" for name in VARIANTS), ">scikit-learn", ">our peak MB"]
    show("Fit, and predict as many again, CPU ms", headings, rows)


def _answer(model: Any, X: Floats, y: Ints, new: Floats) -> None:
    model.fit(X, y).predict(new)


def main() -> None:
    accuracy()
    speed()
