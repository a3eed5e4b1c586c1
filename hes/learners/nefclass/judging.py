"""How well a base does on labelled cases."""

from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.tree import Output, RuleBase


class Record(NamedTuple):
    """Totals over the outputs that have classes. As tuples, the lower record is the better."""

    missed: float  # The COST of the cases whose class does not win outright: a tie classifies nothing.
    mistaken: float  # The COST of the wrong answers, where a tie goes to the first class.
    squared_error: float


def judged_outputs(base: RuleBase, cases: Cases) -> list[Output]:
    return [each for each in base.outputs.values() if each.kind == "category" and cases.labelled(each.name).any()]


def classes_of(output: Output, cases: Cases) -> Ints:
    """Each case's true class, or -1."""
    return np.nan_to_num(cases.outcomes(output.name), nan=-1).astype(np.intp)


def costs_of(output: Output, classes: Ints) -> Floats:
    """What missing each case costs, which is nothing where its class is not known."""
    return np.array([*map(output.cost, output.values), 0.0])[classes]


def targets_of(output: Output, classes: Ints) -> Flags:
    """Shaped (class, case)."""
    targets: Flags = np.arange(len(output.values))[:, None] == classes
    return targets


def record_of(program: Program, cases: Cases) -> Record:
    answers, totals = program.run(cases), np.zeros(3)
    for output in judged_outputs(program.base, cases):
        each, classes = answers[output.name], classes_of(output, cases)
        costs, right = costs_of(output, classes), (each.answer == classes) & (classes >= 0)
        squares = ((targets_of(output, classes) - each.scores) ** 2).sum(axis=0)
        totals += costs @ (~right | _tied(each)), costs @ ~right, costs @ squares
    return Record(*totals.round(6).tolist())


def _tied(answers: Answers) -> Flags:
    scores = answers.eligible_scores()
    tied: Flags = (scores >= scores.max(axis=0) - TOLERANCE).sum(axis=0) > 1
    return tied
