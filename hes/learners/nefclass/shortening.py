"""A rule that tests every input fires on few cases. Leaving conditions out lets a few rules classify most."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hes.arrays import Floats
from hes.engine.answers import TOLERANCE
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import And, Condition, at_least
from hes.language.tree import Output, RuleBase
from hes.learners.nefclass.candidates import Candidate
from hes.learners.nefclass.conditions import conjuncts
from hes.learners.nefclass.judging import classes_of, costs_of, targets_of

_MOST_CASES = 4000  # Evenly spread ones stand for a larger table.
_MOST_DROPS = 100  # Each looks at every rule. Pruning does the rest.


def shortened(
    base: RuleBase, output: Output, cases: Cases, chosen: Sequence[Candidate], kept: Sequence[Candidate]
) -> list[Candidate]:
    """Drop the condition whose loss classifies most further cases, until none does. Prior rules stay whole."""
    cases = cases.take(slice(None, None, math.ceil(len(cases) / _MOST_CASES)))
    classes = classes_of(output, cases)
    targets, costs = targets_of(output, classes), costs_of(output, classes)
    rules = [*chosen, *kept]
    forms = [_forms(each) for each in rules]
    degrees = _degrees(base, cases, forms)
    for _ in range(_MOST_DROPS):
        scores = np.zeros(targets.shape)
        for rule, each in zip(rules, degrees, strict=True):
            np.maximum(scores[rule.label], each[0], out=scores[rule.label])
        own, rival = (np.where(which, scores, 0).max(axis=0) for which in (targets, ~targets))
        gains = []
        for rule, each in zip(rules, degrees, strict=True):  # A shorter rule only ever fires more strongly.
            wins = np.where(targets[rule.label], np.maximum(each, own) - rival, own - np.maximum(each, rival))
            classified = (wins > TOLERANCE) @ costs
            gains.append(classified - classified[0])
        at = max(range(len(rules)), key=lambda at: gains[at].max())
        if gains[at].max() <= TOLERANCE:
            break
        rules[at] = replace(rules[at], condition=forms[at][gains[at].argmax()])
        forms[at] = _forms(rules[at])
        (degrees[at],) = _degrees(base, cases, [forms[at]])
    return _without_redundant(rules[: len(chosen)], kept)


def _forms(rule: Candidate) -> list[Condition]:
    """The rule's condition, and then that with each of its parts left out."""
    if rule.prior or not isinstance(rule.condition, And):
        return [rule.condition]
    parts = rule.condition.operands
    return [rule.condition, *(at_least(len(parts) - 1, parts[:at] + parts[at + 1 :]) for at in range(len(parts)))]


def _degrees(base: RuleBase, cases: Cases, forms: Sequence[Sequence[Condition]]) -> list[Floats]:
    every = [condition for each in forms for condition in each]
    lower_bounds = Program(base, watched=every).bounds(cases, every)[:, 0]
    return np.split(lower_bounds, np.cumsum([len(each) for each in forms[:-1]], dtype=np.intp))


def _without_redundant(rules: Sequence[Candidate], kept: Sequence[Candidate]) -> list[Candidate]:
    """Less the new rules that have all the conditions of another rule for their class."""

    def covers(other: Candidate, rule: Candidate) -> bool:
        return other.label == rule.label and conjuncts(other.condition) < conjuncts(rule.condition)

    return [rule for rule in rules if rule.prior or not any(covers(other, rule) for other in (*rules, *kept))]
