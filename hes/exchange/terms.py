"""Terms, between our shapes and each format's, and what a tool that samples a shape would miss of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import ceil, inf, isfinite, isnan, log10
from typing import NamedTuple

from hes.engine.defuzzifiers import HedgedTerm, profile_of, singleton_value
from hes.exchange.system import LINEAR, FormatFault, look_up, on_line, quote
from hes.language.conditions import Constant, Formula
from hes.language.shapes import SHAPES, Interval
from hes.language.tree import Output, RuleBase, Term

Points = tuple[float, ...]
_OTHER_COUNTS = {"ramp": 2, "binary": 2, "rectangle": 2, "half_cosine": 2, "constant": 1, LINEAR: 0}
_SWAPPED = (1, 0, 3, 2)
ALWAYS = ("points", (0.0, 1.0))  # The shape and points of a term that holds everywhere.
FAR = 1e30  # Stands for infinity.
_SIDED = ("triangle", "trapezoid", "smooth_trapezoid", "smooth_rising", "smooth_falling")
_NEGLIGIBLE = 1e-6  # Of a degree.
USUAL_SAMPLES = 100
_FEWEST_IN_A_TERM, _AMPLE_IN_A_TERM = 5, 100
_MOST_SAMPLES = 10**8


class ShapeFormat(NamedTuple):
    """One of a format's shapes."""

    shape: str  # Ours, or one of `_OTHER_COUNTS`.
    order: tuple[int, ...] = ()  # For each of our numbers, where the format has it. Empty if they are the same.

    @property
    def size(self) -> int:
        """How many numbers it takes, or 0 for any number."""
        return _OTHER_COUNTS[self.shape] if self.shape in _OTHER_COUNTS else len(SHAPES[self.shape].points)


FUZZYLITE = {
    "Triangle": ShapeFormat("triangle"),
    "Trapezoid": ShapeFormat("trapezoid"),
    "Gaussian": ShapeFormat("gaussian"),
    "Ramp": ShapeFormat("ramp"),
    "Binary": ShapeFormat("binary"),
    "Rectangle": ShapeFormat("rectangle"),
    "Discrete": ShapeFormat("points"),
    "SShape": ShapeFormat("smooth_rising"),
    "ZShape": ShapeFormat("smooth_falling"),
    "PiShape": ShapeFormat("smooth_trapezoid"),
    "Bell": ShapeFormat("bell"),
    "GaussianProduct": ShapeFormat("two_gaussians"),
    "Cosine": ShapeFormat("cosine"),
    "Spike": ShapeFormat("spike"),
    "Sigmoid": ShapeFormat("sigmoid"),
    "SigmoidProduct": ShapeFormat("sigmoid_product", (0, 1, 3, 2)),
    "SigmoidDifference": ShapeFormat("sigmoid_difference", (0, 1, 3, 2)),
    "Concave": ShapeFormat("concave"),
    "Arc": ShapeFormat("arc"),
    "SemiEllipse": ShapeFormat("semi_ellipse"),
    "Constant": ShapeFormat("constant"),
    "Linear": ShapeFormat(LINEAR),
}
JFUZZYLOGIC = {
    "TRIAN": ShapeFormat("triangle"),
    "TRAPE": ShapeFormat("trapezoid"),
    "GAUSS": ShapeFormat("gaussian"),
    "GAUSS2": ShapeFormat("two_gaussians"),
    "GBELL": ShapeFormat("bell", (2, 0, 1)),
    "SIGM": ShapeFormat("sigmoid", (1, 0)),
    "DSIGM": ShapeFormat("sigmoid_excess", _SWAPPED),
    "COSINE": ShapeFormat("half_cosine"),
}
MATLAB = {
    "trimf": ShapeFormat("triangle"),
    "trapmf": ShapeFormat("trapezoid"),
    "gaussmf": ShapeFormat("gaussian", (1, 0)),
    "gauss2mf": ShapeFormat("two_gaussians", _SWAPPED),
    "gbellmf": ShapeFormat("bell", (2, 0, 1)),
    "sigmf": ShapeFormat("sigmoid", (1, 0)),
    "dsigmf": ShapeFormat("sigmoid_difference", _SWAPPED),
    "psigmf": ShapeFormat("sigmoid_product", _SWAPPED),
    "smf": ShapeFormat("smooth_rising"),
    "zmf": ShapeFormat("smooth_falling"),
    "pimf": ShapeFormat("smooth_trapezoid"),
    "linsmf": ShapeFormat("rising"),
    "linzmf": ShapeFormat("falling"),
    "constant": ShapeFormat("constant"),
    "linear": ShapeFormat(LINEAR),
}
FUZZYLITE_IN_FIS = {
    "rampmf": ShapeFormat("ramp"),
    "binarymf": ShapeFormat("binary"),
    "rectmf": ShapeFormat("rectangle"),
    "discretemf": ShapeFormat("points"),
    "concavemf": ShapeFormat("concave"),
    "cosinemf": ShapeFormat("cosine"),
    "spikemf": ShapeFormat("spike"),
}


def formula_term(name: str, formula: Formula, line: int) -> Term:
    return Term(name, "formula", (), formula=formula, place=on_line(line))


def read_term(name: str, kind: str, numbers: Sequence[float], forms: Mapping[str, ShapeFormat], line: int) -> Term:
    form = look_up(kind, forms, "a shape", line)
    height, numbers = 1.0, list(numbers)
    has_height = len(numbers) % 2 if form.shape == "points" else form.size and len(numbers) == form.size + 1
    if has_height and kind in FUZZYLITE and form.shape != "constant":
        height = numbers.pop()
    if not numbers or (form.size and len(numbers) != form.size):
        raise FormatFault(line, f"{kind} takes {form.size or 'some'} numbers, and {quote(name)} has {len(numbers)}.")
    shape, points = _simplify_shape(form.shape, tuple(numbers[at] for at in form.order) or tuple(numbers))
    if not all(map(isfinite, points)):
        raise FormatFault(line, f"The term {quote(name)} has a number that is infinite or nan.")
    if shape == "constant":
        return formula_term(name, Constant(points[0]), line)
    if shape != LINEAR and (flaw := SHAPES[shape].flaw(points)):
        raise FormatFault(line, f"The points of {quote(name)} {flaw}.")
    if not 0 < height <= 1:
        raise FormatFault(line, f"The height of {quote(name)} must be above 0 and at most 1.")
    return Term(name, shape, points, height, place=on_line(line))


def _simplify_shape(shape: str, points: Points) -> tuple[str, Points]:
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
            return _simplify_shape("trapezoid", (min(points), min(points), max(points), max(points)))
        case "half_cosine", (half_width, centre):
            return "cosine", (centre, 2 * half_width)
        case "triangle", (a, b, c) if a == -inf or c == inf:
            return _simplify_shape("trapezoid", (a, b, b, c))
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


def write_shape(term: Term, forms: Mapping[str, ShapeFormat]) -> tuple[str, Points] | None:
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


def _beside(top: float, way: int) -> float:
    """The foot of an edge that is as good as vertical."""
    return float(f"{top + way * abs(top) * 1e-12:.15g}") if top else way * 1e-100


def with_slanted_sides(term: Term) -> Term:
    term = with_endless_shoulder(term)
    if term.shape not in _SIDED:
        return term
    points = list(term.points)
    if term.shape != "smooth_falling" and points[0] == points[1]:
        points[:2] = (-2 * FAR, -FAR) if points[0] == -inf else (_beside(points[1], -1), points[1])
    if term.shape != "smooth_rising" and points[-2] == points[-1]:
        points[-2:] = (FAR, 2 * FAR) if points[-1] == inf else (points[-2], _beside(points[-2], 1))
    return replace(term, points=tuple(points))


def with_upright_sides(kind: str, numbers: list[float]) -> list[float]:
    """Undoes `with_slanted_sides`."""
    if kind not in ("trimf", "trapmf", "pimf", "smf", "zmf") or len(numbers) < 2:
        return numbers
    points = [x if abs(x) < FAR or kind != "trapmf" else x * inf for x in numbers]
    if kind != "zmf" and points[0] == _beside(points[1], -1):
        points[0] = points[1]
    if kind != "smf" and points[-1] == _beside(points[-2], 1):
        points[-1] = points[-2]
    return points


def crossed_trapezoid(numbers: list[float]) -> tuple[Points, float] | None:
    """The points and height of the triangle that is left where the sides cross below 1."""
    if len(numbers) != 4:
        return None
    a, b, c, d = numbers
    if not (-inf < a <= b < inf and -inf < c <= d < inf and c < b and a < d):
        return None
    height = (d - a) / (b - a + d - c)
    return (a, min(a + height * (b - a), d), d), height


def is_one_sided(term: Term, extent: Interval) -> bool:
    """Whether the first of its two sigmoids is never below the second, so that distance and excess are the same."""
    reverse = replace(term, shape="sigmoid_excess", points=(*term.points[2:], *term.points[:2]))
    return bool(profile_of(HedgedTerm(reverse), extent).bends.max(initial=0) < _NEGLIGIBLE)


def _concluded_terms(base: RuleBase, output: Output) -> list[HedgedTerm]:
    is_mamdani = output.kind == "number" and output.settings.style == "mamdani"
    return [HedgedTerm.of(output, each) for _, each in base.concluding[output.name]] if is_mamdani else []


def refuse_singletons(base: RuleBase) -> None:
    for output in base.outputs.values():
        for curve in _concluded_terms(base, output):
            if output.extent and singleton_value(curve, output.extent) is not None:
                what = f"The term {quote(curve.term.name)} has no area within the range of {quote(output.name)}"
                why = "hes would count its rules, and other tools overlook them"
                raise FormatFault(
                    curve.term, f"{what}: {why}. Give it some width there, or make all the terms numbers."
                )


def _narrowest(base: RuleBase, output: Output) -> tuple[float, Term] | None:
    """How many times the range is as wide as that term."""
    low, high = output.extent or (0, 1)
    areas = ((profile_of(curve, (low, high)), curve.term) for curve in _concluded_terms(base, output))
    widths = [((high - low) * each.bends.max() / each.area, term) for each, term in areas if each.area]
    return max(widths, key=lambda pair: pair[0], default=None)


def samples_needed(base: RuleBase, output: Output) -> int:
    """A power of ten that gives even the narrowest term enough."""
    if not (found := _narrowest(base, output)):
        return USUAL_SAMPLES
    if not (needed := _AMPLE_IN_A_TERM * found[0]) <= _MOST_SAMPLES:
        raise FormatFault(
            found[1], f"The term {quote(found[1].name)} is too narrow for a tool that samples the whole range."
        )
    return int(10 ** ceil(log10(needed)))


def sampling_notes(base: RuleBase) -> Iterator[str]:
    """For the formats that cannot say how many samples to take."""
    for output in base.outputs.values():
        if (found := _narrowest(base, output)) and _FEWEST_IN_A_TERM * found[0] > USUAL_SAMPLES:
            wanted = f"Set the tool to take {samples_needed(base, output):,} samples of {quote(output.name)}"
            yield f"{wanted}: the usual {USUAL_SAMPLES} would miss its term {quote(found[1].name)}."
