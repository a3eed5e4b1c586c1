"""The stages of one fit, in order."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes.checks.tests import passing
from hes.counting import counted
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import SettingError
from hes.evaluation.scoring import ScoredAnswers, score_outputs
from hes.language.conditions import AtLeast, Condition, Junction
from hes.language.meaning import needed_by, resting_on
from hes.language.tree import Conclusion, Rule, RuleBase
from hes.network.build import without_idle_terms
from hes.network.candidates import Candidates, candidates
from hes.network.editable import Freedom
from hes.network.loss import Targets
from hes.network.network import Hybrid, Network
from hes.network.train import FITTED, labelled, one_thread, sample, train
from hes.progress import ignore_progress
from hes.refinement.genetic import Search
from hes.refinement.naming import concept_candidates, with_concept, with_named_rules, with_named_terms
from hes.refinement.numeric.output import batches, refined_estimates
from hes.refinement.polishing import Polishing
from hes.refinement.result import Generation
from hes.refinement.settings import FitSettings
from hes.refinement.teacher import Lessons, Rehearsal, Teacher, lessons_from
from hes.refinement.translation.draft import Draft
from hes.refinement.translation.translation import (
    Limits,
    Translation,
    trimmed,
    without_redundant_concepts,
    written_votes,
)
from hes.refinement.translation.writing import with_defaults, written

_TOLERATED = 0.01  # The share of its cases that an output may lose in this way.
_MOST_CASES = 6000  # More would hardly change a page of rules.
_MOST_RULES = 80  # That one run reworks for an output. Weighing an edit costs their number squared.
_LEAST_CASES = 6
_LEAST_FOR_CONCEPTS = 40
_LEAST_FOR_REDUNDANCY = 100  # Fewer cases cannot show that a concept makes no difference.
_ATTEMPTS = 3  # At a translation that breaks no test.


class Harm(NamedTuple):
    cause: str
    to: str


def harm_downstream(old: RuleBase, new: RuleBase, refined: list[str], cases: Cases) -> Harm | None:
    """The last of the `refined` outputs that has changed, and that an output tests which is now worse."""
    users = {cause: resting_on(old, [cause]) - {cause} for cause in reversed(refined)}
    suspects = [Harm(cause, name) for cause in users for name in old.outputs if name in users[cause]]
    if not suspects:
        return None
    before, after = _by_name(old, cases), _by_name(new, cases)

    def is_real(harm: Harm) -> bool:
        net_fixes = np.nansum(np.sign(after[harm.to].gains_since(before[harm.to])))
        has_changed = after[harm.cause].answers_otherwise(before[harm.cause]).any()
        return bool(has_changed and net_fixes < -_TOLERATED * after[harm.to].labelled)

    return next(filter(is_real, suspects), None)


def _by_name(base: RuleBase, cases: Cases) -> dict[str, ScoredAnswers]:
    return {each.answers.output.name: each for each in score_outputs(base, cases).values()}


class OutputRefinement:
    """Call `rules` once. It fills in `generations`, `proven` and `note`."""

    def __init__(
        self, base: RuleBase, output: str, cases: Cases, limits: Limits, seed: int, report: Callable[[str], None]
    ) -> None:
        self.base, self.output, self.limits, self.seed, self.report = base, output, limits, seed, report
        self.rng = np.random.default_rng(seed)
        self.cases = sample(cases.take(cases.labelled(output)), _MOST_CASES, self.rng)
        self.program = Program(base)
        self.answers = self.program.run(self.cases)
        self.truth = Targets.of(self.answers[output], self.cases.labels[output])
        self.is_blank = not any(vote.rule for vote in written_votes(base, output))
        self.is_over_limit = limits.excess(len(base.rules), len(base.concepts)) > 0  # Then the rules must change.
        self._held = passing(self.program)
        self.generations: list[Generation] = []
        self.proven: list[Condition] = []  # Concepts that explain the cases better than the network.
        self.note: str | None = None

    @cached_property
    def freedom(self) -> Freedom:
        return Freedom(self.base, [self.output], () if self.is_over_limit else self._resting())

    @cached_property
    def found(self) -> Candidates:
        return candidates(self.freedom, self.cases)

    def rules(self, generations: int | None) -> RuleBase:
        """The base with this output's rules refined. New rules and terms are not yet named."""
        if not self.is_over_limit and (reason := self._why_nothing_can_be_learned()):
            return self._kept(reason)
        rehearsal, invented = self._taught(generations)
        helps = rehearsal.beats_guessing() if self.is_blank else rehearsal.beats_the_rules()
        self.report("Translating into rules")
        lessons = lessons_from(self.program, rehearsal, self.rng)
        if helps or self.is_over_limit:
            rules = self._translated(lessons, invented)
            if rules is None:
                return self._kept("every better set of rules that was found would break a test")
            if self.is_over_limit or self.is_blank or self._errors(rules) < self._errors(self.base):
                return rules
        return self._less_redundant(lessons) or self._kept("no change did better on cases that it was not fitted to")

    def _why_nothing_can_be_learned(self) -> str | None:
        if len(np.unique(self.cases.labels[self.output])) < 2:
            return "all the cases have the same outcome"
        return "there are too few cases to learn from" if len(self.cases) < _LEAST_CASES else None

    def _resting(self) -> list[str]:
        """In a large base, all rules but those that have most to do with its errors. A later run can take others."""
        fixed = Freedom(self.base, [self.output]).fixed_rules
        voting = dict.fromkeys(vote.rule for vote in written_votes(self.base, self.output))
        voters = [name for name in voting if name and name not in fixed]
        if len(voters) <= _MOST_RULES:
            return []
        degrees = self.program.bounds(self.cases, [self.base.rules[name].condition for name in voters])[:, 0]
        errors = self.truth.errors(self.answers[self.output].scores)
        blame = degrees @ (errors - errors.mean()) / np.sqrt((degrees**2).sum(axis=1) + 1)
        return [voters[index] for index in np.argsort(-blame, kind="stable")[_MOST_RULES:]]

    def _taught(self, generations: int | None) -> tuple[Rehearsal, list[Condition]]:
        """The network with its record on cases that it never saw, and the invented concepts."""
        self.report("Training the network")
        rehearsal = self._rehearsal([])
        if generations == 0 or len(self.cases) < _LEAST_FOR_CONCEPTS or not self.found.plain:
            return rehearsal, []
        self.report("Searching for concepts")
        discovery = Search(self.found, self.freedom, self.cases).run(generations, self.seed, rehearsal.loss)
        self.generations = discovery.generations
        if not discovery.loss < rehearsal.loss:
            return rehearsal, []
        invented: list[Condition] = [each for each in discovery.concepts if isinstance(each, Junction)]
        if len(invented) > 1:
            self.proven = [each for each in invented if isinstance(each, AtLeast)]
        return self._rehearsal(discovery.concepts), invented

    def _rehearsal(self, concepts: list[Condition]) -> Rehearsal:
        teacher = Teacher(self.found, self.freedom, self.cases, self.answers, self.rng, concepts)
        return Rehearsal(teacher, self.answers[self.output], self.seed)

    def _translated(self, lessons: Lessons, invented: list[Condition]) -> RuleBase | None:
        """Refined rules that break no test: the best, with ever more weight on broken tests, or an earlier draft."""
        for _ in range(_ATTEMPTS):
            translation = Translation(self.found, self.freedom, lessons, invented, self.limits)
            drafts = translation.drafts()
            best = trimmed(translation, drafts[-1], self.truth)
            rules = self._finished(without_redundant_concepts(translation, best), translation, lessons)
            if not (broken := self._broken_tests(rules)):
                return rules
            lessons = lessons.stressing(broken)
        earlier = (self._finished(draft, translation, lessons) for draft in reversed(drafts))
        return next((rules for rules in earlier if not self._broken_tests(rules)), None)

    def _broken_tests(self, rules: RuleBase) -> set[int]:
        """The positions of those with an expectation that held, and does not with these rules."""
        return {position for position, _ in self._held - passing(Program(rules))} if self._held else set()

    def _finished(self, draft: Draft, translation: Translation, lessons: Lessons, tune_terms: bool = True) -> RuleBase:
        rough = without_idle_terms(written(draft, translation, self.found.base), self.base)
        kept = translation.untouched | translation.fixed
        polishing = Polishing(rough, self.freedom, lessons.cases, lessons.answers, lessons.targets, kept, tune_terms)
        truth = None if self.is_blank else self.truth  # The audit protects an expert's rules.
        return without_idle_terms(polishing.polished(translation.unit, truth), self.base)

    def _less_redundant(self, lessons: Lessons) -> RuleBase | None:
        """The rules less any concepts without which they answer the same, on many cases and all their blends."""
        if len(self.cases) < _LEAST_FOR_REDUNDANCY or len(self.base.concepts) < 2:
            return None
        answers = lessons.answers[self.output]
        own = Targets((np.arange(len(answers.scores))[:, None] == answers.answer) * 1.0, answers.ruled_out)
        lessons = replace(lessons, targets=own)
        translation = Translation(self.found, self.freedom, lessons, [], self.limits)
        whole = translation.start().draft
        if (draft := without_redundant_concepts(translation, whole)) is whole:
            return None
        rules = self._finished(draft, translation, lessons, tune_terms=False)
        same = (Program(rules).run(lessons.cases)[self.output].answer == answers.answer).all()
        return rules if same and not self._broken_tests(rules) else None

    def _errors(self, rules: RuleBase) -> float:
        return float(self.truth.errors(Program(rules).run(self.cases)[self.output].scores).sum())

    def _kept(self, reason: str) -> RuleBase:
        if written_votes(self.base, self.output):
            self.note = f"The rules for {self.output} are kept as they are: {reason}."
            return self.base
        commonest = self.base.outputs[self.output].values[int(self.truth.shares.sum(axis=1).argmax())]
        guessing = with_defaults(self.base, self.output, [Conclusion(self.output, commonest, 0.5)])
        self.note = f"No rule for {self.output} was learned: {reason}."
        return self.base if self._broken_tests(guessing) else guessing


class Fitted(NamedTuple):
    base: Hybrid
    generations: list[Generation]
    notes: list[str]


Fitter = Callable[..., Fitted]  # Called like `fit`.


def fit(start: Hybrid, cases: Cases, settings: FitSettings, report: Callable[[str], None] = ignore_progress) -> Fitted:
    outputs, cases = labelled(start.rules, cases)
    outputs, held_back = _in_order(start.rules, outputs), []
    must_shrink = _limits(settings).excess(len(start.rules.rules), len(start.rules.concepts)) > 0
    with one_thread():
        rules, generations, notes = _refined(start.rules, outputs, cases, settings, report)
        while not must_shrink and (harm := harm_downstream(start.rules, rules, outputs, cases)):
            outputs.remove(harm.cause)
            held_back.append(f"The rules for {harm.cause} are kept as they are: changing them made {harm.to} worse.")
            rules, generations, notes = _refined(start.rules, outputs, cases, settings, report)
        report("Fitting the network to the new rules")
        has_classes = any(each.values and cases.labelled(name).any() for name, each in rules.outputs.items())
        network, said = (None, []) if has_classes else _old_network(start, rules)
        return Fitted(train(Hybrid(rules, network, start.seen), cases, FITTED), generations, held_back + notes + said)


def _refined(
    rules: RuleBase, outputs: list[str], cases: Cases, settings: FitSettings, report: Callable[[str], None]
) -> tuple[RuleBase, list[Generation], list[str]]:
    with_classes = [name for name in outputs if rules.outputs[name].values]
    generations, notes = [], []
    for batch in batches(rules, outputs):
        if batch[0] in with_classes:
            waiting = with_classes[with_classes.index(batch[0]) :]
            rules, searched, said = _refined_classes(rules, waiting, cases, settings, report)
            generations += searched
        else:
            report("Tuning the numeric outputs")
            rules, said = refined_estimates(rules, batch, cases, settings.seed)
        notes += said
    return rules, generations, notes


def _in_order(rules: RuleBase, outputs: list[str]) -> list[str]:
    """An output that tests another comes after it. Numbers go first, as a new rule for a class would fix its terms."""

    def rank(name: str) -> tuple[int, bool]:
        return len(needed_by(rules, [name]) & rules.outputs.keys()), rules.outputs[name].kind != "number"

    return sorted(outputs, key=rank)


def _refined_classes(
    rules: RuleBase, waiting: list[str], cases: Cases, settings: FitSettings, report: Callable[[str], None]
) -> tuple[RuleBase, list[Generation], list[str]]:
    """Refine and name the rules of the first of the outputs that are waiting. They share the room for new rules."""
    limits = _limits(settings) if len(waiting) == 1 else _limits(settings)._replace(least_concepts=0)
    count = len(rules.rules)
    own_rules = count + (settings.max_rules - count) // len(waiting) if settings.max_rules else math.inf
    refinement = OutputRefinement(rules, waiting[0], cases, limits._replace(rules=own_rules), settings.seed, report)
    refined = with_named_terms(refinement.rules(settings.generations), rules)
    refined = with_named_rules(_with_concepts(refined, rules, refinement.proven, limits), rules, cases)
    return refined, refinement.generations, [refinement.note] if refinement.note else []


def _limits(settings: FitSettings) -> Limits:
    least, most = settings.concepts or (0, math.inf)
    return Limits(settings.max_rules or math.inf, most, least)


def _old_network(start: Hybrid, rules: RuleBase) -> tuple[Network | None, list[str]]:
    """Where the cases have no classes to train a new one: the old one if it still fits, or else a note of its loss."""
    if rules == start.rules:
        return start.network, []
    if start.network and any(each.values for each in rules.outputs.values()):
        return None, ["The old network does not fit the new rules. Run hes train with cases that have true classes."]
    return None, []


def check_limits(rules: RuleBase, settings: FitSettings) -> None:
    least, most = settings.concepts or (0, None)
    cause = "Locked and decisive rules, what they rest on, and what the tests need must stay."
    if any(output.kind == "number" for output in rules.outputs.values()):
        cause = f"The rules of a numeric output are tuned, and none is added or removed. {cause}"
    for noun, count, limit in (("rule", len(rules.rules), settings.max_rules), ("concept", len(rules.concepts), most)):
        if limit is not None and count > limit:
            left = f"{count:,} {'is' if count == 1 else 'are'} left"
            raise SettingError(f"The base could not be brought down to {counted(limit, noun)}: {left}. {cause}")
    if len(rules.concepts) < least:
        wanted = f"{counted(least, 'concept')} {'was' if least == 1 else 'were'}"
        raise SettingError(f"At least {wanted} asked for, but the cases and limits allow only {len(rules.concepts)}.")


def _with_concepts(base: RuleBase, before: RuleBase, proven: list[Condition], limits: Limits) -> RuleBase:
    """The parts of new rules that deserve it become concepts, and others too until there are enough."""
    least = limits.least_concepts
    while len(base.rules) < limits.rules and len(base.concepts) < limits.concepts:
        voters = [name for name, rule in base.rules.items() if all(each.value for each in rule.conclusions)]
        rules = [name for name in voters if _is_new_or_reworded(base.rules[name], before)]
        parts, deserving = concept_candidates(base, rules, proven)
        if not parts and len(base.concepts) < least:
            rules = [name for name in voters if base.rules[name].standing == "open"]
            parts, _ = concept_candidates(base, rules, proven)
        if not parts or not (deserving or len(base.concepts) < least):
            break
        base = with_concept(base, rules, parts[0])
    return base


def _is_new_or_reworded(rule: Rule, before: RuleBase) -> bool:
    return rule.name not in before.rules or rule.condition != before.rules[rule.name].condition
