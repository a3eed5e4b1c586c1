"""From the network back to rules: starting at the expert's own, make each single edit that earns its price."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from hes.language.conditions import And, Condition, Holds, Junction, OneOf, leaves, negated
from hes.language.tree import RuleBase
from hes.network.candidates import Candidates
from hes.network.freedom import Freedom
from hes.network.wiring import USUAL_SCALE
from hes.refinement.teaching.lessons import Lessons
from hes.refinement.translation import prices
from hes.refinement.translation.draft import Degrees, Draft, Edit, Vote
from hes.refinement.translation.edits import Editor
from hes.refinement.translation.prices import Limits, Prices
from hes.refinement.translation.screening import Screen
from hes.refinement.translation.variations import loosenings
from hes.refinement.translation.votes import Ballot, Fit

MOST_ROUNDS = 40
WEIGHED = 40  # Edits that stay in the running within a round.
MISSES = 4  # A round ends after so many edits have fallen short of their forecast; the last, after four times as many.
_WELL_TRIED = 20  # Cases.
_TOUCH = 0.05  # A rule with no higher degree on any case has not been tried.


class Translation:
    def __init__(
        self, found: Candidates, freedom: Freedom, lessons: Lessons, invented: Sequence[Condition], limits: Limits
    ) -> None:
        base, output = freedom.base, lessons.output
        self.base, self.freedom, self.output = base, freedom, output
        tests = _tests(found, freedom, output, invented)
        self.degrees = degrees = Degrees(found.base, freedom, lessons, tests)
        original = degrees.conditions
        touches = (degrees.table(original, list(original.values()))[:, : lessons.real] > _TOUCH).sum(axis=1)
        self.untouched = {name for name, count in zip(original, touches, strict=True) if not count}
        tried = {name for name, count in zip(original, touches, strict=True) if count >= _WELL_TRIED}
        # A rule that also feeds a concept too deep to be opened cannot change without changing that concept.
        fixed = {name for name in original if name not in base.rules or _feeds_others(base, name, degrees, output)}
        fixed |= freedom.fixed_rules & original.keys()
        self.well_tried = [name for name, links in degrees.feeders.items() if all(rule in tried for rule, _ in links)]
        guarded = {name for name, condition in original.items() if not freedom.may_use(condition, output)}
        wholes = [
            loose
            for name, condition in original.items()
            if name not in guarded
            for loose in loosenings(condition)
            if not any(isinstance(leaf, Holds) and leaf.name in degrees.feeders for leaf in leaves(loose))
        ]
        for pair in combinations(invented, 2):
            wholes += map(And, product(*((each, negated(each)) for each in pair)))
        sealed = frozenset(each for each in invented if isinstance(each, Junction))
        closed = fixed | guarded | self.untouched
        self.editor = Editor(base, degrees, Screen(degrees, tests, wholes[:500], sealed, closed), sealed, closed, fixed)
        votes = written_votes(base, output).items()
        self.written = {vote: w for vote, w in votes if vote.rule not in freedom.fixed_rules}
        self.written |= dict.fromkeys(degrees.blocs, 1.0)
        self.ballot = Ballot(degrees, lessons.targets, self.written, fixed | self.untouched)
        self.prices = Prices(base, degrees, self.written, self.untouched, fixed, sealed, limits)
        self.fixed = fixed
        self.unit = 1 + float(lessons.targets.weights.sum()) / prices.CASES_PER_PRICE

    def start(self) -> Draft:
        """The expert's rules, and a default for each class to even out whatever is added."""
        scale = self.base.outputs[self.output].calibration or USUAL_SCALE
        defaults = {Vote(None, value): 0.0 for value in range(len(self.base.outputs[self.output].values))}
        return Draft(self.degrees.conditions, defaults | {vote: w * scale for vote, w in self.written.items()}, scale)

    def drafts(self) -> list[Draft]:
        """The draft after each round of edits, from the expert's rules with refitted weights to the best."""
        fit = self.ballot.fit(self.start(), 10)
        drafts = [fit.draft]
        for _ in range(MOST_ROUNDS):
            if (better := self._round(fit)) is fit:
                break
            fit = self.ballot.fit(better.draft, 3)
            drafts.append(fit.draft)
        return drafts

    def _price(self, draft: Draft) -> float:
        return self.unit * self.prices.of(draft)

    def _round(self, fit: Fit) -> Fit:
        live = self.prices.live(fit.draft.conditions, fit.draft.weights)
        concepts = [name for name in self.degrees.feeders if live and name in live[1]]
        edits = self.editor.edits(fit, [name for name in concepts if self.freedom.may_use(Holds(name), self.output)])
        if not edits:
            return fit
        price, shifts = self._price(fit.draft), np.array([edit.shift for edit in edits])
        gains, sizes = fit.forecast(edits, shifts)
        costs = np.array([self._price(self._edited(fit, *each)) - price for each in zip(edits, sizes, strict=True)])
        running = np.argsort(costs - gains, kind="stable")[:WEIGHED]
        misses, touched = 0, set[str | None]()
        while len(running) and misses < (MISSES if touched else 4 * MISSES):
            best = running[np.argmin((costs - gains)[running])]
            if gains[best] < costs[best] - 0.1 * abs(costs[best]):
                break
            edit, running = edits[best], running[running != best]
            rules = {*edit.conditions, *(vote.rule for vote in (edit.added, edit.removed) if vote)}
            if rules & touched:
                continue
            draft = self._edited(fit, edit, float(sizes[best]))
            tried = None
            if np.isfinite(cost := self._price(draft) - price):
                tried = self.ballot.fit(self.connected(draft), 4, hopeless_above=fit.loss - cost)
            if tried and tried.loss + (new_price := self._price(tried.draft)) < fit.loss + price - 0.01:
                touched |= rules | (fit.draft.conditions.keys() - tried.draft.conditions.keys())
                fit, price = tried, new_price
                running = running[(gains > costs - 2 * self.unit)[running]]
                if len(running):
                    gains[running], sizes[running] = fit.forecast([edits[each] for each in running], shifts[running])
            else:
                misses += 1
        return fit

    def _edited(self, fit: Fit, edit: Edit, size: float) -> Draft:
        draft = fit.draft.reworded(edit.conditions)
        conditions, weights = draft.conditions, {vote: w for vote, w in draft.weights.items() if vote != edit.removed}
        if edit.voters:
            weights.update({vote: w * size for vote, w in weights.items() if vote.rule in edit.voters})
        elif edit.added:
            vote, weight = self._new_vote(fit, edit, edit.added, size)
            weights[vote] = weights.get(vote, 0.0) + weight
            if vote.rule != edit.added.rule:
                conditions = fit.draft.conditions
        return replace(draft, conditions=conditions, weights=weights)

    def _new_vote(self, fit: Fit, edit: Edit, vote: Vote, size: float) -> tuple[Vote, float]:
        """The vote as the logic can cast it, with a weight to start from."""
        if self.base.logic == "additive":
            # A rule that is there already, or its opposite, can carry the vote.
            for condition in filter(None, edit.conditions.values()):
                for twin, sign in ((condition, 1), (negated(condition), -1)):
                    if twin in fit.open_rules:
                        return vote._replace(rule=fit.open_rules[twin]), sign * size
            return vote, size
        if size < 0:
            vote = Vote(vote.rule, 1 - vote.value) if len(fit.logits) == 2 else vote._replace(against=True)
        # Only the strongest vote counts, so the new one must start above those that it competes with.
        rivals = 0.0 if vote.against else float(fit.logits[vote.value] @ edit.shift / (edit.shift.sum() + 1e-9))
        return vote, abs(size) + max(rivals, 0.0)

    def connected(self, draft: Draft) -> Draft:
        """Without the rules that no longer lead to a vote."""
        live = self.prices.live(draft.conditions, draft.weights)
        assert live
        return replace(draft, conditions={name: each for name, each in draft.conditions.items() if name in live[0]})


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
    settled = [Holds(name) for name in found.base.concepts if name in freedom.fixed_concepts]
    tests = [*found.plain, *found.bends, *(each for each in settled if freedom.may_use(each, output)), *invented]

    def has_an_opposite(test: Condition) -> bool:
        variable = found.base.inputs.get(test.name) if isinstance(test, OneOf) else None
        return variable is not None and len(variable.values) == 2 and not variable.allows_others

    return list(dict.fromkeys([*tests, *(negated(test) for test in tests if not has_an_opposite(test))]))


def _feeds_others(base: RuleBase, rule: str, degrees: Degrees, output: str) -> bool:
    return any(each.name != output and each.name not in degrees.feeders for each in base.rules[rule].conclusions)
