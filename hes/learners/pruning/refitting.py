"""The retraining that follows a cut. It offers several bases, and the pruner takes the best."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.meaning import locked_parts
from hes.language.tree import Conclusion, Default, Rule, RuleBase
from hes.learners.nefclass.judging import judged_outputs
from hes.learners.nefclass.settings import SetTraining
from hes.learners.nefclass.training import trained_sets
from hes.learners.pruning.results import results_of
from hes.refinement.polishing.calibration import calibrated
from hes.refinement.polishing.retraining import retrained

Retraining = Callable[[RuleBase], list[RuleBase]]

_LIFTS = (1.25, 1.5, 2, 3, 4)


def retraining(base: RuleBase, cases: Cases, settings: SetTraining) -> Retraining:
    """A min-max base without weights must stay so, and has only its fuzzy sets to train."""
    if not judged_outputs(base, cases):
        return lambda _: []
    votes = [*base.conclusions, *(each.conclusion for each in base.defaults)]
    if base.logic == "minmax" and all(each.weight == 1 for each in votes):
        return lambda rules: [trained_sets(rules, cases, settings)]
    return lambda rules: list(_with_votes_refitted(rules, cases))


def locking(base: RuleBase, names: Collection[str]) -> RuleBase:
    return base.with_each(
        Rule, lambda each: replace(each, standing="locked") if each.name in names and each.standing == "open" else each
    )


def with_standings(base: RuleBase, original: RuleBase) -> RuleBase:
    """Undo `locking`."""
    return base.with_each(Rule, lambda each: replace(each, standing=original.rules[each.name].standing))


def _with_votes_refitted(base: RuleBase, cases: Cases) -> Iterator[RuleBase]:
    """The fit only ranks the classes, so its weights may fall short of NEEDS and MARGIN. They are then lifted."""
    # The rules of concepts keep their weights. Trying each costs a pass through all, and they hardly ever move.
    of_concepts = {name for name, rule in base.rules.items() if all(each.value is None for each in rule.conclusions)}
    fitted = with_standings(retrained(locking(base, of_concepts), cases), base)
    yield fitted
    before, after = (results_of(Program(each), cases).classes for each in (base, fitted))
    short = {
        name for name, was in before.items() if after[name].right < was.right or set(was.found) - set(after[name].found)
    }
    if short:
        yield from (calibrated(_lifted(fitted, short, factor), cases) for factor in _LIFTS)


def _lifted(base: RuleBase, outputs: Collection[str], factor: float) -> RuleBase:
    """With the unlocked votes on these outputs multiplied, up to a weight of 1."""
    locked = locked_parts(base).rules

    def lift(vote: Conclusion) -> Conclusion:
        return replace(vote, weight=min(round(factor * vote.weight, 2), 1.0)) if vote.name in outputs else vote

    base = base.with_each(Default, lambda each: replace(each, conclusion=lift(each.conclusion)))
    return base.with_each(
        Rule,
        lambda each: each if each.name in locked else replace(each, conclusions=tuple(map(lift, each.conclusions))),
    )
