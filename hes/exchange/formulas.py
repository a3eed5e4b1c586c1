"""The formulas of `Function` terms, to and from the syntax tree."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from math import isfinite, log, pi

from hes.exchange.system import LINEAR, Declared, RuleBlock, Unfit, looked_up, on_line
from hes.exchange.terms import formula_term
from hes.exchange.tokens import Tokens
from hes.language.conditions import Constant, DegreeOf, Formula, Operation, Quantity
from hes.language.faults import MAX_NESTING, TOO_DEEP
from hes.language.linear import linear_form
from hes.language.tree import Term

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
                raise Unfit(self.tokens.line, TOO_DEEP)
        return formula

    def _factor(self) -> Formula:
        with self.tokens.nested():
            self.tokens.takes("+")
            if self.tokens.takes("-"):
                return _negative(self._factor())
            base = _negative(self._atom()) if self.tokens.takes("~") else self._atom()
            return Operation("^", (base, self._factor())) if self.tokens.takes("^") else base

    def _atom(self) -> Formula:
        tokens, line = self.tokens, self.tokens.line
        if tokens.takes("("):
            inner = self.sum()
            tokens.expect(")")
            return inner
        if tokens.has_number():
            if not isfinite(value := tokens.number()):
                raise Unfit(line, "This formula has a number that is infinite or nan.")
            return Constant(value)
        name = tokens.name("a number or a name")
        if not tokens.takes("("):
            return Constant(pi) if name == "pi" else Quantity(name)
        count, meaning = looked_up(name, self.functions, "a function", line)
        operands = []
        for position in range(count):
            if position:
                tokens.expect(",")
            operands.append(self.sum())
        tokens.expect(")")
        return meaning(*operands)


def _negative(formula: Formula) -> Formula:
    return Constant(-formula.value) if isinstance(formula, Constant) else Operation("neg", (formula,))


def join_equal_terms(output: Declared, blocks: Iterable[RuleBlock]) -> None:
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


def renamed(formula: Formula, new_name: Callable[[str], str]) -> Formula:
    if isinstance(formula, Operation):
        return replace(formula, operands=tuple(renamed(each, new_name) for each in formula.operands))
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
