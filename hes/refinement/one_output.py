"""Refining the rules of one output: teach a network, search for concepts, translate, and keep only what is proved."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hes.analysis.expectations import passing
from hes.cases.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import AtLeast, Condition, Junction
from hes.language.tree import Conclusion, RuleBase
from hes.network.candidates import candidates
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


@dataclass
class OutputRefinement:
    """Call `rules` once. It fills in the other results."""

    base: RuleBase
    output: str
    limits: Limits
    seed: int
    report: Callable[[str], None]
    generations: list[Generation] = field(default_factory=list)
    proven: list[Condition] = field(default_factory=list)  # Concepts that explain the cases better than the network.
    note: str | None = None

    def rules(self, cases: Cases, generations: int | None) -> RuleBase:
        """The base with this output's rules refined. New rules and terms are not yet named."""
        base, output, rng = self.base, self.output, np.random.default_rng(self.seed)
        self.cases = cases = sample(cases.take(cases.labelled(output)), _MOST_CASES, rng)
        self.program = Program(base)
        self.answers = self.program.run(cases)
        self.truth = Targets.of(self.answers[output], cases.labels[output])
        self.is_blank = not any(vote.rule for vote in written_votes(base, output))
        is_over_limit = self.limits.excess(len(base.rules), len(base.concepts)) > 0
        if not is_over_limit and len(np.unique(cases.labels[output])) < 2:
            return self._kept("all the cases have the same outcome")
        if not is_over_limit and len(cases) < _LEAST_CASES:
            return self._kept("there are too few cases to learn from")

        self.freedom = Freedom(base, [output], () if is_over_limit else self._resting())
        self.found = candidates(self.freedom, cases)
        rehearsal, invented = self._taught(generations, rng)
        helps = rehearsal.beats_guessing() if self.is_blank else rehearsal.beats_the_rules()
        self.report("Translating into rules")
        lessons = lessons_from(self.program, rehearsal, rng)
        if helps or is_over_limit:
            rules = next(self._translations(lessons, invented), None)
            if rules is None:
                return self._kept("every better set of rules that was found would break a test")
            if is_over_limit or self.is_blank or self._errors(rules) < self._errors(base):
                return rules
        return self._less_redundant(lessons) or self._kept("no change did better on cases that it was not fitted to")

    def _resting(self) -> list[str]:
        """In a large base, all rules but those that have most to do with its errors. A later run can take others."""
        fixed = Freedom(self.base, [self.output]).fixed_rules
        voters = list(
            dict.fromkeys(v.rule for v in written_votes(self.base, self.output) if v.rule and v.rule not in fixed)
        )
        if len(voters) <= _MOST_RULES:
            return []
        degrees = self.program.bounds(self.cases, [self.base.rules[name].condition for name in voters])[:, 0]
        errors = self.truth.errors(self.answers[self.output].scores)
        blame = degrees @ (errors - errors.mean()) / np.sqrt((degrees**2).sum(axis=1) + 1)
        return [voters[index] for index in np.argsort(-blame, kind="stable")[_MOST_RULES:]]

    def _taught(self, generations: int | None, rng: np.random.Generator) -> tuple[Rehearsal, list[Condition]]:
        """The network with its record on cases that it never saw, and the invented concepts."""
        self.report("Training the network")
        teacher = Teacher(self.found, self.freedom, self.cases, self.answers, rng)
        rehearsal = Rehearsal(teacher, self.answers[self.output], self.seed)
        invented: list[Condition] = []
        if generations != 0 and len(self.cases) >= _LEAST_FOR_CONCEPTS and self.found.plain:
            self.report("Searching for concepts")
            search = Search(self.found, self.freedom, self.cases)
            discovery = search.run(generations, self.seed, rehearsal.loss)
            self.generations = discovery.generations
            if discovery.loss < rehearsal.loss:
                invented = [each for each in discovery.concepts if isinstance(each, Junction)]
                if len(invented) > 1:
                    self.proven = [each for each in invented if isinstance(each, AtLeast)]
                teacher = Teacher(self.found, self.freedom, self.cases, self.answers, rng, discovery.concepts)
                rehearsal = Rehearsal(teacher, self.answers[self.output], self.seed)
        return rehearsal, invented

    def _translations(self, lessons: Lessons, invented: list[Condition]) -> Iterator[RuleBase]:
        """Refined rules that break no test: the best, with ever more weight on broken tests, then earlier drafts."""
        needed = passing(self.program)
        for _ in range(3):
            translation = Translation(self.found, self.freedom, lessons, invented, self.limits)
            drafts = translation.drafts()
            best = trimmed(translation, drafts[-1], self.truth)
            rules = self._finished(without_redundant_concepts(translation, best), translation, lessons)
            if not (broken := {test for test, _ in needed - passing(Program(rules))} if needed else set()):
                yield rules
            factors = np.ones(len(lessons.cases))
            factors[len(factors) - len(lessons.tests) :][np.isin(lessons.tests, list(broken))] = 8
            lessons = replace(lessons, targets=lessons.targets.scaled(factors))
        for draft in reversed(drafts):
            if needed <= passing(Program(rules := self._finished(draft, translation, lessons))):
                yield rules

    def _finished(self, draft: Draft, translation: Translation, lessons: Lessons, tune_terms: bool = True) -> RuleBase:
        rough = without_idle_terms(written(draft, translation, self.found.base), self.base)
        kept = translation.untouched | translation.fixed
        polishing = Polishing(rough, self.freedom, lessons.cases, lessons.answers, lessons.targets, kept, tune_terms)
        truth = None if self.is_blank else self.truth  # The audit protects an expert's rules.
        return without_idle_terms(polishing.polished(translation.unit, truth), self.base)

    def _less_redundant(self, lessons: Lessons) -> RuleBase | None:
        """The rules less any concepts without which they answer the same, on many cases and all their blends."""
        if len(self.cases) < 100 or len(self.base.concepts) < 2:
            return None
        answers = lessons.answers[self.output]
        own = Targets((np.arange(len(answers.scores))[:, None] == answers.answer) * 1.0, answers.ruled_out)
        lessons = replace(lessons, targets=own)
        translation = Translation(self.found, self.freedom, lessons, [], self.limits)
        whole = translation.start().draft
        if (draft := without_redundant_concepts(translation, whole)) is whole:
            return None
        program = Program(rules := self._finished(draft, translation, lessons, tune_terms=False))
        same = (program.run(lessons.cases)[self.output].answer == answers.answer).all()
        return rules if same and passing(self.program) <= passing(program) else None

    def _errors(self, rules: RuleBase) -> float:
        return float(self.truth.errors(Program(rules).run(self.cases)[self.output].scores).sum())

    def _kept(self, reason: str) -> RuleBase:
        if written_votes(self.base, self.output):
            self.note = f"The rules for {self.output} are kept as they are: {reason}."
            return self.base
        commonest = self.base.outputs[self.output].values[int(self.truth.shares.sum(axis=1).argmax())]
        guessing = with_defaults(self.base, self.output, [Conclusion(self.output, commonest, 0.5)])
        self.note = f"No rule for {self.output} was learned: {reason}."
        return guessing if passing(self.program) <= passing(Program(guessing)) else self.base
