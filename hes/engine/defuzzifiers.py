"""Numerical methods for Mamdani's estimates: where to sample a shape, and its centroid, bisector and maxima."""

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from hes.arrays import Flags, Floats, Ints, in_pieces
from hes.engine.operators import apply_hedges, ratio
from hes.engine.shapes import MEMBERSHIP_FUNCTIONS, landmarks, membership
from hes.language.shapes import STRAIGHT, Interval
from hes.language.tree import Conclusion, Output, Term

# A curve is probed at these shares of the range from each of its points.
_AROUND = np.outer([-1, 1], 0.7 ** np.arange(100)).ravel()
_LARGEST_RISE = 1 / 32  # A cell that rises by more of the term's height is split,
_SPLIT, _MOST_SPLITS = np.arange(1, 33) / 33, 10  # into so many parts, so many times at most.
_NEAREST_THE_TOP = 1e-4
_ROUNDING = 1e-13  # Of a term's height.
_ZOOM, _ZOOMS = np.linspace(0, 1, 33)[:, None], 8
_THIRDS = np.arange(4) / 3
# From a cubic's values at the thirds of 0..1 to its coefficients, lowest power first.
_FIT = np.array([[2, 0, 0, 0], [-11, 18, -9, 2], [18, -45, 36, -9], [-9, 27, -27, 9]]) / 2
_MOST_CELLS = 3_000_000  # Of the integrals that the tables are made from,
_MOST_OVERLAPS = 6  # and of the terms that overlap any one. Past either, sampling is the quicker way.
_NEGLIGIBLE = 1e-15  # A degree this low is no overlap.
_PIECE = 12_000  # Strengths looked up at once, so that their cubics stay in the cache.
_GROUP = 24  # Samples are added up in groups, and only the group that holds the bisector is searched.
_EVEN = 1e-4  # Two sides whose shares of the area are this near a half are equal, as far as samples can tell.


class HedgedTerm(NamedTuple):
    """A term as a rule concludes it."""

    term: Term
    hedges: tuple[str, ...] = ()
    against: bool = False

    @classmethod
    def of(cls, output: Output, conclusion: Conclusion) -> Self:
        term = output.term(conclusion.value or "")
        return cls(term, conclusion.hedges, conclusion.against) if output.settings.hedging == "term" else cls(term)

    def degrees(self, x: Floats) -> Floats:
        return apply_hedges(membership(self.term, x), self.hedges, self.against)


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
    x, degrees = _trace_curve(curve, extent, to_the_top)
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
        corners += [] if MEMBERSHIP_FUNCTIONS[curve.term.shape].peak else _turns(curve, x, degrees).tolist()
    places = np.unique(np.clip(corners, *extent))
    at_corners = curve.degrees(places)
    bends = at_corners if curve.term.shape in STRAIGHT else at_corners.max(keepdims=True)
    return Profile(places, bends, area, x, np.append(0, steps.cumsum()))


@lru_cache(maxsize=512)
def singleton_value(curve: HedgedTerm, extent: Interval) -> float | None:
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


def _trace_curve(curve: HedgedTerm, extent: Interval, to_the_top: bool) -> tuple[Floats, Floats]:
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


class CutTables:
    """The centroid of terms that are cut at their strengths and joined by the maximum, without sampling.

    Take the terms from the strongest down. What one adds to the area depends only on its own strength and on which of
    the terms that it overlaps are stronger. For straight-sided terms, that area and its moment are cubics in the
    strength between any two heights at which a side bends or crosses another. Those cubics are worked out once.
    """

    def __init__(self, edges: Floats, sides: Floats, levels: Floats, overlaps: list[Ints]) -> None:
        """`sides` is shaped (left/right, term, cell): each term is a straight line between neighbouring edges."""
        self.levels, self.band_heights, self.overlaps = levels, np.diff(levels), overlaps
        heights = (levels[:-1, None] + self.band_heights[:, None] * _THIRDS).ravel()
        cuts = [_cut_integrals(edges, left, right, heights) for left, right in sides.swapaxes(0, 1)]
        tables = [_added_integrals(term, others, sides.sum(axis=0), cuts) for term, others in enumerate(overlaps)]
        self.starts = np.cumsum([0, *map(len, tables[:-1])])[:, None] * len(self.band_heights)
        cubics = np.concatenate(tables).reshape(-1, 2, len(self.band_heights), 4) @ _FIT.T
        self.cubics = np.ascontiguousarray(cubics.transpose(3, 1, 0, 2)).reshape(4, 2, -1)

    @classmethod
    def if_affordable(cls, edges: Floats, sides: Floats, levels: Floats, *, adds_up: bool) -> Self | None:
        """With `adds_up` the terms are joined by their sum, so that none hides any part of another."""
        present = sides.sum(axis=0) > _NEGLIGIBLE
        meets = (present @ present.T) & (np.eye(len(present)) == 0) & (not adds_up)
        if meets.sum(axis=1).max() > _MOST_OVERLAPS or 4 * present.size * len(levels) > _MOST_CELLS:
            return None
        return cls(edges, sides, levels, [np.flatnonzero(row) for row in meets])

    def integrals(self, strengths: Floats) -> Floats:
        """Area and moment, from strengths shaped (term, case)."""
        return in_pieces(self._integrals, strengths, _PIECE // len(strengths))

    def _integrals(self, strengths: Floats) -> Floats:
        """A term's cubic depends on its band of heights, and on a bit for each stronger overlap."""
        bands = len(self.band_heights)
        band = np.searchsorted(self.levels[1:-1], strengths)
        along = (strengths - self.levels.take(band)) / self.band_heights.take(band)
        band += self.starts
        for term, others in enumerate(self.overlaps):
            for bit, other in enumerate(others):
                stronger = (np.greater if other > term else np.greater_equal)(strengths[other], strengths[term])
                band[term] += stronger * (bands << bit)
        total = self.cubics[3].take(band, axis=1)
        for coefficients in self.cubics[2::-1]:
            total *= along
            total += coefficients.take(band, axis=1)
        integrals: Floats = total.sum(axis=1)
        return integrals


def with_crossings(edges: Floats, sides: Floats) -> Floats:
    """The edges, and the places between them where two terms cross."""
    found = [edges]
    for term in range(sides.shape[1]):
        left, right = sides[:, :term] - sides[:, term : term + 1]
        other, cell = np.nonzero(left * right < 0)
        share = left[other, cell] / (left[other, cell] - right[other, cell])
        found.append(edges[cell] + share * (edges[cell + 1] - edges[cell]))
    return np.unique(np.concatenate(found))


def _cut_integrals(edges: Floats, left: Floats, right: Floats, heights: Floats) -> Floats:
    """The area and moment in each cell under a line that is cut at each height, shaped (cell, 2 × height)."""
    rises = (right >= left)[:, None]
    low, high = np.minimum(left, right)[:, None], np.maximum(left, right)[:, None]
    width, foot = np.diff(edges)[:, None], np.where(rises, edges[:-1, None], edges[1:, None])
    # From its lower end, the cut line climbs for a share of the cell and is level for the rest.
    start, top = np.minimum(low, heights), np.minimum(high, heights)
    share = ratio(top - start, high - low)
    lacking = (top - start) * share / 2
    area = (top - lacking) * width
    moment = foot * area + np.where(rises, width, -width) * width * (top / 2 - lacking * share / 3)
    return np.concatenate([area, moment], axis=1)


def _added_integrals(term: int, others: Ints, middles: Floats, cuts: list[Floats]) -> Floats:
    """What the term adds to each subset of the others, shaped (subset, 2 × height)."""
    top, owner = np.zeros((1, middles.shape[1])), np.full((1, middles.shape[1]), -1)
    for other in others:
        owner = np.concatenate([owner, np.where(middles[other] > top, other, owner)])
        top = np.concatenate([top, np.maximum(top, middles[other])])
    shows = middles[term] > top
    added: Floats = shows.astype(float) @ cuts[term]
    for other in others:
        added -= (shows & (owner == other)).astype(float) @ cuts[other]
    return added


_HALVES = np.array([[0.5 - _EVEN], [0.5 + _EVEN]])  # They lie at the two ends of any gap.


def bisector(ends: Floats, weights: Floats, shapes: Floats) -> Floats:
    """`shapes` is shaped (sample, case). Where a gap in a shape leaves a choice, the middle of the gap."""
    firsts, cases = np.arange(0, len(weights), _GROUP), np.arange(shapes.shape[1])
    groups = np.array([weights[at : at + _GROUP] @ shapes[at : at + _GROUP] for at in firsts])
    wanted = groups.sum(axis=0) * _HALVES
    found, padded = [], np.pad(weights, (0, _GROUP))
    for area in wanted:
        group, rest = _find_row(groups, area)
        rows = firsts[group] + np.arange(_GROUP)[:, None]
        areas = padded[rows] * shapes[np.minimum(rows, len(weights) - 1), cases]
        within, rest = _find_row(areas, rest)
        start, end = ends[:, firsts[group] + within]
        found.append(start + (end - start) * ratio(rest, areas[within, cases], np.nan))
    middle: Floats = (found[0] + found[1]) / 2
    return middle


def may_bisect(least: Floats, most: Floats) -> Flags:
    """A bisector can lie wherever the most area on either side of it can match the least on the other."""
    left_least, left_most = least.cumsum(axis=0), most.cumsum(axis=0)
    right_least, right_most = least[::-1].cumsum(axis=0)[::-1], most[::-1].cumsum(axis=0)[::-1]
    nearly = 1 - 5 * _EVEN
    return np.asarray((left_most > (right_least - least) * nearly) & (right_most > (left_least - least) * nearly))


def _find_row(areas: Floats, wanted: Floats) -> tuple[Ints, Floats]:
    """The row at which each running total reaches what is wanted, and how much of that row it takes."""
    passed, cases = areas.cumsum(axis=0), np.arange(len(wanted))
    row = (passed >= np.minimum(wanted, passed[-1])).argmax(axis=0)
    return row, wanted - (passed - areas)[row, cases]


class TopIntervals(NamedTuple):
    """Where shapes are highest. A case may have several."""

    case: Ints
    start: Floats
    end: Floats


def borders(shapes: Floats, tops: Floats) -> tuple[Ints, Ints, Ints]:
    """For the start and then the end of each stretch at the top: its case, and the samples just in and outside it."""
    highest = np.zeros((len(shapes), shapes.shape[1] + 2), dtype=bool)
    highest[:, 1:-1] = shapes >= np.where(tops > 0, tops, np.inf)[:, None]
    case, at = np.divmod(np.flatnonzero(highest[:, 1:] != highest[:, :-1]), shapes.shape[1] + 1)
    left, right, begins = np.maximum(at - 1, 0), np.minimum(at, shapes.shape[1] - 1), highest[case, at + 1]
    return case, np.where(begins, right, left), np.where(begins, left, right)


class Maxima(NamedTuple):
    case: Ints
    value: Floats
    weight: Floats


def mean_of(maxima: Maxima, count: int) -> Floats:
    """Those of no weight count, and equally, only for a case that has no others."""
    case, value, weight = maxima
    weight = np.where(np.bincount(case, weight, count)[case] > 0, weight, 1.0)
    total, whole = (np.bincount(case, each, count).astype(float) for each in (weight * value, weight))
    return ratio(total, whole, np.nan)


def extreme_of(tops: TopIntervals, count: int, *, smallest: bool) -> Floats:
    extreme = np.full(count, np.nan)
    pick, among = (np.fmin, tops.start) if smallest else (np.fmax, tops.end)
    pick.at(extreme, tops.case, among)
    return extreme
