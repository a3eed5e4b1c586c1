"""The generated rules and cases, of any size, that hes and its peers are given."""

from pathlib import Path
from random import Random

import numpy as np
import polars as pl

from hes.arrays import Floats

INPUTS = [f"x{number}" for number in range(40)]
CLASSES = ["a", "b", "c", "d"]
TERMS = {"low": (-0.5, 0.0, 0.5), "middle": (0.0, 0.5, 1.0), "high": (0.5, 1.0, 1.5)}


def _rules(count: int) -> list[tuple[list[tuple[str, str]], str]]:
    chance = Random(count)
    return [
        ([(name, chance.choice(list(TERMS))) for name in chance.sample(INPUTS, 4)], chance.choice(CLASSES))
        for _ in range(count)
    ]


def rules_text(count: int, logic: str = "minmax") -> str:
    """Rules of four conditions, on 40 inputs with three triangles each."""
    terms = " ".join(f"{term} = triangle{points}" for term, points in TERMS.items())
    lines = [f"LOGIC {logic}", *(f"INPUT {name}: number 0 .. 1 {terms}" for name in INPUTS)]
    lines.append(f"OUTPUT y: {', '.join(CLASSES)}")
    for number, (tests, answer) in enumerate(_rules(count)):
        lines.append(f"RULE r{number}: IF {' AND '.join(map(' IS '.join, tests))} THEN y IS {answer}")
    return "\n".join(lines) + "\n"


def chain_text(count: int) -> str:
    """Concepts that each rest on the one before, with a vote on the last."""
    lines = [rules_text(3, "additive"), "CONCEPT c0 RULE link0: IF x4 IS high THEN c0"]
    for number in range(1, count):
        condition = f"c{number - 1} {'AND' if number % 2 else 'OR'} x{number % 12} IS high"
        lines.append(f"CONCEPT c{number} RULE link{number}: IF {condition} THEN c{number}")
    lines.append(f"RULE last: IF c{count - 1} THEN y IS b")
    return "\n".join(lines) + "\n"


def fll_text(count: int, logic: str = "minmax") -> str:
    """The same rules for fuzzylite. It has no classes, so it averages their positions, weighted by their scores."""
    conjunction, aggregation = ("Minimum", "Maximum") if logic == "minmax" else ("AlgebraicProduct", "UnboundedSum")
    lines = ["Engine: generated"]
    for name in INPUTS:
        lines += [f"InputVariable: {name}", "range: 0 1"]
        lines += [f"term: {term} Triangle {' '.join(map(str, points))}" for term, points in TERMS.items()]
    lines += ["OutputVariable: y", "range: 0 3", f"aggregation: {aggregation}", "defuzzifier: WeightedAverage"]
    lines += [f"term: {name} Constant {position}" for position, name in enumerate(CLASSES)]
    lines += ["RuleBlock: rules", f"conjunction: {conjunction}", "activation: General"]
    for tests, answer in _rules(count):
        lines.append(f"rule: if {' and '.join(map(' is '.join, tests))} then y is {answer}")
    return "\n".join(lines) + "\n"


def uniform_cases(count: int, unknown: float = 0.0) -> dict[str, Floats]:
    """A column for each input, in which a share of the cells is unknown."""
    chance = np.random.default_rng(count)
    numbers = chance.random((len(INPUTS), count))
    numbers[chance.random(numbers.shape) < unknown] = np.nan
    return dict(zip(INPUTS, numbers, strict=True))


def outcomes(cases: dict[str, Floats]) -> list[str]:
    """Classes that follow from six pairs of the inputs, with noise."""
    x = np.array([cases[name] for name in INPUTS])
    scores = np.array(
        [x[0] * x[1] + x[2] * (1 - x[3]), 2 * x[4] * x[5], 2 * (1 - x[6]) * x[7], x[8] * x[9] + (1 - x[10]) * x[11]]
    )
    scores += np.random.default_rng(0).normal(0, 0.1, scores.shape)
    return [CLASSES[position] for position in scores.argmax(axis=0)]


def saved_rules(folder: Path, count: int) -> Path:
    (path := folder / f"{count}.rules").write_text(rules_text(count, "additive"))
    return path


def saved_cases(folder: Path, count: int) -> Path:
    cases = uniform_cases(count)
    pl.DataFrame({**cases, "y": outcomes(cases)}).write_csv(path := folder / f"{count}.csv", float_precision=4)
    return path
