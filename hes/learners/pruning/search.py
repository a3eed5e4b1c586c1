"""Trials: take something out, retrain, and keep the result if it is no worse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hes.analysis.expectations import passing
from hes.cases.cases import Cases
from hes.engine.program import Program
from hes.language.meaning import needed_by, used_inputs
from hes.language.tree import Expectation, RuleBase
from hes.learners.nefclass.judging import Record, record_of
from hes.learners.pruning.cuts import Cut, after_cuts
from hes.learners.pruning.rankings import STEPS
from hes.learners.pruning.tidying import concluded
from hes.progress import Progress

_FAILURES = 4  # Of single cuts, after which a step gives way to the next.
_ROUNDS = 4
_FEW = 16  # Among so few possible cuts, each has a trial of its own.


class State(NamedTuple):
    rules: RuleBase
    record: Record
    tests: set[tuple[int, Expectation]]  # Those that hold.

    def to_dict(self) -> dict[str, float]:
        return {
            "rules": len(self.rules.rules),
            "conditions": self.rules.condition_count,
            "inputs": len(used_inputs(self.rules)),
            "training_accuracy": self.record.accuracy,
            "training_cost": self.record.missed,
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

    def __init__(self, base: RuleBase, cases: Cases, retrain: Callable[[RuleBase], RuleBase]) -> None:
        self.cases, self.retrain = cases, retrain
        self.state = self.judged(base)
        self.trials: list[Trial] = []
        self._failed: set[Cut] = set()

    def judged(self, base: RuleBase) -> State:
        program = Program(base)
        return State(base, record_of(program, self.cases), passing(program))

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

    def attempt(self, step: str, cuts: Sequence[Cut], *, insist: bool = False) -> Trial:
        """With `insist`, the cuts stay even where accuracy falls."""
        before = self.state
        after = self.judged(after_cuts(before.rules, cuts) if cuts else before.rules)
        lost = _ruleless_concepts(after.rules)
        if not insist:
            lost |= {value for _, value in _voted_classes(before.rules) - _voted_classes(after.rules)}
        if lost:
            refusal = f"it leaves no rule for {min(lost)}"
        else:
            after = self._retrained_unless_worse(after, insist)
            refusal = self._objection(after, insist)
        self.trials.append(Trial(step, tuple(cuts), before, after, refusal))
        self.state = before if refusal else after
        return self.trials[-1]

    def _retrained_unless_worse(self, state: State, insist: bool) -> State:
        def faults(option: State) -> tuple[bool, float, float]:
            return bool(self._objection(option, insist)), option.record.missed, option.record.mistaken

        return min(self.judged(self.retrain(state.rules)), state, key=faults)

    def _objection(self, state: State, insist: bool) -> str:
        if broken := self.state.tests - state.tests:
            return f'it breaks the test "{state.rules.tests[min(place for place, _ in broken)].name}"'
        return "" if insist or state.record.no_worse_than(self.state.record) else "it is worse"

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


def _voted_classes(base: RuleBase) -> set[tuple[str, str]]:
    """The classes that some rule votes for."""
    return {(each.name, each.value) for each in base.conclusions if each.value is not None and not each.against}


def _ruleless_concepts(base: RuleBase) -> set[str]:
    """Those that a formula or an ONLY IF still needs, as cuts leave declarations alone."""
    ruleless = base.concepts.keys() - concluded(base.rules.values())
    return ruleless & needed_by(base, base.variables) if ruleless else set()
