"""Small statistics that evaluation and refinement share."""

from math import sqrt

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations.


def wilson_interval(right: int, total: int) -> tuple[float, float]:
    """The 95% interval for a share, which stays sensible for few cases. With none it is all of 0 to 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    spread = right * (total - right) / total if total else 0.0
    reach = _Z * sqrt(spread + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if right == 0 else centre - reach, 1.0 if right == total else centre + reach


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of."""
    return float(part / whole) if whole else None
