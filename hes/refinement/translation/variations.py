"""The conditions that lie one small step from a given one."""

from collections.abc import Iterator
from dataclasses import replace

from hes.language.conditions import And, Condition, Junction, Not, OneOf, at_least, needed, negated
from hes.language.tree import RuleBase

_FEW_VALUES = 6
_WIDEST = 24  # A longer list is left as it is.


def variations(condition: Condition, base: RuleBase, sealed: frozenset[Condition]) -> Iterator[Condition]:
    """With one part dropped, one count raised or lowered, or one value added to or taken from a category's."""
    if isinstance(condition, Not):
        yield from map(negated, variations(condition.operand, base, sealed))
    elif isinstance(condition, OneOf) and len(values := base.variables[condition.name].values) <= _FEW_VALUES:
        yield from _with_a_value_toggled(condition, values)
    elif isinstance(condition, Junction) and len(condition.operands) <= _WIDEST and condition not in sealed:
        operands, count = condition.operands, needed(condition)
        for other in (count - 2, count - 1, count + 1):
            if 0 < other <= len(operands):
                yield at_least(other, operands)
        for position, operand in enumerate(operands):
            rest = operands[:position] + operands[position + 1 :]
            yield from (at_least(each, rest) for each in (count - 1, count) if 0 < each <= len(rest))
            for varied in variations(operand, base, sealed):
                yield replace(condition, operands=(*operands[:position], varied, *operands[position + 1 :]))


def _with_a_value_toggled(test: OneOf, values: tuple[str, ...]) -> Iterator[Condition]:
    """Never a list of all values but one, which `IS NOT` says more plainly."""
    for toggled in values:
        chosen = tuple(value for value in values if (value in test.values) != (value == toggled))
        if len(chosen) == 1 < len(values) or 1 < len(chosen) < len(values) - 1:
            yield replace(test, values=chosen)


def loosenings(condition: Condition) -> list[Condition]:
    """Itself, and with ever fewer of its parts needed."""
    if not isinstance(condition, Junction) or len(condition.operands) > _WIDEST:
        return []
    return [at_least(count, condition.operands) for count in range(1, len(condition.operands) + 1)]


def conjuncts(condition: Condition, sealed: frozenset[Condition]) -> tuple[Condition, ...]:
    return condition.operands if isinstance(condition, And) and condition not in sealed else (condition,)


def without_leaf(condition: Condition, leaf: Condition) -> Condition | None:
    """What is left, if anything."""
    if isinstance(condition, Not):
        return (left := without_leaf(condition.operand, leaf)) and negated(left)
    if not isinstance(condition, Junction):
        return None if condition == leaf else condition
    rest = tuple(filter(None, (without_leaf(operand, leaf) for operand in condition.operands)))
    return at_least(min(needed(condition), len(rest)), rest) if rest else None
