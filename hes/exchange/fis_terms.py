"""Terms in FIS. Octave wants finite points that rise strictly, and MATLAB lets a trapezoid's sides cross."""

from dataclasses import replace
from math import inf

from hes.engine.panels import HedgedTerm, profile_of
from hes.exchange.terms import Points, with_endless_shoulder
from hes.language.shapes import Interval
from hes.language.tree import Term

FAR = 1e30  # Stands for infinity.
_SIDED = ("triangle", "trapezoid", "smooth_trapezoid", "smooth_rising", "smooth_falling")
_NEGLIGIBLE = 1e-6  # Of a degree.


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
