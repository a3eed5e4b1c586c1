"""The forms that NEFCLASS's conditions take in a rules file."""

from hes.language.conditions import And, Condition, Fact, HasTerm, IsUnknown, Junction, Not, OneOf, Or, rewritten
from hes.language.tree import Variable


def tests_of(variable: Variable) -> list[Condition]:
    """The terms among which a rule chooses one."""
    if variable.kind == "number":
        return [HasTerm(variable.name, term.name) for term in variable.terms]
    if variable.kind == "fact":
        return [Not(Fact(variable.name)), Fact(variable.name)]
    return [OneOf(variable.name, (value,)) for value in variable.values]


def or_unknown(test: Condition, name: str) -> Condition:
    """In NEFCLASS an unknown value belongs fully to every term. The language needs that spelled out."""
    return Or((test, IsUnknown(name)))


def bare(condition: Condition) -> Condition:
    """The inverse of `or_unknown`."""
    match condition:
        case Or((test, IsUnknown(name))) if _tested_name(test) == name:
            return test
    return condition


def _tested_name(test: Condition) -> str | None:
    leaf = test.operand if isinstance(test, Not) else test
    return None if isinstance(leaf, Junction | Not) else leaf.name


def plain(condition: Condition) -> Condition:
    """With every part of it made `bare`."""
    return rewritten(condition, bare)


def conjuncts(condition: Condition) -> frozenset[Condition]:
    return frozenset(condition.operands if isinstance(condition, And) else [condition])
