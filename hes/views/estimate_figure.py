"""The outline of an estimate, worked out to the point where a template can draw it."""

from typing import NamedTuple

from hes.explanation.structure import EstimateExplanation
from hes.language.tree import Variable
from hes.views.plots import LEFT, Axes, Plot, centred, term_plot

_LETTER = 4.8  # The width of one in a stem's label.


class Stem(NamedTuple):
    x: float
    low: float  # Heights in the picture: on what is known, and at most.
    high: float
    label: str  # Empty where it would run into that of a stronger term.
    label_at: float


class Figure(NamedTuple):
    plot: Plot
    known: str  # The shape, as an SVG polygon takes it,
    possible: str  # and what unknown inputs could make of it.
    stems: list[Stem]
    estimate: float | None  # Positions across.
    network: float | None
    interval: tuple[float, float] | None


def estimate_figure(why: EstimateExplanation, output: Variable) -> Figure | None:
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
        at = centred(axes.x(x), _LETTER * len(term), LEFT - 4)
        is_clear = all(abs(at - each.label_at) > _LETTER * len(term + each.label) / 2 for each in stems if each.label)
        stems.append(Stem(axes.x(x), axes.y(low), axes.y(high), term if is_clear else "", at))
    estimate, network = (axes.x(x) if isinstance(x, float) else None for x in (why.rules_answer, why.network_answer))
    interval = None
    if why.interval:
        start, end = (axes.x(outline.across[at] if x is None else x) for at, x in enumerate(why.interval))
        interval = start, end
    return Figure(plot, known, "" if possible == known else possible, stems, estimate, network, interval)
