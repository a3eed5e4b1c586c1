"""Made-up cases at which a tuned base is compared with the expert's."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from hes.arrays import Floats
from hes.engine.cases import Cases, joined_inputs
from hes.engine.program import Program
from hes.language.meaning import needed_by
from hes.language.tree import Input, RuleBase
from hes.network.train import LARGEST
from hes.refinement.numeric.leeway import places, thresholds

_MOST_PROBES = 3000
_FEW_INPUTS = 3


def made_up(program: Program, cases: Cases, others: Sequence[RuleBase] = ()) -> Cases:
    """Cases at every point of the terms and between each two, in all combinations or a sample of them."""
    base = program.base
    used = _used(base)
    levels = [
        _levels(program, each, cases, others)[: None if name in used else 1] for name, each in base.inputs.items()
    ]
    if math.prod(map(len, levels)) <= _MOST_PROBES:
        return Cases(cases.inputs, np.array(list(product(*levels))).T)
    rng = np.random.default_rng(0)
    return Cases(cases.inputs, np.array([rng.choice(each, _MOST_PROBES) for each in levels]))


def likely(base: RuleBase, probed: Cases, cases: Cases) -> Cases:
    """Where an estimate must stay in range. Of many inputs, most combinations never occur, so only real cases count."""
    return joined_inputs([probed, cases]) if len(_used(base)) <= _FEW_INPUTS else joined_inputs([cases])


def _used(base: RuleBase) -> set[str]:
    numbers = [name for name, output in base.outputs.items() if output.kind == "number"]
    return needed_by(base, numbers) & base.inputs.keys()


def _levels(program: Program, variable: Input, cases: Cases, others: Sequence[RuleBase]) -> Floats:
    if variable.kind != "number":
        return np.arange(len(variable.values) + variable.allows_others or 2, dtype=float)
    marks = marks_on(program, variable.name, others)
    seen = cases.column(variable.name)
    seen = seen[np.abs(seen) < LARGEST]
    if len(seen) and len(marks) < 3:  # It has next to no terms, so it serves a formula.
        marks = np.union1d(marks, np.quantile(seen, np.linspace(0, 1, 7)))
    elif len(seen):
        marks = np.union1d(marks, [min(seen.min(), marks[0]), max(seen.max(), marks[-1])])
    marks = marks if len(marks) else np.zeros(1)
    return np.unique(np.append(marks, (marks[1:] + marks[:-1]) / 2).clip(*variable.possible))


def marks_on(program: Program, name: str, others: Sequence[RuleBase] = ()) -> Floats:
    """The places on a number's scale at which some term, comparison or range begins or ends."""
    terms = [term for base in (program.base, *others) for term in base.variables[name].terms]
    return np.unique([*places(terms), *thresholds(program, name), *(program.base.variables[name].extent or ())])
