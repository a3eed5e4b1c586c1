"""Numbers other than the centroid that may stand for a shape: its bisector, and its maxima."""

from typing import NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.norms import ratio

_GROUP = 24  # Samples are added up in groups, and only the group that holds the bisector is searched.
_HALVES = np.array([[0.5 - 1e-10], [0.5 + 1e-10]])  # Of the area. They lie at the two ends of any gap.
_LEAST_PLATEAU = 1e-5  # As a share of the range. A shorter stretch is a lone peak,
_PEAK_WEIGHT = 1e-18  # which counts only where there is no plateau.


def bisector(start: float, widths: Floats, shapes: Floats) -> Floats:
    """`shapes` is shaped (sample, case). Where a gap in a shape leaves a choice, the middle of the gap."""
    firsts, cases = np.arange(0, len(widths), _GROUP), np.arange(shapes.shape[1])
    groups = np.array([widths[at : at + _GROUP] @ shapes[at : at + _GROUP] for at in firsts])
    wanted = groups.sum(axis=0) * _HALVES
    ends, padded = [], np.pad(widths, (0, _GROUP))
    for area in wanted:
        group, rest = _reaching(groups, area)
        rows = firsts[group] + np.arange(_GROUP)[:, None]
        areas = padded[rows] * shapes[np.minimum(rows, len(widths) - 1), cases]
        within, rest = _reaching(areas, rest)
        at = firsts[group] + within
        ends.append(start + padded.cumsum()[at] - padded[at] * (1 - ratio(rest, areas[within, cases], np.nan)))
    middle: Floats = (ends[0] + ends[1]) / 2
    return middle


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


def among_maxima(method: str, stretches: Stretches, count: int, width: float) -> Floats:
    case, start, end = stretches
    if method == "mean_of_maxima":
        lengths = (end - start) / width
        weights = np.where(lengths > _LEAST_PLATEAU, lengths, _PEAK_WEIGHT)
        total, weight = (np.bincount(case, each, count) for each in (weights * (start + end) / 2, weights))
        return ratio(total.astype(float), weight.astype(float), np.nan)
    extreme = np.full(count, np.nan)
    pick, among = (np.fmin, start) if method == "smallest_of_maxima" else (np.fmax, end)
    pick.at(extreme, case, among)
    return extreme
