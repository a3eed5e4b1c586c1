"""Mamdani's estimates: the rules' terms are joined into one shape, and one number stands for that shape."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.arrays import TINY, Flags, Floats, in_pieces
from hes.engine.answers import TOLERANCE
from hes.engine.centroid import CutTables, with_crossings
from hes.engine.graph import Link
from hes.engine.inference import Inference
from hes.engine.middles import Stretches, among_maxima, bisector, borders
from hes.engine.norms import CONJUNCTIONS, ratio
from hes.engine.operators import hedged
from hes.engine.shapes import landmarks, membership
from hes.engine.sugeno import least_mean
from hes.language.shapes import STRAIGHT
from hes.language.tree import Output

_PANELS = 256  # Of the range, where a shape is sampled, with two samples in each.
_SCALING = ("product", "einstein")  # These implications put no corner into a term, so a centroid needs fewer samples,
_SMOOTH_SUMS = ("probabilistic", "einstein", "sum")  # and fewer still if the aggregation puts in none either.
_CACHED_CELLS = 16_000
_FINE_POINTS = 2049  # At which the terms' steepness is measured,
_NEAR_A_CORNER = 0.6 ** np.arange(12, 36)  # and also at these distances from each corner, as shares of the range.
_PEAK_POINTS = 20_001  # Among which a curve's peak is looked for.
_HALVINGS = 26  # Of a gap that holds the border of a maximum,
_HALVINGS_TO_STRAIGHT = 4  # or only until a curve is as good as straight in it.
_PEAK_STEPS = 12
_PEAK_PROBES = np.array([[0.49], [0.51]])  # Either side of the middle, to see which way the shape rises.
_NEARLY = 1 - 1e-12  # A degree this near the highest is a maximum too.
_FAINT = 2.0**-30  # The tables for curved terms go down to this strength. Curves bend most near 0 and near 1.
_CURVED_LEVELS = np.unique([0, *2.0 ** np.arange(-30, -4, 1.5), *np.arange(1, 17) / 16, 1 - 2**-6, 1 - 2**-9])


class _Samples(NamedTuple):
    x: Floats
    weights: Floats
    degrees: Floats  # Shaped (pool, sample).
    reaches: list[slice]  # Where each pool's degree is above 0.


class Mamdani(Inference):
    def __init__(self, output: Output, links: Sequence[Link], *, for_one_use: bool = False) -> None:
        settings, self._for_one_use = output.settings, for_one_use
        self.hedges_terms = settings.hedging == "term"
        # A term's rules may be joined before the term is cut only where that gives the same shape.
        pools = settings.aggregation == "max" or (settings.implication, settings.aggregation) == ("product", "sum")
        said = [link.conclusion for link in links]
        keys = [(each.value, self.hedges_terms and (each.hedges, each.against)) for each in said]
        super().__init__(output, links, keys if pools else range(len(links)))
        self.implication = CONJUNCTIONS[settings.implication]
        self._cuts_and_joins = (settings.implication, settings.aggregation) == ("min", "max")
        assert output.extent
        self.low, self.high = output.extent

    def memberships(self, x: Floats) -> Floats:
        """The degree of each pool's term at these values, shaped (pool, value)."""
        degrees = np.empty((len(self.terms), *x.shape))
        for pool, (term, conclusion) in enumerate(zip(self.terms, self.conclusions, strict=True)):
            degrees[pool] = membership(term, x)
            if self.hedges_terms:
                degrees[pool] = hedged(degrees[pool], conclusion.hedges, conclusion.against)
        return degrees

    def shape(self, pooled: Floats, x: Floats) -> Floats:
        """The aggregated shape at these values, from one case's strengths. Both are 1-D."""
        return self._joined(pooled[:, None], self.memberships(x))

    def estimate(self, pooled: Floats, values: Floats) -> Floats:
        if self.settings.method == "bisector":
            return _in_pieces(self._bisector, pooled, len(self._samples.x) // 8)
        if self.settings.method != "centroid":
            return _in_pieces(self._of_maxima, pooled, len(self._outline[0]) // 8 + 1)
        if self._tables is None:
            return self._sampled_centroid(pooled)
        centroid = self._tables.centroid(pooled)
        if not self._is_straight and (faint := (pooled.max(axis=0) < _FAINT) & pooled.any(axis=0)).any():
            centroid[faint] = self._sampled_centroid(pooled[:, faint])
        return centroid

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        margin = np.diff(self._edges).max() / 2  # For what the samples may miss.
        low, high = _in_pieces(self._sampled_bounds, pooled, len(self._samples.x))
        return np.stack([np.maximum(low - margin, self.low), np.minimum(high + margin, self.high)])

    def _joined(self, strengths: Floats, degrees: Floats) -> Floats:
        """Both have a row for each pool, and their rows broadcast."""
        shape = self.implication.degree(strengths[0], degrees[0])
        for strength, degree in zip(strengths[1:], degrees[1:], strict=True):
            shape = self.aggregation.degree(shape, self.implication.degree(strength, degree))
        return shape

    @cached_property
    def _is_straight(self) -> bool:
        hedged_terms = self.hedges_terms and any(each.hedges for each in self.conclusions)
        return all(term.shape in STRAIGHT for term in self.terms) and not hedged_terms

    @cached_property
    def _corners(self) -> Floats:
        marks = [mark for term in self.terms for mark in landmarks(term)]
        return np.unique(np.clip([self.low, self.high, *marks], self.low, self.high))

    def _panels(self, count: int) -> Floats:
        """Edges that include every corner, and lie closer together where a term is steep."""
        near = self._corners[:, None] + (self.high - self.low) * np.outer([-1, 1], _NEAR_A_CORNER).ravel()
        even = np.linspace(self.low, self.high, _FINE_POINTS)
        fine = np.unique(np.clip([*even, *near.ravel()], self.low, self.high))
        rises = np.abs(np.diff(self.memberships(fine))).max(axis=0).cumsum()
        # Two thirds of the panels go by width, and one third by how far the degrees rise and fall.
        progress = (fine - self.low) / (self.high - self.low) + np.append(0, rises) / max(rises[-1], TINY) / 2
        return np.union1d(np.interp(np.linspace(0, progress[-1], count + 1), progress, fine), self._corners)

    @cached_property
    def _edges(self) -> Floats:
        return self._panels(_PANELS)

    @cached_property
    def _samples(self) -> _Samples:
        return self._quadrature(self._edges, order=2)

    @cached_property
    def _centroid_samples(self) -> _Samples:
        count = max(len(set(self.terms)), 4)
        if self.settings.implication in _SCALING and self.settings.aggregation in _SMOOTH_SUMS:
            return self._quadrature(self._panels(2 * count), order=4)
        if self.settings.implication in _SCALING and self.settings.aggregation == "max":
            return self._quadrature(self._panels(10 * count), order=2)
        return self._samples

    def _quadrature(self, edges: Floats, order: int) -> _Samples:
        """At Gauss's points in each panel."""
        nodes, weights = np.polynomial.legendre.leggauss(order)
        halves = np.diff(edges)[:, None] / 2
        x = (edges[:-1, None] + halves * (1 + nodes)).ravel()
        degrees = self.memberships(x)
        reaches = [slice(row.argmax(), len(x) - row[::-1].argmax()) for row in degrees > 0]
        return _Samples(x, (halves * weights).ravel(), degrees, reaches)

    @cached_property
    def _tables(self) -> CutTables | None:
        adds_up = self.settings.aggregation == "sum"
        if self.settings.implication != "min" or not (adds_up or self.settings.aggregation == "max"):
            return None
        if self._for_one_use and not self._is_straight:  # The tables would take longer to make than they save.
            return None
        edges = self._corners if self._is_straight else self._panels(2 * _PANELS)
        edges = edges if adds_up else with_crossings(edges, self._sides(edges))
        sides = self._sides(edges)
        levels = np.union1d(sides.round(12), [0.0, 1.0]) if self._is_straight else _CURVED_LEVELS
        return CutTables.if_affordable(edges, sides, levels, adds_up=adds_up)

    def _sides(self, edges: Floats) -> Floats:
        """The degrees just inside both ends of each cell, so that a vertical edge belongs to neither."""
        inside = np.stack([np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf)])
        return self.memberships(inside).swapaxes(0, 1)

    def _shapes(self, pooled: Floats, samples: _Samples) -> Floats:
        """Shaped (sample, case). Each term is worked out only where it reaches."""
        shapes = np.zeros((len(samples.x), pooled.shape[1]))
        for strength, degree, reach in zip(pooled, samples.degrees[:, :, None], samples.reaches, strict=True):
            shapes[reach] = self.aggregation.degree(shapes[reach], self.implication.degree(strength, degree[reach]))
        return shapes

    def _sampled_centroid(self, pooled: Floats) -> Floats:
        samples = self._centroid_samples
        measures = np.stack([samples.weights, samples.weights * samples.x])
        area, moment = _in_pieces(lambda some: measures @ self._shapes(some, samples), pooled, len(samples.x) // 2)
        return ratio(moment, area, np.nan)

    def _bisector(self, pooled: Floats) -> Floats:
        return bisector(self.low, self._samples.weights, self._shapes(pooled, self._samples))

    def _of_maxima(self, pooled: Floats) -> Floats:
        stretches = self._plateaus(pooled) if self._cuts_and_joins else self._summits(pooled)
        return among_maxima(self.settings.method, stretches, pooled.shape[1], self.high - self.low)

    def _plateaus(self, pooled: Floats) -> Stretches:
        """The shape is highest where a term that is cut at the top reaches it."""
        x, degrees = self._outline
        top = np.minimum(pooled, degrees.max(axis=1)[:, None]).max(axis=0) * _NEARLY
        reach = np.zeros((len(top), len(x)))
        for at_top, degree in zip(pooled >= top, degrees, strict=True):
            reach[at_top] = np.maximum(reach[at_top], degree)
        case, *sides = borders(reach, top)
        inner, outer = x[sides]  # The values on either side of each border,
        inside, outside = reach[case, sides]  # and the degrees there.
        at_top = (pooled >= top)[:, case]
        for _ in range(0 if self._is_straight else _HALVINGS_TO_STRAIGHT):
            middle = (inner + outer) / 2
            degree = (self.memberships(middle) * at_top).max(axis=0)
            holds = degree >= top[case]
            inner, inside = np.where(holds, middle, inner), np.where(holds, degree, inside)
            outer, outside = np.where(holds, outer, middle), np.where(holds, outside, degree)
        ends = inner + (outer - inner) * ratio(inside - top[case], inside - outside)
        return Stretches(case[::2], ends[::2], ends[1::2])

    def _summits(self, pooled: Floats) -> Stretches:
        """Under any operators. Halving finds where, between two edges, each stretch begins and ends."""
        x, degrees = self._outline
        shape = self._joined(pooled[:, :, None], degrees)
        top = shape.max(axis=1) * _NEARLY
        case, *sides = borders(shape, top)
        (inner, outer), strengths = x[sides], pooled[:, case]
        for _ in range(_HALVINGS):
            middle = (inner + outer) / 2
            holds = self._joined(strengths, self.memberships(middle)) >= top[case]
            inner, outer = np.where(holds, middle, inner), np.where(holds, outer, middle)
        case, starts, ends = case[::2], inner[::2], inner[1::2]
        # A peak that lies between two edges is higher than either, and is a single point.
        pointed = self._joined(pooled[:, case], self.memberships((starts + ends) / 2)) > top[case] * (1 + TOLERANCE)
        if pointed.any():
            starts[pointed] = ends[pointed] = self._peak(pooled[:, case[pointed]], starts[pointed], ends[pointed])
        return Stretches(case, starts, ends)

    def _peak(self, strengths: Floats, left: Floats, right: Floats) -> Floats:
        for _ in range(_PEAK_STEPS):
            probes = left + (right - left) * _PEAK_PROBES
            before, after = self._joined(strengths, self.memberships(probes))
            left, right = np.where(before < after, probes[0], left), np.where(before < after, right, probes[1])
        return (left + right) / 2

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        """Values between which the terms are as good as straight, and each pool's degrees there."""
        edges = self._corners if self._is_straight and self._cuts_and_joins else self._edges
        if not self._is_straight:  # Not every shape knows where its peak is.
            fine = np.linspace(self.low, self.high, _PEAK_POINTS)
            edges = np.union1d(edges, fine[self.memberships(fine).argmax(axis=1)])
        edges = with_crossings(edges, self._sides(edges))
        x = np.unique(np.clip([*edges, *np.nextafter(self._corners, [[-np.inf], [np.inf]]).flat], self.low, self.high))
        return x, self.memberships(x)

    def _sampled_bounds(self, pooled: Floats) -> Floats:
        x, weights, degrees, _ = self._samples
        if self.settings.method.endswith("maxima"):
            x = self._edges
            degrees = self.memberships(x)
        least, most = self._joined(pooled[:, :, None], degrees[:, :, None])  # Each shaped (value, case).
        if self.settings.method.endswith("maxima"):
            return _hull(x, (most > 0) & (most >= least.max(axis=0) * _NEARLY), np.diff(x).max() / 2)
        least, most = least * weights[:, None], most * weights[:, None]
        if self.settings.method == "centroid":
            ends = least_mean(least, most, x[:, None]), -least_mean(least[::-1], most[::-1], -x[::-1, None])
            return np.where(most.any(axis=0), ends, np.nan)
        return _hull(x, _may_bisect(least, most), 0.0)


def _may_bisect(least: Floats, most: Floats) -> Flags:
    """A bisector can lie wherever the most area on either side of it can match the least on the other."""
    left_least, left_most = least.cumsum(axis=0), most.cumsum(axis=0)
    right_least, right_most = least[::-1].cumsum(axis=0)[::-1], most[::-1].cumsum(axis=0)[::-1]
    nearly = 1 - TOLERANCE
    return np.asarray((left_most > (right_least - least) * nearly) & (right_most > (left_least - least) * nearly))


def _hull(x: Floats, chosen: Flags, margin: float) -> Floats:
    """The smallest and the largest chosen value of each case."""
    ends = x[chosen.argmax(axis=0)] - margin, x[::-1][chosen[::-1].argmax(axis=0)] + margin
    return np.where(chosen.any(axis=0), ends, np.nan)


def _in_pieces(work: Callable[[Floats], Floats], table: Floats, cells_a_case: int) -> Floats:
    return in_pieces(work, table, _CACHED_CELLS // cells_a_case)
