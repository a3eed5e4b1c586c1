"""The numbers that may stand for a shape: its centroid, its bisector and its maxima."""

from typing import NamedTuple, Self

import numpy as np

from hes.arrays import Flags, Floats, Ints, in_pieces
from hes.engine.operators import ratio

# The centroid of terms that are cut at their strengths and joined by the maximum, without sampling.
# Take the terms from the strongest down. What one adds to the area depends only on its own strength and on which of the
# terms that it overlaps are stronger. For straight-sided terms, that area and its moment are cubics in the strength
# between any two heights at which a side bends or crosses another. Those cubics are worked out once.


_THIRDS = np.arange(4) / 3
# From a cubic's values at the thirds of 0..1 to its coefficients, lowest power first.
_FIT = np.array([[2, 0, 0, 0], [-11, 18, -9, 2], [18, -45, 36, -9], [-9, 27, -27, 9]]) / 2
_MOST_CELLS = 3_000_000  # Of the integrals that the tables are made from,
_MOST_OVERLAPS = 6  # and of the terms that overlap any one. Past either, sampling is the quicker way.
_NEGLIGIBLE = 1e-15  # A degree this low is no overlap.
_PIECE = 12_000  # Strengths looked up at once, so that their cubics stay in the cache.
_GROUP = 24  # Samples are added up in groups, and only the group that holds the bisector is searched.
_EVEN = 1e-4  # Two sides whose shares of the area are this near a half are equal, as far as samples can tell.


class CutTables:
    def __init__(self, edges: Floats, sides: Floats, levels: Floats, overlaps: list[Ints]) -> None:
        """`sides` is shaped (left/right, term, cell): each term is a straight line between neighbouring edges."""
        self.levels, self.band_heights, self.overlaps = levels, np.diff(levels), overlaps
        heights = (levels[:-1, None] + self.band_heights[:, None] * _THIRDS).ravel()
        cuts = [_cut_integrals(edges, left, right, heights) for left, right in sides.swapaxes(0, 1)]
        tables = [_added(term, others, sides.sum(axis=0), cuts) for term, others in enumerate(overlaps)]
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


def _added(term: int, others: Ints, middles: Floats, cuts: list[Floats]) -> Floats:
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
        group, rest = _reaching(groups, area)
        rows = firsts[group] + np.arange(_GROUP)[:, None]
        areas = padded[rows] * shapes[np.minimum(rows, len(weights) - 1), cases]
        within, rest = _reaching(areas, rest)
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


def _reaching(areas: Floats, wanted: Floats) -> tuple[Ints, Floats]:
    """The row at which each running total reaches what is wanted, and how much of that row it takes."""
    passed, cases = areas.cumsum(axis=0), np.arange(len(wanted))
    row = (passed >= np.minimum(wanted, passed[-1])).argmax(axis=0)
    return row, wanted - (passed - areas)[row, cases]


class Stretches(NamedTuple):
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


def extreme_of(stretches: Stretches, count: int, *, smallest: bool) -> Floats:
    extreme = np.full(count, np.nan)
    pick, among = (np.fmin, stretches.start) if smallest else (np.fmax, stretches.end)
    pick.at(extreme, stretches.case, among)
    return extreme
