"""Whether finding out what is missing can prove anything. Bounds alone leave that open too often."""

import math
from collections.abc import Collection
from itertools import pairwise, product

import numpy as np

from hes.engine.answers import Verdict
from hes.engine.cases import Cases
from hes.explanation.working.dials import Dials
from hes.explanation.working.situation import Situation

_BUDGET = 2_000_000  # Nodes times combinations of answers.
_MOST_COMBINATIONS = 4096
_STRETCHES = 64  # Of a number, if the combinations allow so many.


def proves_nothing(situation: Situation, dials: Dials, output: str, missing: Collection[str]) -> bool:
    """True only if every way of answering has been tried: yes and no, each value, and each stretch of a number."""
    most = min(_MOST_COMBINATIONS, _BUDGET // situation.machine.size)
    if not missing or 2 ** len(missing) > most:
        return False
    stretches = min(_STRETCHES, int(most ** (1 / len(missing))))
    answers = [_answers(situation, dials, name, stretches) for name in missing]
    if math.prod(map(len, answers)) > most:
        return False
    case, ends = situation.case, np.array(list(product(*answers))).T  # Shaped (end, input, combination).
    tables = [np.repeat(each, ends.shape[2], axis=1) for each in (case.values, case.upper_ends)]
    for table, end in zip(tables, ends, strict=True):
        table[[situation.machine.positions[name] for name in missing]] = end
    verdicts = situation.machine.rules.program.run(Cases(case.inputs, tables[0], tables[1]))[output].verdict
    return bool((verdicts == Verdict.UNDECIDED.value).all())


def _answers(situation: Situation, dials: Dials, name: str, stretches: int) -> list[tuple[float, float]]:
    """Intervals that hold every answer between them. A number is cut at the points where its tests turn."""
    variable, row = situation.base.inputs[name], situation.machine.positions[name]
    if variable.kind != "number":
        return [(code, code) for code in range(len(variable.values) + variable.allows_others or 2)]
    low, high = situation.case.values[row, 0], situation.case.upper_ends[row, 0]
    low, high = (variable.range or (-math.inf, math.inf)) if math.isnan(low) else (low, high)
    cuts = [each for each in dials.of(name, math.nan).settings.tolist() if low < each < high][: stretches // 2]
    between = [(math.nextafter(a, math.inf), math.nextafter(b, -math.inf)) for a, b in pairwise([low, *cuts, high])]
    return [*between, *((each, each) for each in (low, *cuts, high) if math.isfinite(each))]
