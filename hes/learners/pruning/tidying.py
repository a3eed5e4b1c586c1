"""What follows from a cut: rules that now repeat others go, and so do concepts that have lost their use."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from hes.language.conditions import Condition
from hes.language.edits import without
from hes.language.meaning import canonical, locked_parts, needed_by
from hes.language.tree import USUAL_OPERATORS, Conclusion, Rule, RuleBase
from hes.learners.nefclass.conditions import conjuncts


def concluded(rules: Iterable[Rule]) -> set[str]:
    return {conclusion.name for rule in rules for conclusion in rule.conclusions}


def with_only(base: RuleBase, rules: Mapping[str, Rule]) -> RuleBase:
    """The base with just these versions of its rules. Comments stay where they were."""
    base = without(base, [rule for name, rule in base.rules.items() if name not in rules])
    return base.with_each(
        Rule, lambda each: replace(each, condition=rules[each.name].condition, conclusions=rules[each.name].conclusions)
    )


def tidied(base: RuleBase, before: RuleBase) -> RuleBase:
    """Less the rules and concepts that the cuts since `before` have made needless. No score changes."""
    locked = locked_parts(base).rules
    base = _without_repeats(base, locked) if base.logic == "minmax" else _with_twins_joined(base, locked)
    return _without_idle_concepts(before, base)


def _without_idle_concepts(before: RuleBase, base: RuleBase) -> RuleBase:
    """Less the concepts that the cuts have left without a use. One that had none before is its author's affair."""
    if not base.concepts:
        return base
    used_before = needed_by(before, before.variables) & before.concepts.keys()
    locked = [base.rules[name] for name in locked_parts(base).rules]
    roots = [*base.variables, *(base.concepts.keys() - used_before), *concluded(locked)]
    idle = used_before - needed_by(base, roots)
    rules = {
        name: replace(rule, conclusions=conclusions)
        for name, rule in base.rules.items()
        if (conclusions := tuple(each for each in rule.conclusions if each.name not in idle))
    }
    return without(with_only(base, rules), [base.concepts[name] for name in idle])


def _without_repeats(base: RuleBase, locked: Collection[str]) -> RuleBase:
    """In min-max logic, a rule never counts beside one that concludes the same from some of its conditions."""
    if base.operators != USUAL_OPERATORS["minmax"]:
        return base
    numbers = {name for name, output in base.outputs.items() if output.kind == "number"}  # Every vote may move these.
    terms = {
        name: conjuncts(rule.condition)
        for name, rule in base.rules.items()
        if rule.standing != "decisive" and not concluded([rule]) & numbers
    }
    # Each rule is filed under one of its conditions, so that only likely pairs are compared.
    filed: defaultdict[tuple[tuple[Conclusion, ...], Condition], list[frozenset[Condition]]] = defaultdict(list)
    repeats = []
    for name in sorted(terms, key=lambda name: (len(terms[name]), name not in locked)):
        rule, own = base.rules[name], terms[name]
        shelves = [filed[rule.conclusions, each] for each in own]
        if name not in locked and any(other <= own for shelf in shelves for other in shelf):
            repeats.append(rule)
        else:
            min(shelves, key=len).append(own)
    return without(base, repeats)


def _with_twins_joined(base: RuleBase, locked: Collection[str]) -> RuleBase:
    """Votes for a class add up, so two with the same condition are one, as far as a weight can hold their sum."""
    rules = dict(base.rules)
    firsts: dict[tuple[str, Conclusion], str] = {}
    for name, rule in base.rules.items():
        vote, *others = rule.conclusions
        if name in locked or others or vote.value is None or base.outputs[vote.name].kind != "category":
            continue
        first = rules[firsts.setdefault((canonical(rule.condition), replace(vote, weight=1.0)), name)]
        weight = round(first.conclusions[0].weight + vote.weight, 12)
        if first is not rule and weight <= 1:
            rules[first.name] = replace(first, conclusions=(replace(vote, weight=weight),))
            del rules[name]
    return base if len(rules) == len(base.rules) else with_only(base, rules)
