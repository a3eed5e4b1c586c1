"""Panels of an output's range that follow each of its terms at the term's own scale, however wide the range is."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.operators import hedged, ratio
from hes.engine.shapes import SHAPES, landmarks, membership
from hes.language.shapes import STRAIGHT, Interval
from hes.language.tree import Term

# A curve is probed at these shares of the range from each of its points.
_AROUND = np.outer([-1, 1], 0.7 ** np.arange(100)).ravel()
_LARGEST_RISE = 1 / 32  # A cell that rises by more of the term's height is split,
_SPLIT, _MOST_SPLITS = np.arange(1, 33) / 33, 10  # into so many parts, so many times at most.
_NEAREST_THE_TOP = 1e-4
_ROUNDING = 1e-13  # Of a term's height.
_ZOOM, _ZOOMS = np.linspace(0, 1, 33)[:, None], 8


class HedgedTerm(NamedTuple):
    """A term as a rule concludes it."""

    term: Term
    hedges: tuple[str, ...] = ()
    against: bool = False

    def degrees(self, x: Floats) -> Floats:
        return hedged(membership(self.term, x), self.hedges, self.against)


class Profile(NamedTuple):
    """What a curve is like within a range."""

    corners: Floats  # Between two of these it is smooth, and only rises, only falls or is level.
    bends: Floats  # The degrees at which its width changes abruptly.
    area: float
    x: Floats
    progress: Floats  # At each x, how many of its own lengths have passed: a straight side is about one.


@lru_cache(maxsize=512)  # Tuning changes one term at a time.
def profile_of(curve: HedgedTerm, extent: Interval, *, to_the_top: bool = False) -> Profile:
    """With `to_the_top`, its lengths shrink towards the peak, for the implications that keep only what is near it."""
    x, degrees = _traced(curve, extent, to_the_top)
    corners, widths = [*extent, *landmarks(curve.term)], np.diff(x)
    nodes, weights = gauss_points(x, 2)
    if not (area := float(curve.degrees(nodes) @ (weights * np.repeat(_has_inside(x), 2)))):
        return Profile(np.unique(np.clip(corners, *extent)), np.empty(0), 0.0, x, np.zeros_like(x))
    varies = (np.diff(degrees) != 0) & _has_inside(x)
    by_area = np.minimum(widths * (degrees[:-1] + degrees[1:]) / 2 / area, 1)
    steps = np.max([varies * widths / _lengths(x, degrees), _rises(x, degrees, to_the_top), by_area], axis=0)
    if curve.term.shape not in STRAIGHT:
        matters = np.flatnonzero(varies)
        corners += [*x[matters[:1]], *x[matters[-1:] + 1]]
        corners += [] if SHAPES[curve.term.shape].peak else _turns(curve, x, degrees).tolist()
    places = np.unique(np.clip(corners, *extent))
    at_corners = curve.degrees(places)
    bends = at_corners if curve.term.shape in STRAIGHT else at_corners.max(keepdims=True)
    return Profile(places, bends, area, x, np.append(0, steps.cumsum()))


@lru_cache(maxsize=512)
def lone_value(curve: HedgedTerm, extent: Interval) -> float | None:
    """What a curve with no area in the range stands for: where it is highest, and nearest to the range."""
    marks = np.array([*extent, *landmarks(curve.term)])
    within = np.unique(marks.clip(*extent))
    if curve.degrees(within[:-1] + np.diff(within) / 2)[_has_inside(within)].any() or profile_of(curve, extent).area:
        return None
    degrees = curve.degrees(marks)
    highest = marks[degrees == degrees.max()]
    return float(highest[np.abs(highest - highest.clip(*extent)).argmin()]) if degrees.any() else None


def panel_edges(profiles: Collection[Profile], density: float) -> Floats:
    """Every corner, and `density` panels to a length of the term that needs most."""
    x = np.unique(np.concatenate([each.x for each in profiles]))
    steps = np.max([np.diff(np.interp(x, each.x, each.progress)) for each in profiles], axis=0)
    progress = np.append(0, steps.cumsum())
    even = np.interp(np.arange(0.5, progress[-1] * density) / density, progress, x)
    return np.unique(np.concatenate([even, *(each.corners for each in profiles)]))


def gauss_points(edges: Floats, order: int) -> tuple[Floats, Floats]:
    """So many in each panel, and their weights."""
    (nodes, weights), halves = _legendre(order), np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()


@lru_cache
def _legendre(order: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(order)


def with_neighbours(x: Floats) -> Floats:
    """And the nearest numbers on either side, which show a vertical edge."""
    return np.unique([x, np.nextafter(x, -np.inf), np.nextafter(x, np.inf)])


def _traced(curve: HedgedTerm, extent: Interval, to_the_top: bool) -> tuple[Floats, Floats]:
    """Values between which the curve changes little, and its degrees there."""
    marks = np.array(landmarks(curve.term))
    around = () if curve.term.shape in STRAIGHT else (marks[:, None] + (extent[1] - extent[0]) * _AROUND).ravel()
    x = np.unique(np.concatenate([extent, with_neighbours(marks), around]).clip(*extent))
    degrees = curve.degrees(x)
    for _ in range(_MOST_SPLITS):
        if not degrees.any() or not (steep := _rises(x, degrees, to_the_top) > _LARGEST_RISE).any():
            break
        x = np.union1d(x, x[:-1][steep, None] + np.diff(x)[steep, None] * _SPLIT)
        degrees = curve.degrees(x)
    return x, degrees


def _has_inside(x: Floats) -> Flags:
    return np.asarray(np.nextafter(x[:-1], np.inf) < x[1:])


def _rises(x: Floats, degrees: Floats, to_the_top: bool) -> Floats:
    """In each cell, as a share of the height. The root gives more weight to the foot, where a weak rule cuts it."""
    shares = degrees / degrees.max()
    scales = [shares, np.sqrt(shares), *([np.log(1 + _NEAREST_THE_TOP - shares) / 2] if to_the_top else [])]
    rises: Floats = np.abs(np.diff(scales)).max(axis=0) * _has_inside(x)
    return rises


def _lengths(x: Floats, degrees: Floats) -> Floats:
    """For each cell, the way over which the curve could rise by its height. In a tail it grows with the distance."""
    widths = np.diff(x)
    middles = x[:-1] + widths / 2
    own = ratio(widths, np.abs(np.diff(degrees / degrees.max())) * _has_inside(x), np.inf)
    from_left = np.minimum.accumulate(own - middles) + middles
    from_right = np.minimum.accumulate((own + middles)[::-1])[::-1] - middles
    return np.maximum(np.minimum(from_left, from_right), widths)


def _turns(curve: HedgedTerm, x: Floats, degrees: Floats) -> Floats:
    """Where it stops rising and falls, or the reverse."""
    steps = np.diff(degrees)
    moves = np.flatnonzero(np.abs(steps) > _ROUNDING * degrees.max())
    ways = np.sign(steps[moves])
    turns = np.flatnonzero(ways[:-1] != ways[1:])
    left, right = x[moves[turns]], x[moves[turns + 1] + 1]
    for _ in range(_ZOOMS):
        best = (ways[turns] * curve.degrees(left + (right - left) * _ZOOM)).argmax(axis=0).clip(1, len(_ZOOM) - 2)
        left, right = left + (right - left) * _ZOOM[[best - 1, best + 1], 0]
    return np.asarray((left + right) / 2)
