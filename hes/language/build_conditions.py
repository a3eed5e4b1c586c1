"""From the parser's trees to conditions and formulas, with every name looked up among those declared."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import isfinite
from typing import Literal, NamedTuple

from hes.counting import listed
from hes.errors import did_you_mean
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
from hes.language.faults import MAX_FAULTS, MAX_NESTING, TOO_DEEP, Fault
from hes.language.grammar import Syntax
from hes.language.lexer import FUNCTIONS, WHOLE_NUMBER, Token, print_label, print_name, print_number, quoted
from hes.language.source import Place, fold
from hes.language.tree import Concept, Derived, Input, Output, Value, Variable

Declared = Variable | Concept
Role = Literal["name", "term", "value", "rule", "test"]
TRUTHS = {"yes": 1.0, "no": 0.0}
_OF_SEVERAL = ("min", "max")


class Occurrence(NamedTuple):
    """One mention of something declared. Mentions of the same thing have the same role, owner and name."""

    place: Place  # With its quotes, if it has any.
    role: Role  # "name" is that of an input, a derived number, a concept or an output.
    owner: str  # The variable that a term or value belongs to; otherwise "".
    name: str  # As it was declared.
    declares: bool


class Refusal(Exception):
    """Gives up one part of a statement. It has no fault where the cause is reported elsewhere."""

    def __init__(self, at: Token | Place | None = None, message: str = "") -> None:
        self.fault = None if at is None else Fault(at.place if isinstance(at, Token) else at, message)


class TooManyFaults(Exception):
    pass


class Scope:
    def __init__(self, *, keep_occurrences: bool = False) -> None:
        self.faults: list[Fault] = []
        self.refusals = 0
        self.occurrences: list[Occurrence] = []
        self.declared: dict[str, Declared] = {}
        self.unreadable: set[str] = set()  # Names whose declarations have a fault, folded.
        self._keep_occurrences = keep_occurrences
        self._spellings: dict[tuple[Role, str], dict[str, str]] = {}
        self._lines: dict[tuple[Role, str, str], int] = {}

    def report(self, fault: Fault | None) -> None:
        self.refusals += 1
        if fault:
            self.faults.append(fault)
            if len(self.faults) >= MAX_FAULTS:
                raise TooManyFaults

    @contextmanager
    def part(self) -> Iterator[None]:
        """Report a refusal in the block, and go on after it."""
        try:
            yield
        except Refusal as refusal:
            self.report(refusal.fault)

    def adopt(self, declared: Declared) -> None:
        """Make a declaration known, with its values and terms."""
        self.declared[declared.name] = declared
        self._spellings.setdefault(("name", ""), {})[fold(declared.name)] = declared.name
        if isinstance(declared, Variable):
            self._spellings["value", declared.name] = {fold(value): value for value in declared.values}
            self._spellings["term", declared.name] = {fold(term.name): term.name for term in declared.terms}

    def declare(self, token: Token, role: Role, owner: str = "") -> str:
        name, key = token.value, fold(token.value)
        if not name.strip():
            raise Refusal(token, "A name or value cannot be empty.")
        if token.type == "NUMBER" and not WHOLE_NUMBER.fullmatch(name):
            raise Refusal(token, f"Only a whole number may stand bare here. Put it in double quotes: {quoted(name)}.")
        if line := self._lines.get((role, owner, key)):
            what = f"{role} {print_label(name)}" + (f" of {print_name(owner)}" if owner else "")
            raise Refusal(token, f"The {what} is repeated: it is already declared on line {line}.")
        self._lines[role, owner, key] = token.line
        if self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, True))
        return name

    def _spelling(self, token: Token, role: Role, owner: str = "") -> str | None:
        name = self._spellings.get((role, owner), {}).get(fold(token.value))
        if name is not None and self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, False))
        return name

    def find(self, token: Token) -> Declared:
        if (name := self._spelling(token, "name")) is not None:
            return self.declared[name]
        if fold(token.value) in self.unreadable:
            raise Refusal
        word = print_name(token.value)
        for (role, owner), spellings in self._spellings.items():
            if role != "name" and fold(token.value) in spellings:
                remedy = f"It is a {role} of {print_name(owner)}: write {print_name(owner)} IS {word}."
                raise Refusal(token, f"{word} is not declared as a name. {remedy}")
        hint = suggest(token.value, self.declared) or " Declare it with INPUT, DERIVED, CONCEPT or OUTPUT."
        raise Refusal(token, f"{word} is not declared.{hint}")

    def member(self, variable: Variable, token: Token) -> str:
        """A term of a number, a value of a category or a class of an output."""
        role: Role = "term" if variable.kind == "number" else "value"
        if (name := self._spelling(token, role, variable.name)) is not None:
            return name
        if fold(variable.name) in self.unreadable:
            raise Refusal
        known = self._spellings[role, variable.name].values()
        noun = "class" if role == "value" and isinstance(variable, Output) else role
        choices = f"It has {listed(map(print_label, known))}." if known else "It has none declared."
        message = f"{print_label(token.value)} is not a {noun} of {print_name(variable.name)}."
        raise Refusal(token, f"{message}{suggest(token.value, known)} {choices}")

    def value(self, variable: Variable, token: Token, *, others: bool = False) -> Value:
        """What a case could give for the variable. With `others`, a category need not be a declared one."""
        if token.type == "UNKNOWN":
            return None
        if variable.kind == "fact":
            if token.type == "NUMBER" and 0 <= read_number(token) <= 1:
                return read_number(token)
            if fold(token.value) not in TRUTHS:
                raise Refusal(token, f"{print_name(variable.name)} takes yes, no or a degree from 0 to 1.")
            return TRUTHS[fold(token.value)]
        if variable.kind == "number" and token.type == "NUMBER":
            if variable.range and not variable.range[0] <= read_number(token) <= variable.range[1]:
                span = " .. ".join(map(print_number, variable.range))
                raise Refusal(token, f"{token.value} is outside the range of {print_name(variable.name)}, {span}.")
            return read_number(token)
        if others and token.value.strip():
            return self._spelling(token, "value", variable.name) or token.value
        member = self.member(variable, token)
        if variable.kind == "number" and (isinstance(variable, Output) or not variable.term(member).plateau):
            raise Refusal(token, f"{print_name(member)} stands for no one interval of values. Give a number.")
        return member


def read_number(token: Token) -> float:
    if not isfinite(value := float(token.value)):
        raise Refusal(token, "This number is too large to compute with.")
    return value


def read_whole_number(token: Token, after: str) -> int:
    if not (value := read_number(token)).is_integer() or abs(value) > 1e9:
        raise Refusal(token, f"{after} takes a whole number, of at most nine digits.")
    return int(value)


def suggest(word: str, known: Collection[str]) -> str:
    # The search takes time that grows with the square of a word's length.
    return did_you_mean(print_label(word), map(print_label, known)) if len(word) <= 100 else ""


def what_is(declared: Declared) -> str:
    """The start of a sentence, such as "age is a number"."""
    if isinstance(declared, Input):
        noun = {"number": "a number", "fact": "a yes/no fact", "category": "a category"}[declared.kind]
    else:
        noun = {Concept: "a concept", Derived: "a derived number", Output: "an output"}[type(declared)]
    return f"{print_name(declared.name)} is {noun}"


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
        if not 1 <= (count := read_whole_number(wanted, "AT LEAST")) <= len(operands):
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
    return Compare(declared.name, operator.value, read_number(threshold), place=name.through(threshold))


_TESTS = {"bare": _bare, "has": _has, "one_of": _one_of, "compare": _compare}


def read_formula(syntax: Syntax, scope: Scope, depth: int = 0) -> Formula:
    while syntax.data == "group":
        syntax = syntax.children[0]
    first, *others = syntax.children
    if syntax.data == "constant":
        return Constant(read_number(first), place=first.place)
    if syntax.data == "named":
        return _quantity(first, scope)
    if syntax.data == "negative" and others[0].data == "constant":
        digits = others[0].children[0]
        return Constant(-read_number(digits), place=first.through(digits))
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
        hint = suggest(name, FUNCTIONS)
        raise Refusal(token, f"{token.value} is not a function.{hint} There are {listed(FUNCTIONS)}.")
    if count > 1 and name not in _OF_SEVERAL:
        raise Refusal(token, f"{name} takes one number, not {count}. Decimals are written with a point.")
    return name
