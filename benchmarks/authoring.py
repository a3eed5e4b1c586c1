"""How long `hes check` takes as a whole process, and the evidence for a list of changes."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random

import numpy as np

from benchmarks.common import SHARED, seconds, show
from benchmarks.processes import run_hes
from hes.cases.reader import read_cases
from hes.evaluation.changes import list_changes
from hes.language.parser import read_rules
from hes.language.tree import Rule

_INPUTS = 20  # Of each kind.


def generated(rules: int, *, default: bool = True, standing: str = "") -> str:
    """Rules of three tests each. Every tenth has the standing."""
    chance = Random(rules)
    lines = ["OUTPUT y: a, b, c", "DEFAULT y IS a WITH 0.3" * default]
    for n in range(_INPUTS):
        terms = "low = falling(20, 50) middle = triangle(20, 50, 80) high = rising(50, 80)"
        lines += [f"INPUT x{n}: number 0 .. 100 {terms}", f"INPUT f{n}: yes/no", f"INPUT c{n}: p, q, r, s"]
    for number in range(rules):
        tests = [
            chance.choice(
                [
                    f"x{n} IS {chance.choice(['low', 'middle', 'high'])}",
                    f"x{n} > {chance.uniform(1, 99):.1f}",
                    f"f{n}",
                    f"c{n} IS {chance.choice('pqrs')}",
                ]
            )
            for n in chance.sample(range(_INPUTS), 3)
        ]
        opening = standing * (number % 10 == 0)
        weight = "" if opening == "DECISIVE" else f" WITH {chance.randint(1, 10) / 10}"
        lines.append(f"{opening} RULE r{number}: IF {' AND '.join(tests)} THEN y IS {chance.choice('abc')}{weight}")
    return "\n".join(lines)


def _checking(text: str, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "base.rules").write_text(text)
        return run_hes("check", path, repeats=repeats).cpu_seconds


def _evidence() -> list[tuple[object, ...]]:
    old = read_rules(SHARED / "rules" / "splice.rules")
    new = old.with_statements(
        replace(each, conclusions=(replace(each.conclusions[0], weight=0.55),)) if isinstance(each, Rule) else each
        for each in old.statements
    )
    cases = read_cases(SHARED / "data" / "splice.csv", old).cases
    tables = [cases.take(np.arange(count) % len(cases)) for count in (3_000, 10_000, 100_000)]
    return [(len(list_changes(old, new)), len(each), seconds(partial(list_changes, old, new, each))) for each in tables]


def main() -> None:
    kinds = {
        "with a DEFAULT": generated,
        "without one": partial(generated, default=False),
        "a tenth DECISIVE": partial(generated, standing="DECISIVE"),
        "a tenth LOCKED": partial(generated, standing="LOCKED"),
    }
    sizes = {100: 5, 1_000: 1, 10_000: 1}
    rows = [
        (name, *(_checking(make(size), repeats) for size, repeats in sizes.items())) for name, make in kinds.items()
    ]
    show("hes check, CPU seconds of the whole process", ["rules", *(f">{size:,}" for size in sizes)], rows)
    show("The evidence for changes to the splice base", [">changes", ">cases", ">CPU seconds"], _evidence())
