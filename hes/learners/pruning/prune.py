"""Pruning from start to end."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hes.cases.cases import Cases
from hes.errors import CaseError, SettingError
from hes.language.meaning import needed_by
from hes.language.tree import Rule, RuleBase
from hes.learners.checks import check_choice, check_two_classes
from hes.learners.nefclass.judging import classes_of, judged_outputs
from hes.learners.nefclass.settings import SetTraining
from hes.learners.nefclass.training import trained_sets
from hes.learners.pruning.rankings import STEPS
from hes.learners.pruning.requests import requested_cuts
from hes.learners.pruning.search import Pruner, State, Trial
from hes.network.network import Hybrid
from hes.network.training import train
from hes.progress import Progress, unreported
from hes.refinement.polishing.retraining import retrained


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
    cases: int  # Those with a true class.
    before: State
    after: State
    trials: Sequence[Trial]

    @property
    def doubtful_reasons(self) -> list[str]:
        """The rules whose BECAUSE was written for a condition that has since lost a part."""
        old = self.before.rules.rules
        rules = self.after.rules.rules.values()
        return [rule.name for rule in rules if rule.because and rule.condition != old[rule.name].condition]

    def to_dict(self) -> dict[str, Any]:
        """What `hes prune --json` prints."""
        return {
            "cases": self.cases,
            "before": self.before.to_dict(),
            "after": self.after.to_dict(),
            "steps": [trial.to_dict() for trial in self.trials],
            "doubtful_reasons": self.doubtful_reasons,
        }


def prune(
    hybrid: Hybrid,
    cases: Cases,
    settings: PruneSettings | None = None,
    report: Progress = unreported,
) -> Pruning:
    """Drop what is asked for, and then whatever the steps find to be of no use on these cases."""
    settings, original = settings or PruneSettings(), hybrid.rules
    base = _locking(original, {*_unjudged_rules(original, cases), *settings.keep_rules})
    requests = requested_cuts(base, settings.drop_variables, settings.drop_terms, settings.drop_rules)
    pruner = Pruner(base, cases, _retraining(base, cases, settings.training))
    before = pruner.state
    if requests and (refusal := pruner.attempt("request", requests, insist=True).refusal):
        raise SettingError(f"Cannot drop {', '.join(map(str, requests))}: {refusal}.")
    if settings.steps and not requests:
        pruner.attempt("retrain", [])  # Or the first cut would get the credit for what retraining gains.
    pruner.run(settings.steps, report)
    trials, after = pruner.trials, pruner.state
    if not any(trial.cuts and not trial.refusal for trial in trials):
        trials, after = [trial for trial in trials if trial.cuts], before
    rules = _with_standings(after.rules, original)
    pruned = Hybrid(rules, None, hybrid.seen.adding(rules, cases))
    if hybrid.network:
        report("Training the network", 0, 1)
        pruned = train(pruned, cases)
    judged = np.any([cases.labelled(each.name) for each in judged_outputs(original, cases)], axis=0)
    return Pruning(pruned, int(judged.sum()), before, after, trials)


def _unjudged_rules(base: RuleBase, cases: Cases) -> list[str]:
    """The cases cannot speak for an output without true classes, so all that it rests on must stay as it is."""
    if all(each.kind != "category" for each in base.outputs.values()):
        raise SettingError("Pruning counts wrong classes, but the outputs of this base are all numbers.")
    if not base.rules:
        raise SettingError("This base has no rules to prune.")
    outputs = judged_outputs(base, cases)
    if not outputs:
        raise CaseError("Pruning needs cases with their true outcome, and there are none.")
    known = {each.name: classes_of(each, cases)[cases.labelled(each.name)] for each in outputs}
    judged = {name for name, classes in known.items() if classes.min() < classes.max()}
    if not judged:
        check_two_classes(outputs[0], known[outputs[0].name])
    unjudged = needed_by(base, base.outputs.keys() - judged)
    return [name for name, rule in base.rules.items() if any(each.name in unjudged for each in rule.conclusions)]


def _locking(base: RuleBase, names: Collection[str]) -> RuleBase:
    return base.with_statements(
        replace(each, standing="locked")
        if isinstance(each, Rule) and each.name in names and each.standing == "open"
        else each
        for each in base.statements
    )


def _with_standings(base: RuleBase, original: RuleBase) -> RuleBase:
    """Undo `_locking`."""
    return base.with_each(Rule, lambda each: replace(each, standing=original.rules[each.name].standing))


def _retraining(base: RuleBase, cases: Cases, settings: SetTraining) -> Callable[[RuleBase], RuleBase]:
    """A min-max base without weights must stay so, and has only its fuzzy sets to train."""
    votes = [*base.conclusions, *(each.conclusion for each in base.defaults)]
    if base.logic == "minmax" and all(each.weight == 1 for each in votes):
        return lambda rules: trained_sets(rules, cases, settings)
    return lambda rules: _with_votes_refitted(rules, cases)


def _with_votes_refitted(base: RuleBase, cases: Cases) -> RuleBase:
    """The rules of concepts keep their weights. Trying each costs a pass through all, and they hardly ever move."""
    of_concepts = {name for name, rule in base.rules.items() if all(each.value is None for each in rule.conclusions)}
    return _with_standings(retrained(_locking(base, of_concepts), cases), base)
