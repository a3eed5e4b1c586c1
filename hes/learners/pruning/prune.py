"""Pruning from start to end."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError, SettingError
from hes.language.conditions import leaves
from hes.language.edits import with_comments_above
from hes.language.meaning import locked_parts, needed_by, resting_on
from hes.language.tree import Rule, RuleBase, Statement
from hes.learners.checks import check_choice, check_two_classes
from hes.learners.nefclass.judging import judged_outputs
from hes.learners.nefclass.settings import SetTraining
from hes.learners.pruning.rankings import STEPS
from hes.learners.pruning.refitting import locking, retraining, with_standings
from hes.learners.pruning.requests import requested_cuts
from hes.learners.pruning.search import Pruner, State, Trial
from hes.learners.pruning.tidying import concluded
from hes.network.network import Hybrid
from hes.network.training import train
from hes.progress import Progress, unreported

_HARDLY = 0.01  # A degree this near 0 or 1 is as good as there.


@dataclass(frozen=True)
class PruneSettings:
    steps: Sequence[str] = tuple(STEPS)
    drop_variables: Sequence[str] = ()
    drop_terms: Sequence[str] = ()  # Each as `variable.term`.
    drop_rules: Sequence[str] = ()
    keep_rules: Collection[str] = ()  # Treated as if they were LOCKED.
    training: SetTraining = field(default_factory=SetTraining)

    def __post_init__(self) -> None:
        for step in self.steps:
            check_choice("Each step", step, STEPS)


@dataclass(frozen=True)
class Pruning:
    base: Hybrid
    cases: int  # Those with a true outcome.
    before: State
    after: State
    trials: Sequence[Trial]
    untried: Sequence[str] = ()  # The rules that were kept because the cases cannot speak for them.

    @property
    def doubtful_reasons(self) -> list[str]:
        """The rules whose BECAUSE was written for a condition that has since lost a part."""
        old = self.before.rules.rules
        rules = self.after.rules.rules.values()
        return [rule.name for rule in rules if old[rule.name].because and rule.condition != old[rule.name].condition]

    @property
    def never_concluded(self) -> list[str]:
        """The classes and outputs that requests have left without a way to be concluded."""
        if self.after is self.before:
            return []
        ruleless = concluded(self.before.rules.rules.values()) - concluded(self.after.rules.rules.values())
        outputs = self.after.rules.outputs
        numbers = {name for name in ruleless & outputs.keys() if outputs[name].kind == "number"}
        unanswered = {name for name in numbers if outputs[name].otherwise is None}
        return sorted((self.after.hopeless - self.before.hopeless) | unanswered)

    @property
    def unmeasured(self) -> list[str]:
        """The outputs that requests have changed, but for which the cases have no true outcome."""
        old, new, results = self.before.rules, self.after.rules, self.after.results
        changed = (rule for name, rule in old.rules.items() if new.rules.get(name) != rule)
        touched = resting_on(old, concluded(changed)) - {*results.classes, *results.numbers}
        return [name for name in old.outputs if name in touched]

    def to_dict(self) -> dict[str, Any]:
        """What `hes prune --json` prints."""
        return {
            "cases": self.cases,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "steps": [trial.to_dict() for trial in self.trials],
            "doubtful_reasons": self.doubtful_reasons,
            "untried_rules": list(self.untried),
            "never_concluded": self.never_concluded,
            "unmeasured": self.unmeasured,
        }


def prune(
    hybrid: Hybrid,
    cases: Cases,
    settings: PruneSettings | None = None,
    report: Progress = unreported,
) -> Pruning:
    """Drop what is asked for, and then whatever the steps find to be of no use on these cases."""
    settings, original = settings or PruneSettings(), hybrid.rules
    if not original.rules:
        raise SettingError("This base has no rules to prune.")
    judged = _judged(original, cases)
    requests = requested_cuts(original, settings.drop_variables, settings.drop_terms, settings.drop_rules)
    pruner = Pruner(original, cases, retraining(original, cases, settings.training))
    before = pruner.state
    if requests and (refusal := pruner.insist(requests).refusal):
        raise SettingError(f"Cannot drop {', '.join(map(str, requests))}: {refusal}.")
    left = pruner.state.rules
    untried = _untried_rules(left, cases) if settings.steps else []
    kept = {*_unjudged_rules(left, judged), *untried, *settings.keep_rules}
    pruner.state = replace(pruner.state, rules=locking(left, kept))
    if requests or settings.steps:
        pruner.attempt("retrain", [])  # Or the first cut would get the credit for what retraining gains.
    pruner.run(settings.steps, report)
    trials, after = pruner.trials, pruner.state
    if not any(trial.cuts and not trial.refusal for trial in trials):
        trials, after = [trial for trial in trials if trial.cuts], before
    else:
        after = replace(after, rules=_without_stale_reasons(with_standings(after.rules, original), original))
    pruned = Hybrid(after.rules, None, hybrid.seen.adding(after.rules, cases))
    if hybrid.network:
        report("Training the network", 0, 1)
        pruned = train(pruned, cases)
    labelled = np.any([cases.labelled(name) for name in original.outputs], axis=0)
    return Pruning(pruned, int(labelled.sum()), before, after, trials, untried)


def _judged(base: RuleBase, cases: Cases) -> set[str]:
    """The outputs that the cases can speak for, as they show more than one true outcome."""
    known = {name: cases.outcomes(name)[cases.labelled(name)] for name in base.outputs if cases.labelled(name).any()}
    if not known:
        raise CaseError("Pruning needs cases with their true outcome, and there are none.")
    if judged := {name for name, outcomes in known.items() if outcomes.min() < outcomes.max()}:
        return judged
    for output in judged_outputs(base, cases):
        check_two_classes(output, known[output.name].astype(np.intp))
    raise CaseError(f"Pruning needs cases that differ in their outcome, but all have the same {next(iter(known))}.")


def _unjudged_rules(base: RuleBase, judged: Collection[str]) -> list[str]:
    """All that the other outputs rest on must stay as it is, unless the user asks."""
    unjudged = needed_by(base, base.outputs.keys() - judged)
    return [name for name, rule in base.rules.items() if any(each.name in unjudged for each in rule.conclusions)]


def _untried_rules(base: RuleBase, cases: Cases) -> list[str]:
    """Those for a situation that the cases lack: the rule never fires, or one of its tests never makes a difference."""
    program, locked = Program(base), locked_parts(base).rules
    rules = [rule for rule in base.rules.values() if rule.name not in locked and rule.condition in program.graph.nodes]
    tests = {rule.name: [each for each in leaves(rule.condition) if each in program.graph.nodes] for rule in rules}
    parts = list({*(rule.condition for rule in rules), *(each for own in tests.values() for each in own)})
    holds, fails = np.zeros((2, len(parts)), dtype=bool)
    for _, block in program.blocks(cases):
        bounds = program.bounds(block, parts)
        holds |= (bounds[:, 0] > _HARDLY).any(axis=1)
        fails |= (bounds[:, 1] < 1 - _HARDLY).any(axis=1)
    fires, varies = dict(zip(parts, holds, strict=True)), dict(zip(parts, holds & fails, strict=True))
    return [rule.name for rule in rules if not (fires[rule.condition] and all(map(varies.get, tests[rule.name])))]


def _without_stale_reasons(base: RuleBase, original: RuleBase) -> RuleBase:
    """A reason that was written for a longer condition becomes a comment, so that no report cites it."""

    def checked(rule: Rule) -> Statement:
        if not rule.because or rule.condition == original.rules[rule.name].condition:
            return rule
        remark = f"# Its reason, before it lost a condition: {' '.join(rule.because.split())}"
        return with_comments_above(replace(rule, because=""), (*rule.comments.above, remark))

    return base.with_each(Rule, checked)
