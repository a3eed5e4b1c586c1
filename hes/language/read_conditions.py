"""From the parser's trees to conditions and formulas, with every name looked up and its kind checked."""

from dataclasses import replace

from hes.counting import listed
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
from hes.language.grammar import FUNCTIONS, Syntax
from hes.language.limits import MAX_NESTING, TOO_DEEP
from hes.language.scope import TRUTHS, Declared, Refusal, Scope, number, suggestion, what_is, whole_number
from hes.language.source import Place, fold
from hes.language.tree import Concept, Input, Output, Variable
from hes.language.words import Token, print_label, print_name

_OF_SEVERAL = ("min", "max")


def read_condition(syntax: Syntax, scope: Scope, depth: int = 0) -> Condition:
    # The outermost AND or OR needs no parentheses, so it is no level of nesting.
    return _condition(syntax, scope, depth - (syntax.data in ("all", "any")))


def _first_token(syntax: Syntax | Token) -> Token:
    while not isinstance(syntax, Token):
        syntax = syntax.children[0]
    return syntax


def _span(first: Place | None, last: Place | None) -> Place | None:
    return first and last and Place(first.line, first.column, last.end_line, last.end_column)


def _condition(syntax: Syntax, scope: Scope, depth: int) -> Condition:
    if test := _TESTS.get(syntax.data):
        try:
            return test(scope, scope.find(syntax.children[0]), syntax.children)
        except Refusal as refusal:
            scope.report(refusal.fault)
            return Fact("")  # A stand-in, so that the other parts are still checked. The statement is dropped.
    if depth >= MAX_NESTING:
        raise Refusal(_first_token(syntax), f"{TOO_DEEP} Give a part of it a name, as a CONCEPT.")
    children = syntax.children
    if syntax.data == "negation":
        operand = _condition(children[1], scope, depth + 1)
        return Not(operand, place=_span(children[0].place, operand.place))
    if syntax.data == "at_least":
        start, wanted, *parts, end = children
        operands = tuple([_condition(part, scope, depth + 1) for part in parts])
        if not 1 <= (count := whole_number(wanted, "AT LEAST")) <= len(operands):
            raise Refusal(wanted, f"AT LEAST {count} does not fit this list: it must be from 1 to {len(operands)}.")
        return AtLeast(operands, count, place=start.through(end))
    operands = tuple([_condition(part, scope, depth + 1) for part in children])
    return (And if syntax.data == "all" else Or)(operands, place=_span(operands[0].place, operands[-1].place))


def _how_to_test(declared: Declared) -> str:
    name = print_name(declared.name)
    if isinstance(declared, Concept) or declared.kind == "fact":
        example = f"{name} alone, or NOT {name}"
    elif len(declared.values) == 1:
        return f"Its only value is {print_label(declared.values[0])}. A measurement is declared as {name}: number."
    elif declared.kind == "category":
        example = f"{name} IS {print_label(declared.values[0])}"
    else:
        example = f"{name} >= 3"
        if declared.terms:
            example = f"{name} IS {print_name(declared.terms[0].name)} or {example}"
    return f"Write, for example, {example}."


def _truth(declared: Declared, place: Place) -> Condition | None:
    if isinstance(declared, Concept):
        return Holds(declared.name, place=place)
    return Fact(declared.name, place=place) if declared.kind == "fact" else None


def _bare(scope: Scope, declared: Declared, tokens: list[Token]) -> Condition:
    if truth := _truth(declared, tokens[0].place):
        return truth
    raise Refusal(tokens[0], f"{what_is(declared)}, so it cannot stand alone. {_how_to_test(declared)}")


def read_hedges(hedges: list[Token], *, of_term: bool) -> tuple[str, ...]:
    if hedges and not of_term:
        raise Refusal(hedges[0], f"{hedges[0].value.upper()} goes only before a term of a number.")
    return tuple([hedge.value.lower() for hedge in hedges])


def _has(scope: Scope, declared: Declared, tokens: list[Token]) -> Condition:
    name, negation, *hedges, value = tokens
    place, denied = name.through(value), negation is not None
    is_term = _is_quantity(declared) and value.type != "UNKNOWN"
    words = read_hedges(hedges, of_term=is_term)
    test: Condition
    if is_term and isinstance(declared, Variable):
        if value.type == "NUMBER":
            raise Refusal(value, f"{what_is(declared)}: compare it with =, as in {name.value} = {value.value}.")
        test = HasTerm(declared.name, scope.member(declared, value), words, place=place)
    elif value.type == "UNKNOWN":
        if not isinstance(declared, Input):
            raise Refusal(value, f"{what_is(declared)}. Only an input can be tested with IS UNKNOWN.")
        test = IsUnknown(declared.name, place=place)
    elif truth := _truth(declared, place):
        if fold(value.value) not in TRUTHS:
            raise Refusal(value, f"{what_is(declared)}, so it is yes or no. {_how_to_test(declared)}")
        test = truth
        if fold(value.value) == "no":
            denied = not denied
    else:
        test = _among(scope, declared, [value], place)
    return Not(test, place=place) if denied else test


def _among(scope: Scope, declared: Declared, labels: list[Token], place: Place) -> Condition:
    if isinstance(declared, Concept) or declared.kind != "category":
        raise Refusal(place, f"{what_is(declared)}, and ONE OF is for categories. Join the tests with OR.")
    values = tuple(dict.fromkeys([scope.member(declared, label) for label in labels]))
    return (Proved if isinstance(declared, Output) else OneOf)(declared.name, values, place=place)


def _one_of(scope: Scope, declared: Declared, children: list[Token]) -> Condition:
    name, negation, labels, end = children
    assert isinstance(labels, list)
    test = _among(scope, declared, labels, name.through(end))
    return Not(test, place=test.place) if negation else test


def _is_quantity(declared: Declared) -> bool:
    return not isinstance(declared, Concept) and declared.kind == "number"


def _compare(scope: Scope, declared: Declared, tokens: list[Token]) -> Condition:
    name, operator, threshold = tokens
    if not _is_quantity(declared):
        message = f"{what_is(declared)}, and {operator.value} compares only numbers."
        raise Refusal(operator, f"{message} {_how_to_test(declared)}")
    if threshold.type != "NUMBER":
        remedy = "A term is tested with IS. To compare two quantities, declare their difference with DERIVED."
        raise Refusal(threshold, f"Expected a number after {operator.value}. {remedy}")
    return Compare(declared.name, operator.value, number(threshold), place=name.through(threshold))


_TESTS = {"bare": _bare, "has": _has, "one_of": _one_of, "compare": _compare}


def read_formula(syntax: Syntax, scope: Scope, depth: int = 0) -> Formula:
    while syntax.data == "group":
        syntax = syntax.children[0]
    first, *others = syntax.children
    if syntax.data == "constant":
        return Constant(number(first), place=first.place)
    if syntax.data == "named":
        return _quantity(first, scope)
    if syntax.data == "negative" and others[0].data == "constant":
        digits = others[0].children[0]
        return Constant(-number(digits), place=first.through(digits))
    if depth >= MAX_NESTING:
        remedy = "Each step of a sum counts as a level: put groups of steps in parentheses, or in their own DERIVED."
        raise Refusal(_first_token(syntax), f"{TOO_DEEP} {remedy}")
    if syntax.data == "degree":
        condition = read_condition(first, scope, depth + 1)
        return DegreeOf(condition, place=condition.place)
    if syntax.data == "operation":
        operator, parts = others[0].value, [first, others[1]]
    else:
        operator, parts = "neg" if syntax.data == "negative" else _function(first, len(others)), others
    operands = tuple([read_formula(part, scope, depth + 1) for part in parts])
    start = first if isinstance(first, Token) else operands[0]
    return Operation(operator, operands, place=_span(start.place, operands[-1].place))


def _quantity(token: Token, scope: Scope) -> Formula:
    quantity = Quantity("", place=token.place)
    with scope.part():
        if not _is_quantity(declared := scope.find(token)):
            remedy = "A condition in square brackets, such as [smoker] or [sex IS male], counts from 0 to 1."
            raise Refusal(token, f"{what_is(declared)}, and a formula needs numbers. {remedy}")
        return replace(quantity, name=declared.name)
    return quantity


def _function(token: Token, count: int) -> str:
    if (name := fold(token.value)) not in FUNCTIONS:
        hint = suggestion(name, FUNCTIONS)
        raise Refusal(token, f"{token.value} is not a function.{hint} There are {listed(FUNCTIONS)}.")
    if count > 1 and name not in _OF_SEVERAL:
        raise Refusal(token, f"{name} takes one number, not {count}. Decimals are written with a point.")
    return name
