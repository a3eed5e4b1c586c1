"""Trials: take something out, retrain, and keep the result if it is no worse."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hes.checks.regions import Regions
from hes.checks.tests import passing
from hes.checks.votes import Votes, hopeless_classes
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.meaning import needed_by, used_inputs
from hes.language.tree import Expectation, RuleBase
from hes.learners.pruning.cuts import Cut, after_cuts
from hes.learners.pruning.rankings import STEPS
from hes.learners.pruning.refitting import Retraining
from hes.learners.pruning.results import Results, results_of
from hes.learners.pruning.tidying import concluded
from hes.progress import Progress

_FAILURES = 4  # Of single cuts, after which a step gives way to the next.
_ROUNDS = 4
_FEW = 16  # Among so few possible cuts, each has a trial of its own.


@dataclass(frozen=True)
class State:
    rules: RuleBase
    results: Results
    tests: set[tuple[int, Expectation]]  # Those that hold.

    @cached_property
    def hopeless(self) -> set[str]:
        """The classes that `hes check` proves can never be concluded, or their output if that is true of all."""
        return {finding.subject for finding in hopeless_classes(Votes(Regions(self.rules)))}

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
class Trial:
    step: str
    cuts: tuple[Cut, ...]
    before: State
    after: State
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
        self.state = self.judged(base)
        self.trials: list[Trial] = []
        self._failed: set[Cut] = set()

    def judged(self, base: RuleBase) -> State:
        program = Program(base)
        return State(base, results_of(program, self.cases), passing(program))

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

    def insist(self, cuts: Sequence[Cut]) -> Trial:
        """The cuts stay even where accuracy falls. Nothing is retrained, so the trial shows their own effect."""
        after = self.judged(after_cuts(self.state.rules, cuts))
        lack = _lack_of_rules(_ruleless_concepts(after.rules))
        refusal = f"{lack}, which a formula or an ONLY IF needs" if lack else self._broken_test(after)
        return self._recorded("request", cuts, after, refusal)

    def attempt(self, step: str, cuts: Sequence[Cut]) -> Trial:
        before = self.state.rules
        after = self.judged(after_cuts(before, cuts) if cuts else before)
        lost = {value for _, value in _voted_classes(before) - _voted_classes(after.rules)}
        if refusal := _lack_of_rules(lost | _ruleless_concepts(after.rules)):
            return self._recorded(step, cuts, after, refusal)
        options = [*map(self.judged, self.retrain(after.rules)), after]
        options.sort(key=lambda each: (each.results.cost, each.results.counts[1]))
        best = next((each for each in options if not self._objection(each)), options[0])
        return self._recorded(step, cuts, best, self._objection(best))

    def _recorded(self, step: str, cuts: Sequence[Cut], after: State, refusal: str) -> Trial:
        self.trials.append(Trial(step, tuple(cuts), self.state, after, refusal))
        if not refusal:
            self.state = after
        return self.trials[-1]

    def _objection(self, state: State) -> str:
        if objection := self._broken_test(state) or state.results.loss_since(self.state.results):
            return objection
        lost = state.hopeless - self.state.hopeless
        return f"{min(lost)} could never be concluded" if lost else ""

    def _broken_test(self, state: State) -> str:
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
