"""A Python caller's slip raises a `HesError` that says what was wanted."""

import io

import numpy as np
import pandas as pd
import pytest

import hes

BASE = hes.parse("INPUT x: number OUTPUT y: p, q RULE r: IF x > 4 THEN y IS q")
ROWS = [{"x": x % 10, "z": x % 3, "y": "q" if x % 10 > 4 else "p"} for x in range(40)]
CALLS = {
    "load": hes.load,
    "parse": hes.parse,
    "save": BASE.save,
    "run": BASE.run,
    "a column": lambda value: BASE.run({"x": value}),
    "skip_bad": lambda value: BASE.run(ROWS, skip_bad=value),
    "explain": BASE.explain,
    "refine": lambda value: hes.refine(value, ROWS),
    "refine's cases": lambda value: hes.refine(BASE, value),
    "group": lambda value: hes.refine(BASE, ROWS, group=value),
    "jobs": lambda value: hes.refine(BASE, ROWS, jobs=value),
    "estimate": lambda value: hes.refine(BASE, ROWS, estimate=value),
    "scheduler": lambda value: hes.refine(BASE, ROWS, scheduler=[value]),
    "learn": lambda value: hes.learn(value, "y"),
    "target": lambda value: hes.learn(ROWS, value),
    "method": lambda value: hes.learn(ROWS, "y", method=value),
    "ignore": lambda value: hes.learn(ROWS, "y", ignore=value),
    "network": lambda value: hes.parse(str(BASE), network=value),
    "check": lambda value: hes.check(BASE, cases=ROWS, skip_bad=value),
    "evaluate": BASE.evaluate,
    "report": BASE.report,
    "format": lambda value: BASE.report({}, format=value),
    "diff": lambda value: hes.diff(BASE, value),
    "train": lambda value: hes.train(value, ROWS),
    "steps": lambda value: hes.prune(BASE, ROWS, steps=value),
    "drop_rules": lambda value: hes.prune(BASE, ROWS, drop_rules=value),
    "methods": lambda value: hes.compare(ROWS, methods=value),
    "review": lambda value: hes.review(BASE, BASE, value),
    "consult": BASE.consult,
    "change": lambda value: BASE.consult().change(value),
    "number": lambda value: hes.api.explain(BASE, ROWS, number=value),
    "conclusion": lambda value: hes.api.graph(BASE, conclusion=value),
    "convert": lambda value: hes.api.convert(value, "new.fll"),
}


@pytest.mark.parametrize("call", CALLS)
def test_a_value_that_fits_nowhere(call):
    for value in (2.5, b"ab", "a\0b", "\ud800", object(), [[1, 2]], np.ones((2, 2)), io.StringIO("q")):
        with pytest.raises(hes.HesError):
            CALLS[call](value)


@pytest.mark.parametrize(
    ("call", "message"),
    [("load", "text or a path"), ("parse", "text"), ("save", "text or a path"), ("refine", "a KnowledgeBase or .*")],
)
def test_none(call, message):
    with pytest.raises(hes.HesError, match=f"must be {message}, not None"):
        CALLS[call](None)


def test_a_column_is_named_as_its_frame_names_it():
    frame = pd.DataFrame(ROWS).set_axis([0, "zone", 2], axis=1)
    result = hes.learn(frame, 2, ignore="zone", generations=0, estimate=False)
    assert [each.column for each in result.base.rules.variables.values()] == ["0", "2"]
