"""A number's terms over the histogram of its cases, and the edits that move, add and remove them."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hes.api.workbench.distributions import Distribution, count_by_class
from hes.api.workbench.rule_form import choose_name, parse_number
from hes.api.workbench.workspace import Workspace
from hes.engine.graph import Computed
from hes.engine.program import Program
from hes.engine.shapes import membership
from hes.errors import CaseError, SettingError, StaleError
from hes.evaluation.scoring import labelled_class_outputs
from hes.explanation.phrases import word_term
from hes.explanation.wording import word_name, word_value
from hes.language.conditions import Constant, Formula
from hes.language.edits import replace_statement
from hes.language.faults import RulesError
from hes.language.lexer import print_name, print_number
from hes.language.parser import parse_statements
from hes.language.printer import print_formula
from hes.language.shapes import SHAPES
from hes.language.tree import Derived, Input, Output, RuleBase, Term, Variable
from hes.render.plots import Axes, Plot, Polyline, Span, outline_histograms, term_plot, window

# For a new term: its words, and where along the scale its points start.
_NEW_SHAPES = {
    "rising": ("high values", (0.5, 0.75)),
    "falling": ("low values", (0.25, 0.5)),
    "triangle": ("values near one point", (0.25, 0.5, 0.75)),
    "trapezoid": ("values in a band", (0.25, 0.4, 0.6, 0.75)),
}
_NEW_VALUE = {"formula": ("one value", (0.5,))}  # For an output whose terms are numbers and formulas.
_MOST_CLASSES = 4  # More could not be told apart.
_STEPS = 100  # A dragged point snaps to about so many places along the scale.


class Point(NamedTuple):
    words: str  # What it stands for, such as "full from".
    value: float
    text: str
    at: tuple[float, float] | None  # In the plot. None for one that is no place on the scale, such as a width.


class DrawnTerm(NamedTuple):
    term: Term
    words: str
    points: list[Point]


@dataclass
class TermsView:
    variable: Variable
    plot: Plot
    step: float
    terms: list[DrawnTerm]  # One for each of the plot's curves.
    histograms: list[Polyline]

    @property
    def new_shapes(self) -> dict[str, str]:
        return {shape: words for shape, (words, _) in _list_new_shapes(self.variable).items()}


def _list_new_shapes(variable: Variable) -> Mapping[str, tuple[str, Sequence[float]]]:
    return _NEW_VALUE if any(each.formula for each in variable.terms) else _NEW_SHAPES


def list_numbers(rules: RuleBase) -> dict[str, str]:
    """All that can have terms, with their words."""
    return {name: word_name(x) for name, x in rules.variables.items() if x.kind == "number" and not x.is_date}


def view_terms(space: Workspace, rules: RuleBase, name: str, across: Span | None = None) -> TermsView:
    """`across` keeps the scale still while a point is dragged. For a name that is no number's, it shows the first."""
    numbers = [rules.variables[each] for each in list_numbers(rules)]
    variable = min(numbers, key=lambda each: (each.name != name, not each.terms))
    distribution, output = _count(space, rules, variable)
    axes = Axes(across := across or _choose_scale(variable, distribution))
    plot = Plot.of(axes, (_draw(each, axes) for each in variable.terms), ticks=12)
    terms = [DrawnTerm(each, word_term(variable, each.name), _list_points(each, plot)) for each in variable.terms]
    histograms = []
    if distribution:
        edges, classes, counts, *_ = distribution
        rows = {word_value(output, x): row for x, row in zip(classes, counts, strict=True) if x and output}
        rows = rows if 0 < len(rows) <= _MOST_CLASSES else {"all cases": counts.sum(axis=0)}
        histograms = outline_histograms(plot.axes, edges, rows)
    return TermsView(variable, plot, _find_step(across), terms, histograms)


def _draw(term: Term, axes: Axes) -> Polyline:
    """A number is an upright line. A formula has no one place on the scale."""
    if not term.formula:
        return term_plot((term,), axes.across).curves[0]
    places = _list_places(term)
    return axes.curve(term.name, 2 * places, (0, 1) * len(places))


def _list_places(term: Term) -> tuple[float, ...]:
    return (term.formula.value,) if isinstance(term.formula, Constant) else term.positions


def _count(space: Workspace, rules: RuleBase, variable: Variable) -> tuple[Distribution | None, Output | None]:
    try:
        cases = (table := space.tables.in_use) and space.tables.read(table, rules).cases
    except CaseError:
        cases = None
    if not cases:
        return None, None
    if isinstance(variable, Output):
        values = cases.outcomes(variable.name)
    elif isinstance(variable, Derived):
        low, high = Program(rules).bounds(cases, [Computed(variable.name)])[0]
        values = np.where(low == high, low, np.nan)
    else:
        low, high = (each[cases.inputs.index(variable.name)] for each in (cases.values, cases.upper_ends))
        values = np.where(low == high, low, np.nan)
    output = next(iter(labelled_class_outputs(rules, cases)), None)
    return None if np.isnan(values).all() else count_by_class(variable, values, cases, output), output


def _choose_scale(variable: Variable, distribution: Distribution | None) -> Span:
    ends = [place for each in variable.terms for place in _list_places(each)]
    if distribution:
        ends += distribution.edges[0], distribution.edges[-1]
    elif any(each.formula for each in variable.terms):
        ends += variable.range or ()
    else:
        return variable.extent or (window(variable.terms, None) if variable.terms else (0.0, 100.0))
    low, high = (min(ends), max(ends)) if ends else (0.0, 100.0)
    margin = (high - low) / 40 or abs(low) or 1.0
    return low - margin, high + margin


def _find_step(across: Span) -> float:
    return float(10.0 ** math.floor(math.log10((across[1] - across[0]) / _STEPS) + 0.5))


def _snap(value: float, step: float) -> float:
    return float(f"{round(value / step) * step:.12g}") + 0.0


def _list_points(term: Term, plot: Plot) -> list[Point]:
    if isinstance(term.formula, Constant):
        value = term.formula.value
        return [Point("value", value, print_number(value), (plot.axes.x(value), plot.axes.y(1)))]
    if term.formula:
        return [Point("formula", 0.0, print_formula(term.formula), None)]
    shape, count = SHAPES[term.shape], len(term.points)
    places = range(count)[shape.positions]
    if term.shape == "points":
        heights = list(term.points[1::2])
    else:  # Spread out, so that both ends of an upright edge are found.
        spread = replace(term, points=tuple(map(float, range(count)))) if len(places) == count else term
        heights = membership(spread, np.array(spread.positions)).tolist()
    at = {x: (plot.axes.x(term.points[x]), plot.axes.y(y)) for x, y in zip(places, heights, strict=True)}
    words = shape.points or [f"{('value', 'degree')[x % 2]} {x // 2 + 1}" for x in range(count)]
    return [Point(words[x], each, print_number(each), at.get(x)) for x, each in enumerate(term.points)]


def drag_point(rules: RuleBase, name: str, term: str, point: int, to: float, step: float) -> RuleBase:
    """It snaps to a multiple of `step`, and stops where it would pass a neighbour."""
    old = _find_term(variable := _find_number(rules, name), term)
    to = _snap(to, step)
    if isinstance(old.formula, Constant):
        return _with_terms(rules, variable, old, replace(old, formula=Constant(to)))
    if old.formula or point not in range(len(old.points))[SHAPES[old.shape].positions]:
        raise StaleError("That term has been changed in the meantime.")
    for value in (to, *sorted(old.positions, key=lambda each: abs(each - to))):
        if not SHAPES[old.shape].flaw(points := (*old.points[:point], value, *old.points[point + 1 :])):
            break
    return _with_terms(rules, variable, old, replace(old, points=points))


def set_points(rules: RuleBase, name: str, term: str, texts: Sequence[str]) -> RuleBase:
    old = _find_term(variable := _find_number(rules, name), term)
    if old.formula:
        return _with_terms(rules, variable, old, replace(old, formula=_parse_formula(rules, variable, " ".join(texts))))
    points = tuple(parse_number(variable, each) for each in texts)
    if len(points) != len(old.points):
        raise StaleError("That term has been changed in the meantime.")
    if flaw := SHAPES[old.shape].flaw(points):
        raise SettingError(f"The points of {word_term(variable, term)} {flaw}.")
    return _with_terms(rules, variable, old, replace(old, points=points))


def _parse_formula(rules: RuleBase, variable: Variable, text: str) -> Formula:
    with suppress(CaseError):
        return Constant(parse_number(variable, text))
    try:
        output, *others = parse_statements(f"OUTPUT {print_name(variable.name)}: number t = {text}", rules)
    except RulesError as error:
        raise SettingError(f"Type a number or a formula. {error.faults[0].message}") from None
    if others or not isinstance(output, Output) or output.terms[1:] or not (formula := output.terms[0].formula):
        raise SettingError("Type one number or formula.")
    return formula


def add_term(rules: RuleBase, name: str, words: str, shape: str, across: Span) -> RuleBase:
    variable, step = _find_number(rules, name), 10 * _find_step(across)
    if not words.strip() or shape not in (shapes := _list_new_shapes(variable)):
        raise SettingError("Give the new term a name, such as “high”.")
    places = np.interp(shapes[shape][1], (0, 1), across)
    points = tuple(_snap(each, step) for each in places)
    term, label = choose_name(words, variable.members)
    new = Term(term, shape, (), formula=Constant(points[0])) if shape in _NEW_VALUE else Term(term, shape, points)
    labels = (*variable.value_labels, *[(term, label or "")] * bool(label and not variable.is_included))
    return replace_statement(rules, variable, [replace(variable, terms=(*variable.terms, new), value_labels=labels)])


def remove_term(rules: RuleBase, name: str, term: str) -> RuleBase:
    old = _find_term(variable := _find_number(rules, name), term)
    return _with_terms(rules, variable, old)


def _with_terms(rules: RuleBase, variable: Input | Derived | Output, old: Term, *new: Term) -> RuleBase:
    terms = tuple(x for each in variable.terms for x in (new if each is old else (each,)))
    return replace_statement(rules, variable, [replace(variable, terms=terms)])


def _find_number(rules: RuleBase, name: str) -> Input | Derived | Output:
    if name not in list_numbers(rules):
        raise StaleError("That number is no longer declared.")
    return rules.inputs.get(name) or rules.derived.get(name) or rules.outputs[name]


def _find_term(variable: Variable, name: str) -> Term:
    if found := next((x for x in variable.terms if x.name == name and not x.is_included), None):
        return found
    raise StaleError("That term has been removed in the meantime, or stands in an included file.")
