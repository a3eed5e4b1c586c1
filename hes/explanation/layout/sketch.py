"""The outline of an estimate, drawn in characters."""

import numpy as np

from hes.arrays import Floats
from hes.explanation.structure import EstimateExplanation, Outline

_COLUMNS, _ROWS = 61, 5
_BLOCKS = " ▁▂▃▄▅▆▇█"
_MARGIN = 6  # For the heights.


def sketch(why: EstimateExplanation) -> list[str]:
    """Nothing but figures and blocks, so it needs no escaping. `░` is what unknown inputs could add."""
    if (outline := why.outline) is None:
        return []
    top = max(outline.high)
    low, high = (_heights(outline, each) / top * _ROWS for each in (outline.low, outline.high))
    rows = []
    for row in reversed(range(_ROWS)):
        eighths = np.ceil((low - row).clip(0, 1) * 8 - 0.3).astype(int).tolist()
        cells = (_BLOCKS[each] if each or most - row < 0.3 else "░" for each, most in zip(eighths, high, strict=True))
        label = f"{f'{top:.2g}':>{_MARGIN - 1}} ┤" if row == _ROWS - 1 else f"{'':{_MARGIN}}│"
        rows.append((label + "".join(cells)).rstrip())
    axis = ["─"] * _COLUMNS
    if why.interval:
        start, end = (_column(outline, outline.across[at] if x is None else x) for at, x in enumerate(why.interval))
        axis[start : end + 1] = "═" * (end + 1 - start)
    elif isinstance(why.rules_answer, float):
        axis[_column(outline, why.rules_answer)] = "▲"
    first, last = (f"{end:.6g}" for end in outline.across)
    return [*rows, f"{0:{_MARGIN - 1}} └{''.join(axis)}", f"{'':{_MARGIN}} {first}{last:>{_COLUMNS - len(first)}}"]


def legend(why: EstimateExplanation) -> str:
    if why.interval:
        return f"═ marks the interval, {why.shown}. ░ is what unknown inputs could add."
    return f"▲ marks the estimate, {why.shown}." if why.shown else ""


def _column(outline: Outline, x: float) -> int:
    return round(float(np.interp(x, outline.across, (0, _COLUMNS - 1))))


def _heights(outline: Outline, heights: tuple[float, ...]) -> Floats:
    """Each column takes the highest point in it, so that no narrow peak is lost."""
    columns = np.zeros(_COLUMNS)
    np.maximum.at(columns, [_column(outline, x) for x in outline.x], heights)
    return columns
