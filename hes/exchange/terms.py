"""Terms, between our shapes and each format's names and orders of numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite, isnan
from typing import NamedTuple

from hes.exchange.system import LINEAR, Unfit, looked_up, on_line, shown
from hes.language.conditions import Constant, Formula
from hes.language.shapes import SHAPES
from hes.language.tree import Term

Points = tuple[float, ...]


class Form(NamedTuple):
    """One of a format's shapes."""

    shape: str  # Ours, or one of `_OTHER_COUNTS`.
    order: tuple[int, ...] = ()  # For each of our numbers, where the format has it. Empty if they are the same.

    @property
    def size(self) -> int:
        """How many numbers it takes, or 0 for any number."""
        return _OTHER_COUNTS[self.shape] if self.shape in _OTHER_COUNTS else len(SHAPES[self.shape].points)


_OTHER_COUNTS = {"ramp": 2, "binary": 2, "rectangle": 2, "half_cosine": 2, "constant": 1, LINEAR: 0}
_SWAPPED = (1, 0, 3, 2)
FUZZYLITE = {
    "Triangle": Form("triangle"),
    "Trapezoid": Form("trapezoid"),
    "Gaussian": Form("gaussian"),
    "Ramp": Form("ramp"),
    "Binary": Form("binary"),
    "Rectangle": Form("rectangle"),
    "Discrete": Form("points"),
    "SShape": Form("smooth_rising"),
    "ZShape": Form("smooth_falling"),
    "PiShape": Form("smooth_trapezoid"),
    "Bell": Form("bell"),
    "GaussianProduct": Form("two_gaussians"),
    "Cosine": Form("cosine"),
    "Spike": Form("spike"),
    "Sigmoid": Form("sigmoid"),
    "SigmoidProduct": Form("sigmoid_product", (0, 1, 3, 2)),
    "SigmoidDifference": Form("sigmoid_difference", (0, 1, 3, 2)),
    "Concave": Form("concave"),
    "Arc": Form("arc"),
    "SemiEllipse": Form("semi_ellipse"),
    "Constant": Form("constant"),
    "Linear": Form(LINEAR),
}
JFUZZYLOGIC = {
    "TRIAN": Form("triangle"),
    "TRAPE": Form("trapezoid"),
    "GAUSS": Form("gaussian"),
    "GAUSS2": Form("two_gaussians"),
    "GBELL": Form("bell", (2, 0, 1)),
    "SIGM": Form("sigmoid", (1, 0)),
    "DSIGM": Form("sigmoid_excess", _SWAPPED),
    "COSINE": Form("half_cosine"),
}
MATLAB = {
    "trimf": Form("triangle"),
    "trapmf": Form("trapezoid"),
    "gaussmf": Form("gaussian", (1, 0)),
    "gauss2mf": Form("two_gaussians", _SWAPPED),
    "gbellmf": Form("bell", (2, 0, 1)),
    "sigmf": Form("sigmoid", (1, 0)),
    "dsigmf": Form("sigmoid_difference", _SWAPPED),
    "psigmf": Form("sigmoid_product", _SWAPPED),
    "smf": Form("smooth_rising"),
    "zmf": Form("smooth_falling"),
    "pimf": Form("smooth_trapezoid"),
    "linsmf": Form("rising"),
    "linzmf": Form("falling"),
    "constant": Form("constant"),
    "linear": Form(LINEAR),
}
FUZZYLITE_IN_FIS = {
    "rampmf": Form("ramp"),
    "binarymf": Form("binary"),
    "rectmf": Form("rectangle"),
    "discretemf": Form("points"),
    "concavemf": Form("concave"),
    "cosinemf": Form("cosine"),
    "spikemf": Form("spike"),
}
ALWAYS = ("points", (0.0, 1.0))  # The shape and points of a term that holds everywhere.


def formula_term(name: str, formula: Formula, line: int) -> Term:
    return Term(name, "formula", (), formula=formula, place=on_line(line))


def read_term(name: str, kind: str, numbers: Sequence[float], forms: Mapping[str, Form], line: int) -> Term:
    form = looked_up(kind, forms, "a shape", line)
    height, numbers = 1.0, list(numbers)
    has_height = len(numbers) % 2 if form.shape == "points" else form.size and len(numbers) == form.size + 1
    if has_height and kind in FUZZYLITE and form.shape != "constant":
        height = numbers.pop()
    if not numbers or (form.size and len(numbers) != form.size):
        raise Unfit(line, f"{kind} takes {form.size or 'some'} numbers, and {shown(name)} has {len(numbers)}.")
    shape, points = _plainest(form.shape, tuple(numbers[at] for at in form.order) or tuple(numbers))
    if not all(map(isfinite, points)):
        raise Unfit(line, f"The term {shown(name)} has a number that is infinite or nan.")
    if shape == "constant":
        return formula_term(name, Constant(points[0]), line)
    if shape != LINEAR and (flaw := SHAPES[shape].flaw(points)):
        raise Unfit(line, f"The points of {shown(name)} {flaw}.")
    if not 0 < height <= 1:
        raise Unfit(line, f"The height of {shown(name)} must be above 0 and at most 1.")
    return Term(name, shape, points, height, place=on_line(line))


def _plainest(shape: str, points: Points) -> tuple[str, Points]:
    """The same term in the shape that an expert would choose."""
    if any(map(isnan, points)):
        return shape, points
    match shape, points:
        case "ramp", (start, end) if start != end:
            return ("rising", points) if start < end else ("falling", (end, start))
        case "ramp", (start, _):
            return "points", (start, 0.0)
        case "binary", (start, direction):
            return "rising" if direction > start else "falling", (start, start)
        case "rectangle", _:
            return _plainest("trapezoid", (min(points), min(points), max(points), max(points)))
        case "half_cosine", (half_width, centre):
            return "cosine", (centre, 2 * half_width)
        case "triangle", (a, b, c) if a == -inf or c == inf:
            return _plainest("trapezoid", (a, b, b, c))
        case "trapezoid", (a, b, c, d) if a == -inf or d == inf:
            if (a, d) == (-inf, inf):
                return ALWAYS
            return ("falling", (c, d)) if a == -inf else ("rising", (a, b))
        case "gaussian" | "bell" | "spike", (centre, width, *others):
            return shape, (centre, abs(width), *others)  # Training may leave a width negative, to no effect.
        case "semi_ellipse", _:
            return shape, tuple(sorted(points))
        case "points", _ if len(points) % 2 == 0:
            return _simplest_polyline(points)
    return shape, points


_OUTLINES: dict[Points, str] = {(0, 1): "rising", (1, 0): "falling", (0, 1, 0): "triangle", (0, 1, 1, 0): "trapezoid"}


def _simplest_polyline(points: Points) -> tuple[str, Points]:
    values, degrees = points[::2], points[1::2]
    # The end degrees hold on for ever, so points that only repeat them say nothing.
    first = next((at for at in range(len(degrees) - 1) if degrees[at] != degrees[at + 1]), 0)
    last = next((at for at in range(len(degrees) - 1, 0, -1) if degrees[at] != degrees[at - 1]), 0)
    shape = _OUTLINES.get(degrees[first : last + 1])
    return (shape, values[first : last + 1]) if shape and list(values) == sorted(values) else ("points", points)


def as_points(term: Term) -> Points | None:
    """Pairs of a value and its degree, if the term has straight sides."""
    if term.shape == "points":
        return tuple(x * term.height if at % 2 else x for at, x in enumerate(term.points))
    degrees = next((degrees for degrees, shape in _OUTLINES.items() if shape == term.shape), None)
    pairs = dict.fromkeys(zip(term.points, degrees, strict=True)) if degrees else {}
    return tuple(x for value, degree in pairs for x in (value, degree * term.height)) or None


def has_vertical_edge(points: Points) -> bool:
    return len(set(points[::2])) < len(points) // 2


def written(term: Term, forms: Mapping[str, Form]) -> tuple[str, Points] | None:
    """The format's name and numbers for the term's shape, if it has that shape."""
    for kind, form in forms.items():
        if form.shape == term.shape:
            order = form.order or range(len(term.points))
            return kind, tuple(x for _, x in sorted(zip(order, term.points, strict=True)))
    return None


def with_endless_shoulder(term: Term) -> Term:
    """`rising` and `falling` as trapezoids, for the formats that have no such shapes."""
    if term.shape == "rising":
        return replace(term, shape="trapezoid", points=(*term.points, inf, inf))
    if term.shape == "falling":
        return replace(term, shape="trapezoid", points=(-inf, -inf, *term.points))
    is_always = (term.shape, term.points) == ALWAYS
    return replace(term, shape="trapezoid", points=(-inf, -inf, inf, inf)) if is_always else term


def complement(term: Term, name: str) -> Term | None:
    """One minus the term, if that is a shape too. At a vertical edge it differs in one point, which has no area."""
    if points := as_points(term):
        shape, points = _simplest_polyline(tuple(1 - x if at % 2 else x for at, x in enumerate(points)))
        return Term(name, shape, points, place=term.place)
    if term.height != 1:
        return None
    if term.shape == "sigmoid":
        return replace(term, name=name, points=(term.points[0], -term.points[1]))
    opposites = {"smooth_rising": "smooth_falling", "gaussian": "notch"}
    opposites |= {second: first for first, second in opposites.items()}
    return replace(term, name=name, shape=opposites[term.shape]) if term.shape in opposites else None


def span(terms: Sequence[Term]) -> tuple[float, float] | None:
    """Where the terms lie, as jFuzzyLogic reckons it for a variable with no range."""
    ends = [end for term in terms for end in _ends(term)]
    return (min(ends), max(ends)) if ends and 0 < max(ends) - min(ends) < inf else None


def _ends(term: Term) -> Points:
    match term.shape, term.points:
        case "points", points:
            return points[::2]
        case "gaussian" | "notch" | "two_gaussians", points:
            return points[0] - 4 * points[1], points[-2] + 4 * points[-1]
        case "bell", (centre, half_width, steepness):
            reach = half_width * 999 ** min(0.5 / steepness, 100)
            return centre - reach, centre + reach
        case "cosine" | "spike", (centre, width):
            return centre - width / 2, centre + width / 2
        case shape, points if shape.startswith("sigmoid"):
            pairs = zip(points[::2], points[1::2], strict=True)
            return tuple(middle + side / steepness for middle, steepness in pairs for side in (-9, 9))
    return (term.formula.value,) if isinstance(term.formula, Constant) else term.points
