"""What a draft must earn, in log-likelihood. The expert's rules are free: the burden of proof is on the change."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from hes.language.conditions import Condition, HasTerm, Junction, Leaf, leaves, walk
from hes.language.tree import RuleBase
from hes.refinement.translation.degrees import Degrees, concepts_in
from hes.refinement.translation.draft import Draft, Vote

CONDITION = 0.4
RULE = 0.1
VOTE = 0.2
TERM = 0.1
EDIT = 1.5  # For changing what one of the expert's rules says.
REMOVAL = 1.5
NEGATION = 0.05
GROWTH = 1.5  # Past this many times the expert's conditions,
SURCHARGE = 5.0  # each costs this much more.
CASES_PER_PRICE = 3000.0  # Prices rise with the cases, or a large table would pay for any number of rules.
FORBIDDEN = 1e6  # For each rule or concept past a limit.
LAST_RESORT = 1e4  # For removing a rule that no case touches, which only a limit can pay for.


class Limits(NamedTuple):
    rules: float = math.inf
    concepts: float = math.inf
    least_concepts: int = 0  # Each that is lacking will be made later, and needs a rule.

    def excess(self, rules: int, concepts: int) -> float:
        return max(rules + max(self.least_concepts - concepts, 0) - self.rules, 0) + max(concepts - self.concepts, 0)


class Live(NamedTuple):
    rules: set[str]
    concepts: set[str]


class _Bill(NamedTuple):
    """What one rule adds to a draft's price. New terms and invented concepts are paid once, however many use them."""

    condition: Condition  # Held, so that its identity stays its own.
    price: float
    size: int
    terms: frozenset[tuple[str, str]]
    invented: tuple[Condition, ...]
    concepts: list[str]


class Prices:
    def __init__(
        self,
        base: RuleBase,
        degrees: Degrees,
        written: Mapping[Vote, float],
        kept: Collection[str],
        fixed: Collection[str],
        invented: Collection[Condition],
        limits: Limits,
    ) -> None:
        self.base, self.written, self.kept, self.invented, self.limits = base, written, kept, invented, limits
        self.fixed = frozenset(fixed)  # These must always lead to a vote. `kept` ones may go only to meet a limit.
        self.feeders, self.original = degrees.feeders, degrees.conditions
        self._declared = {(name, term.name) for name, each in base.variables.items() for term in each.terms}
        self._bills: dict[tuple[str, int], _Bill] = {}
        self._other_rules = len(base.rules) - len(self.original)
        size = sum(len(leaves(condition)) for condition in self.original.values())
        self._allowance = math.floor(size + (GROWTH - 1) * base.condition_count) if size else math.inf

    def live(self, conditions: Mapping[str, Condition], votes: Collection[Vote]) -> Live | None:
        """The rules and open concepts that still lead to a vote. None if such a concept has lost its last rule."""
        rules, concepts = {vote.rule for vote in votes if vote.rule}, set()
        waiting = list(rules) if self.feeders else []
        while waiting:
            name = waiting.pop()
            for concept in self._bill(name, conditions[name]).concepts:
                if concept not in concepts:
                    concepts.add(concept)
                    if not (found := [rule for rule, _ in self.feeders[concept] if rule in conditions]):
                        return None
                    rules.update(found)
                    waiting += found
        return Live(rules, concepts)

    def of(self, draft: Draft) -> float:
        live = self.live(draft.conditions, draft.weights)
        if live is None or not self.fixed <= live.rules:
            return math.inf
        rules, concepts = live
        bills = [self._bill(name, condition) for name, condition in draft.conditions.items() if name in rules]
        price = sum(bill.price for bill in bills) + TERM * len(frozenset().union(*(bill.terms for bill in bills)))
        size = sum(bill.size for bill in bills)
        if self.invented:
            for concept in {id(each): each for bill in bills for each in bill.invented}.values():
                price += CONDITION * len(leaves(concept))
        for name in self.original.keys() - rules:
            price += LAST_RESORT if name in self.kept else REMOVAL
        for vote, weight in draft.weights.items():
            if vote in self.written:
                price += EDIT * (weight < 0 and vote.rule is not None)
            elif vote.rule:
                price += EDIT if vote.rule in self.original else VOTE
        concept_count = len(concepts) + len(self.base.concepts) - len(self.feeders)
        excess = self.limits.excess(len(rules) + self._other_rules, concept_count)
        return price + SURCHARGE * max(size - self._allowance, 0) + FORBIDDEN * excess

    def _bill(self, name: str, condition: Condition) -> _Bill:
        key = name if name in self.original else "", id(condition)
        if key not in self._bills:
            tests, original = leaves(condition), self.original.get(name)
            invented = tuple(part for part in walk(condition) if isinstance(part, Junction) and part in self.invented)
            if original is None:
                price = RULE + CONDITION * self._length(condition)
            else:
                added = len(set(tests) - set(leaves(original)))
                price = 0.0 if condition == original else EDIT + CONDITION * added
            terms = {(test.name, test.term) for test in tests if isinstance(test, HasTerm)} - self._declared
            concepts = concepts_in(condition, self.feeders)
            self._bills[key] = _Bill(condition, price, len(tests), frozenset(terms), invented, concepts)
        return self._bills[key]

    def _length(self, condition: Condition) -> float:
        if isinstance(condition, Leaf) or (isinstance(condition, Junction) and condition in self.invented):
            return 1.0
        if not isinstance(condition, Junction):
            return self._length(condition.operand) + NEGATION
        return sum(map(self._length, condition.operands))
