"""Rule learning: the cases propose conditions, and the best of them become rules."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Ints
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, at_least
from hes.language.tree import Output, Rule, RuleBase
from hes.learners.nefclass.conditions import tests_of
from hes.learners.nefclass.judging import classes_of, costs_of, targets_of

_MOST_CANDIDATES = 500  # Each is tried on every case, so only the commonest of each class are.


@dataclass(frozen=True, eq=False)
class Candidate:
    condition: Condition
    label: int  # The position of its class.
    performance: float
    fires: NDArray[np.uint8]  # A bit for each case.
    prior: Rule | None = None


def best_terms(base: RuleBase, cases: Cases, names: Sequence[str]) -> dict[str, Ints]:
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


def proposed(terms: Mapping[str, Ints], tests: Mapping[str, list[Condition]], classes: Ints) -> list[Condition]:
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


def rated(base: RuleBase, output: Output, cases: Cases, entries: Sequence[Condition | Rule]) -> list[Candidate]:
    """Each condition with the class that it fires on most, and its performance."""
    conditions = [each.condition if isinstance(each, Rule) else each for each in entries]
    program = Program(base, watched=conditions)
    rows, classes = [program.row(each) for each in conditions], classes_of(output, cases)
    weights = (targets_of(output, classes) * costs_of(output, classes)).T / len(cases)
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


def best(candidates: Sequence[Candidate], places: int) -> list[Candidate]:
    return sorted(candidates, key=lambda each: -each.performance)[: max(places, 0)]


def best_per_class(candidates: Sequence[Candidate], places: int, quotas: Sequence[int]) -> list[Candidate]:
    """Each class's quota, and then the best of the rest."""
    rankings = [
        ranking[: max(quota, 0)] for ranking, quota in zip(_rankings(candidates, len(quotas)), quotas, strict=True)
    ]
    chosen = list(_in_turn(rankings))[: max(places, 0)]
    taken = set(chosen)
    return chosen + best([each for each in candidates if each not in taken], places - len(chosen))


def covering(
    candidates: Sequence[Candidate], kept: Sequence[Candidate], classes: int, by_class: bool
) -> list[Candidate]:
    """The best rules, until every case that can fire one does and every class has one."""
    ranked = _in_turn(_rankings(candidates, classes)) if by_class else best(candidates, len(candidates))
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
    ranked = best(candidates, len(candidates))
    return [[each for each in ranked if each.label == label] for label in range(classes)]


def _in_turn(rankings: Sequence[Sequence[Candidate]]) -> Iterator[Candidate]:
    """The first of each ranking, then the second of each, and so on."""
    return (each for turn in zip_longest(*rankings) for each in turn if each)
