"""Which single tests would best make a new rule, narrow a rule, or replace one of its parts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from hes.arrays import Floats
from hes.language.conditions import Condition, at_least, leaves
from hes.refinement.translation.draft import Degrees, Edit
from hes.refinement.translation.trial import Trial, new_vote
from hes.refinement.translation.variations import conjuncts
from hes.refinement.translation.votes import NEW_PULL, Fit

_LONGEST = 4  # Parts of a new conjunction.
_SHORTLIST = 40


@dataclass(frozen=True, eq=False)
class _Stem:
    """A conjunction that one more test could complete: as a new rule, or in the place of `rule`."""

    parts: tuple[Condition, ...]
    degrees: Floats
    direction: Floats
    rule: str | None = None
    exchanged: Condition | None = None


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
        self._conditions, self._tests = [*tests, *wholes], len(tests)
        self._invented, self._closed, self._written = invented, closed, degrees.conditions
        self._table = degrees.table(degrees.conditions, self._conditions).astype(np.float32)
        self._squares = self._table**2

    def edits(self, fit: Fit, trial: Trial) -> list[Edit]:
        if not self._tests:
            return []
        stems = list(self._stems(fit, trial))
        directions, degrees = np.array([s.direction for s in stems]), np.array([s.degrees for s in stems])
        slopes = ((directions @ fit.residuals) * degrees).astype(np.float32)
        curvatures = (fit.spread_along(directions)[1] * degrees**2).astype(np.float32)
        by_test, shared, own = slopes @ self._table.T, curvatures @ self._table.T, curvatures @ self._squares.T
        # Each test is judged apart from what its stem does as a whole.
        mean = shared / (curvatures.sum(axis=1, keepdims=True) + NEW_PULL)
        apart = by_test - mean * slopes.sum(axis=1, keepdims=True)
        promise = apart * np.abs(apart) / (np.maximum(own - mean * shared, 0) + NEW_PULL)
        hopefuls, exchanges = [], []
        for row, stem in enumerate(stems):
            is_bare = not (stem.parts or stem.rule)
            best = np.argsort(-promise[row, : None if is_bare else self._tests], kind="stable")[: 6 if is_bare else 2]
            hopefuls += [(-promise[row, test], row, test) for test in best.tolist()]
            if stem.rule and stem.exchanged:
                # The gain of each test in the place of the missing part, at the rule's present weight.
                size = np.abs(trial.directions[stem.rule]).max()
                overlap = self._table @ (curvatures[row] * trial.degrees_of(stem.exchanged)).astype(np.float32)
                gains = (by_test[row] + size * (overlap - own[row] / 2))[: self._tests]
                rivals = np.argsort(-gains, kind="stable")[:2].tolist()
                exchanges += [(row, test) for test in rivals if self._conditions[test] != stem.exchanged][:1]
        chosen = exchanges + [(row, test) for _, row, test in sorted(hopefuls)[:_SHORTLIST]]
        pairs = ((stems[row], self._conditions[test]) for row, test in chosen)
        return [_grown(fit, trial, stem, added) for stem, added in pairs if added not in stem.parts]

    def _stems(self, fit: Fit, trial: Trial) -> Iterator[_Stem]:
        classes, always = np.eye(len(fit.chances)), np.ones(fit.chances.shape[1])
        yield from (
            _Stem((), always, direction) for direction in (classes if len(classes) == 2 else [*classes, *-classes])
        )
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
