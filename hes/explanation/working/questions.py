"""Which input to find out next: the one whose answer leaves the least doubt, on average over its answers."""

from collections.abc import Collection, Mapping

import numpy as np

from hes.explanation.working.dials import Dials
from hes.explanation.working.distance import doubt
from hes.explanation.working.doubts import open_below
from hes.explanation.working.situation import Situation

_BUDGET = 1_200_000  # Nodes times trial answers, for one choice. Past it only the likeliest inputs are tried.
_LEAST_TRIED = 4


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
