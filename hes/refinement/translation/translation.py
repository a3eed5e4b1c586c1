"""From the network back to rules: starting at the expert's own, make each single edit that earns its price."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from hes.language.conditions import And, Condition, Holds, Junction, OneOf, negated
from hes.language.tree import RuleBase
from hes.network.candidates import Candidates
from hes.network.freedom import Freedom
from hes.network.wiring import USUAL_SCALE
from hes.refinement.teaching.lessons import Lessons
from hes.refinement.translation import prices
from hes.refinement.translation.applying import edited
from hes.refinement.translation.degrees import Degrees, concepts_in
from hes.refinement.translation.draft import Draft, Vote
from hes.refinement.translation.edits import Editor
from hes.refinement.translation.forecast import forecast
from hes.refinement.translation.prices import Limits, Prices
from hes.refinement.translation.screening import Screen
from hes.refinement.translation.variations import loosenings
from hes.refinement.translation.votes import Ballot, Fit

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
        self.unit = 1 + float(lessons.targets.weights.sum()) / prices.CASES_PER_PRICE  # The loss that a price of 1 is.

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
