"""From the network back to rules: starting at the expert's own, make each single edit that earns its price."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from hes.engine.answers import best_class
from hes.language.conditions import And, Condition, HasTerm, Holds, Junction, Leaf, OneOf, leaves, negated, walk
from hes.language.tree import RuleBase
from hes.network.build import USUAL_SCALE
from hes.network.candidates import Candidates
from hes.network.editable import Freedom
from hes.network.loss import Targets
from hes.refinement.teacher import Lessons
from hes.refinement.translation.draft import Degrees, Draft, Vote, concepts_in
from hes.refinement.translation.edits import Editor, Screen, loosenings
from hes.refinement.translation.weights import Ballot, Fit, edited, forecast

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
_MOST_ROUNDS = 40
_WEIGHED = 40  # Edits that stay in the running within a round.
_MISSES = 4  # A round ends after so many edits have fallen short of their forecast,
_LAST_MISSES = 16  # or so many if none has paid, since there is then no further round.
_FORECAST_SLACK = 0.1  # An edit is tried even if its forecast falls short of its cost by this share.
_LEAST_PROFIT = 0.01
_LEFT_BEHIND = 2  # In units of price. An edit that is so far from paying is not forecast again.
_WELL_TRIED = 20  # Cases.
_TOUCH = 0.05  # A rule with no higher degree on any case has not been tried.
_MOST_WHOLES = 500
WORTH = 0.0006  # The share of the lessons that a new condition must put right,
LEARNED_WORTH = 0.0001  # or one where there were no rules to keep,
EXPERT_WORTH = 0.003  # and a change to one of the expert's rules.
_PRICE_SLACK = 1  # Taking a change back may raise the price a little, but never past a limit.
_SAME = 0.002  # The share of the lessons that may change their answer when a redundant concept goes.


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


class Translation:
    """One output's rules on their way from the expert's to the network's."""

    def __init__(
        self, found: Candidates, freedom: Freedom, lessons: Lessons, invented: Sequence[Condition], limits: Limits
    ) -> None:
        self.base, self.freedom, self.output = freedom.base, freedom, lessons.output
        tests = _tests(found, freedom, self.output, invented)
        sealed = frozenset(each for each in invented if isinstance(each, Junction))  # Their members stay together.
        self.degrees = Degrees(found.base, freedom, lessons, tests)
        self._touches = _touches(self.degrees, lessons)
        self.untouched = {name for name, count in self._touches.items() if not count}
        self.fixed = self._fixed_rules()
        self.written = self._written_votes()
        self.editor = self._editor(tests, invented, sealed)
        self.ballot = Ballot(self.degrees, lessons.targets, self.written, self.fixed | self.untouched)
        self.prices = Prices(self.base, self.degrees, self.written, self.untouched, self.fixed, sealed, limits)
        self.unit = 1 + float(lessons.targets.weights.sum()) / CASES_PER_PRICE  # The loss that a price of 1 is.

    def _fixed_rules(self) -> set[str]:
        """Beside those that `freedom` fixes: the blocs, and rules that also feed a concept too deep to be opened."""
        rules, opened = self.base.rules, {self.output, *self.degrees.feeders}
        return {
            name
            for name in self.degrees.conditions
            if name not in rules
            or name in self.freedom.fixed_rules
            or any(each.name not in opened for each in rules[name].conclusions)
        }

    def _written_votes(self) -> dict[Vote, float]:
        """The expert's, with blocs in the place of the fixed rules."""
        votes = written_votes(self.base, self.output)
        free = {vote: weight for vote, weight in votes.items() if vote.rule not in self.freedom.fixed_rules}
        return free | dict.fromkeys(self.degrees.blocs, 1.0)

    def _editor(self, tests: list[Condition], invented: Sequence[Condition], sealed: frozenset[Condition]) -> Editor:
        original = self.degrees.conditions
        usable = {name: each for name, each in original.items() if self.freedom.may_use(each, self.output)}
        closed = self.fixed | self.untouched | (original.keys() - usable.keys())
        wholes = _wholes(usable.values(), invented, self.degrees)[:_MOST_WHOLES]
        screen = Screen(self.degrees, tests, wholes, sealed, closed)
        return Editor(self.base, self.degrees, screen, sealed, closed, self.fixed)

    def well_tried_concepts(self) -> list[str]:
        """The open ones whose every rule many cases touch."""
        feeders = self.degrees.feeders
        return [name for name in feeders if all(self._touches[rule] >= _WELL_TRIED for rule, _ in feeders[name])]

    def start(self) -> Fit:
        """The expert's rules with refitted weights, and a default for each class to even out whatever is added."""
        output = self.base.outputs[self.output]
        scale = output.calibration or USUAL_SCALE
        defaults = {Vote(None, value): 0.0 for value in range(len(output.values))}
        weights = defaults | {vote: weight * scale for vote, weight in self.written.items()}
        return self.ballot.fit(Draft(self.degrees.conditions, weights, scale), steps=10)

    def drafts(self) -> list[Draft]:
        """The draft after each round of edits, from the start to the best."""
        fit = self.start()
        drafts = [fit.draft]
        for _ in range(_MOST_ROUNDS):
            if (better := self._round(fit)) is fit:
                break
            fit = self.ballot.fit(better.draft, steps=3)
            drafts.append(fit.draft)
        return drafts

    def _price(self, draft: Draft) -> float:
        return self.unit * self.prices.of(draft)

    def _round(self, fit: Fit) -> Fit:
        """Try edits in the order of their forecast profit. No rule is edited twice in a round."""
        if not (edits := self.editor.edits(fit, self._concepts_that_may_vote(fit.draft))):
            return fit
        price, shifts = self._price(fit.draft), np.array([edit.shift for edit in edits])
        gains, sizes = forecast(fit, edits, shifts)
        costs = np.array([self._price(edited(fit, *each)) - price for each in zip(edits, sizes, strict=True)])
        running = np.argsort(costs - gains, kind="stable")[:_WEIGHED]
        misses, touched = 0, set[str | None]()
        while len(running) and misses < (_MISSES if touched else _LAST_MISSES):
            best = running[np.argmin((costs - gains)[running])]
            if gains[best] < costs[best] - _FORECAST_SLACK * abs(costs[best]):
                break
            edit, running = edits[best], running[running != best]
            if edit.rules & touched:
                continue
            if not (verified := self._verified(edited(fit, edit, float(sizes[best])), fit.loss, price)):
                misses += 1
                continue
            before, (fit, price) = fit.draft, verified
            touched |= edit.rules | (before.conditions.keys() - fit.draft.conditions.keys())
            running = running[(gains > costs - _LEFT_BEHIND * self.unit)[running]]
            if len(running):
                gains[running], sizes[running] = forecast(fit, [edits[each] for each in running], shifts[running])
        return fit

    def _concepts_that_may_vote(self, draft: Draft) -> list[str]:
        live = self.prices.live(draft.conditions, draft.weights)
        concepts = [name for name in self.degrees.feeders if live and name in live.concepts]
        return [name for name in concepts if self.freedom.may_use(Holds(name), self.output)]

    def _verified(self, draft: Draft, loss: float, price: float) -> tuple[Fit, float] | None:
        """The draft's fit and price, if together they beat this loss and price."""
        if not np.isfinite(cost := self._price(draft) - price):
            return None
        tried = self.ballot.fit(self.connected(draft), steps=4, hopeless_above=loss - cost)
        new_price = self._price(tried.draft)
        return (tried, new_price) if tried.loss + new_price < loss + price - _LEAST_PROFIT else None

    def connected(self, draft: Draft) -> Draft:
        """Without the rules that no longer lead to a vote."""
        live = self.prices.live(draft.conditions, draft.weights)
        assert live
        return replace(draft, conditions={name: each for name, each in draft.conditions.items() if name in live.rules})


def written_votes(base: RuleBase, output: str) -> dict[Vote, float]:
    """The expert's votes and their weights. Equal defaults are gathered as the logic would."""
    sources = [(name, rule.conclusions) for name, rule in base.rules.items() if rule.standing != "decisive"]
    votes: dict[Vote, float] = {}
    for name, conclusions in [*sources, (None, tuple(default.conclusion for default in base.defaults))]:
        for each in conclusions:
            if each.name == output:
                vote = Vote(name, base.outputs[output].values.index(each.value or ""), each.against)
                so_far = votes.get(vote, 0.0)
                votes[vote] = so_far + each.weight if base.logic == "additive" else max(so_far, each.weight)
    return votes


def _tests(found: Candidates, freedom: Freedom, output: str, invented: Sequence[Condition]) -> list[Condition]:
    """What a new part of a rule may be."""
    tests = [*found.plain, *found.bends, *freedom.usable_fixed_concepts(output), *invented]

    def has_an_opposite(test: Condition) -> bool:
        variable = found.base.inputs.get(test.name) if isinstance(test, OneOf) else None
        return variable is not None and len(variable.values) == 2 and not variable.allows_others

    return list(dict.fromkeys([*tests, *(negated(test) for test in tests if not has_an_opposite(test))]))


def _wholes(written: Iterable[Condition], invented: Sequence[Condition], degrees: Degrees) -> list[Condition]:
    """What the whole condition of a new rule may be: one of the expert's, loosened, or a pair of invented concepts."""
    wholes = [loose for each in written for loose in loosenings(each) if not concepts_in(loose, degrees.feeders)]
    for first, second in combinations(invented, 2):
        wholes += map(And, product((first, negated(first)), (second, negated(second))))
    return wholes


def _touches(degrees: Degrees, lessons: Lessons) -> dict[str, int]:
    """How many real cases touch each of the expert's rules."""
    original = degrees.conditions
    table = degrees.table(original, list(original.values()))[:, : lessons.real]
    return dict(zip(original, (table > _TOUCH).sum(axis=1).tolist(), strict=True))


def trimmed(translation: Translation, draft: Draft, truth: Targets) -> Draft:
    """Less each change without which, once the weights are refitted, the answers are as good."""
    ballot = translation.ballot
    fit = ballot.fit(draft, steps=0)
    weight = float(ballot.targets.weights.sum())

    def errors(of: Fit) -> tuple[float, float]:
        """As a share of the lessons, and as a count of the real cases."""
        return ballot.targets.errors(of.logits).sum() / weight, truth.errors(of.logits[:, : len(truth.weights)]).sum()

    for name in _weakest_first(translation, draft, fit):
        for undone, worth in _undone(translation, fit.draft, name):
            if translation.prices.of(undone) < translation.prices.of(fit.draft) + _PRICE_SLACK:
                tried = ballot.fit(translation.connected(undone), steps=2)
                (was, was_real), (now, now_real) = errors(fit), errors(tried)
                fit = tried if now - was < worth and now_real <= was_real else fit
    return fit.draft


def _weakest_first(translation: Translation, draft: Draft, fit: Fit) -> list[str]:
    """New rules by how far they move the logits, and then the expert's."""
    strengths = dict.fromkeys(translation.degrees.conditions, np.inf)
    for vote, degrees in zip(fit.design.votes, fit.design.degrees, strict=True):
        if vote.rule:
            strengths[vote.rule] = strengths.get(vote.rule, 0.0) + abs(draft.weights[vote]) * degrees.std()
    return sorted(strengths, key=strengths.__getitem__)


def without_redundant_concepts(translation: Translation, draft: Draft) -> Draft:
    """Less each concept that many cases have tried, and without which the answers stay the same."""
    ballot = translation.ballot
    fit = ballot.fit(draft, steps=0)
    answers = best_class(fit.logits, ballot.targets.ruled_out)
    for concept in reversed(translation.well_tried_concepts()):
        if reworded := translation.editor.dropping(concept, draft):
            smaller = draft.reworded(reworded)
            if translation.prices.of(smaller) < translation.prices.of(draft) + LAST_RESORT / 2:
                tried = ballot.fit(translation.connected(smaller), steps=8)
                if (best_class(tried.logits, ballot.targets.ruled_out) != answers).mean() <= _SAME:
                    draft = tried.draft
    return draft


def _undone(translation: Translation, draft: Draft, name: str) -> Iterator[tuple[Draft, float]]:
    """The draft with this rule as the expert had it, if it differs, and what the difference must be worth."""
    original, present = translation.degrees.conditions.get(name), draft.conditions.get(name)
    if original is None and present is not None:
        worth = WORTH if translation.degrees.conditions else LEARNED_WORTH
        yield draft.reworded({name: None}), worth * len(leaves(present))
    elif original is not None and original != present:
        # Rules that no vote leads to come back too, in case this one needs their concept. `connected` drops the rest.
        lost = {each: was for each, was in translation.degrees.conditions.items() if each not in draft.conditions}
        live = translation.prices.live(draft.conditions, draft.weights)
        used = {rule for concept in (live.concepts if live else ()) for rule, _ in translation.degrees.feeders[concept]}
        restored = draft.reworded({each: was for each, was in lost.items() if each not in used} | {name: original})
        votes = {vote: w * draft.scale for vote, w in translation.written.items() if vote.rule == name}
        yield replace(restored, weights=votes | dict(restored.weights)), EXPERT_WORTH
