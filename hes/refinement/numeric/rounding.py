"""The expert's numbers go back where they do as well, and the rest become numbers that a person would write."""

from collections import defaultdict

import numpy as np

from hes.arrays import Flags, Floats
from hes.cases.numerals import round_number
from hes.refinement.numeric.descent import improved
from hes.refinement.numeric.dials import Dials, Stage
from hes.refinement.numeric.surface import Surface

_CHANGE_PRICE = 8.0  # The loss that a change to a weight, a formula or one number's terms must save.
_DIGIT_PRICE = 0.7  # And that a finer number must save.
_SCALES = (4.0, 2.0, 0.8, 0.4, 0.08, 0.04)  # In a dial's unit. A round step is at most a tenth of the scale.
_IN_A_PINCH = (4e-3, 4e-4, 4e-6, 0.0)  # Where a coarser number would pass its neighbour.


def rounded(surface: Surface) -> Surface:
    dials = surface.problem.dials
    surface, free = _restored(surface, dials.loose)
    for stage in Stage:
        if not (now := free & dials.of_stage(stage)).any():
            continue
        values = surface.values.copy()
        stiffness = _stiffness(surface.outlook(free).curvature, now[free])
        for dial, each in zip(np.flatnonzero(now).tolist(), stiffness.tolist(), strict=True):
            values[dial] = _round_value(dials, values, dial, each)
        free = free & ~now
        values -= dials.tilts @ (values - surface.values)  # A constant makes up for its rounded factors.
        surface = improved(surface.turned(values), free, 1)
    return surface


def _stiffness(matrix: Floats, now: Flags) -> Floats:
    """What turning each of these dials by a unit costs, once the others have made up for it."""
    between = matrix[~now][:, now]
    stiffness: Floats = matrix.diagonal()[now] - (between * np.linalg.solve(matrix[~now][:, ~now], between)).sum(axis=0)
    return stiffness


def _round_value(dials: Dials, values: Floats, dial: int, stiffness: float) -> float:
    each, exact, tried = dials.each[dial], float(values[dial]), values.copy()
    choices = [each.start, *(round_number(exact, scale * each.unit) for scale in (*_SCALES, *_IN_A_PINCH))]
    for rank, choice in enumerate(choices):
        tried[dial] = min(max(choice, each.least), each.most)
        is_cheap = stiffness * ((tried[dial] - exact) / each.unit) ** 2 < _DIGIT_PRICE
        if (is_cheap or rank >= len(_SCALES)) and dials.keep_order(tried):
            break
    return float(tried[dial])


def _restored(surface: Surface, free: Flags) -> tuple[Surface, Flags]:
    """And the dials that are still free. The curvature picks the families, and a new fit has to bear it out."""
    dials = surface.problem.dials
    if not free.any():
        return surface, free
    idle = _idle_families(surface, free)
    while idle:
        held = np.isin(np.arange(len(free)), np.concatenate(idle))
        values = np.where(held, dials.starts, surface.values)
        if dials.keep_order(values):
            tried = improved(surface.turned(values), free & ~held, 3)
            restored = sum(bool((surface.values != values)[each].any()) for each in idle)
            if tried.loss < surface.loss + _CHANGE_PRICE * restored + 1e-9:
                return tried, free & ~held
        idle = idle[: len(idle) // 2]
    return surface, free


def _idle_families(surface: Surface, free: Flags) -> list[list[int]]:
    """Those whose change does not earn its price, the idlest first. Each is judged with the earlier ones put back."""
    dials, positions = surface.problem.dials, np.flatnonzero(free)
    families: dict[object, list[int]] = defaultdict(list)
    for at, dial in enumerate(positions.tolist()):
        families[dials.each[dial].family].append(at)
    doubt = np.linalg.inv(surface.outlook(free).curvature)
    turns = ((surface.values - dials.starts) / dials.units)[free]

    def cost(members: list[int]) -> float:
        return float(turns[members] @ np.linalg.solve(doubt[np.ix_(members, members)], turns[members]))

    idle = []
    for members in sorted(families.values(), key=cost):
        if cost(members) < _CHANGE_PRICE:
            follow = np.linalg.solve(doubt[np.ix_(members, members)], doubt[members]).T
            turns, doubt = turns - follow @ turns[members], doubt - follow @ doubt[members]
            idle.append(positions[members].tolist())
    return idle
