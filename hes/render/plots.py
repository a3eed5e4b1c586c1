"""Small line plots, worked out to the point where a template can draw them as SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.shapes import landmarks, membership
from hes.explanation.structure import EstimateExplanation
from hes.explanation.trial_values import corners_of
from hes.language.shapes import STRAIGHT
from hes.language.tree import Term, Variable

LEFT, RIGHT, TOP, BOTTOM = 44, 304, 10, 100  # The axes' box, within a picture of 320 by 124.
LETTER = 7.2  # The width of a digit there, in a wide font.
_FARTHEST = 1e300  # Keeps the arithmetic finite.
Span = tuple[float, float]
_LETTER = 4.8  # The width of one in a stem's label.


class Tick(NamedTuple):
    at: float
    text: str

    @property
    def text_at(self) -> float:
        return centre_text(self.at, LETTER * len(self.text), 0)


class Polyline(NamedTuple):
    label: str
    points: str  # As an SVG polyline takes them.


@dataclass(frozen=True)
class Axes:
    across: Span
    up: Span = (0.0, 1.0)
    whole_numbers: bool = False  # Across.

    def x(self, value: float) -> float:
        return round(float(np.interp(value, self.across, (LEFT, RIGHT))), 1)

    def y(self, value: float) -> float:
        return round(float(np.interp(value, self.up, (BOTTOM, TOP))), 1)

    def curve(self, label: str, xs: Iterable[float], ys: Iterable[float]) -> Polyline:
        across, up = np.interp([*xs], self.across, (LEFT, RIGHT)), np.interp([*ys], self.up, (BOTTOM, TOP))
        return Polyline(label, " ".join(f"{x:g},{y:g}" for x, y in np.stack([across, up], axis=1).round(1).tolist()))


@dataclass(frozen=True)
class Plot:
    axes: Axes
    curves: tuple[Polyline, ...]
    x_ticks: tuple[Tick, ...]
    y_ticks: tuple[Tick, ...]

    @classmethod
    def of(cls, axes: Axes, curves: Iterable[Polyline], ticks: int = 5) -> "Plot":
        across = (each for each in _round_numbers(axes.across, ticks) if each.is_integer() or not axes.whole_numbers)
        x_ticks = tuple(Tick(axes.x(each), _tick_text(each)) for each in across)
        if len(x_ticks) > 1:  # Long numbers would run into each other, so only some get a tick.
            needed = LETTER * (1 + max(len(each.text) for each in x_ticks))
            x_ticks = x_ticks[:: math.ceil(needed / max(x_ticks[1].at - x_ticks[0].at, 1))]
        y_ticks = tuple(Tick(axes.y(each), _tick_text(each)) for each in _round_numbers(axes.up, 3))
        return cls(axes, tuple(curves), x_ticks, y_ticks)


@dataclass(frozen=True)
class Square:
    """Axes with one scale, whose box reaches from 60 to 310 across and from 10 to 260 down."""

    span: Span
    as_percent: bool = False

    @classmethod
    def around(cls, values: Floats) -> "Square":
        return cls(_pad(float(values.min()), float(values.max()), 0.04))

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(float(np.interp(x, self.span, (60, 310))), 1), round(float(np.interp(y, self.span, (260, 10))), 1)

    @property
    def ticks(self) -> list[tuple[float, float, str]]:
        """Each is a place across, a place down, and a text."""
        marks = _round_numbers(self.span, 5)
        return [(*self.place(x, x), f"{x:.0%}" if self.as_percent else _tick_text(x)) for x in marks]


def centre_text(x: float, width: float, left: float) -> float:
    """The middle of a text that stands as near to `x` as it can, between `left` and the picture's right edge."""
    return round(min(max(x, left + width / 2), 320 - width / 2), 1)


def window(terms: Iterable[Term], limits: Span | None, marked: Iterable[float] = ()) -> Span:
    """A stretch of a number's scale that shows where its terms change, and any marked values."""
    corners = [float(corner) for term in terms for corner in corners_of(term)]
    low, high = _pad(min(corners), max(corners), 0.35)
    reach = _pad(min(low, *marked, high), max(low, *marked, high), 0.05)
    low = reach[0] if any(each < low for each in marked) else low
    high = reach[1] if any(each > high for each in marked) else high
    if limits and max(low, limits[0]) < min(high, limits[1]):
        return max(low, limits[0]), min(high, limits[1])
    return low, high


@lru_cache(maxsize=1024)
def term_plot(terms: tuple[Term, ...], across: Span, up: Span = (0.0, 1.0)) -> Plot:
    axes = Axes(across, up)
    samples = [_samples(term, across) for term in terms]
    return Plot.of(axes, (axes.curve(t.name, xs, membership(t, xs)) for t, xs in zip(terms, samples, strict=True)))


def outline_histograms(axes: Axes, edges: Sequence[float], counts: Mapping[str, Ints]) -> list[Polyline]:
    """One polygon for each class. A bar is a share of its class, so that a rare class shows as well as a common one."""
    shares = {label: row / row.sum() for label, row in counts.items() if row.any()}
    top = max((each.max() for each in shares.values()), default=1) / 0.85
    return [axes.curve(label, np.repeat(edges, 2), [0, *np.repeat(row / top, 2), 0]) for label, row in shares.items()]


def series_plot(series: Mapping[str, Sequence[float]]) -> Plot:
    """Values by step, counted from 0. A lone value is drawn as a level line."""
    values = [value for each in series.values() for value in each]
    axes = Axes((0, max(1, *(len(each) - 1 for each in series.values()))), _pad(min(values), max(values), 0.08), True)
    lines = {label: [*each] * (2 if len(each) == 1 else 1) for label, each in series.items()}
    return Plot.of(axes, (axes.curve(label, range(len(each)), each) for label, each in lines.items()))


def _samples(term: Term, across: Span) -> Floats:
    """Each corner and a step to either side of it, so that a vertical edge is drawn upright."""
    corners = corners_of(term)
    beside = [np.nextafter(corners, side) for side in (-np.inf, np.inf) if len(set(corners)) < len(corners)]
    tails = np.linspace(*across, 2 if term.shape in STRAIGHT else 21)
    return np.unique(np.clip(np.concatenate([tails, corners, landmarks(term), *beside]), *across))


def _pad(low: float, high: float, share: float) -> Span:
    low, high = (min(max(end, -_FARTHEST), _FARTHEST) for end in (low, high))
    margin = max((high - low or abs(low)) * share or 1.0, 1 / _FARTHEST)
    return low - margin, high + margin


def _round_numbers(span: Span, most: int) -> list[float]:
    rough = (span[1] - span[0]) / most
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * each for each in (1, 2, 5, 10, 20) if power * each >= rough)
    return [at * step for at in range(math.ceil(span[0] / step - 1e-9), math.floor(span[1] / step + 1e-9) + 1)]


def _tick_text(value: float) -> str:
    return f"{value + 0.0:,.12g}"


class Stem(NamedTuple):
    x: float
    low: float  # Heights in the picture: on what is known, and at most.
    high: float
    label: str  # Empty where it would run into that of a stronger term.
    label_at: float


class EstimateFigure(NamedTuple):
    plot: Plot
    known: str  # The shape, as an SVG polygon takes it,
    possible: str  # and what unknown inputs could make of it.
    stems: list[Stem]
    estimate: float | None  # Positions across.
    interval: tuple[float, float] | None


def estimate_figure(why: EstimateExplanation, output: Variable) -> EstimateFigure | None:
    if (outline := why.outline) is None:
        return None
    axes = Axes(outline.across, (0.0, max(1.0, *outline.high)))
    plot = Plot.of(axes, ()) if outline.stems else term_plot(output.terms, outline.across, axes.up)
    known, possible = (
        "" if outline.stems else axes.curve("", (outline.x[0], *outline.x, outline.x[-1]), (0, *heights, 0)).points
        for heights in (outline.low, outline.high)
    )
    stems: list[Stem] = []
    for high, low, x, term in sorted(zip(outline.high, outline.low, outline.x, outline.stems, strict=False))[::-1]:
        at = centre_text(axes.x(x), _LETTER * len(term), LEFT - 4)
        is_clear = all(abs(at - each.label_at) > _LETTER * len(term + each.label) / 2 for each in stems if each.label)
        stems.append(Stem(axes.x(x), axes.y(low), axes.y(high), term if is_clear else "", at))
    estimate = axes.x(why.rules_answer) if isinstance(why.rules_answer, float) else None
    interval = None
    if why.interval:
        start, end = (axes.x(outline.across[at] if x is None else x) for at, x in enumerate(why.interval))
        interval = start, end
    return EstimateFigure(plot, known, "" if possible == known else possible, stems, estimate, interval)
