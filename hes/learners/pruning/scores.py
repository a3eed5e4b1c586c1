"""How a base fares on the cases that guide a pruning."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hes.engine.answers import TOLERANCE, Answers, Estimates
from hes.engine.cases import Cases
from hes.evaluation.likelihood import Likelihood
from hes.evaluation.scoring import Errors, ScoredAnswers, measure_errors
from hes.fitting.cutoff import RankedCases


class Conclusions(NamedTuple):
    """Of the cases with a true class. A conclusion has met NEEDS and MARGIN, so a tie is never one."""

    right: int
    wrong: int
    unconcluded: int
    cost_of_wrong: float  # Each case counts by the COST of its true class.
    cost_of_misses: float  # The wrong and the unconcluded.
    cost_by_score: float  # Of the cases whose class is not first by score, whatever the verdict.
    found: tuple[str, ...]  # The classes that are rightly concluded in some case.
    log_loss: float  # With the scale and shifts that suit these rules best.
    shares_found: Mapping[str, float]  # Of each class that occurs, by score. A tie finds nothing.


class PruningScores(NamedTuple):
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

    @property
    def log_loss(self) -> float:
        return sum(each.log_loss for each in self.classes.values())

    def to_dict(self) -> dict[str, dict[str, Any]]:
        classes = {name: each._asdict() for name, each in self.classes.items()}
        return classes | {name: each._asdict() for name, each in self.numbers.items()}


def score_answers(answers: Mapping[str, Answers], cases: Cases, likelihoods: Mapping[str, Likelihood]) -> PruningScores:
    classes, numbers = {}, {}
    for name, each in answers.items():
        if name in likelihoods:
            classes[name] = _count_conclusions(ScoredAnswers(each, cases), likelihoods[name])
        elif isinstance(each, Estimates) and cases.labelled(name).any():
            numbers[name] = measure_errors(each.value, cases.outcomes(name), cases.weights)
    return PruningScores(classes, numbers)


def _count_conclusions(scored: ScoredAnswers, likelihood: Likelihood) -> Conclusions:
    truth, answers, proved = scored.truth, scored.answers, scored.answers.proved
    right, wrong = proved & scored.is_right, proved & truth.known & ~scored.is_right
    leads = RankedCases(answers.scores, truth.classes, truth.weights, answers.ruled_out).leads()
    found, totals = truth.count_classes(scored.is_right & (leads > TOLERANCE)), truth.count_classes()
    return Conclusions(
        right=int(right.sum()),
        wrong=int(wrong.sum()),
        unconcluded=int((truth.known & ~proved).sum()),
        cost_of_wrong=round(float(truth.costs @ wrong), 6),
        cost_of_misses=round(float(truth.costs @ ~right), 6),
        cost_by_score=round(float(truth.costs @ ~scored.is_right), 6),
        found=tuple(truth.output.values[label] for label in np.unique(truth.classes[right])),
        log_loss=likelihood.average(likelihood.measure_losses(answers.scores[:, likelihood.rows])),
        shares_found={
            value: float(found[at] / totals[at]) for at, value in enumerate(truth.output.values) if totals[at]
        },
    )
