"""The part of a base that some outputs need."""

from collections.abc import Container, Iterator
from dataclasses import replace

from hes.language.tree import Concept, Default, Derived, Output, Rule, RuleBase, Statement
from hes.network.network import Hybrid, Network


def excerpt(hybrid: Hybrid, names: Container[str]) -> Hybrid:
    """Rules and network with all their inputs, but with no other derived numbers, concepts and outputs than these."""
    rules = hybrid.rules.with_statements(_about(hybrid.rules, names))
    if hybrid.network is None:
        return Hybrid(rules)
    wiring = hybrid.network.wiring
    return Hybrid(rules, Network(wiring.with_statements(_about(wiring, names))))


def _about(base: RuleBase, names: Container[str]) -> Iterator[Statement]:
    for statement in base.statements:
        if isinstance(statement, Rule):
            if conclusions := [each for each in statement.conclusions if each.name in names]:
                yield replace(statement, conclusions=tuple(conclusions))
        elif isinstance(statement, Default):
            if statement.conclusion.name in names:
                yield statement
        elif not isinstance(statement, Derived | Concept | Output) or statement.name in names:
            yield statement
