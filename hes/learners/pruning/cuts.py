"""Taking parts out of a rule base."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

from hes.language.conditions import (
    And,
    AtLeast,
    Condition,
    HasTerm,
    Junction,
    Not,
    OneOf,
    Or,
    at_least,
    leaves,
    needed,
    negated,
)
from hes.language.lexer import print_label, print_name
from hes.language.meaning import locked_parts, resting_on
from hes.language.printer import print_condition
from hes.language.tree import RuleBase
from hes.learners.nefclass.conditions import bare
from hes.learners.pruning.tidying import concluded, tidied, with_only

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
    names |= resting_on(base, names) & base.derived.keys()
    terms = {(cut.name, cut.term) for cut in cuts if cut.kind == "set"}
    paths: defaultdict[str, set[Path]] = defaultdict(set)
    for cut in cuts:
        if cut.kind in ("term", "rule"):
            paths[cut.name].add(cut.path)
    rules = dict(base.rules)
    waiting: Collection[str] = base.rules
    users = _users(base)
    while waiting:
        for name in waiting:
            if name in rules and name not in locked:
                if condition := _Unwanted(names, terms, paths.pop(name, ())).out_of(rules[name].condition):
                    rules[name] = replace(rules[name], condition=condition)
                else:
                    del rules[name]
        lost = base.concepts.keys() - concluded(rules.values()) - names
        names |= lost
        waiting = {user for concept in lost for user in users[concept]}
    return tidied(with_only(base, rules), base)


def _users(base: RuleBase) -> defaultdict[str, list[str]]:
    """For each name, the rules that test it."""
    users = defaultdict(list)
    for rule in base.rules.values():
        for leaf in leaves(rule.condition):
            users[leaf.name].append(rule.name)
    return users


class _Unwanted(NamedTuple):
    """What is to go from one rule's condition."""

    names: Collection[str]
    terms: Collection[tuple[str, str]]  # Each with its variable.
    paths: Collection[Path]

    def out_of(self, condition: Condition, path: Path = ()) -> Condition | None:
        """What is left of the part of the condition at this path, if anything."""
        if path in self.paths:
            return None
        if isinstance(condition, Not):
            return self._out_of_negation(condition, path)
        if isinstance(condition, Junction):
            return self._out_of_junction(condition, path)
        if condition.name in self.names:
            return None
        if isinstance(condition, HasTerm) and (condition.name, condition.term) in self.terms:
            return None
        if isinstance(condition, OneOf) and self.terms:
            values = tuple(value for value in condition.values if (condition.name, value) not in self.terms)
            return replace(condition, values=values) if values else None
        return condition

    def _out_of_negation(self, negation: Not, path: Path) -> Condition | None:
        operand = self.out_of(negation.operand, path)
        if operand is None:
            return None
        return negation if operand == negation.operand else negated(operand)

    def _out_of_junction(self, junction: And | Or | AtLeast, path: Path) -> Condition | None:
        left = [self.out_of(each, (*path, position)) for position, each in enumerate(junction.operands)]
        operands = tuple(filter(None, left))
        if operands == junction.operands:
            return junction
        is_one_term = bare(junction) is not junction  # Its `OR x IS UNKNOWN` must not stay behind.
        if not operands or (is_one_term and left[0] is None):
            return None
        return at_least(min(needed(junction), len(operands)), operands)
