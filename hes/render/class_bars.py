"""A distribution as one row of bars for each class. Place and label tell the classes apart, and colour never does."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats, Ints
from hes.language.lexer import print_number
from hes.language.tree import Variable
from hes.render.plots import LEFT as PLOT_LEFT
from hes.render.plots import RIGHT as PLOT_RIGHT
from hes.render.plots import Axes, Plot

LEFT, RIGHT = 96, 456  # Of the bars, in a picture 480 wide.
_LETTER, _GAP = 6.4, 4
_MOST_ROWS, _MOST_BARS = 6, 12
_FIRST_DAY, _LAST_DAY = -719_000, 2_932_000  # Within the years 1 to 9999.


class Row(NamedTuple):
    label: str
    bottom: int
    path: str  # As an SVG path takes it.


class ClassBars(NamedTuple):
    rows: list[Row]
    ticks: list[tuple[float, str]]
    height: int
    classes: Sequence[str]  # These three are the same in figures, with nothing left out.
    bins: Sequence[str]
    counts: Ints
    outside: int = 0  # Not drawn: numbers far from the rest, or the cases of rarer values.
    is_histogram: bool = False


def draw_histogram(
    variable: Variable, classes: Sequence[str], edges: Sequence[float], counts: Ints, outside: int
) -> ClassBars:
    is_whole = edges[0] % 1 == 0.5
    starts = [edge + 0.5 if is_whole else float(f"{edge + (edges[1] - edges[0]) * 1e-6:.12g}") for edge in edges]
    starts = [0.0 if abs(each) < (edges[1] - edges[0]) / 1000 else each for each in starts]

    def word(number: float) -> str:
        return print_number(variable.as_value(min(max(number, _FIRST_DAY), _LAST_DAY)) if variable.is_date else number)

    if variable.is_date:
        places = np.linspace(0, len(starts) - 1, 7)[1::2].round().astype(int).tolist()
        ticks = [(LEFT + (RIGHT - LEFT) * at / (len(starts) - 1), word(starts[at])) for at in dict.fromkeys(places)]
    else:
        stretch = (RIGHT - LEFT) / (PLOT_RIGHT - PLOT_LEFT)
        plot = Plot.of(Axes((edges[0], edges[-1]), whole_numbers=is_whole), ())
        ticks = [(round(LEFT + (each.at - PLOT_LEFT) * stretch, 1), each.text) for each in plot.x_ticks]
    bins = [
        word(low)
        if is_whole and high - low == 1
        else f"{word(low)} to {word(high - 1) if is_whole else 'under ' + word(high)}"
        for low, high in pairwise(starts)
    ]
    rows, height = _draw_rows(classes, counts, None, 0.9)
    return ClassBars(rows, ticks, height, classes, bins, counts, outside, is_histogram=True)


def draw_bars(classes: Sequence[str], values: Sequence[str], counts: Ints, sizes: Ints) -> ClassBars:
    """`sizes` are the cases of each class. Of many values, only the commonest are drawn."""
    counts = counts[:, : len(values)]
    are_short = max(map(len, values)) <= 4
    drawn = np.sort(np.argsort(-counts.sum(axis=0), kind="stable")[: _MOST_BARS if are_short else _MOST_BARS // 2])
    width = (RIGHT - LEFT) / len(drawn)
    ticks = [(round(LEFT + width * (at + 0.5), 1), _shorten(values[each], width - 4)) for at, each in enumerate(drawn)]
    rows, height = _draw_rows(classes, counts[:, drawn], sizes, min(0.7, 40 / width))
    return ClassBars(rows, ticks, height, classes, values, counts, int(counts.sum() - counts[:, drawn].sum()))


def _draw_rows(classes: Sequence[str], counts: Ints, sizes: Ints | None, filling: float) -> tuple[list[Row], int]:
    """A bar is a share of its class, so that a rare class shows as well as a common one.

    Without `sizes`, each row has its own scale, since a class that lies in one bin would flatten the others.
    """
    has_one_scale, sizes = sizes is not None, counts.sum(axis=1) if sizes is None else sizes
    if len(classes) > _MOST_ROWS:
        kept, rest = map(np.sort, np.split(np.argsort(-sizes, kind="stable"), [_MOST_ROWS - 1]))
        classes = [*(classes[at] for at in kept), f"{len(rest)} others"]
        counts, sizes = np.vstack([counts[kept], counts[rest].sum(axis=0)]), np.append(sizes[kept], sizes[rest].sum())
    tall, width = max(44 // len(classes), 12), (RIGHT - LEFT) / counts.shape[1]
    shares: Floats = counts / np.maximum(sizes, 1)[:, None]
    tops = np.maximum(shares.max(axis=1), shares.max() * has_one_scale or 1e-12)
    rows, left = [], LEFT + width * (1 - filling) / 2
    for number, (label, heights) in enumerate(zip(classes, shares / tops[:, None] * tall, strict=True), 1):
        bottom = number * (tall + _GAP)
        bars = (
            f"M{left + width * at:.1f} {bottom}v{-max(height, 1):.1f}h{width * filling:.1f}V{bottom}z"
            for at, height in enumerate(heights.tolist())
            if height
        )
        rows.append(Row(_shorten(label, LEFT - 4), bottom, "".join(bars)))
    return rows, rows[-1].bottom + 17


def _shorten(text: str, width: float) -> str:
    most = int(width / _LETTER)
    return text if len(text) <= most else f"{text[: most - 1]}…"
