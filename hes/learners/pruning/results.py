"""What a base gives its users on the cases: conclusions for an output with classes, and estimates for a number."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hes.engine.answers import TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.engine.estimates import Estimates
from hes.engine.program import Program
from hes.evaluation.scoring import Errors, errors_of
from hes.learners.nefclass.judging import classes_of, costs_of


class Conclusions(NamedTuple):
    """Of the cases with a true class. A conclusion has met NEEDS and MARGIN, so a tie is never one."""

    right: int
    wrong: int
    unconcluded: int
    cost_of_wrong: float  # Each case counts by the COST of its true class.
    cost_of_misses: float  # The wrong and the unconcluded.
    cost_by_score: float  # Of the cases whose class is not first by score, whatever the verdict.
    found: tuple[str, ...]  # The classes that are rightly concluded in some case.


class Results(NamedTuple):
    """For each output that has true outcomes."""

    classes: Mapping[str, Conclusions]
    numbers: Mapping[str, Errors]

    @property
    def counts(self) -> tuple[int, int, int]:
        """The right, the wrong and the unconcluded, over all outputs with classes."""
        every = self.classes.values()
        return (
            sum(each.right for each in every),
            sum(each.wrong for each in every),
            sum(each.unconcluded for each in every),
        )

    @property
    def accuracy(self) -> float | None:
        return self.counts[0] / sum(self.counts) if self.classes else None

    @property
    def cost(self) -> float:
        return sum(each.cost_of_misses for each in self.classes.values())

    def to_dict(self) -> dict[str, dict[str, Any]]:
        classes = {name: each._asdict() for name, each in self.classes.items()}
        return classes | {name: each._asdict() for name, each in self.numbers.items()}

    def loss_since(self, before: "Results") -> str:
        """The first way in which these are worse, if any. One output's gain does not make up for another's loss."""
        for name, now in self.classes.items():
            was = before.classes[name]
            if now.right < was.right or now.cost_of_misses > was.cost_of_misses:
                return f"it loses right conclusions on {name}"
            if now.wrong > was.wrong or now.cost_of_wrong > was.cost_of_wrong:
                return f"it adds wrong conclusions on {name}"
            if lost := [value for value in was.found if value not in now.found]:
                return f"it loses the last right conclusion of {lost[0]}"
            if now.cost_by_score > was.cost_by_score:
                return f"it puts a wrong class of {name} first more often"
        for name, errors in self.numbers.items():
            if errors.unanswered > before.numbers[name].unanswered:
                return f"it leaves more cases without an estimate of {name}"
            if (errors.rmse or 0) > (before.numbers[name].rmse or 0) + TOLERANCE:
                return f"it raises the error of {name}"
        return ""


def results_of(program: Program, cases: Cases) -> Results:
    classes, numbers = {}, {}
    for name, answers in program.run(cases).items():
        if not cases.labelled(name).any():
            continue
        if isinstance(answers, Estimates):
            numbers[name] = errors_of(answers.value, cases.outcomes(name))
        else:
            classes[name] = _conclusions(answers, cases)
    return Results(classes, numbers)


def _conclusions(answers: Answers, cases: Cases) -> Conclusions:
    truth = classes_of(answers.output, cases)
    known, first = truth >= 0, answers.answer == truth
    right, wrong = answers.proved & known & first, answers.proved & known & ~first
    costs = costs_of(answers.output, truth)
    return Conclusions(
        right=int(right.sum()),
        wrong=int(wrong.sum()),
        unconcluded=int((known & ~answers.proved).sum()),
        cost_of_wrong=round(float(costs @ wrong), 6),
        cost_of_misses=round(float(costs @ ~right), 6),
        cost_by_score=round(float(costs @ ~first), 6),
        found=tuple(answers.output.values[label] for label in np.unique(truth[right])),
    )
