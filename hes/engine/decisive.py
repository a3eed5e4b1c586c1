"""Which classes decisive rules rule out, from the highest priority down."""

from collections.abc import Sequence

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, Standing
from hes.engine.graph import Link
from hes.language.tree import Output


def fires(degrees: Floats) -> Flags:
    """Where a degree is high enough for a decisive rule to apply, or an `ONLY IF` to hold."""
    return degrees >= 0.5 - TOLERANCE


class DecisiveRules:
    def __init__(self, output: Output, links: Sequence[Link]) -> None:
        named = np.array([[value == link.conclusion.value for value in output.values] for link in links])
        self.excludes: Flags = named == np.array([[link.conclusion.against] for link in links])
        priorities = np.array([link.rule.priority for link in links if link.rule])
        self.levels: list[Ints] = [np.flatnonzero(priorities == level) for level in sorted(set(priorities))[::-1]]

    def standing(self, degrees: Floats) -> Standing:
        """`degrees` is shaped (rule, bound, case)."""
        surely, maybe = fires(degrees[:, 0]), fires(degrees[:, -1])
        safe, possible = self._bounds(surely, maybe)
        left = possible if (surely == maybe).all() else self._bounds(surely, surely)[1]
        return Standing(~left, safe, possible)

    def _bounds(self, surely: Flags, maybe: Flags) -> tuple[Flags, Flags]:
        """The classes that are left however the open rules turn out, and those that may be left."""
        safe = np.ones((self.excludes.shape[1], surely.shape[1]), dtype=bool)
        possible = safe.copy()
        higher_surely = higher_maybe = np.zeros(surely.shape[1], dtype=bool)
        for level in self.levels:
            excludes = self.excludes[level]
            out, maybe_out = excludes.T @ surely[level], excludes.T @ maybe[level]
            # Below a level that fired, a rule is harmless if its firing would leave no class: its level is skipped.
            harmless = higher_surely & ~(~excludes @ (possible & ~out))
            never_skipped = (safe & ~maybe_out).any(axis=0) | ~higher_maybe
            safe = safe & ~(excludes.T @ (maybe[level] & ~harmless))
            possible = possible & ~(out & never_skipped)
            higher_surely = higher_surely | surely[level].any(axis=0)
            higher_maybe = higher_maybe | maybe[level].any(axis=0)
        return safe, possible
