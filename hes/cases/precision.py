"""Binary numbers as the decimals that their owners see: a float32 of 38.1 must not be 38.099998 to a threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats

_BLOCK = 2**15  # Numbers that stay in the processor's cache.
_POWERS = 10.0 ** np.arange(20)
_TYPED_DIGITS = 10  # A double with no more digits than this was meant as it is.


def as_decimals(numbers: NDArray[Any]) -> Floats:
    """Doubles, which may be the same array. A float32 or float16 becomes the shortest decimal that gives it.

    So does a double that was plainly a float32, since taking a row or a dict from a frame widens it.
    """
    with np.errstate(all="ignore"):
        if numbers.dtype in (np.float16, np.float32):
            return _shortest(numbers)
        wide = numbers.astype(np.float64, copy=False)
        blocks = (wide[start : start + _BLOCK] for start in range(0, len(wide), _BLOCK))
        if numbers.dtype.kind != "f" or not any(_fits_float32(block).any() for block in blocks):
            return wide
        at = np.flatnonzero(_fits_float32(wide))
        at = at[to_digits(wide[at], _TYPED_DIGITS) != wide[at]]
        restored = wide.copy()
        restored[at] = _shortest(wide[at].astype(np.float32))
        return restored


def may_be_widened(number: float) -> bool:
    """False for nearly every number that `as_decimals` leaves alone. Veltkamp's split keeps the first 24 bits."""
    return (split := number * 536870913.0) - (split - number) == number and number % 0.125 != 0


def to_digits(numbers: Floats, digits: int) -> Floats:
    """Rounded to so many significant digits, where a power of ten is exact enough for that."""
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(np.abs(numbers)))
        scale = 10.0 ** np.abs(places)
        rounded = np.where(places < 0, np.rint(numbers / scale) * scale, np.rint(numbers * scale) / scale)
        return np.where(np.abs(places) <= 22, rounded, numbers)


def _fits_float32(wide: Floats) -> NDArray[np.bool_]:
    fits: NDArray[np.bool_] = (wide.astype(np.float32) == wide) & (np.rint(wide) != wide)
    return fits


def _shortest(narrow: NDArray[Any]) -> Floats:
    """Whole numbers stay as they are, and so do those too small for a power of ten to be exact."""
    decimals: Floats = narrow.astype(np.float64)
    fewest = np.finfo(narrow.dtype).precision
    for start in range(0, len(narrow), _BLOCK):
        block, wide = narrow[start : start + _BLOCK], decimals[start : start + _BLOCK]
        places = fewest - 1 - np.floor(np.log10(np.abs(wide)))
        scale, left = _POWERS.take(places.astype(np.intp), mode="clip"), (np.rint(wide) != wide) & (places < 20)
        for _ in range(4):
            if not left.any():
                break
            rounded = np.rint(wide * scale) / scale
            fits = left & (rounded.astype(narrow.dtype) == block)
            wide[:] = np.where(fits, rounded, wide)
            left, scale = left ^ fits, scale * 10
    return decimals
