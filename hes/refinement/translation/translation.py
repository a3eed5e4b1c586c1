"""From the network back to rules: starting at the expert's own, make each single edit that outweighs its penalty."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.engine.answers import best_class
from hes.fitting.editable import EditableParts
from hes.fitting.loss import Targets
from hes.language.conditions import And, Condition, HasTerm, Holds, Junction, Leaf, OneOf, leaves, negate, walk
from hes.language.tree import RuleBase
from hes.refinement.old_candidates import CandidateTests
from hes.refinement.teacher import DistillationSet
from hes.refinement.translation.draft import Degrees, DraftVote, RuleDraft, concepts_in
from hes.refinement.translation.edits import Editor, Screen, loosenings
from hes.refinement.translation.weights import WeightFit, WeightFitter, apply_edit, forecast

FORBIDDEN = 1e6  # For each rule or concept past a limit.
LAST_RESORT = 1e4  # For removing a rule that no case touches, which only a limit can pay for.
_LEAST_PROFIT = 0.01


class Limits(NamedTuple):
    rules: float = math.inf
    concepts: float = math.inf
    least_concepts: int = 0  # Each that is lacking will be made later, and needs a rule.

    def excess(self, rules: int, concepts: int) -> float:
        return max(rules + max(self.least_concepts - concepts, 0) - self.rules, 0) + max(concepts - self.concepts, 0)


class Live(NamedTuple):
    rules: set[str]
    concepts: set[str]


class _RuleCost(NamedTuple):
    """What one rule adds to a draft's penalty. New terms and invented concepts are paid once, however many use them."""

    condition: Condition  # Held, so that its identity stays its own.
    penalty: float
    size: int
    terms: frozenset[tuple[str, str]]
    invented: tuple[Condition, ...]
    concepts: list[str]


class ComplexityPenalty:
    def __init__(
        self,
        base: RuleBase,
        degrees: Degrees,
        written: Mapping[DraftVote, float],
        kept: Collection[str],
        fixed: Collection[str],
        invented: Collection[Condition],
        limits: Limits,
    ) -> None:
        self.base, self.written, self.kept, self.invented, self.limits = base, written, kept, invented, limits
        self.fixed = frozenset(fixed)  # These must always lead to a vote. `kept` ones may go only to meet a limit.
        self.feeders, self.original = degrees.feeders, degrees.conditions
        self._declared = {(name, term.name) for name, each in base.variables.items() for term in each.terms}
        self._costs: dict[tuple[str, int], _RuleCost] = {}
        self._other_rules = len(base.rules) - len(self.original)
        size = sum(len(leaves(condition)) for condition in self.original.values())
        self._allowance = math.floor(size + (hp.Complexity.growth - 1) * base.condition_count) if size else math.inf

    def live(self, conditions: Mapping[str, Condition], votes: Collection[DraftVote]) -> Live | None:
        """The rules and open concepts that still lead to a vote. None if such a concept has lost its last rule."""
        rules, concepts = {vote.rule for vote in votes if vote.rule}, set()
        waiting = list(rules) if self.feeders else []
        while waiting:
            name = waiting.pop()
            for concept in self._cost(name, conditions[name]).concepts:
                if concept not in concepts:
                    concepts.add(concept)
                    if not (found := [rule for rule, _ in self.feeders[concept] if rule in conditions]):
                        return None
                    rules.update(found)
                    waiting += found
        return Live(rules, concepts)

    def of(self, draft: RuleDraft) -> float:
        live = self.live(draft.conditions, draft.weights)
        if live is None or not self.fixed <= live.rules:
            return math.inf
        rules, concepts = live
        costs = [self._cost(name, condition) for name, condition in draft.conditions.items() if name in rules]
        penalty = sum(cost.penalty for cost in costs) + hp.Complexity.term * len(
            frozenset().union(*(cost.terms for cost in costs))
        )
        size = sum(cost.size for cost in costs)
        if self.invented:
            for concept in {id(each): each for cost in costs for each in cost.invented}.values():
                penalty += hp.Complexity.condition * len(leaves(concept))
        for name in self.original.keys() - rules:
            penalty += LAST_RESORT if name in self.kept else hp.Complexity.removal
        for vote, weight in draft.weights.items():
            if vote in self.written:
                penalty += hp.Complexity.edit * (weight < 0 and vote.rule is not None)
            elif vote.rule:
                penalty += hp.Complexity.edit if vote.rule in self.original else hp.Complexity.vote
        concept_count = len(concepts) + len(self.base.concepts) - len(self.feeders)
        excess = self.limits.excess(len(rules) + self._other_rules, concept_count)
        return penalty + hp.Complexity.surcharge * max(size - self._allowance, 0) + FORBIDDEN * excess

    def _cost(self, name: str, condition: Condition) -> _RuleCost:
        key = name if name in self.original else "", id(condition)
        if key not in self._costs:
            tests, original = leaves(condition), self.original.get(name)
            invented = tuple(part for part in walk(condition) if isinstance(part, Junction) and part in self.invented)
            if original is None:
                penalty = hp.Complexity.rule + hp.Complexity.condition * self._length(condition)
            else:
                added = len(set(tests) - set(leaves(original)))
                penalty = 0.0 if condition == original else hp.Complexity.edit + hp.Complexity.condition * added
            terms = {(test.name, test.term) for test in tests if isinstance(test, HasTerm)} - self._declared
            concepts = concepts_in(condition, self.feeders)
            self._costs[key] = _RuleCost(condition, penalty, len(tests), frozenset(terms), invented, concepts)
        return self._costs[key]

    def _length(self, condition: Condition) -> float:
        if isinstance(condition, Leaf) or (isinstance(condition, Junction) and condition in self.invented):
            return 1.0
        if not isinstance(condition, Junction):
            return self._length(condition.operand) + hp.Complexity.negation
        return sum(map(self._length, condition.operands))


class Translation:
    """One output's rules on their way from the expert's to the network's."""

    def __init__(
        self,
        candidates: CandidateTests,
        editable: EditableParts,
        examples: DistillationSet,
        invented: Sequence[Condition],
        limits: Limits,
    ) -> None:
        self.base, self.editable, self.output = editable.base, editable, examples.output
        tests = _tests(candidates, editable, self.output, invented)
        sealed = frozenset(each for each in invented if isinstance(each, Junction))  # Their members stay together.
        self.degrees = Degrees(candidates.base, editable, examples, tests)
        self._touches = _touches(self.degrees, examples)
        self.untouched = {name for name, count in self._touches.items() if not count}
        self.fixed = self._fixed_rules()
        self.written = self._written_votes()
        self.editor = self._editor(tests, invented, sealed)
        self.fitter = WeightFitter(self.degrees, examples.targets, self.written, self.fixed | self.untouched)
        self.complexity = ComplexityPenalty(
            self.base, self.degrees, self.written, self.untouched, self.fixed, sealed, limits
        )
        self.unit = (
            1 + float(examples.targets.weights.sum()) / hp.Complexity.doubling_cases
        )  # The loss that a penalty of 1 is.

    def _fixed_rules(self) -> set[str]:
        """Those that `editable` fixes, their pooled votes, and rules that also feed a concept too deep to be opened."""
        rules, opened = self.base.rules, {self.output, *self.degrees.feeders}
        return {
            name
            for name in self.degrees.conditions
            if name not in rules
            or name in self.editable.fixed_rules
            or any(each.name not in opened for each in rules[name].conclusions)
        }

    def _written_votes(self) -> dict[DraftVote, float]:
        """The expert's, with pooled votes in the place of the fixed rules."""
        votes = written_votes(self.base, self.output)
        free = {vote: weight for vote, weight in votes.items() if vote.rule not in self.editable.fixed_rules}
        return free | dict.fromkeys(self.degrees.fixed_votes, 1.0)

    def _editor(self, tests: list[Condition], invented: Sequence[Condition], sealed: frozenset[Condition]) -> Editor:
        original = self.degrees.conditions
        usable = {name: each for name, each in original.items() if self.editable.may_use(each, self.output)}
        closed = self.fixed | self.untouched | (original.keys() - usable.keys())
        wholes = _wholes(usable.values(), invented, self.degrees)[: hp.Editing.most_wholes]
        screen = Screen(self.degrees, tests, wholes, sealed, closed)
        return Editor(self.base, self.degrees, screen, sealed, closed, self.fixed)

    def well_tried_concepts(self) -> list[str]:
        """The open ones whose every rule many cases touch."""
        feeders = self.degrees.feeders
        return [
            name for name in feeders if all(self._touches[rule] >= hp.Editing.well_tried for rule, _ in feeders[name])
        ]

    def start(self) -> WeightFit:
        """The expert's rules with refitted weights, and a default for each class to even out whatever is added."""
        output = self.base.outputs[self.output]
        scale = output.calibration or hp.Backprop.usual_scale
        defaults = {DraftVote(None, value): 0.0 for value in range(len(output.values))}
        weights = defaults | {vote: weight * scale for vote, weight in self.written.items()}
        return self.fitter.fit(RuleDraft(self.degrees.conditions, weights, scale), steps=10)

    def drafts(self) -> list[RuleDraft]:
        """The draft after each round of edits, from the start to the best."""
        fit = self.start()
        drafts = [fit.draft]
        for _ in range(hp.Editing.most_rounds):
            if (better := self._round(fit)) is fit:
                break
            fit = self.fitter.fit(better.draft, steps=3)
            drafts.append(fit.draft)
        return drafts

    def _penalty(self, draft: RuleDraft) -> float:
        return self.unit * self.complexity.of(draft)

    def _round(self, fit: WeightFit) -> WeightFit:
        """Try edits in the order of their forecast profit. No rule is edited twice in a round."""
        if not (edits := self.editor.edits(fit, self._concepts_that_may_vote(fit.draft))):
            return fit
        penalty, shifts = self._penalty(fit.draft), np.array([edit.shift for edit in edits])
        gains, sizes = forecast(fit, edits, shifts)
        costs = np.array([self._penalty(apply_edit(fit, *each)) - penalty for each in zip(edits, sizes, strict=True)])
        running = np.argsort(costs - gains, kind="stable")[: hp.Editing.weighed]
        misses, touched = 0, set[str | None]()
        while len(running) and misses < (hp.Editing.misses if touched else hp.Editing.last_misses):
            best = running[np.argmin((costs - gains)[running])]
            if gains[best] < costs[best] - hp.Editing.forecast_slack * abs(costs[best]):
                break
            edit, running = edits[best], running[running != best]
            if edit.rules & touched:
                continue
            if not (verified := self._verified(apply_edit(fit, edit, float(sizes[best])), fit.loss, penalty)):
                misses += 1
                continue
            before, (fit, penalty) = fit.draft, verified
            touched |= edit.rules | (before.conditions.keys() - fit.draft.conditions.keys())
            running = running[(gains > costs - hp.Editing.left_behind * self.unit)[running]]
            if len(running):
                gains[running], sizes[running] = forecast(fit, [edits[each] for each in running], shifts[running])
        return fit

    def _concepts_that_may_vote(self, draft: RuleDraft) -> list[str]:
        live = self.complexity.live(draft.conditions, draft.weights)
        concepts = [name for name in self.degrees.feeders if live and name in live.concepts]
        return [name for name in concepts if self.editable.may_use(Holds(name), self.output)]

    def _verified(self, draft: RuleDraft, loss: float, penalty: float) -> tuple[WeightFit, float] | None:
        """The draft's fit and penalty, if together they beat this loss and penalty."""
        if not np.isfinite(cost := self._penalty(draft) - penalty):
            return None
        tried = self.fitter.fit(self.connected(draft), steps=4, hopeless_above=loss - cost)
        new_penalty = self._penalty(tried.draft)
        return (tried, new_penalty) if tried.loss + new_penalty < loss + penalty - _LEAST_PROFIT else None

    def connected(self, draft: RuleDraft) -> RuleDraft:
        """Without the rules that no longer lead to a vote."""
        live = self.complexity.live(draft.conditions, draft.weights)
        assert live
        return replace(draft, conditions={name: each for name, each in draft.conditions.items() if name in live.rules})


def written_votes(base: RuleBase, output: str) -> dict[DraftVote, float]:
    """The expert's votes and their weights. Equal defaults are gathered as the logic would."""
    sources = [(name, rule.conclusions) for name, rule in base.rules.items() if rule.standing != "decisive"]
    votes: dict[DraftVote, float] = {}
    for name, conclusions in [*sources, (None, tuple(default.conclusion for default in base.defaults))]:
        for each in conclusions:
            if each.name == output:
                vote = DraftVote(name, base.outputs[output].values.index(each.value or ""), each.against)
                so_far = votes.get(vote, 0.0)
                votes[vote] = base.combine_votes([so_far, each.weight])
    return votes


def _tests(
    candidates: CandidateTests, editable: EditableParts, output: str, invented: Sequence[Condition]
) -> list[Condition]:
    """What a new part of a rule may be."""
    tests = [*candidates.plain, *candidates.bends, *editable.usable_fixed_concepts(output), *invented]

    def has_an_opposite(test: Condition) -> bool:
        variable = candidates.base.inputs.get(test.name) if isinstance(test, OneOf) else None
        return variable is not None and len(variable.values) == 2 and not variable.allows_others

    return list(dict.fromkeys([*tests, *(negate(test) for test in tests if not has_an_opposite(test))]))


def _wholes(written: Iterable[Condition], invented: Sequence[Condition], degrees: Degrees) -> list[Condition]:
    """What the whole condition of a new rule may be: one of the expert's, loosened, or a pair of invented concepts."""
    wholes = [loose for each in written for loose in loosenings(each) if not concepts_in(loose, degrees.feeders)]
    for first, second in combinations(invented, 2):
        wholes += map(And, product((first, negate(first)), (second, negate(second))))
    return wholes


def _touches(degrees: Degrees, examples: DistillationSet) -> dict[str, int]:
    """How many real cases touch each of the expert's rules."""
    original = degrees.conditions
    table = degrees.table(original, list(original.values()))[:, : examples.real]
    return dict(zip(original, (table > hp.Editing.touch).sum(axis=1).tolist(), strict=True))


def trim(translation: Translation, draft: RuleDraft, truth: Targets) -> RuleDraft:
    """Less each change without which, once the weights are refitted, the answers are as good."""
    fitter = translation.fitter
    fit = fitter.fit(draft, steps=0)
    weight = float(fitter.targets.weights.sum())

    def errors(of: WeightFit) -> tuple[float, float]:
        """As a share of the distillation set, and as a count of the real cases."""
        return fitter.targets.errors(of.logits).sum() / weight, truth.errors(of.logits[:, : len(truth.weights)]).sum()

    for name in _weakest_first(translation, draft, fit):
        for undone, worth in _undone(translation, fit.draft, name):
            if translation.complexity.of(undone) < translation.complexity.of(fit.draft) + hp.Complexity.undo_slack:
                tried = fitter.fit(translation.connected(undone), steps=2)
                (was, was_real), (now, now_real) = errors(fit), errors(tried)
                fit = tried if now - was < worth and now_real <= was_real else fit
    return fit.draft


def _weakest_first(translation: Translation, draft: RuleDraft, fit: WeightFit) -> list[str]:
    """New rules by how far they move the logits, and then the expert's."""
    strengths = dict.fromkeys(translation.degrees.conditions, np.inf)
    for vote, degrees in zip(fit.design.votes, fit.design.degrees, strict=True):
        if vote.rule:
            strengths[vote.rule] = strengths.get(vote.rule, 0.0) + abs(draft.weights[vote]) * degrees.std()
    return sorted(strengths, key=strengths.__getitem__)


def without_redundant_concepts(translation: Translation, draft: RuleDraft) -> RuleDraft:
    """Less each concept that many cases have tried, and without which the answers stay the same."""
    fitter = translation.fitter
    fit = fitter.fit(draft, steps=0)
    answers = best_class(fit.logits, fitter.targets.ruled_out)
    for concept in reversed(translation.well_tried_concepts()):
        if reworded := translation.editor.dropping(concept, draft):
            smaller = draft.reworded(reworded)
            if translation.complexity.of(smaller) < translation.complexity.of(draft) + LAST_RESORT / 2:
                tried = fitter.fit(translation.connected(smaller), steps=8)
                if (best_class(tried.logits, fitter.targets.ruled_out) != answers).mean() <= hp.Complexity.redundant:
                    draft = tried.draft
    return draft


def _undone(translation: Translation, draft: RuleDraft, name: str) -> Iterator[tuple[RuleDraft, float]]:
    """The draft with this rule as the expert had it, if it differs, and what the difference must be worth."""
    original, present = translation.degrees.conditions.get(name), draft.conditions.get(name)
    if original is None and present is not None:
        worth = hp.Complexity.worth if translation.degrees.conditions else hp.Complexity.learned_worth
        yield draft.reworded({name: None}), worth * len(leaves(present))
    elif original is not None and original != present:
        # Rules that no vote leads to come back too, in case this one needs their concept. `connected` drops the rest.
        lost = {each: was for each, was in translation.degrees.conditions.items() if each not in draft.conditions}
        live = translation.complexity.live(draft.conditions, draft.weights)
        used = {rule for concept in (live.concepts if live else ()) for rule, _ in translation.degrees.feeders[concept]}
        restored = draft.reworded({each: was for each, was in lost.items() if each not in used} | {name: original})
        votes = {vote: w * draft.scale for vote, w in translation.written.items() if vote.rule == name}
        yield replace(restored, weights=votes | dict(restored.weights)), hp.Complexity.expert_worth
