"""Mamdani's estimates: the rules' terms are joined into one shape, and one number stands for that shape."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, in_pieces
from hes.engine.answers import TOLERANCE
from hes.engine.defuzzifiers import (
    CutTables,
    HedgedTerm,
    Maxima,
    Profile,
    TopIntervals,
    bisector,
    borders,
    extreme_of,
    gauss_points,
    may_bisect,
    mean_of,
    panel_edges,
    profile_of,
    singleton_value,
    with_crossings,
    with_neighbours,
)
from hes.engine.graph import RuleLink
from hes.engine.inference import Inference, least_mean
from hes.engine.operators import CONJUNCTIONS, ratio
from hes.engine.shapes import landmarks
from hes.language.shapes import STRAIGHT
from hes.language.tree import Output

_DENSITY = 36  # Panels to a term's own length, with two samples in each.
_JUMPING, _DENSITY_AT_JUMPS = ("drastic", "nilpotent"), 144
_KEEPING_THE_TOP = ("bounded", "nilpotent")  # Under a weak rule, these implications leave only the tip of a term.
_SCALING = ("product", "einstein")  # These implications put no corner into a term, so a centroid needs fewer samples,
_SMOOTH_SUMS = ("probabilistic", "einstein", "sum")  # and fewer still if the aggregation puts in none either.
_CACHED_CELLS, _FEWEST_CASES = 16_000, 16
_HALVINGS = 26  # Of a gap that holds the border of a maximum,
_HALVINGS_TO_STRAIGHT = 4  # or only until a curve is as good as straight in it.
_PEAK_STEPS = 12
_PEAK_PROBES = np.array([[0.49], [0.51]])  # Either side of the middle, to see which way the shape rises.
_ALONG = np.linspace(-0.5, 0.5, 401)[1::2, None]  # Shares of a stretch, from its middle.
_NEARLY = 1 - 1e-12  # A degree this near the highest is a maximum too.
_LEAST_PLATEAU = 1e-3  # As a share of its panel. A shorter stretch is a lone peak.
_FAINT = 2.0**-30  # The tables for curved terms serve down to this strength. Curves bend most near 0 and near 1.
_CURVED_LEVELS = np.unique([0, *2.0 ** np.arange(-45, -4, 1.5), *np.arange(1, 17) / 16, 1 - 2**-6, 1 - 2**-9])


class _Samples(NamedTuple):
    x: Floats
    weights: Floats
    ends: Floats  # Shaped (start/end, sample): the part of the range that each stands for.
    degrees: Floats  # Shaped (pool, sample).
    reaches: list[slice]  # Where each pool's degree is above 0.

    @classmethod
    def of(cls, x: Floats, weights: Floats, ends: Floats, degrees: Floats) -> "_Samples":
        reaches = [slice(row.argmax(), len(x) - row[::-1].argmax()) for row in degrees > 0]
        return cls(x, weights, ends, degrees, reaches)


class Mamdani(Inference):
    def __init__(self, output: Output, links: Sequence[RuleLink], *, for_one_use: bool = False) -> None:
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
        self.extent = output.extent
        self._curves = [HedgedTerm.of(output, each) for each in self.conclusions]

    def memberships(self, x: Floats) -> Floats:
        """The degree of each pool's term at these values, shaped (pool, value)."""
        degrees = np.empty((len(self.terms), *x.shape))
        for pool, curve in enumerate(self._curves):
            degrees[pool] = curve.degrees(x)
        if self._singletons:
            counts = np.repeat([(x >= self.extent[0]) & (x <= self.extent[1])], len(degrees), axis=0)
            for pool, value in self._singletons.items():
                counts[pool] = x == value
            degrees *= counts
        return degrees

    @cached_property
    def _singletons(self) -> dict[int, float]:
        """The pools whose terms have no area within the range, and the one value that each stands for."""
        values = {pool: singleton_value(curve, self.extent) for pool, curve in enumerate(self._curves)}
        return {pool: value for pool, value in values.items() if value is not None}

    def shape(self, pooled: Floats, x: Floats) -> Floats:
        """The aggregated shape at these values, from one case's strengths. Both are 1-D."""
        return self._aggregate(pooled[:, None], self.memberships(x))

    def estimate(self, pooled: Floats, values: Floats) -> Floats:
        if self.settings.method == "bisector":
            return _in_pieces(self._bisector, pooled, len(self._samples.x) // 8)
        if self.settings.method != "centroid":
            return _in_pieces(self._of_maxima, pooled, len(self._outline[0]) // 8)
        if self._tables is None:
            area, moment = self._integrals(pooled, self._centroid_samples)
        else:
            area, moment = integrals = self._tables.integrals(pooled)
            if self._singletons:
                integrals += self._integrals(pooled, self._singleton_samples)
            if not self._is_straight and (faint := (pooled.max(axis=0) < _FAINT) & pooled.any(axis=0)).any():
                integrals[:, faint] = self._integrals(pooled[:, faint], self._samples)
        centroid: Floats = self._origin + ratio(moment, area, np.nan)
        return centroid

    def bounds(self, pooled: Floats, values: Floats) -> Floats:
        return _in_pieces(self._sampled_bounds, pooled, len(self._samples.x))

    def deciding(self, pooled: Floats) -> tuple[Floats, Floats, Floats]:
        """The values that one case's estimate rests on, what each weighs, and each pool's degree at each."""
        x, weights, _, degrees, _ = self._samples
        if not (method := self.settings.method).endswith("maxima"):
            return x, weights * self._aggregate(pooled[:, None], degrees), degrees
        tops = self._top_intervals(pooled[:, None])
        if method == "mean_of_maxima":
            _, middles, lengths = self._weigh(tops, pooled[:, None])
            # Several terms may share a stretch, so its weight is spread along it.
            reach = np.append(tops.end - tops.start, np.zeros(len(middles) - len(tops.end)))
            x = (middles + reach * _ALONG).ravel()
            weights = np.tile(lengths if lengths.any() else np.ones_like(lengths), len(_ALONG))
        else:
            x = tops.start[:1] if method == "smallest_of_maxima" else tops.end[-1:]
            weights = np.ones_like(x)
        return x, weights, self.memberships(x)

    @cached_property
    def drawn_values(self) -> Floats:
        """Values that show each term in a drawing, however narrow it is."""
        return np.union1d(self._panels(4), with_neighbours(self._corners).clip(*self.extent))

    def _panels(self, density: float) -> Floats:
        return panel_edges(self._profiles, density)

    def _aggregate(self, strengths: Floats, degrees: Floats) -> Floats:
        """Both have a row for each pool, and their rows broadcast."""
        shape = self.implication.degree(strengths[0], degrees[0])
        for strength, degree in zip(strengths[1:], degrees[1:], strict=True):
            shape = self.aggregation.degree(shape, self.implication.degree(strength, degree))
        return shape

    @cached_property
    def _is_straight(self) -> bool:
        return all(curve.term.shape in STRAIGHT and not curve.hedges for curve in self._curves)

    @cached_property
    def _profiles(self) -> list[Profile]:
        to_the_top = self.settings.implication in _KEEPING_THE_TOP
        return [profile_of(curve, self.extent, to_the_top=to_the_top) for curve in dict.fromkeys(self._curves)]

    @cached_property
    def _origin(self) -> float:
        """Moments are taken about the value nearest to 0, so that a small estimate keeps its digits."""
        return float(np.clip(0, *self.extent))

    @cached_property
    def _singleton_width(self) -> float:
        """A singleton weighs as much as the output's other terms do on average."""
        areas = [area for term in self.output.terms if (area := profile_of(HedgedTerm(term), self.extent).area)]
        return float(np.mean(areas)) if areas else self.extent[1] - self.extent[0]

    @cached_property
    def _corners(self) -> Floats:
        if self._is_straight:  # These need no profile, which tuning would trace anew for each trial.
            return np.unique(np.clip([*self.extent, *chain(*map(landmarks, self.terms))], *self.extent))
        return np.unique(np.concatenate([each.corners for each in self._profiles]))

    @cached_property
    def _edges(self) -> Floats:
        jumps = self.settings.implication in _JUMPING or self.settings.aggregation in _JUMPING
        return self._panels(_DENSITY_AT_JUMPS if jumps else _DENSITY)

    @cached_property
    def _samples(self) -> _Samples:
        """From which the area of any shape is reckoned."""
        return self._quadrature(self._edges, order=2)

    @cached_property
    def _centroid_samples(self) -> _Samples:
        if self.settings.implication in _SCALING and self.settings.aggregation in _SMOOTH_SUMS:
            return self._quadrature(self._panels(1 if self._is_straight else 1.5), order=4)
        if self.settings.implication in _SCALING and self.settings.aggregation == "max":
            return self._quadrature(self._panels(6 if self._is_straight else 10), order=2)
        return self._samples

    @cached_property
    def _singleton_samples(self) -> _Samples:
        x = np.unique(list(self._singletons.values()))
        degrees = self.memberships(x) * self._is_singleton
        return _Samples.of(x, np.full(len(x), self._singleton_width), np.stack([x, x]), degrees)

    @cached_property
    def _is_singleton(self) -> Flags:
        return np.array([[pool in self._singletons] for pool in range(len(self.terms))])

    def _quadrature(self, edges: Floats, order: int) -> _Samples:
        """At Gauss's points in each panel, and at the singletons."""
        x, weights = gauss_points(edges, order)
        shares = weights.reshape(-1, order).cumsum(axis=1)[:, :-1]
        cuts = np.append(np.column_stack([edges[:-1], edges[:-1, None] + shares]), edges[-1])
        parts = [x, weights, np.stack([cuts[:-1], cuts[1:]]), self.memberships(x) * ~self._is_singleton]
        if self._singletons:
            lone = self._singleton_samples
            places, more = np.searchsorted(x, lone.x), (lone.x, lone.weights, lone.ends, lone.degrees)
            parts = [np.insert(old, places, new, axis=-1) for old, new in zip(parts, more, strict=True)]
        return _Samples.of(*parts)

    @cached_property
    def _tables(self) -> CutTables | None:
        adds_up = self.settings.aggregation == "sum"
        if self.settings.implication != "min" or not (adds_up or self.settings.aggregation == "max"):
            return None
        if self._for_one_use and not self._is_straight:  # The tables would take longer to make than they save.
            return None
        edges = self._corners if self._is_straight else self._edges
        edges = edges if adds_up else with_crossings(edges, self._sides(edges))
        sides = self._sides(edges)
        levels = np.union1d(sides.round(12), [0.0, 1.0])
        if not self._is_straight:
            bends = np.concatenate([each.bends for each in self._profiles])
            levels = np.union1d(_CURVED_LEVELS, [float(f"{each:.6g}") for each in bends[bends > _FAINT]])
            sides = self._fit_chords(edges, sides)
        return CutTables.if_affordable(edges - self._origin, sides, levels, adds_up=adds_up)

    def _fit_chords(self, edges: Floats, sides: Floats) -> Floats:
        """Each chord of a curve, raised or lowered to have the curve's area."""
        inside = self.memberships(gauss_points(edges, 2)[0]) * ~self._is_singleton
        fitted: Floats = sides * ratio(inside[:, ::2] + inside[:, 1::2], sides.sum(axis=0))
        return fitted

    def _sides(self, edges: Floats) -> Floats:
        """The degrees just inside both ends of each cell, so that a vertical edge belongs to neither."""
        inside = np.stack([np.nextafter(edges[:-1], np.inf), np.nextafter(edges[1:], -np.inf)])
        sides: Floats = self.memberships(inside).swapaxes(0, 1) * ~self._is_singleton
        return sides

    def _shapes(self, pooled: Floats, samples: _Samples) -> Floats:
        """Shaped (sample, case). Each term is worked out only where it reaches."""
        shapes = np.zeros((len(samples.x), pooled.shape[1]))
        for strength, degree, reach in zip(pooled, samples.degrees[:, :, None], samples.reaches, strict=True):
            shapes[reach] = self.aggregation.degree(shapes[reach], self.implication.degree(strength, degree[reach]))
        return shapes

    def _integrals(self, pooled: Floats, samples: _Samples) -> Floats:
        """Area and moment."""
        measures = np.stack([samples.weights, samples.weights * (samples.x - self._origin)])
        return _in_pieces(lambda some: measures @ self._shapes(some, samples), pooled, len(samples.x) // 2)

    def _bisector(self, pooled: Floats) -> Floats:
        return bisector(self._samples.ends, self._samples.weights, self._shapes(pooled, self._samples))

    def _of_maxima(self, pooled: Floats) -> Floats:
        tops = self._top_intervals(pooled)
        if self.settings.method == "mean_of_maxima":
            return mean_of(self._weigh(tops, pooled), pooled.shape[1])
        return extreme_of(tops, pooled.shape[1], smallest=self.settings.method == "smallest_of_maxima")

    def _top_intervals(self, pooled: Floats) -> TopIntervals:
        return self._find_cut_tops(pooled) if self._cuts_and_joins else self._find_tops(pooled)

    def _weigh(self, tops: TopIntervals, pooled: Floats) -> Maxima:
        """Each stretch weighs its length. A lone peak weighs nothing, but a singleton at the top has its width."""
        case, start, end = tops
        middles = (start + end) / 2
        panels = self._panel_sizes[np.searchsorted(self._edges[1:-1], middles)]
        found = [(case, middles, np.where(end - start > _LEAST_PLATEAU * panels, end - start, 0.0))]
        if self._singletons:
            samples = self._singleton_samples
            top = self._aggregate(pooled[:, :, None], self._outline[1]).max(axis=1)
            at, case = np.nonzero((self._shapes(pooled, samples) >= top * _NEARLY) & (top > 0))
            found.append((case, samples.x[at], samples.weights[at]))
        return Maxima(*map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def _panel_sizes(self) -> Floats:
        """The median of each panel and its neighbours, since it may be a sliver beside a corner, or a whole gap."""
        sizes = np.pad(np.diff(self._edges), 2, mode="reflect")
        medians: Floats = np.median(np.lib.stride_tricks.sliding_window_view(sizes, 5), axis=1)
        return medians

    def _find_cut_tops(self, pooled: Floats) -> TopIntervals:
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
        return TopIntervals(case[::2], ends[::2], ends[1::2])

    def _find_tops(self, pooled: Floats) -> TopIntervals:
        """Under any operators. Halving finds where, between two edges, each stretch begins and ends."""
        x, degrees = self._outline
        shape = self._aggregate(pooled[:, :, None], degrees)
        top = shape.max(axis=1) * _NEARLY
        case, *sides = borders(shape, top)
        (inner, outer), strengths = x[sides], pooled[:, case]
        for _ in range(_HALVINGS):
            middle = (inner + outer) / 2
            holds = self._aggregate(strengths, self.memberships(middle)) >= top[case]
            inner, outer = np.where(holds, middle, inner), np.where(holds, outer, middle)
        case, starts, ends = case[::2], inner[::2], inner[1::2]
        # A peak that lies between two edges is higher than either, and is a single point.
        pointed = self._aggregate(pooled[:, case], self.memberships((starts + ends) / 2)) > top[case] * (1 + TOLERANCE)
        if pointed.any():
            starts[pointed] = ends[pointed] = self._peak(pooled[:, case[pointed]], starts[pointed], ends[pointed])
        return TopIntervals(case, starts, ends)

    def _peak(self, strengths: Floats, left: Floats, right: Floats) -> Floats:
        for _ in range(_PEAK_STEPS):
            probes = left + (right - left) * _PEAK_PROBES
            before, after = self._aggregate(strengths, self.memberships(probes))
            left, right = np.where(before < after, probes[0], left), np.where(before < after, right, probes[1])
        return (left + right) / 2

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        """Values between which the terms are as good as straight, and each pool's degrees there."""
        edges = self._corners if self._is_straight and self._cuts_and_joins else self._edges
        edges = with_crossings(edges, self._sides(edges))
        x = np.union1d(edges, with_neighbours(np.append(self._corners, list(self._singletons.values()))))
        x = x if self._singletons else x[(x >= self.extent[0]) & (x <= self.extent[1])]
        return x, self.memberships(x)

    @cached_property
    def _envelopes(self) -> tuple[_Samples, _Samples]:
        """The least and the most that each term is in each sample's part of the range."""
        x, weights, ends, degrees, _ = self._samples
        at_ends = self.memberships(np.nextafter(ends, ends[::-1])) * ~self._is_singleton[:, None]
        at_ends[..., ends[0] == ends[1]] = degrees[:, None, ends[0] == ends[1]]
        return _Samples.of(x, weights, ends, at_ends.min(axis=1)), _Samples.of(x, weights, ends, at_ends.max(axis=1))

    def _sampled_bounds(self, pooled: Floats) -> Floats:
        _, weights, ends, *_ = self._samples
        least, most = (self._shapes(pooled[:, at], each) for at, each in enumerate(self._envelopes))
        if self.settings.method.endswith("maxima"):
            x, degrees = self._outline  # Which has the degrees at the corners themselves.
            lowest, highest = self._aggregate(pooled[:, :, None], degrees[:, :, None])
            floor = lowest.max(axis=0) * _NEARLY
            inside = _hull(ends, (most > 0) & (most >= floor))
            at_corners = _hull(np.stack([x, x]), (highest > 0) & (highest >= floor))
            return np.stack([np.fmin(inside[0], at_corners[0]), np.fmax(inside[1], at_corners[1])])
        least, most = least * weights[:, None], most * weights[:, None]
        if self.settings.method == "bisector":
            return _hull(ends, may_bisect(least, most))
        middles = ends.mean(axis=0)[:, None]
        low, high = least_mean(least, most, middles), -least_mean(least[::-1], most[::-1], -middles[::-1])
        # The true bound lies in the same part of the range as the one that is reckoned from the middles.
        cuts = np.unique(ends)
        low = cuts[np.maximum(np.searchsorted(cuts, low, side="right") - 1, 0)]
        high = cuts[np.minimum(np.searchsorted(cuts, high), len(cuts) - 1)]
        return np.where(most.any(axis=0), [low, high], np.nan)


def _hull(ends: Floats, chosen: Flags) -> Floats:
    """The start of the first chosen part of the range and the end of the last, for each case."""
    found = ends[0, chosen.argmax(axis=0)], ends[1, ::-1][chosen[::-1].argmax(axis=0)]
    return np.where(chosen.any(axis=0), found, np.nan)


def _in_pieces(work: Callable[[Floats], Floats], table: Floats, cells_a_case: int) -> Floats:
    return in_pieces(work, table, max(_CACHED_CELLS // (cells_a_case + 1), _FEWEST_CASES))
