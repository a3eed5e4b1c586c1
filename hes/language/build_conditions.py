"""From the parser's trees to conditions and formulas, with every name looked up among those declared."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date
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
    Relation,
    leaves,
)
from hes.language.faults import MAX_FAULTS, MAX_NESTING, TOO_DEEP, Fault
from hes.language.grammar import Syntax
from hes.language.lexer import FUNCTIONS, WHOLE_NUMBER, Token, print_label, print_name, print_number, quoted
from hes.language.source import Place, fold, straighten
from hes.language.tree import Concept, Derived, Input, Output, Value, Variable
from hes.language.values import BETWEEN_ITEMS, ISO_DATE, NONE, Day, join_items

Declared = Variable | Concept
Role = Literal["name", "term", "value", "rule", "test"]
TRUTHS = {"yes": 1.0, "no": 0.0}
_OF_SEVERAL = ("min", "max")
_OF_DATES = ("days", "years")
_MOST_DECIMALS = 12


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
        self._declarations: dict[tuple[Role, str, str], Token] = {}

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
        for fact in declared.facts if isinstance(declared, Input) else ():
            self.adopt(fact)

    def declare(self, token: Token, role: Role, owner: str = "") -> str:
        name = token.value
        if not name.strip():
            raise Refusal(token, "A name or value cannot be empty.")
        if token.type == "NUMBER" and not WHOLE_NUMBER.fullmatch(name):
            raise Refusal(token, f"Only a whole number may stand bare here. Put it in double quotes: {quoted(name)}.")
        self.reserve(token, role, owner)
        if self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, True))
        return name

    def reserve(self, token: Token, role: Role, owner: str = "") -> None:
        if (first := self._declarations.setdefault((role, owner, fold(token.value)), token)) is not token:
            what = f"{role} {print_label(token.value)}" + (f" of {print_name(owner)}" if owner else "")
            raise Refusal(token, f"The {what} is repeated: it is already declared on {first.place.cite()}.")

    def _spelling(self, token: Token, role: Role, owner: str = "") -> str | None:
        name = self._spellings.get((role, owner), {}).get(fold(token.value))
        if name is not None and self._keep_occurrences:
            self.occurrences.append(Occurrence(token.place, role, owner, name, False))
        return name

    def knows(self, word: str) -> bool:
        return fold(word) in self._spellings.get(("name", ""), {})

    def find(self, token: Token) -> Declared:
        if (name := self._spelling(token, "name")) is not None:
            return self.declared[name]
        if fold(token.value) in self.unreadable:
            raise Refusal
        word = print_name(token.value)
        for (role, owner), spellings in self._spellings.items():
            if role != "name" and fold(token.value) in spellings:
                verb = "HAS" if getattr(self.declared[owner], "kind", "") == "list" else "IS"
                remedy = f"It is a {role} of {print_name(owner)}: write {print_name(owner)} {verb} {word}."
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
        if variable.kind == "list":
            return self._items(variable, token)
        if variable.is_date:
            return read_date(token)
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
            if variable.is_whole and read_number(token) % 1:
                raise Refusal(token, f"{what_is(variable)}, and {token.value} is not.")
            return read_number(token)
        if others and token.value.strip():
            alike = (each for each in variable.values if fold(straighten(each)) == fold(straighten(token.value)))
            return self._spelling(token, "value", variable.name) or next(alike, token.value)
        member = self.member(variable, token)
        if variable.kind == "number" and (isinstance(variable, Output) or not variable.term(member).plateau):
            raise Refusal(token, f"{print_name(member)} stands for no one interval of values. Give a number.")
        return member

    def _items(self, variable: Variable, token: Token) -> str:
        """`rash`, `"cough; rash"` or `none`."""
        if not BETWEEN_ITEMS.search(token.value):
            return NONE if fold(token.value) == NONE else self.member(variable, token)
        named = {self.member(variable, each) for each in parts_of(token, re.compile(r"([^;,\s](?:[^;,]*[^;,\s])?)"))}
        return join_items(value for value in variable.values if value in named)

    def mention(self, token: Token) -> None:
        """Note a word that is a name only if one is declared."""
        self._spelling(token, "name")


def parts_of(text: Token, pattern: re.Pattern[str]) -> Iterator[Token]:
    """What the pattern's group finds in quoted text, each with its own place."""
    for found in pattern.finditer(text.value):
        start, end = (text.column + len(quoted(text.value[:at])) - 1 for at in found.span(1))
        yield replace(text, value=found[1], column=start, end_column=end)


def read_date(token: Token) -> Day:
    if not ISO_DATE.fullmatch(token.value):
        raise Refusal(token, "A date is written with the year first, like 2024-01-31.")
    with suppress(ValueError):
        return Day.of(date.fromisoformat(token.value))
    raise Refusal(token, f"There is no day {token.value}. The month comes before the day.")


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
    if isinstance(declared, Variable) and declared.is_date:
        noun = "a date"
    elif isinstance(declared, Input):
        nouns = {"number": "a number", "fact": "a yes/no fact", "category": "a category", "list": "a list"}
        noun = "a whole number" if declared.is_whole else nouns[declared.kind]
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
    return first and last and first._replace(end_line=last.end_line, end_column=last.end_column)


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
    elif declared.kind == "list":
        example = f"{name} HAS {print_label(declared.values[0])}"
    elif declared.is_date:
        example = f"{name} >= 2024-01-31"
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
    if isinstance(declared, Input) and (declared.facts or declared.is_date) and value.type != "UNKNOWN":
        raise Refusal(place, f"{what_is(declared)}, so it is not tested with IS. {_how_to_test(declared)}")
    if is_term and isinstance(declared, Variable):
        if value.type == "NUMBER":
            raise Refusal(value, f"{what_is(declared)}: compare it with =, as in {name.value} = {value.value}.")
        test = HasTerm(declared.name, scope.member(declared, value), words, place=place)
    elif value.type == "UNKNOWN":
        if not isinstance(declared, Input):
            raise Refusal(value, f"{what_is(declared)}. Only an input can be tested with IS UNKNOWN.")
        lacking = tuple(IsUnknown(each.name, place=place) for each in declared.facts)
        test = Or(lacking, place=place) if lacking else IsUnknown(declared.name, place=place)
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


def _holds_item(scope: Scope, declared: Declared, tokens: list[Token]) -> Condition:
    name, keyword, value = tokens
    if not isinstance(declared, Input) or declared.kind != "list":
        raise Refusal(keyword, f"{what_is(declared)}, and HAS is for lists. {_how_to_test(declared)}")
    fact = declared.facts[declared.values.index(scope.member(declared, value))]
    return Fact(fact.name, place=name.through(value))


def _is_quantity(declared: Declared) -> bool:
    return not isinstance(declared, Concept) and declared.kind == "number"


def _compare(scope: Scope, declared: Declared, tokens: list[Token]) -> Condition:
    name, operator, threshold = tokens
    if not _is_quantity(declared):
        message = f"{what_is(declared)}, and {operator.value} compares only numbers."
        raise Refusal(operator, f"{message} {_how_to_test(declared)}")
    assert isinstance(declared, Variable)
    place, word = name.through(threshold), fold(threshold.value)
    if declared.is_date and (threshold.type == "NUMBER" or (word[:1].isdigit() and not scope.knows(word))):
        return Compare(declared.name, operator.value, read_date(threshold), place=place)
    if threshold.type == "NUMBER":
        return Compare(declared.name, operator.value, read_number(threshold), place=place)
    if word in map(fold, declared.members) and not scope.knows(word):
        raise Refusal(threshold, f"Expected a number after {operator.value}. A term is tested with IS.")
    other = scope.find(threshold)
    if isinstance(other, Concept) or (other.kind, other.is_date) != ("number", declared.is_date):
        raise Refusal(threshold, f"{what_is(declared)} and {what_is(other)}, so they cannot be compared.")
    if declared.unit and other.unit and fold(declared.unit) != fold(other.unit):
        units = (f"{print_name(each.name)} is in {quoted(each.unit)}" for each in (declared, other))
        raise Refusal(place, f"{listed(units)}. Convert one with DERIVED, or spell the units alike.")
    return Relation(declared.name, operator.value, other.name, place=place)


_TESTS = {"bare": _bare, "has": _has, "one_of": _one_of, "holds_item": _holds_item, "compare": _compare}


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
    operation = Operation(operator, operands, place=_span(start.place, operands[-1].place))
    _check_operands(operation, scope)
    return operation


def gives_date(formula: Formula, scope: Scope) -> bool:
    if isinstance(formula, Operation):
        return formula.operator in ("+", "-", *_OF_SEVERAL) and any(gives_date(x, scope) for x in formula.operands)
    return isinstance(formula, Quantity) and getattr(scope.declared.get(formula.name), "is_date", False)


def gives_whole(formula: Formula, scope: Scope) -> bool:
    """Whether it does so wherever its facts are plainly yes or no."""
    match formula:
        case Constant(value):
            return value % 1 == 0
        case Quantity(name):
            return getattr(scope.declared.get(name), "is_whole", True)
        case DegreeOf(condition):
            return not any(isinstance(each, HasTerm) for each in leaves(condition))
        case Operation("days", _) | Operation("round" | "floor" | "ceil", (_,)):
            return True
    keeps_whole = formula.operator in ("+", "-", "*", "neg", "abs", *_OF_SEVERAL)
    return keeps_whole and all(gives_whole(each, scope) for each in formula.operands)


def _check_operands(operation: Operation, scope: Scope) -> None:
    operator, operands = operation.operator, operation.operands
    if Quantity("") in operands:  # Its fault has been reported.
        return
    dates = [gives_date(each, scope) for each in operands]
    if operator in _OF_DATES:
        if dates != [True, True]:
            raise Refusal(operation.place, f"{operator} takes two dates, the earlier first: {operator}(born, today).")
    elif operator == "round" and operands[1:] and not any(dates):
        decimals = operands[1]
        if not isinstance(decimals, Constant) or decimals.value % 1 or abs(decimals.value) > _MOST_DECIMALS:
            raise Refusal(decimals.place, f"The decimals to round to are a whole number, up to {_MOST_DECIMALS}.")
    elif any(dates):
        is_shift = (operator, dates) in (("+", [True, False]), ("+", [False, True]), ("-", [True, False]))
        if not (is_shift or (operator in _OF_SEVERAL and all(dates))):
            remedy = "days(a, b) and years(a, b) give the time between two."
            raise Refusal(operation.place, f"A date can only have days added to it or taken from it. {remedy}")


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
        raise Refusal(token, f"{token.value} is not a function.{hint} There are {listed(FUNCTIONS, most=30)}.")
    if count > 1 + (name == "round") and name not in (*_OF_SEVERAL, *_OF_DATES):
        raise Refusal(token, f"{name} takes one number, not {count}. Decimals are written with a point.")
    return name
