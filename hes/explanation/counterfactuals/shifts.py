"""The smallest changes to a case that move its estimate, or that give it one."""

from collections.abc import Sequence

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, Verdict
from hes.explanation.counterfactuals.levers import Levers
from hes.explanation.counterfactuals.search import ABSURDITY_COST, Found, Search
from hes.explanation.structure import Counterfactual, Finding
from hes.explanation.wording import estimate_text
from hes.explanation.working.situation import Run, Situation

_RISES, _FALLS = 0, 1
_SHARES = (0.1, 0.01)  # Of the output's range: the move to look for, and the one to settle for.
_MOST_CHANGES, _MOST_EACH_WAY = 3, 2


class Shifts(Search):
    """The search for another class, where the classes are a higher and a lower estimate."""

    def __init__(self, levers: Levers, situation: Situation, findings: dict[str, Finding], share: float) -> None:
        super().__init__(levers, situation, findings)
        estimates = situation.run.estimates(levers.output)
        self._declared, self._start = estimates.output, float(estimates.value[0] if estimates.proved[0] else np.nan)
        extent = self._declared.extent
        self._least = share * (extent[1] - extent[0] if extent else abs(self._start) or 1.0)
        self._tried: dict[bytes, float] = {}  # The estimate of each variant that has been run.

    def _concluded(self, run: Run) -> Ints:
        """Without an estimate to start from, any counts as a rise."""
        estimates = run.estimates(self._output)
        self._tried.update(zip((each.tobytes() for each in run.cases.values.T), estimates.value.tolist(), strict=True))
        move = estimates.value - self._start
        stands = (estimates.verdict == Verdict.CONCLUDED.value) & (self._absurdities(run) == 0)
        return np.where(stands & ~(np.abs(move) < self._least), np.where(move < 0, _FALLS, _RISES), NO_CLASS)

    def _progress(self, run: Run, targets: Sequence[int]) -> Floats:
        if np.isnan(self._start):
            pulls = map(self._levers.pull, range(len(self._declared.terms)))
            return np.asarray(np.max([pull @ run.rules.table[rows, 0] for rows, pull in pulls], axis=0))
        move = (run.estimates(self._output).value - self._start) / self._least
        return np.nan_to_num(move if _RISES in targets else -move, nan=-1e9) - ABSURDITY_COST * self._absurdities(run)

    def _outcome(self, found: Found) -> tuple[str | float, str]:
        value = self._tried[found.values.tobytes()]
        verb = "be" if np.isnan(self._start) else "rise to" if found.answer == _RISES else "fall to"
        return value, f"the estimate would {verb} {estimate_text(self._declared, value)}"


def shifts(levers: Levers, situation: Situation, findings: dict[str, Finding]) -> list[Counterfactual]:
    """Those that raise the estimate, and then those that lower it."""
    searches = [Shifts(levers, situation, findings, share) for share in _SHARES]
    if not situation.run.answers[levers.output].proved[0]:
        return searches[0].toward([_RISES])
    found = []
    for way in (_RISES, _FALLS):
        found += next((ways for each in searches if (ways := each.toward([way], _MOST_CHANGES))), [])[:_MOST_EACH_WAY]
    return found
