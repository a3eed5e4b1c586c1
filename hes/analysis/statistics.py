"""Small statistics that evaluation and refinement share."""

from math import sqrt

import numpy as np

from hes.arrays import Flags, Ints

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many standard deviations.


def wilson_interval(right: float, total: float) -> tuple[float, float]:
    """The 95% interval for a share, which stays sensible for few cases. With none it is all of 0 to 1."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    spread = right * (total - right) / total if total else 0.0
    reach = _Z * sqrt(spread + _Z**2 / 4) / (total + _Z**2)
    return 0.0 if right == 0 else centre - reach, 1.0 if right == total else centre + reach


def accuracy_interval(is_right: Flags, groups: Ints | None) -> tuple[float, float]:
    """The 95% interval for the share right. Cases of one group tend to fare alike, so they count as fewer."""
    if groups is None:
        return wilson_interval(int(is_right.sum()), len(is_right))
    positions, accuracy = np.unique(groups, return_inverse=True)[1], float(is_right.mean())
    sizes, surpluses = np.bincount(positions), np.bincount(positions, is_right - accuracy)
    if 0 < accuracy < 1:
        cases_for_one = max(float(surpluses @ surpluses) / (len(is_right) * accuracy * (1 - accuracy)), 1)
    else:  # Nothing shows how alike they fare, so a group counts as one case.
        cases_for_one = float(sizes @ sizes) / len(is_right)
    effective = len(is_right) / cases_for_one
    return wilson_interval(accuracy * effective, effective)


def share(part: float, whole: float) -> float | None:
    """None where there is nothing to take a share of."""
    return float(part / whole) if whole else None
