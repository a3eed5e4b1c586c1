"""The other ways in from Python. They have no peer and no target."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import hes
from benchmarks.common import HEART_CASES, HEART_RULES, seconds, seconds_each
from benchmarks.peers import workload
from benchmarks.speed.rows import Row
from hes.cases.reader import read_cases


def python(_: Path) -> Iterator[Row]:
    from hes.estimators import HESClassifier

    base, few = hes.load(HEART_RULES), pl.read_csv(HEART_CASES)
    many = few.sample(100_000, with_replacement=True, seed=0)
    frame, inputs = many.to_pandas(), few.drop("heart_disease")
    model = HESClassifier(rules=HEART_RULES, random_state=0).fit(inputs.to_pandas(), few["heart_disease"].to_list())
    calls = {
        "hes.load": (hes.load, [HEART_RULES]),
        "base.run, one dict": (base.run, [[case] for case in inputs.to_dicts()]),
        "base.run, 100,000 rows of Polars": (base.run, [many]),
        "base.run, 100,000 rows of pandas": (base.run, [frame]),
        "base.run, 100,000 dicts": (base.run, [many.to_dicts()]),
        "base.explain": (base.explain, inputs[:20].to_dicts()),
        "predict, one row of pandas": (model.predict, [frame[inputs.columns][:1]] * 20),
        "predict, 100,000 rows of pandas": (model.predict, [frame[inputs.columns]]),
    }
    for name, (work, arguments) in calls.items():
        yield Row(f"heart: {name}", f"{seconds_each(work, arguments) * 1e3:,.2f} ms")


def reading(_: Path) -> Iterator[Row]:
    """The reader alone, beside a plain copy of as many numbers."""
    read = partial(read_cases, base=hes.parse(workload.rules_text(1)).rules)
    columns = workload.uniform_cases(1_000_000)
    frame, copying = pl.DataFrame(columns), seconds(np.array(list(columns.values())).copy)
    yield Row("reading 40 inputs, one dict", f"{seconds_each(read, [frame[:1].to_dicts()] * 200) * 1e6:,.0f} µs")
    for name, source in {"NumPy columns": columns, "Polars": frame}.items():
        ours = seconds(partial(read, source))
        yield Row(
            f"reading 40 inputs, a million rows of {name}", f"{ours * 1e3:,.0f} ms", f"a copy {copying * 1e3:,.0f} ms"
        )
