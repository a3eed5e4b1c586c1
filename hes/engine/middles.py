"""Numbers other than the centroid that may stand for a shape: its bisector, and its maxima."""

from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.norms import ratio

_GROUP = 24  # Samples are added up in groups, and only the group that holds the bisector is searched.
_EVEN = 1e-4  # Two sides whose shares of the area are this near a half are equal, as far as samples can tell.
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
