"""Making a rule base smaller, without making it worse on the cases."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import CaseError, SettingError, did_you_mean
from hes.evaluation.scoring import labelled_class_outputs
from hes.language.conditions import HasTerm, OneOf, leaves, names_in
from hes.language.edits import with_comments_above
from hes.language.meaning import dependents_of, locked_parts, needed_by
from hes.language.source import fold
from hes.language.tree import Rule, RuleBase, Statement
from hes.learners.checks import check_choice, check_two_classes
from hes.learners.nefclass.settings import SetTraining
from hes.learners.pruning.cuts import Cut, concluded
from hes.learners.pruning.rankings import STEPS
from hes.learners.pruning.search import (
    Pruner,
    PruningState,
    PruningTrial,
    restore_standings,
)
from hes.network.network import Hybrid
from hes.network.train import keep_fences, train
from hes.progress import Progress, ignore_progress

_HARDLY = 0.01  # A degree this near 0 or 1 is as good as there.
_FEW_CASES, _FEW_SHARE = 4, 0.002  # A rule that touches no more cases than both of these has not been tried.


def _parse_requests(base: RuleBase, variables: Iterable[str], terms: Iterable[str], rules: Iterable[str]) -> list[Cut]:
    """A term is named as `variable.term`. What is locked, or used by no rule, is refused."""
    names = [_declared(name, [*base.inputs, *base.lists, *base.derived], "input") for name in variables]
    cuts = [Cut("variable", each) for name in names for each in _used_facts(base, name) or [name]]
    cuts += [_term(base, text) for text in terms]
    cuts += [Cut("rule", _declared(name, base.rules, "rule")) for name in rules]
    locked = locked_parts(base).rules
    for cut in cuts:
        users = [rule for rule in base.rules.values() if _touches(base, cut, rule)]
        reasons = [*(_lock_on(base, rule) for rule in users if rule.name in locked), *_formulas_with(base, cut)]
        if reasons or not users:
            raise SettingError(f"Cannot drop {cut}: {reasons[0] if reasons else 'no rule uses it'}.")
    return list(dict.fromkeys(cuts))


def _used_facts(base: RuleBase, name: str) -> list[str]:
    """Those of a list that some rule rests on."""
    used = needed_by(base, [rule.condition for rule in base.rules.values()], short_of=base.outputs)
    return [each.name for each in base.lists[name].facts if each.name in used] if name in base.lists else []


def _lock_on(base: RuleBase, rule: Rule) -> str:
    """Why a rule among the locked parts must not change."""
    if rule.place and rule.is_included:
        return f"that would change the rule {rule.name}, which is included from {rule.place.file}"
    if rule.standing != "open":
        return f"that would change the {rule.standing.upper()} rule {rule.name}"
    holders = (
        (holder, each.name)
        for holder in base.rules.values()
        if not holder.is_open
        for each in rule.conclusions
        if each.name in needed_by(base, [holder.condition], short_of=base.outputs)
    )
    if (found := next(holders, None)) is None:
        return f"that would change the rule {rule.name}, on which an included concept rests"
    holder, concept = found
    kind = "included" if holder.is_included else holder.standing.upper()
    return f"that would change {concept}, on which the {kind} rule {holder.name} rests"


def _formulas_with(base: RuleBase, cut: Cut) -> Iterator[str]:
    """A variable can be taken out of a condition, but not out of the formula that a rule concludes."""
    said = {(each.name, each.value) for each in base.conclusions} if cut.kind == "variable" else set()
    for name, output in base.outputs.items():
        for term in output.terms:
            if term.formula and (name, term.name) in said and cut.name in needed_by(base, [term.formula], base.outputs):
                yield f"the formula of {name}.{term.name} needs it"


def _declared(name: str, known: Iterable[str], noun: str) -> str:
    spellings = {fold(each): each for each in known}
    if fold(name.strip()) not in spellings:
        raise SettingError(f"There is no {noun} {name!r} to drop.{did_you_mean(name, spellings.values())}")
    return spellings[fold(name.strip())]


def _term(base: RuleBase, text: str) -> Cut:
    variables = (*base.inputs.values(), *base.derived.values())
    cuts = {f"{each.name}.{term}": Cut("set", each.name, term) for each in variables for term in each.members}
    if "." not in text:
        raise SettingError(f"Name the term to drop with its input, as in {next(iter(cuts), 'age.old')}, not {text!r}.")
    if fold(text.partition(".")[0].strip()) in map(fold, base.outputs):
        raise SettingError(f"Cannot drop {text}: it belongs to an output. Drop the rules that conclude it instead.")
    return cuts[_declared(text, cuts, "term")]


def _touches(base: RuleBase, cut: Cut, rule: Rule) -> bool:
    if cut.kind == "rule":
        return rule.name == cut.name
    tests = leaves(rule.condition)
    if cut.kind == "variable":
        names = names_in(rule.condition)
        derived = [name for name in names if name in base.derived]
        return cut.name in names or bool(derived and cut.name in needed_by(base, derived))
    return any(
        each.name == cut.name and cut.term in (each.values if isinstance(each, OneOf) else [each.term])
        for each in tests
        if isinstance(each, HasTerm | OneOf)
    )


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
    before: PruningState
    after: PruningState
    trials: Sequence[PruningTrial]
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
        touched = dependents_of(old, concluded(changed)) - {*results.classes, *results.numbers}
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
    report: Progress = ignore_progress,
) -> Pruning:
    """Drop what is asked for, and then whatever the steps find to be of no use on these cases."""
    settings, original = settings or PruneSettings(), hybrid.rules
    if not original.rules:
        raise SettingError("This base has no rules to prune.")
    judged = _judged(original, cases)
    requests = _parse_requests(original, settings.drop_variables, settings.drop_terms, settings.drop_rules)
    pruner = Pruner(original, cases, settings.training)
    before = pruner.state
    if requests and (refusal := pruner.force(requests).refusal):
        raise SettingError(f"Cannot drop {', '.join(map(str, requests))}: {refusal}.")
    if any(each.is_stale for each in pruner.state.rules.outputs.values()):
        pruner.state = pruner.judge(pruner.calibrate(pruner.state.rules))
    uncut, left = pruner.state, pruner.state.rules
    untried = _untried_rules(left, cases)
    pruner.begin({*_unjudged_rules(left, judged), *settings.keep_rules}, untried)
    if requests or settings.steps:
        pruner.attempt("retrain", [])  # Or the first cut would get the credit for what retraining gains.
    pruner.run(settings.steps, report)
    trials, after = pruner.trials, pruner.state
    if not any(trial.cuts or trial.rules_deleted for trial in trials if not trial.refusal):
        trials, after = [trial for trial in trials if trial.cuts], uncut
    else:
        after = replace(after, rules=_without_stale_reasons(restore_standings(after.rules, original), original))
    used = cases.take(np.any([cases.labelled(name) for name in original.outputs], axis=0))
    pruned = Hybrid(after.rules, None, hybrid.seen.with_table(after.rules, used), max_errors=hybrid.max_errors)
    if hybrid.network or hybrid.max_errors:
        report("Training the network", 0, 1)
        pruned = keep_fences(train(pruned, used), hybrid, len(used))
    return Pruning(pruned, len(used), before, after, trials, untried if settings.steps else [])


def _judged(base: RuleBase, cases: Cases) -> set[str]:
    """The outputs that the cases can speak for, as they show more than one true outcome."""
    known = {name: cases.outcomes(name)[cases.labelled(name)] for name in base.outputs if cases.labelled(name).any()}
    if not known:
        raise CaseError("Pruning needs cases with their true outcome, and there are none.")
    if judged := {name for name, outcomes in known.items() if outcomes.min() < outcomes.max()}:
        return judged
    for output in labelled_class_outputs(base, cases):
        check_two_classes(output, known[output.name].astype(np.intp))
    raise CaseError(f"Pruning needs cases that differ in their outcome, but all have the same {next(iter(known))}.")


def _unjudged_rules(base: RuleBase, judged: Collection[str]) -> list[str]:
    """All that the other outputs rest on must stay as it is, unless the user asks."""
    unjudged = needed_by(base, base.outputs.keys() - judged)
    return [name for name, rule in base.rules.items() if any(each.name in unjudged for each in rule.conclusions)]


def _untried_rules(base: RuleBase, cases: Cases) -> list[str]:
    """Those for a situation that the cases lack: the rule hardly fires, or one of its tests never matters."""
    program, locked = Program(base), locked_parts(base).rules
    rules = [rule for rule in base.rules.values() if rule.name not in locked and rule.condition in program.graph.nodes]
    tests = {rule.name: [each for each in leaves(rule.condition) if each in program.graph.nodes] for rule in rules}
    parts = list({*(rule.condition for rule in rules), *(each for own in tests.values() for each in own)})
    holds, fails = np.zeros((2, len(parts)), dtype=np.intp)
    cases = cases.take(np.any([cases.labelled(name) for name in base.outputs], axis=0))
    for _, block in program.blocks(cases):
        bounds = program.bounds(block, parts)
        holds += (bounds[:, 0] > _HARDLY).sum(axis=1)
        fails += (bounds[:, 1] < 1 - _HARDLY).sum(axis=1)
    is_tried = holds > min(_FEW_CASES, _FEW_SHARE * len(cases))
    fires, varies = (dict(zip(parts, each, strict=True)) for each in (is_tried, holds * fails > 0))
    return [rule.name for rule in rules if not (fires[rule.condition] and all(map(varies.get, tests[rule.name])))]


def _without_stale_reasons(base: RuleBase, original: RuleBase) -> RuleBase:
    """A reason that was written for a longer condition becomes a comment, so that no report cites it."""

    def checked(rule: Rule) -> Statement:
        if not (rule.because or rule.label) or rule.condition == original.rules[rule.name].condition:
            return rule
        texts = ((noun, text) for noun, text in (("label", rule.label), ("reason", rule.because)) if text)
        remarks = (f"# Its {noun}, before it lost a condition: {' '.join(text.split())}" for noun, text in texts)
        return with_comments_above(replace(rule, because="", label=None), (*rule.comments.above, *remarks))

    return base.with_each(Rule, checked)
