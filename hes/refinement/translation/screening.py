"""Which single tests would best make a new rule, narrow a rule, or replace one of its parts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats
from hes.language.conditions import Condition, at_least, leaves
from hes.refinement.translation.degrees import Degrees
from hes.refinement.translation.draft import Edit
from hes.refinement.translation.trial import Trial, new_vote
from hes.refinement.translation.variations import conjuncts
from hes.refinement.translation.votes import NEW_PULL, Fit

_LONGEST = 4  # Parts of a new conjunction.
_SHORTLIST = 40
_FOR_A_STEM, _FOR_A_BARE_STEM = 2, 6  # The most tests that one stem puts up for the shortlist.


@dataclass(frozen=True, eq=False)
class _Stem:
    """A conjunction that one more test could complete: as a new rule, or in the place of `rule`."""

    parts: tuple[Condition, ...]
    degrees: Floats
    direction: Floats
    rule: str | None = None
    exchanged: Condition | None = None  # The part of the rule that the test is to replace.


class _Sums(NamedTuple):
    """The loss along a stem's direction: by case, shaped (stem, case), and summed over tests, shaped (stem, test)."""

    slopes: NDArray[np.float32]
    curvatures: NDArray[np.float32]
    test_slopes: NDArray[np.float32]
    test_curvatures: NDArray[np.float32]
    overlaps: NDArray[np.float32]  # The curvature that a test shares with its stem.

    def promise(self) -> NDArray[np.float32]:
        """The score test of each test, apart from what its stem does as a whole. Below 0 if it works against it."""
        mean = self.overlaps / (self.curvatures.sum(axis=1, keepdims=True) + NEW_PULL)
        apart = self.test_slopes - mean * self.slopes.sum(axis=1, keepdims=True)
        curvature = np.maximum(self.test_curvatures - mean * self.overlaps, 0) + NEW_PULL
        return np.asarray(apart * np.abs(apart) / curvature)


class Screen:
    """Tries every test on every stem at once, by matrix products in single precision.

    `tests` may be parts of a rule, and `wholes` only a whole one. `closed` rules must stay as they are.
    """

    def __init__(
        self,
        degrees: Degrees,
        tests: list[Condition],
        wholes: list[Condition],
        invented: frozenset[Condition],
        closed: Collection[str],
    ) -> None:
        self._conditions, self._test_count = [*tests, *wholes], len(tests)
        self._invented, self._closed, self._written = invented, closed, degrees.conditions
        self._table = degrees.table(degrees.conditions, self._conditions).astype(np.float32)
        self._squares = self._table**2

    def edits(self, fit: Fit, trial: Trial) -> list[Edit]:
        if not self._test_count:
            return []
        stems = list(self._stems(fit, trial))
        sums = self._sums(fit, stems)
        chosen = [*self._exchanges(trial, stems, sums), *self._shortlist(stems, sums)]
        pairs = ((stems[row], self._conditions[test]) for row, test in chosen)
        return [_grown(fit, trial, stem, added) for stem, added in pairs if added not in stem.parts]

    def _sums(self, fit: Fit, stems: list[_Stem]) -> _Sums:
        directions, degrees = np.array([stem.direction for stem in stems]), np.array([stem.degrees for stem in stems])
        slopes = ((directions @ fit.residuals) * degrees).astype(np.float32)
        curvatures = (fit.spread_along(directions)[1] * degrees**2).astype(np.float32)
        tests, squares = self._table.T, self._squares.T
        return _Sums(slopes, curvatures, slopes @ tests, curvatures @ squares, curvatures @ tests)

    def _shortlist(self, stems: list[_Stem], sums: _Sums) -> list[tuple[int, int]]:
        """The stems and tests that promise most together. Only a bare stem may take a whole condition."""
        hopefuls = []
        for row, (stem, promise) in enumerate(zip(stems, sums.promise(), strict=True)):
            if stem.parts or stem.rule:
                best = np.argsort(-promise[: self._test_count], kind="stable")[:_FOR_A_STEM]
            else:
                best = np.argsort(-promise, kind="stable")[:_FOR_A_BARE_STEM]
            hopefuls += [(-promise[test], row, test) for test in best.tolist()]
        return [(row, test) for _, row, test in sorted(hopefuls)[:_SHORTLIST]]

    def _exchanges(self, trial: Trial, stems: list[_Stem], sums: _Sums) -> Iterator[tuple[int, int]]:
        """For each stem that lacks a part of its rule, the best other test for that place, at the rule's weight."""
        for row, stem in enumerate(stems):
            if stem.rule and stem.exchanged:
                weight = np.abs(trial.directions[stem.rule]).max()
                overlap = self._table @ (sums.curvatures[row] * trial.degrees_of(stem.exchanged)).astype(np.float32)
                gains = sums.test_slopes[row] + weight * (overlap - sums.test_curvatures[row] / 2)
                best_two = np.argsort(-gains[: self._test_count], kind="stable")[:2].tolist()
                yield from [(row, test) for test in best_two if self._conditions[test] != stem.exchanged][:1]

    def _stems(self, fit: Fit, trial: Trial) -> Iterator[_Stem]:
        """Bare ones for each class, and for each open rule: itself, a new rule like it, and itself less a part."""
        classes, always = np.eye(len(fit.chances)), np.ones(fit.chances.shape[1])
        # With two classes, a vote against one is a vote for the other.
        for direction in classes if len(classes) == 2 else [*classes, *-classes]:
            yield _Stem((), always, direction)
        for name, direction in trial.directions.items():
            if name in self._closed or not direction.any():
                continue
            parts, degrees = conjuncts(trial.conditions[name], self._invented), trial.degrees_of(trial.conditions[name])
            unit, is_new = direction / np.abs(direction).max(), name not in self._written
            if len(parts) < _LONGEST or not is_new:
                yield _Stem(parts, degrees, unit, name)
            if len(parts) < _LONGEST:
                yield from (_Stem(parts, degrees, unit), _Stem(parts, degrees, -unit))
            for position, part in enumerate(parts):
                if is_new and len(leaves(part)) == 1:
                    rest = parts[:position] + parts[position + 1 :]
                    yield _Stem(rest, trial.degrees_of(at_least(len(rest), rest)) if rest else always, unit, name, part)


def _grown(fit: Fit, trial: Trial, stem: _Stem, added: Condition) -> Edit:
    condition = at_least(len(stem.parts) + 1, (*stem.parts, added))
    if stem.rule:
        return trial.edit({stem.rule: condition})
    return new_vote(fit, None, int(np.abs(stem.direction).argmax()), trial.degrees_of(condition), condition)
