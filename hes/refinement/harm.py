"""Each output is refined on its own, so a gain for one can be a loss for another that tests it."""

from typing import NamedTuple

import numpy as np

from hes.engine.cases import Cases
from hes.evaluation.effects import Result, results_of
from hes.language.meaning import resting_on
from hes.language.tree import RuleBase

_TOLERATED = 0.01  # The share of its cases that an output may lose in this way.


class Harm(NamedTuple):
    cause: str
    to: str


def harm_downstream(old: RuleBase, new: RuleBase, refined: list[str], cases: Cases) -> Harm | None:
    """The last of the `refined` outputs that has changed, and that an output tests which is now worse."""
    users = {cause: resting_on(old, [cause]) - {cause} for cause in reversed(refined)}
    suspects = [Harm(cause, name) for cause in users for name in old.outputs if name in users[cause]]
    if not suspects:
        return None
    before, after = _by_name(old, cases), _by_name(new, cases)

    def is_real(harm: Harm) -> bool:
        net_fixes = np.nansum(np.sign(after[harm.to].gains_since(before[harm.to])))
        has_changed = after[harm.cause].answers_otherwise(before[harm.cause]).any()
        return bool(has_changed and net_fixes < -_TOLERATED * after[harm.to].labelled)

    return next(filter(is_real, suspects), None)


def _by_name(base: RuleBase, cases: Cases) -> dict[str, Result]:
    return {each.answers.output.name: each for each in results_of(base, cases).values()}
