"""Mamdani's estimates: the rules' terms are joined into one shape, and one number stands for that shape."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from hes.arrays import Flags, Floats
from hes.engine.centroid import CutTables, with_crossings
from hes.engine.graph import Link
from hes.engine.inference import Inference
from hes.engine.norms import CONJUNCTIONS, ratio
from hes.engine.operators import hedged
from hes.engine.shapes import landmarks, membership
from hes.engine.sugeno import least_mean
from hes.language.shapes import STRAIGHT
from hes.language.tree import Output

_PANELS = 256  # Of the range, where a shape is sampled, with two samples in each.
_SMOOTH_PANELS = 16  # These are as accurate where no operator puts a corner into the shape.
_SMOOTH = {"product", "einstein", "probabilistic", "sum"}
_CACHED_CELLS = 16_000
_FAINT = 2.0**-30  # The tables for curved terms go down to this strength. Curves bend most near 0 and near 1.
_CURVED_LEVELS = np.unique([0, *2.0 ** np.arange(-30, -4, 1.5), *np.arange(1, 17) / 16, 1 - 2**-6, 1 - 2**-9])


class Mamdani(Inference):
    def __init__(self, output: Output, links: Sequence[Link]) -> None:
        settings = output.settings
        self.hedges_terms = settings.hedging == "term"
        # A term's rules may be joined before the term is cut only where that gives the same shape.
        pools = settings.aggregation == "max" or (settings.implication, settings.aggregation) == ("product", "sum")
        said = [link.conclusion for link in links]
        keys = [(each.value, self.hedges_terms and (each.hedges, each.against)) for each in said]
        super().__init__(output, links, keys if pools else range(len(links)))
        self.implication = CONJUNCTIONS[settings.implication]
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
        if self.settings.method != "centroid":
            sampled = self._bisector if self.settings.method == "bisector" else self._of_maxima
            return _in_pieces(sampled, pooled, len(self._samples[0]) // 8)
        if self._tables is None:
            return self._sampled_centroid(pooled)
        centroid = self._tables.centroid(pooled)
        if not self._is_straight and (faint := (pooled.max(axis=0) < _FAINT) & pooled.any(axis=0)).any():
            centroid[faint] = self._sampled_centroid(pooled[:, faint])
        return centroid

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        margin = np.diff(self._edges).max() / 2  # For what the samples may miss.
        low, high = _in_pieces(self._sampled_bounds, pooled, len(self._samples[0]))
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
        near = self._corners[:, None] + (self.high - self.low) * np.outer([-1, 1], 0.6 ** np.arange(12, 36)).ravel()
        fine = np.unique(np.clip([*np.linspace(self.low, self.high, 2049), *near.ravel()], self.low, self.high))
        rises = np.abs(np.diff(self.memberships(fine))).max(axis=0).cumsum()
        progress = (fine - self.low) / (self.high - self.low) + np.append(0, rises) / max(rises[-1], 1e-9) / 2
        return np.union1d(np.interp(np.linspace(0, progress[-1], count + 1), progress, fine), self._corners)

    @cached_property
    def _edges(self) -> Floats:
        return self._panels(_PANELS)

    @cached_property
    def _samples(self) -> tuple[Floats, Floats, Floats]:
        return self._quadrature(self._edges, 2)

    @cached_property
    def _centroid_samples(self) -> tuple[Floats, Floats, Floats]:
        if {self.settings.implication, self.settings.aggregation} <= _SMOOTH:
            return self._quadrature(self._panels(max(_SMOOTH_PANELS, 4 * len(set(self.terms))) // 2), 4)
        return self._samples

    def _quadrature(self, edges: Floats, order: int) -> tuple[Floats, Floats, Floats]:
        """Gauss's points in each panel, their weights, and each pool's degrees there."""
        nodes, weights = np.polynomial.legendre.leggauss(order)
        halves = np.diff(edges)[:, None] / 2
        x = (edges[:-1, None] + halves * (1 + nodes)).ravel()
        return x, (halves * weights).ravel(), self.memberships(x)

    @cached_property
    def _tables(self) -> CutTables | None:
        if (self.settings.implication, self.settings.aggregation) != ("min", "max"):
            return None
        edges = self._corners if self._is_straight else self._panels(2 * _PANELS)
        edges = with_crossings(edges, self._sides(edges))
        sides = self._sides(edges)
        levels = np.union1d(sides.round(12), [0.0, 1.0]) if self._is_straight else _CURVED_LEVELS
        return CutTables.if_affordable(edges, sides, levels)

    def _sides(self, edges: Floats) -> Floats:
        """The degrees just inside both ends of each cell, so that a vertical edge belongs to neither."""
        inside = np.stack([np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf)])
        return self.memberships(inside).swapaxes(0, 1)

    def _sampled_centroid(self, pooled: Floats) -> Floats:
        x, weights, degrees = self._centroid_samples
        measures = np.stack([weights, weights * x])
        integrals = _in_pieces(lambda some: measures @ self._joined(some[:, :, None], degrees).T, pooled, len(x))
        return ratio(integrals[1], integrals[0], np.nan)

    def _bisector(self, pooled: Floats) -> Floats:
        """Where a gap in the shape leaves a choice, its middle."""
        _, weights, degrees = self._samples
        starts = self.low + weights.cumsum() - weights
        areas = self._joined(pooled[:, :, None], degrees) * weights
        passed, cases, ends = areas.cumsum(axis=1), np.arange(len(areas)), []
        for share in (0.5 - 1e-10, 0.5 + 1e-10):
            wanted = share * passed[:, -1]
            at = (passed >= wanted[:, None]).argmax(axis=1)
            ends.append(starts[at] + weights[at] * (1 - ratio(passed[cases, at] - wanted, areas[cases, at], np.nan)))
        middle: Floats = (ends[0] + ends[1]) / 2
        return middle

    def _of_maxima(self, pooled: Floats) -> Floats:
        x, count = self._edges, pooled.shape[1]
        shape = self._joined(pooled[:, :, None], self._edge_degrees)
        top = shape.max(axis=1) * (1 - 1e-12)
        highest = np.pad((shape >= top[:, None]) & (top[:, None] > 0), ((0, 0), (1, 1)))
        # Each stretch of maxima begins and ends between two edges, and halving finds just where.
        case, at = np.nonzero(highest[:, 1:] != highest[:, :-1])
        left, right, begins = x[np.maximum(at - 1, 0)], x[np.minimum(at, len(x) - 1)], highest[case, at + 1]
        inner, outer, strengths = np.where(begins, right, left), np.where(begins, left, right), pooled[:, case]
        for _ in range(26):
            middle = (inner + outer) / 2
            holds = self._joined(strengths, self.memberships(middle)) >= top[case]
            inner, outer = np.where(holds, middle, inner), np.where(holds, outer, middle)
        case, starts, ends = case[::2], inner[::2], inner[1::2]
        if self.settings.method == "mean_of_maxima":
            lengths = (ends - starts) / (self.high - self.low)
            weights = np.where(lengths > 1e-5, lengths, 1e-18)  # Lone peaks count only where there is no plateau.
            total, weight = (np.bincount(case, each, count) for each in (weights * (starts + ends) / 2, weights))
            return ratio(total.astype(float), weight.astype(float), np.nan)
        extreme = np.full(count, np.nan)
        pick, among = (np.fmin, starts) if self.settings.method == "smallest_of_maxima" else (np.fmax, ends)
        pick.at(extreme, case, among)
        return extreme

    @cached_property
    def _edge_degrees(self) -> Floats:
        return self.memberships(self._edges)

    def _sampled_bounds(self, pooled: Floats) -> Floats:
        x, weights, degrees = self._samples
        if self.settings.method.endswith("maxima"):
            x, degrees = self._edges, self._edge_degrees
        least, most = self._joined(pooled[:, :, None], degrees[:, :, None])  # Each shaped (value, case).
        if self.settings.method.endswith("maxima"):
            return _hull(x, (most > 0) & (most >= least.max(axis=0) * (1 - 1e-12)), np.diff(x).max() / 2)
        least, most = least * weights[:, None], most * weights[:, None]
        if self.settings.method == "centroid":
            ends = least_mean(least, most, x[:, None]), -least_mean(least[::-1], most[::-1], -x[::-1, None])
            return np.where(most.any(axis=0), ends, np.nan)
        # A bisector can lie wherever the most on either side of it can match the least on the other.
        left_least, left_most = least.cumsum(axis=0), most.cumsum(axis=0)
        right_least, right_most = least[::-1].cumsum(axis=0)[::-1], most[::-1].cumsum(axis=0)[::-1]
        fits = (left_most > (right_least - least) * (1 - 1e-9)) & (right_most > (left_least - least) * (1 - 1e-9))
        return _hull(x, fits, 0.0)


def _hull(x: Floats, chosen: Flags, margin: float) -> Floats:
    """The smallest and the largest chosen value of each case."""
    ends = x[chosen.argmax(axis=0)] - margin, x[::-1][chosen[::-1].argmax(axis=0)] + margin
    return np.where(chosen.any(axis=0), ends, np.nan)


def _in_pieces(work: Callable[[Floats], Floats], table: Floats, cells_a_case: int) -> Floats:
    size = max(1, _CACHED_CELLS // cells_a_case)
    return np.concatenate([work(table[..., at : at + size]) for at in range(0, max(table.shape[-1], 1), size)], axis=-1)
