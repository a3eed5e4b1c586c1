"""The text of conditions, formulas and the other parts of statements.

A line break in these texts stands for a space where a long line may be broken. Quoted text never holds one.
"""

from collections.abc import Iterable

from hes.language.conditions import (
    And,
    AtLeast,
    Compare,
    Condition,
    Constant,
    DegreeOf,
    Fact,
    Formula,
    HasTerm,
    Holds,
    IsUnknown,
    Not,
    OneOf,
    Operation,
    Or,
    Proved,
    Quantity,
)
from hes.language.words import print_label, print_name, print_number

# How tightly each operator binds. Names, numbers and calls bind tightest.
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "neg": 3, "^": 4}
_TIGHTEST = 5


def commas(items: Iterable[str]) -> str:
    return ",\n".join(items)


def condition_phrase(condition: Condition) -> str:
    match condition:
        case Fact(name) | Holds(name):
            return print_name(name)
        case Compare(name, operator, threshold):
            return f"{print_name(name)} {operator} {print_number(threshold)}"
        case HasTerm() | OneOf() | Proved() | IsUnknown():
            return f"{print_name(condition.name)} IS {_predicate(condition)}"
        case Not(HasTerm() | OneOf() | Proved() | IsUnknown() as test):
            return f"{print_name(test.name)} IS NOT {_predicate(test)}"
        case Not(operand):
            return f"NOT {_operand(operand)}"
        case AtLeast(operands, count):
            return f"AT LEAST {count} OF ({commas(map(condition_phrase, operands))})"
    return ("\nAND " if isinstance(condition, And) else "\nOR ").join(map(_operand, condition.operands))


def _operand(condition: Condition) -> str:
    text = condition_phrase(condition)
    return f"({text})" if isinstance(condition, And | Or) and len(condition.operands) > 1 else text


def _predicate(test: HasTerm | OneOf | Proved | IsUnknown) -> str:
    if isinstance(test, IsUnknown):
        return "UNKNOWN"
    if isinstance(test, HasTerm):
        return " ".join([*map(str.upper, test.hedges), print_name(test.term)])
    values = commas(map(print_label, test.values))
    if len(test.values) == 1:
        return values
    return f"ONE OF ({values if len(values) > 40 else unbroken(values)})"


def formula_phrase(formula: Formula) -> str:
    match formula:
        case Constant(value):
            return print_number(value)
        case Quantity(name):
            return print_name(name)
        case DegreeOf(condition):
            return f"[{condition_phrase(condition)}]"
        case Operation("neg", (Constant() as operand,)):
            return f"-({formula_phrase(operand)})"  # Without the parentheses it would read as one negative number.
        case Operation("neg", (operand,)):
            return f"-{_bound(operand, _BINDING['neg'])}"
        case Operation("^", (base, exponent)):
            return f"{_bound(base, _TIGHTEST)} ^ {_bound(exponent, _BINDING['neg'])}"
        case Operation(operator, (left, right)) if operator in _BINDING:
            gap = "\n" if operator in "+-" else " "
            return f"{_bound(left, _BINDING[operator])}{gap}{operator} {_bound(right, _BINDING[operator] + 1)}"
    return f"{formula.operator}({commas(map(formula_phrase, formula.operands))})"


def _bound(formula: Formula, least: int) -> str:
    """The formula, in parentheses unless it binds at least so tightly."""
    binding = _BINDING.get(formula.operator, _TIGHTEST) if isinstance(formula, Operation) else _TIGHTEST
    if isinstance(formula, Constant) and formula.value < 0:
        binding = _BINDING["neg"]
    return formula_phrase(formula) if binding >= least else f"({formula_phrase(formula)})"


def unbroken(phrase: str) -> str:
    return phrase.replace("\n", " ")
