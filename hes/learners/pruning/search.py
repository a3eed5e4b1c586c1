"""Trials: take something out, retrain, and keep the result if it is no worse on the cases."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hes.checks.regions import Regions
from hes.checks.tests import passing_expectations
from hes.checks.votes import VoteIndex, find_hopeless_classes
from hes.engine.answers import TOLERANCE, Estimates
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.evaluation.scoring import Errors, ScoredAnswers, labelled_class_outputs, measure_errors
from hes.language.meaning import locked_parts, needed_by, used_inputs
from hes.language.tree import Conclusion, Default, Expectation, Rule, RuleBase
from hes.learners.nefclass.settings import SetTraining
from hes.learners.nefclass.training import train_sets
from hes.learners.pruning.cuts import Cut, apply_cuts, concluded
from hes.learners.pruning.rankings import STEPS
from hes.progress import Progress
from hes.refinement.polishing import recalibrate, retrain_weights

_VOTE_FACTORS = (1.25, 1.5, 2, 3, 4)
_FAILURES = 4  # Of single cuts, after which a step gives way to the next.
_ROUNDS = 4
_FEW = 16  # Among so few possible cuts, each has a trial of its own.


class Conclusions(NamedTuple):
    """Of the cases with a true class. A conclusion has met NEEDS and MARGIN, so a tie is never one."""

    right: int
    wrong: int
    unconcluded: int
    cost_of_wrong: float  # Each case counts by the COST of its true class.
    cost_of_misses: float  # The wrong and the unconcluded.
    cost_by_score: float  # Of the cases whose class is not first by score, whatever the verdict.
    found: tuple[str, ...]  # The classes that are rightly concluded in some case.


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

    def to_dict(self) -> dict[str, dict[str, Any]]:
        classes = {name: each._asdict() for name, each in self.classes.items()}
        return classes | {name: each._asdict() for name, each in self.numbers.items()}

    def loss_since(self, before: "PruningScores") -> str:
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


def _score(program: Program, cases: Cases) -> PruningScores:
    classes, numbers = {}, {}
    for name, answers in program.run(cases).items():
        if not cases.labelled(name).any():
            continue
        if isinstance(answers, Estimates):
            numbers[name] = measure_errors(answers.value, cases.outcomes(name))
        else:
            classes[name] = _count_conclusions(ScoredAnswers(answers, cases))
    return PruningScores(classes, numbers)


def _count_conclusions(scored: ScoredAnswers) -> Conclusions:
    truth, proved = scored.truth, scored.answers.proved
    right, wrong = proved & scored.is_right, proved & truth.known & ~scored.is_right
    return Conclusions(
        right=int(right.sum()),
        wrong=int(wrong.sum()),
        unconcluded=int((truth.known & ~proved).sum()),
        cost_of_wrong=round(float(truth.costs @ wrong), 6),
        cost_of_misses=round(float(truth.costs @ ~right), 6),
        cost_by_score=round(float(truth.costs @ ~scored.is_right), 6),
        found=tuple(truth.output.values[label] for label in np.unique(truth.classes[right])),
    )


Retraining = Callable[[RuleBase], list[RuleBase]]


def choose_retraining(base: RuleBase, cases: Cases, settings: SetTraining) -> Retraining:
    """A min-max base without weights must stay so, and has only its fuzzy sets to train."""
    if not labelled_class_outputs(base, cases):
        return lambda _: []
    votes = [*base.conclusions, *(each.conclusion for each in base.defaults)]
    if base.logic == "minmax" and all(each.weight == 1 for each in votes):
        return lambda rules: [train_sets(rules, cases, settings)]
    return lambda rules: list(_with_votes_refitted(rules, cases))


def lock_rules(base: RuleBase, names: Collection[str]) -> RuleBase:
    return base.with_each(
        Rule, lambda each: replace(each, standing="locked") if each.name in names and each.standing == "open" else each
    )


def restore_standings(base: RuleBase, original: RuleBase) -> RuleBase:
    """Undo `lock_rules`."""
    return base.with_each(Rule, lambda each: replace(each, standing=original.rules[each.name].standing))


def _with_votes_refitted(base: RuleBase, cases: Cases) -> Iterator[RuleBase]:
    """The fit only ranks the classes, so its weights may fall short of NEEDS and MARGIN. They are then lifted."""
    # The rules of concepts keep their weights. Trying each costs a pass through all, and they hardly ever move.
    of_concepts = {name for name, rule in base.rules.items() if all(each.value is None for each in rule.conclusions)}
    fitted = restore_standings(retrain_weights(lock_rules(base, of_concepts), cases), base)
    yield fitted
    before, after = (_score(Program(each), cases).classes for each in (base, fitted))
    short = {
        name for name, was in before.items() if after[name].right < was.right or set(was.found) - set(after[name].found)
    }
    if short:
        yield from (recalibrate(_scale_votes(fitted, short, factor), cases) for factor in _VOTE_FACTORS)


def _scale_votes(base: RuleBase, outputs: Collection[str], factor: float) -> RuleBase:
    """With the unlocked votes on these outputs multiplied, up to a weight of 1."""
    locked = locked_parts(base).rules

    def lift(vote: Conclusion) -> Conclusion:
        return replace(vote, weight=min(round(factor * vote.weight, 2), 1.0)) if vote.name in outputs else vote

    base = base.with_each(Default, lambda each: replace(each, conclusion=lift(each.conclusion)))
    return base.with_each(
        Rule,
        lambda each: each if each.name in locked else replace(each, conclusions=tuple(map(lift, each.conclusions))),
    )


@dataclass(frozen=True)
class PruningState:
    rules: RuleBase
    results: PruningScores
    tests: set[tuple[int, Expectation]]  # Those that hold.

    @cached_property
    def hopeless(self) -> set[str]:
        """The classes that `hes check` proves can never be concluded, or their output if that is true of all."""
        return {finding.subject for finding in find_hopeless_classes(VoteIndex(Regions(self.rules)))}

    def to_dict(self) -> dict[str, Any]:
        return {
            "rules": len(self.rules.rules),
            "conditions": self.rules.condition_count,
            "inputs": len(used_inputs(self.rules)),
            "training_accuracy": self.results.accuracy,
            "training_cost": self.results.cost,
            "outputs": self.results.to_dict(),
        }


@dataclass(frozen=True)
class PruningTrial:
    step: str
    cuts: tuple[Cut, ...]
    before: PruningState
    after: PruningState
    refusal: str = ""  # Why it was undone.

    @property
    def rules_deleted(self) -> list[str]:
        """Those that were cut, and those that the cuts left empty, unused or redundant."""
        return [name for name in self.before.rules.rules if name not in self.after.rules.rules]

    def to_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "removed": [str(cut) for cut in self.cuts],
            "rules_deleted": self.rules_deleted,
            "kept": not self.refusal,
            "refusal": self.refusal or None,
            **self.after.to_dict(),
        }


class Pruner:
    """Holds the smallest base so far, and every trial on the way to it."""

    def __init__(self, base: RuleBase, cases: Cases, retrain: Retraining) -> None:
        self.cases, self.retrain = cases, retrain
        self.state = self.judge(base)
        self.trials: list[PruningTrial] = []
        self._failed: set[Cut] = set()

    def judge(self, base: RuleBase) -> PruningState:
        program = Program(base)
        return PruningState(base, _score(program, self.cases), passing_expectations(program))

    def run(self, order: Sequence[str], report: Progress) -> None:
        """The steps in turn, for as long as a round gains something."""
        for _ in range(_ROUNDS):
            start = self.state
            for done, step in enumerate(order):
                report(f"Pruning by {step}", done, len(order))
                self._repeat(step)
            if self.state is start:
                return
            self._failed.clear()

    def force(self, cuts: Sequence[Cut]) -> PruningTrial:
        """The cuts stay even where accuracy falls. Nothing is retrained, so the trial shows their own effect."""
        after = self.judge(apply_cuts(self.state.rules, cuts))
        lack = _lack_of_rules(_ruleless_concepts(after.rules))
        refusal = f"{lack}, which a formula or an ONLY IF needs" if lack else self._broken_test(after)
        return self._record("request", cuts, after, refusal)

    def attempt(self, step: str, cuts: Sequence[Cut]) -> PruningTrial:
        before = self.state.rules
        after = self.judge(apply_cuts(before, cuts) if cuts else before)
        lost = {value for _, value in _voted_classes(before) - _voted_classes(after.rules)}
        if refusal := _lack_of_rules(lost | _ruleless_concepts(after.rules)):
            return self._record(step, cuts, after, refusal)
        options = [*map(self.judge, self.retrain(after.rules)), after]
        options.sort(key=lambda each: (each.results.cost, each.results.counts[1]))
        best = next((each for each in options if not self._objection(each)), options[0])
        return self._record(step, cuts, best, self._objection(best))

    def _record(self, step: str, cuts: Sequence[Cut], after: PruningState, refusal: str) -> PruningTrial:
        self.trials.append(PruningTrial(step, tuple(cuts), self.state, after, refusal))
        if not refusal:
            self.state = after
        return self.trials[-1]

    def _objection(self, state: PruningState) -> str:
        if objection := self._broken_test(state) or state.results.loss_since(self.state.results):
            return objection
        lost = state.hopeless - self.state.hopeless
        return f"{min(lost)} could never be concluded" if lost else ""

    def _broken_test(self, state: PruningState) -> str:
        broken = self.state.tests - state.tests
        return f'it breaks the test "{state.rules.tests[min(place for place, _ in broken)].name}"' if broken else ""

    def _repeat(self, step: str) -> None:
        """A long list is cut in large pieces, halved after each failure, so the number of trials hardly grows."""
        cuts = self._ranked(step)
        failures, size = 0, len(cuts)
        while cuts and failures < _FAILURES:
            size = min(size, len(cuts) // 4 if len(cuts) > _FEW else 1)
            if not self.attempt(step, cuts[:size]).refusal:
                cuts, size = self._ranked(step), 2 * size
            elif size > 1:
                size //= 2
            else:
                self._failed.add(cuts.pop(0))
                failures += 1

    def _ranked(self, step: str) -> list[Cut]:
        return [cut for cut in STEPS[step](self.state.rules, self.cases) if cut not in self._failed]


def _lack_of_rules(names: set[str]) -> str:
    return f"it leaves no rule for {min(names)}" if names else ""


def _voted_classes(base: RuleBase) -> set[tuple[str, str]]:
    """The classes that some rule votes for."""
    votes = (each for each in base.conclusions if not each.against)
    return {(each.name, each.value) for each in votes if each.value and base.outputs[each.name].kind == "category"}


def _ruleless_concepts(base: RuleBase) -> set[str]:
    """Those that a formula or an ONLY IF still needs, as cuts leave declarations alone."""
    ruleless = base.concepts.keys() - concluded(base.rules.values())
    return ruleless & needed_by(base, base.variables) if ruleless else set()
