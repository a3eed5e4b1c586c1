"""Numbers such as -999 that stand in a column for "unknown", and are no measurements."""

import re

import numpy as np

from hes.arrays import Floats, Ints
from hes.language.lexer import print_number

_HIGH_CODE = re.compile(r"9+[789](\.9+)?|9{2,}\.9+|7{3,}|8{3,}")
_LOW_CODE = re.compile(rf"-([1789]|77|88|{_HIGH_CODE.pattern})")
_HEAP = 10  # Cases with one value.
_MOST_CODES = 4  # At one end, as in -7, -8 and -9.
_FAR = 3  # Times the step between neighbouring values, or the length of the column's tail.
_SEVERAL, _VARIED = 3, 10  # Cases with a small code, and the distinct values that show it to stand apart.


def find_special_codes(numbers: Floats, *, is_count: bool = False) -> list[float]:
    """Those that look like a code, lie at one end of the column, and do not continue the other values."""
    values, counts = np.unique(numbers[np.abs(numbers) < 1e100], return_counts=True)
    high_run, low_run = _count_alike(values[::-1], _HIGH_CODE), _count_alike(values, _LOW_CODE)
    for size in range(high_run, 0, -1):
        if _is_far(values[-size], values[low_run:-size], counts[-size:].sum()):
            break
    else:
        size = 0
    rest, high = np.split(values, [len(values) - size])
    for size in range(low_run, 0, -1):
        # Among numbers of either sign, only a long code can be told from the end of a tail.
        is_far = rest[size - 1] < -9 and _is_far(-rest[size - 1], -rest[size:][::-1], counts[:size].sum())
        if is_far or _is_alone_below_zero(rest, counts, size, is_count):
            return [*rest[:size].tolist(), *high.tolist()]
    return list(high.tolist())


def _count_alike(values: Floats, pattern: re.Pattern[str]) -> int:
    """How many of the first look like codes."""
    first = values[:_MOST_CODES].tolist()
    return next((at for at, each in enumerate(first) if not pattern.fullmatch(print_number(each))), len(first))


def _is_far(code: float, rest: Floats, count: int) -> bool:
    """Whether it lies well above the other distinct values. A cap, or the end of a long tail, does not."""
    if len(rest) < 2 or (np.floor(np.abs(rest)) % 10 == 9).mean() > 0.5:  # Prices end in nines too.
        return False
    gap, span = code - rest[-1], rest[-1] - rest[0]
    tail = max(rest[-1] - np.quantile(rest, 0.9), np.diff(rest[-3:]).max())
    if count >= _HEAP and len(rest) >= _VARIED and gap > span / 2:  # However long the tail, it would not end in a heap.
        return True
    return bool(gap > max(_FAR * tail, span / 4 if count > 1 else _FAR * span))


def _is_alone_below_zero(values: Floats, counts: Ints, size: int, is_count: bool) -> bool:
    """Whether the first `size` are the only negative values, and stand apart or are too common for a tail."""
    rest, count = values[size:], counts[:size].sum()
    if len(rest) < 2 or rest[0] < 0:
        return False
    if is_count or values[size - 1] < -9:
        return True
    step = np.median(np.diff(rest))
    is_apart = rest[0] - values[size - 1] >= _FAR * step and len(rest) > _SEVERAL
    is_heap = len(rest) >= _VARIED and count > _FAR * counts[size + (rest[0] == 0)]
    return bool(count >= _SEVERAL and (is_apart or is_heap))
