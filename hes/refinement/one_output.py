"""Refining the rules of one output: teach a network, search for concepts, translate, and keep only what is proved."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from hes.checks.tests import passing
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import AtLeast, Condition, Junction
from hes.language.tree import Conclusion, RuleBase
from hes.network.candidates import Candidates, candidates
from hes.network.freedom import Freedom
from hes.network.targets import Targets
from hes.network.training import sample
from hes.network.wiring import without_idle_terms
from hes.refinement.polishing.polishing import Polishing
from hes.refinement.result import Generation
from hes.refinement.search.evolution import Search
from hes.refinement.teaching.lessons import Lessons, lessons_from
from hes.refinement.teaching.proof import Rehearsal
from hes.refinement.teaching.teacher import Teacher
from hes.refinement.translation.draft import Draft
from hes.refinement.translation.prices import Limits
from hes.refinement.translation.translation import Translation, written_votes
from hes.refinement.translation.trimming import trimmed, without_redundant_concepts
from hes.refinement.translation.writing import with_defaults, written

_MOST_CASES = 6000  # More would hardly change a page of rules.
_MOST_RULES = 80  # That one run reworks for an output. Weighing an edit costs their number squared.
_LEAST_CASES = 6
_LEAST_FOR_CONCEPTS = 40
_LEAST_FOR_REDUNDANCY = 100  # Fewer cases cannot show that a concept makes no difference.
_ATTEMPTS = 3  # At a translation that breaks no test.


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
