"""Taking parts out of a rule base, and leaving it consistent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from hes.language.conditions import Condition, HasTerm, Junction, Not, OneOf, at_least, needed
from hes.language.edits import without
from hes.language.meaning import locked_parts, needed_by
from hes.language.printer import print_condition
from hes.language.settings import USUAL_OPERATORS
from hes.language.tree import Conclusion, Rule, RuleBase
from hes.language.words import print_label, print_name
from hes.learners.nefclass.candidates import bare, conjuncts

Path = tuple[int, ...]  # From a rule's condition down to one part: the position of an operand in each junction.


class Cut(NamedTuple):
    """Something to take out: a variable, one condition of a rule, a term wherever it is tested, or a rule."""

    kind: Literal["variable", "term", "set", "rule"]
    name: str  # Of the variable or the rule.
    term: str = ""
    condition: Condition | None = None
    path: Path = ()

    def __str__(self) -> str:
        if self.condition:
            return f"{print_condition(self.condition)}, from {print_label(self.name)}"
        return f"{print_name(self.name)} IS {print_label(self.term)}" if self.term else print_label(self.name)


def junctions(condition: Condition, path: Path = ()) -> Iterator[tuple[Path, Junction]]:
    """`x IS low OR x IS UNKNOWN` is not among them: it is one term of NEFCLASS."""
    if isinstance(condition, Not):
        yield from junctions(condition.operand, path)
    elif isinstance(condition, Junction) and bare(condition) is condition:
        yield path, condition
        for position, operand in enumerate(condition.operands):
            yield from junctions(operand, (*path, position))


def after_cuts(base: RuleBase, cuts: Collection[Cut]) -> RuleBase:
    """A rule goes with its last condition, and a concept with its last rule or its last use. Locked rules stay."""
    locked = locked_parts(base).rules
    names = {cut.name for cut in cuts if cut.kind == "variable"}
    names |= {name for name in base.derived if needed_by(base, [name]) & names}
    terms = {(cut.name, cut.term) for cut in cuts if cut.kind == "set"}
    paths: defaultdict[str, set[Path]] = defaultdict(set)
    for cut in cuts:
        if cut.kind in ("term", "rule"):
            paths[cut.name].add(cut.path)
    rules = dict(base.rules)
    while True:
        for name, rule in list(rules.items()):
            if name not in locked:
                if condition := _less(rule.condition, names, terms, paths.pop(name, ()), ()):
                    rules[name] = replace(rule, condition=condition)
                else:
                    del rules[name]
        lost = base.concepts.keys() - _concluded(rules.values()) - names
        if not lost:
            return _without_idle_concepts(base, _without_repeats(_with_only(base, rules), locked))
        names |= lost


def _less(
    condition: Condition, names: set[str], terms: set[tuple[str, str]], paths: Collection[Path], path: Path
) -> Condition | None:
    if path in paths:
        return None
    if isinstance(condition, Not):
        operand = _less(condition.operand, names, terms, paths, path)
        return operand and (
            operand.operand if isinstance(operand, Not) and operand != condition.operand else Not(operand)
        )
    if isinstance(condition, Junction):
        left = [_less(each, names, terms, paths, (*path, at)) for at, each in enumerate(condition.operands)]
        operands = tuple(filter(None, left))
        if operands == condition.operands:
            return condition
        if not operands or (bare(condition) is not condition and left[0] is None):
            return None
        return at_least(min(needed(condition), len(operands)), operands)
    if condition.name in names or (isinstance(condition, HasTerm) and (condition.name, condition.term) in terms):
        return None
    if isinstance(condition, OneOf) and terms:
        values = tuple(value for value in condition.values if (condition.name, value) not in terms)
        return replace(condition, values=values) if values else None
    return condition


def _concluded(rules: Iterable[Rule]) -> set[str]:
    return {conclusion.name for rule in rules for conclusion in rule.conclusions}


def _with_only(base: RuleBase, rules: dict[str, Rule]) -> RuleBase:
    base = without(base, [rule for name, rule in base.rules.items() if name not in rules])
    return base.with_each(
        Rule, lambda each: replace(each, condition=rules[each.name].condition, conclusions=rules[each.name].conclusions)
    )


def _without_idle_concepts(before: RuleBase, base: RuleBase) -> RuleBase:
    """Less the concepts that the cuts have left without a use. One that had none before is its author's affair."""
    if not base.concepts:
        return base
    used_before = needed_by(before, before.variables) & before.concepts.keys()
    locked = [base.rules[name] for name in locked_parts(base).rules]
    roots = [*base.variables, *(base.concepts.keys() - used_before), *_concluded(locked)]
    idle = used_before - needed_by(base, roots)
    rules = {
        name: replace(rule, conclusions=conclusions)
        for name, rule in base.rules.items()
        if (conclusions := tuple(each for each in rule.conclusions if each.name not in idle))
    }
    return without(_with_only(base, rules), [base.concepts[name] for name in idle])


def _without_repeats(base: RuleBase, locked: Collection[str]) -> RuleBase:
    """In min-max logic, a rule never counts beside one that concludes the same from some of its conditions."""
    if base.logic != "minmax" or base.operators != USUAL_OPERATORS["minmax"]:
        return base
    terms = {name: conjuncts(rule.condition) for name, rule in base.rules.items() if rule.standing != "decisive"}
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


def voted_classes(base: RuleBase) -> set[tuple[str, str]]:
    """The classes that some rule votes for."""
    return {(each.name, each.value) for each in base.conclusions if each.value is not None and not each.against}


def ruleless_concepts(base: RuleBase) -> set[str]:
    """Those that a formula or an ONLY IF still needs, as cuts leave declarations alone."""
    ruleless = base.concepts.keys() - _concluded(base.rules.values())
    return ruleless & needed_by(base, base.variables) if ruleless else set()
