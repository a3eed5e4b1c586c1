"""Rule learning: the cases propose conditions, and the best of them are shortened and become rules."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Floats, Ints
from hes.engine.answers import TOLERANCE
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.evaluation.scoring import ScoredAnswers, Truth, labelled_class_outputs
from hes.language.conditions import (
    And,
    Condition,
    Fact,
    HasTerm,
    IsUnknown,
    Junction,
    Not,
    OneOf,
    Or,
    at_least,
    rewrite,
)
from hes.language.tree import Output, Rule, RuleBase, Variable

_MOST_CANDIDATES = 500  # Each is tried on every case, so only the commonest of each class are.
_MOST_CASES = 4000  # Evenly spread ones stand for a larger table.
_MOST_DROPS = 100  # Each looks at every rule. Pruning does the rest.


class Loss(NamedTuple):
    """Totals over the outputs that have classes. As tuples, the lower is the better."""

    missed: float  # The COST of the cases whose class does not win outright: a tie classifies nothing.
    mistaken: float  # The COST of the wrong answers, where a tie goes to the first class.
    squared_error: float


def measure_loss(program: Program, cases: Cases) -> Loss:
    answers, totals = program.run(cases), np.zeros(3)
    for output in labelled_class_outputs(program.base, cases):
        scored = ScoredAnswers(answers[output.name], cases)
        costs, wrong, scores = scored.truth.costs, ~scored.is_right, scored.answers.eligible_scores()
        tied = (scores >= scores.max(axis=0) - TOLERANCE).sum(axis=0) > 1
        squares = ((scored.truth.one_hot - scored.answers.scores) ** 2).sum(axis=0)
        totals += costs @ (wrong | tied), costs @ wrong, costs @ squares
    return Loss(*totals.round(6).tolist())


def tests_of(variable: Variable) -> list[Condition]:
    """The terms among which a rule chooses one."""
    if variable.kind == "number":
        return [HasTerm(variable.name, term.name) for term in variable.terms]
    if variable.kind == "fact":
        return [Not(Fact(variable.name)), Fact(variable.name)]
    return [OneOf(variable.name, (value,)) for value in variable.values]


def or_unknown(test: Condition, name: str) -> Condition:
    """In NEFCLASS an unknown value belongs fully to every term. The language needs that spelled out."""
    return Or((test, IsUnknown(name)))


def strip_unknown(condition: Condition) -> Condition:
    """The inverse of `or_unknown`."""
    match condition:
        case Or((test, IsUnknown(name))) if _tested_name(test) == name:
            return test
    return condition


def _tested_name(test: Condition) -> str | None:
    leaf = test.operand if isinstance(test, Not) else test
    return None if isinstance(leaf, Junction | Not) else leaf.name


def strip_unknowns(condition: Condition) -> Condition:
    """With every part of it made `strip_unknown`."""
    return rewrite(condition, strip_unknown)


def conjuncts(condition: Condition) -> frozenset[Condition]:
    return frozenset(condition.operands if isinstance(condition, And) else [condition])


def fill_gaps(cases: Cases, classes: Ints, seed: int) -> Cases:
    """Each gap takes the value of a random case of the same class, if one has it. Without any, the same object.

    An unknown value meets every term. So a rule for a rare class fires in full on the common classes' cases that lack
    its inputs, and those outvote it. The filled cases show what the rule is worth where its inputs are known.
    """
    random, gaps = np.random.default_rng(seed), np.isnan(cases.values)
    if not gaps.any():
        return cases
    donors = np.tile(np.arange(len(cases)), (len(gaps), 1))
    for label in np.unique(classes):
        for row in np.flatnonzero(gaps.any(axis=1)):
            lacking, having = (np.flatnonzero((classes == label) & each) for each in (gaps[row], ~gaps[row]))
            if len(having):
                donors[row, lacking] = random.choice(having, len(lacking))
    highs = None if cases.highs is None else np.take_along_axis(cases.highs, donors, axis=1)
    return replace(cases, values=np.take_along_axis(cases.values, donors, axis=1), highs=highs)


@dataclass(frozen=True, eq=False)
class Candidate:
    condition: Condition
    label: int  # The position of its class.
    performance: float
    fires: NDArray[np.uint8]  # A bit for each case.
    prior: Rule | None = None


def find_best_terms(base: RuleBase, cases: Cases, names: Sequence[str]) -> dict[str, Ints]:
    """For each variable, the position of the term that fits each case best, or -1 where none is known to fit."""
    tests = {name: tests_of(base.variables[name]) for name in names}
    program = Program(base, watched=[test for each in tests.values() for test in each])
    rows = {name: [program.row(test) for test in each] for name, each in tests.items()}
    found = {name: np.empty(len(cases), dtype=np.intp) for name in names}
    for which, block in program.blocks(cases):
        degrees = program.trace(block).table[:, 0]
        for name, each in rows.items():
            found[name][which] = np.where(degrees[each].any(axis=0), degrees[each].argmax(axis=0), -1)
    return found


def propose_conditions(
    terms: Mapping[str, Ints], tests: Mapping[str, list[Condition]], classes: Ints
) -> list[Condition]:
    """The different conditions that describe the cases, in the order found."""
    rows = list(zip(*(each.tolist() for each in terms.values()), strict=True))
    by_class = [Counter(rows[at] for at in np.flatnonzero(classes == label)) for label in np.unique(classes)]
    share = max(_MOST_CANDIDATES // len(by_class), 20)
    commonest = {row for counts in by_class for row, _ in counts.most_common(share)}
    chosen = (
        tuple(tests[name][term] for name, term in zip(terms, row, strict=True) if term >= 0)
        for row in dict.fromkeys(rows)
        if row in commonest
    )
    return [at_least(len(each), each) for each in chosen if each]


def rate_conditions(
    base: RuleBase, output: Output, cases: Cases, entries: Sequence[Condition | Rule]
) -> list[Candidate]:
    """Each condition with the class that it fires on most, and its performance."""
    conditions = [each.condition if isinstance(each, Rule) else each for each in entries]
    program = Program(base, watched=conditions)
    rows, truth = [program.row(each) for each in conditions], Truth(output, cases)
    weights = (truth.one_hot * truth.costs).T / len(cases)
    sums, fires = np.zeros((len(rows), len(output.values))), []
    for which, block in program.blocks(cases):
        degrees = program.trace(block).table[rows, 0]
        sums += degrees @ weights[which]
        fires.append(np.packbits(degrees > 0, axis=1))
    sums = sums.round(12)
    own = sums.max(axis=1)
    performances = own - (sums.sum(axis=1) - own)
    return [
        Candidate(condition, int(label), float(performance), bits, entry if isinstance(entry, Rule) else None)
        for entry, condition, label, performance, bits in zip(
            entries, conditions, sums.argmax(axis=1), performances.round(12), np.hstack(fires), strict=True
        )
    ]


def select_best(candidates: Sequence[Candidate], places: int) -> list[Candidate]:
    return sorted(candidates, key=lambda each: -each.performance)[: max(places, 0)]


def select_per_class(candidates: Sequence[Candidate], places: int, quotas: Sequence[int]) -> list[Candidate]:
    """Each class's quota, and then the best of the rest."""
    rankings = [
        ranking[: max(quota, 0)] for ranking, quota in zip(_rankings(candidates, len(quotas)), quotas, strict=True)
    ]
    chosen = list(_in_turn(rankings))[: max(places, 0)]
    taken = set(chosen)
    return chosen + select_best([each for each in candidates if each not in taken], places - len(chosen))


def select_covering(
    candidates: Sequence[Candidate], kept: Sequence[Candidate], classes: int, by_class: bool
) -> list[Candidate]:
    """The best rules, until every case that can fire one does and every class has one."""
    ranked = _in_turn(_rankings(candidates, classes)) if by_class else select_best(candidates, len(candidates))
    chosen: list[Candidate] = []
    unfired = np.bitwise_or.reduce([each.fires for each in candidates])
    for each in kept:
        unfired &= ~each.fires
    for candidate in ranked:
        if (unfired & candidate.fires).any() or all(each.label != candidate.label for each in (*kept, *chosen)):
            chosen.append(candidate)
            unfired &= ~candidate.fires
    return chosen


def _rankings(candidates: Sequence[Candidate], classes: int) -> list[list[Candidate]]:
    ranked = select_best(candidates, len(candidates))
    return [[each for each in ranked if each.label == label] for label in range(classes)]


def _in_turn(rankings: Sequence[Sequence[Candidate]]) -> Iterator[Candidate]:
    """The first of each ranking, then the second of each, and so on."""
    return (each for turn in zip_longest(*rankings) for each in turn if each)


def shorten_rules(
    base: RuleBase, output: Output, cases: Cases, chosen: Sequence[Candidate], kept: Sequence[Candidate]
) -> list[Candidate]:
    """Drop the condition whose loss classifies most further cases, until none does. Prior rules stay whole."""
    cases = cases.take(slice(None, None, math.ceil(len(cases) / _MOST_CASES)))
    truth = Truth(output, cases)
    targets, costs = truth.one_hot, truth.costs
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
