"""Which input to find out next, and whether finding out any can prove something."""

import math
from collections.abc import Collection, Mapping
from itertools import pairwise, product

import numpy as np

from hes.engine.answers import Verdict
from hes.engine.cases import Cases
from hes.explanation.doubts import doubt, open_below
from hes.explanation.trace import Situation
from hes.explanation.trial_values import Dials

_BUDGET = 1_200_000  # Nodes times trial answers, for one choice. Past it only the likeliest inputs are tried.
_LEAST_TRIED = 4
_PROOF_BUDGET = 2_000_000  # Nodes times combinations of answers.
_MOST_COMBINATIONS = 4096
_STRETCHES = 64  # Of a number, if the combinations allow so many.


def ranked(situation: Situation, dials: Dials, shares: Mapping[str, float], outputs: Collection[str]) -> list[str]:
    """The inputs in `shares`, the most telling first. Their shares of the doubt choose which to try, and break ties."""
    positions, case = situation.machine.positions, situation.case
    names = sorted(shares, key=lambda name: (-round(shares[name], 9), positions[name]))
    if len(names) < 2:
        return names
    trials = []
    allowance = _BUDGET // situation.machine.size
    for name in names:
        trials.append(dials.of(name, np.nan).samples)
        if (allowance := allowance - len(trials[-1])) <= 0 and len(trials) >= _LEAST_TRIED:
            break
    counts = [len(each) for each in trials]
    owners = np.repeat(np.arange(len(trials)), counts)
    values = np.repeat(case.values, len(owners), axis=1)
    values[np.array([positions[name] for name in names])[owners], np.arange(len(owners))] = np.concatenate(trials)
    runs = situation.variants(values)
    left = np.concatenate([np.sum([doubt(run, output) for output in outputs], axis=0) for run in runs])
    expected = (np.bincount(owners, left) / counts).round(9)
    return [names[at] for at in np.argsort(expected, kind="stable")] + names[len(trials) :]


def prerequisites(situation: Situation, name: str) -> list[str]:
    """The inputs that would show whether this one's `ONLY IF` holds, the most telling first."""
    only_if, rules = situation.base.inputs[name].only_if, situation.machine.rules
    if only_if is None or situation.applies(name) is not None:
        return []
    shares = rules.inputs_among(open_below(situation, situation.rules, {rules.graph.nodes[only_if.condition]: 1.0}))
    return sorted((each for each in shares if situation.applies(each) is not False), key=lambda each: -shares[each])


def in_asking_order(situation: Situation, names: list[str]) -> list[str]:
    """These inputs, each after those that show whether it applies."""
    ordered: dict[str, None] = {}
    waiting, opened = names[::-1], set()
    while waiting:
        if waiting[-1] in opened:
            ordered[waiting.pop()] = None
        else:
            opened.add(waiting[-1])
            waiting += [each for each in reversed(prerequisites(situation, waiting[-1])) if each not in ordered]
    return list(ordered)


def proves_nothing(situation: Situation, dials: Dials, output: str, missing: Collection[str]) -> bool:
    """True only if every way of answering has been tried: yes and no, each value, and each stretch of a number."""
    most = min(_MOST_COMBINATIONS, _PROOF_BUDGET // situation.machine.size)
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
