"""The text of rules and formulas in FLL and FCL, read and written: `if a is low then y is small with 0.5`."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from math import isfinite, log, pi
from typing import NamedTuple

from hes.exchange.system import (
    ANY,
    LINEAR,
    FormatFault,
    RuleBlock,
    SystemVariable,
    look_up,
    on_line,
    quote,
    read_number,
)
from hes.exchange.terms import formula_term
from hes.language.conditions import (
    And,
    Condition,
    Constant,
    DegreeOf,
    Formula,
    HasTerm,
    Junction,
    Not,
    Operation,
    Or,
    Quantity,
)
from hes.language.faults import MAX_NESTING, TOO_DEEP
from hes.language.linear import linear_form
from hes.language.printer import print_number
from hes.language.tree import Conclusion, Rule, Term

WORD = r"(?:\d+(?:\.(?!\.)\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?!\w)|[^\s\x00-/:-@\[-^`{-\x7f−]+(?:\.\w+)*|:=|\.\.|\S"
HEDGES = ("very", "somewhat", "extremely", "seldom")
_AFTER_TERMS = ("", "AND", "OR", "THEN", "WITH", ")", ",", ";", "RULE", "END_RULEBLOCK")


class Word(NamedTuple):
    text: str
    line: int


class Tokens:
    def __init__(self, words: Iterable[Word], last_line: int) -> None:
        self.words, self._end = list(words), Word("", last_line)
        self._at = self._depth = 0

    @classmethod
    def of_line(cls, text: str, line: int, pattern: str = WORD) -> "Tokens":
        return cls((Word(each, line) for each in re.findall(pattern, text)), line)

    @property
    def line(self) -> int:
        return self._word(0).line

    def peek(self, ahead: int = 0) -> str:
        """A coming word in capitals, or "" at the end."""
        return self._word(ahead).text.upper()

    def accept(self, *wanted: str) -> bool:
        """Take the next word if it is one of these."""
        found = self.peek() in wanted
        self._at += found
        return found

    def expect(self, wanted: str) -> None:
        if not self.accept(wanted):
            raise self.unexpected(
                wanted if wanted.isidentifier() else f"'{wanted}'" if wanted else "the end of the line"
            )

    def name(self, what: str = "a name") -> str:
        text = self._word(0).text
        if not text or (text.isascii() and not re.search(r"\w", text)):
            raise self.unexpected(what)
        self._at += 1
        return text

    def has_number(self) -> bool:
        word = self.peek(self.peek() in ("-", "−", "+"))
        return bool(re.fullmatch(r"\.?\d[\d.E+-]*|INF|NAN", word))

    def number(self) -> float:
        if not self.has_number():
            raise self.unexpected("a number")
        line, sign = self.line, -1 if self.accept("-", "−") else 1
        self.accept("+")
        return sign * read_number(self.name(), line)

    def unexpected(self, expected: str) -> FormatFault:
        text = self._word(0).text
        return FormatFault(self.line, f"Expected {expected}, but found {quote(text) if text else 'nothing more'}.")

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise FormatFault(self.line, TOO_DEEP)
        yield
        self._depth -= 1

    def _word(self, ahead: int) -> Word:
        return self.words[self._at + ahead] if self._at + ahead < len(self.words) else self._end


class RuleReader:
    def __init__(self, tokens: Tokens, *, left_to_right: bool = False) -> None:
        """With `left_to_right`, AND binds no tighter than OR."""
        self.tokens, self.left_to_right = tokens, left_to_right
        self.ambiguous_lines: list[int] = []  # Where that makes a difference.

    def rule(self, name: str) -> Rule:
        tokens, line = self.tokens, self.tokens.line
        tokens.expect("IF")
        condition = self._condition()
        tokens.expect("THEN")
        said = [self._conclusion()]
        while tokens.accept("AND", ","):
            said.append(self._conclusion())
        # A single weight at the end is the whole rule's. The standard also lets each conclusion have its own.
        shared = said[-1][1] if all(weight is None for _, weight in said[:-1]) else None
        weights = [next(each for each in (weight, shared, 1.0) if each is not None) for _, weight in said]
        conclusions = [replace(each, weight=weight) for (each, _), weight in zip(said, weights, strict=True)]
        return Rule(name, condition, with_carried_hedges(conclusions, line), place=on_line(line))

    def _condition(self) -> Condition:
        groups, turns = [[self._part()]], 0  # Conditions joined by AND, which OR joins in turn.
        while self.tokens.peek() in ("AND", "OR"):
            if self.tokens.accept("OR"):
                groups.append([self._part()])
                continue
            if len(groups) > 1:
                self.ambiguous_lines.append(self.tokens.line)
                if self.left_to_right:
                    groups, turns = [[_either(groups)]], turns + 1
            if turns > MAX_NESTING // 2:
                raise FormatFault(self.tokens.line, TOO_DEEP)
            self.tokens.expect("AND")
            groups[-1].append(self._part())
        return _either(groups)

    def _part(self) -> Condition:
        tokens = self.tokens
        with tokens.nested():
            if tokens.peek(1) != "IS" and tokens.accept("NOT"):
                return Not(self._part())
            if tokens.accept("("):
                inner = self._condition()
                tokens.expect(")")
                return inner
        place = on_line(tokens.line)
        name, term, hedges, negated = self._statement()
        test = HasTerm(name, ANY if term == "any" else term, hedges, place=place)
        return Not(test) if negated else test

    def _conclusion(self) -> tuple[Conclusion, float | None]:
        bracketed = self.tokens.accept("(")
        name, term, hedges, negated = self._statement()
        if bracketed:
            self.tokens.expect(")")
        return Conclusion(name, term, 1.0, negated, hedges), self.tokens.number() if self.tokens.accept(
            "WITH"
        ) else None

    def _statement(self) -> tuple[str, str, tuple[str, ...], bool]:
        tokens = self.tokens
        line, name, words = tokens.line, tokens.name("the name of a variable"), []
        tokens.expect("IS")
        while tokens.peek().lower() in (*HEDGES, "not") and tokens.peek(1) not in _AFTER_TERMS:
            words.append(tokens.name().lower())
        return name, tokens.name("the name of a term"), *_negation_outermost(words, line)


def _either(groups: list[list[Condition]]) -> Condition:
    options = [group[0] if len(group) == 1 else And(tuple(group)) for group in groups]
    return options[0] if len(options) == 1 else Or(tuple(options))


def _negation_outermost(words: Sequence[str], line: int) -> tuple[tuple[str, ...], bool]:
    """The hedges, and whether they are negated. `extremely` and `seldom` are symmetric, so `not` may pass them."""
    if len(words) > MAX_NESTING:
        raise FormatFault(line, TOO_DEEP)
    hedges, negated = list[str](), False
    for word in reversed(words):
        if negated and word in ("very", "somewhat"):
            raise FormatFault(
                line, f"{quote(' '.join(words))} cannot be carried over: here NOT comes before any hedge."
            )
        if word == "not":
            negated = not negated
        else:
            hedges.insert(0, word)
    return tuple(hedges), negated


def with_carried_hedges(conclusions: Sequence[Conclusion], line: int) -> tuple[Conclusion, ...]:
    """In fuzzylite, a hedge in one conclusion also acts on all the rule's later ones. This spells that out."""
    carried, found = list[str](), []
    for each in conclusions:
        carried = [*_modifiers(each.hedges, each.against), *carried]
        hedges, against = _negation_outermost(carried, line)
        found.append(replace(each, hedges=hedges, against=against))
    return tuple(found)


def rule_text(rule: Rule, *, standard: bool = False) -> str:
    """In fuzzylite's spelling or the standard's. All of the rule's conclusions must have the same weight."""
    said = (_statement(each.name, each.value or "", each.hedges, each.against, standard) for each in rule.conclusions)
    weight, cased = rule.conclusions[0].weight, str.upper if standard else str.lower
    joint = ", " if standard else " and "
    text = f"{cased('if')} {_condition_text(rule.condition, standard)} {cased('then')} {joint.join(said)}"
    return text if weight == 1 else f"{text} {cased('with')} {print_number(weight)}"


def _modifiers(hedges: Sequence[str], negated: bool) -> list[str]:
    return ["not", *hedges] if negated else list(hedges)


def _statement(name: str, term: str, hedges: Sequence[str], negated: bool, standard: bool) -> str:
    words = " ".join(["is", *_modifiers(hedges, negated)])
    return f"{name} {words.upper() if standard else words} {term}"


def _condition_text(condition: Condition, standard: bool) -> str:
    match condition:
        case HasTerm(name, term, hedges) | Not(HasTerm(name, term, hedges)):
            return _statement(name, term, hedges, isinstance(condition, Not), standard)
        case Not(operand):
            return f"NOT ({_condition_text(operand, standard)})"
    assert isinstance(condition, Junction)
    texts = ((_condition_text(each, standard), isinstance(each, Junction)) for each in condition.operands)
    joint = " and " if isinstance(condition, And) else " or "
    return (joint.upper() if standard else joint).join(f"({text})" if nested else text for text, nested in texts)


Functions = Mapping[str, tuple[int, Callable[..., Formula]]]  # How many operands each takes, and what it means.


def _call(operator: str) -> Callable[..., Formula]:
    return lambda *operands: Operation(operator, operands)


_divide, _logarithm = _call("/"), _call("log")
FUZZYLITE_FUNCTIONS: Functions = {
    **{name: (1, _call(name)) for name in ("abs", "exp", "log", "sqrt", "sin", "cos")},
    **{name: (2, _call(name)) for name in ("min", "max")},
    "fabs": (1, _call("abs")),
    "pow": (2, _call("^")),
    "tan": (1, lambda x: _divide(Operation("sin", (x,)), Operation("cos", (x,)))),
    "log10": (1, lambda x: _divide(_logarithm(x), Constant(log(10)))),
    "pi": (0, lambda: Constant(pi)),
}
JFUZZYLOGIC_FUNCTIONS: Functions = {**FUZZYLITE_FUNCTIONS, "ln": (1, _logarithm), "log": FUZZYLITE_FUNCTIONS["log10"]}


def function_term(name: str, tokens: Tokens, functions: Functions = FUZZYLITE_FUNCTIONS) -> Term:
    line = tokens.line
    formula = _FormulaReader(tokens, functions).sum()
    match formula:
        case Operation("-", (Constant(1), Operation("exp", (Operation("-", (Constant(0), exponent)),)))):
            if points := _notch_points(exponent):
                return Term(name, "notch", points, place=on_line(line))
    return formula_term(name, formula, line)


def read_function_line(name: str, text: str, line: int) -> Term:
    """A term whose formula is all of this text."""
    term = function_term(name, tokens := Tokens.of_line(text, line))
    tokens.expect("")
    return term


def notch_text(mean: float, sd: float) -> str:
    """fuzzylite has no such shape, but it can be written as a function of `x`."""
    return f"1 - exp(0 - ((x - {_number_text(mean)}) / {_number_text(sd)}) ^ 2 / 2)"


def _notch_points(exponent: Formula) -> tuple[float, float] | None:
    match exponent:
        case Operation("/", (Operation("^", (Operation("/", (offset, Constant(sd))), Constant(2))), Constant(2))):
            form = linear_form(offset)
            return (-form.constant, sd) if form and form.factors == {"x": 1} else None
    return None


class _FormulaReader:
    def __init__(self, tokens: Tokens, functions: Functions) -> None:
        self.tokens, self.functions, self.steps = tokens, functions, 0

    def sum(self) -> Formula:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._factor))

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], Formula]) -> Formula:
        formula = operand()
        while (operator := self.tokens.peek()) in operators:
            self.tokens.expect(operator)
            formula, self.steps = Operation(operator, (formula, operand())), self.steps + 1
            if self.steps > 2 * MAX_NESTING:
                raise FormatFault(self.tokens.line, TOO_DEEP)
        return formula

    def _factor(self) -> Formula:
        with self.tokens.nested():
            self.tokens.accept("+")
            if self.tokens.accept("-"):
                return _negative(self._factor())
            base = _negative(self._atom()) if self.tokens.accept("~") else self._atom()
            return Operation("^", (base, self._factor())) if self.tokens.accept("^") else base

    def _atom(self) -> Formula:
        tokens, line = self.tokens, self.tokens.line
        if tokens.accept("("):
            inner = self.sum()
            tokens.expect(")")
            return inner
        if tokens.has_number():
            if not isfinite(value := tokens.number()):
                raise FormatFault(line, "This formula has a number that is infinite or nan.")
            return Constant(value)
        name = tokens.name("a number or a name")
        if not tokens.accept("("):
            return Constant(pi) if name == "pi" else Quantity(name)
        count, meaning = look_up(name, self.functions, "a function", line)
        operands = []
        for position in range(count):
            if position:
                tokens.expect(",")
            operands.append(self.sum())
        tokens.expect(")")
        return meaning(*operands)


def _negative(formula: Formula) -> Formula:
    return Constant(-formula.value) if isinstance(formula, Constant) else Operation("neg", (formula,))


def join_equal_terms(output: SystemVariable, blocks: Iterable[RuleBlock]) -> None:
    """To the standard, jFuzzyLogic and Octave, terms of one value are one term, whose rules are aggregated together."""

    def value(term: Term) -> Hashable:
        if term.shape == LINEAR:
            return term.points if any(term.points[:-1]) else ((), term.points[-1])
        if term.formula and (form := linear_form(term.formula)):
            return tuple(sorted(pair for pair in form.factors.items() if pair[1])), form.constant
        return term.formula or term.name

    firsts = {value(term): term.name for term in reversed(output.terms)}
    twins = {(output.name, term.name): firsts[value(term)] for term in output.terms}
    for block in blocks:
        for at, rule in enumerate(block.rules if (output.aggregation or block.aggregation) != "sum" else ()):
            said = (replace(c, value=twins.get((c.name, c.value or ""), c.value)) for c in rule.conclusions)
            block.rules[at] = replace(rule, conclusions=tuple(said))


def rename_quantities(formula: Formula, new_name: Callable[[str], str]) -> Formula:
    if isinstance(formula, Operation):
        return replace(formula, operands=tuple(rename_quantities(each, new_name) for each in formula.operands))
    return Quantity(new_name(formula.name)) if isinstance(formula, Quantity) else formula


def _number_text(value: float) -> str:
    """Not every version of fuzzylite reads a sign or an exponent in a formula."""
    digits = f"{Decimal(repr(abs(float(value)))):f}".removesuffix(".0")
    return f"(0 - {digits})" if value < 0 else digits


def formula_text(formula: Formula) -> str:
    """In fuzzylite's spelling, with every step in brackets."""
    assert not isinstance(formula, DegreeOf)
    if not isinstance(formula, Operation):
        return formula.name if isinstance(formula, Quantity) else _number_text(formula.value)
    operator, (text, *others) = formula.operator, map(formula_text, formula.operands)
    if operator in ("min", "max"):
        for other in others:
            text = f"{operator}({text}, {other})"
        return text
    if others:
        return f"({text} {operator} {others[0]})"
    return f"(0 - {text})" if operator == "neg" else f"{operator}({text})"
