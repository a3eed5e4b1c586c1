"""The stages of one fit, in order: graph, network, genetic search, translation, tuning, and the saved network."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hes import hyperparameters as hp
from hes.checks.tests import passing_expectations
from hes.counting import counted
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import SettingError
from hes.evaluation.scoring import ScoredAnswers, score_outputs
from hes.fitting.editable import EditableParts
from hes.fitting.loss import Targets
from hes.language.conditions import AtLeast, Condition, Junction
from hes.language.meaning import dependents_of, needed_by
from hes.language.tree import Conclusion, Rule, RuleBase
from hes.network.network import Hybrid, Network
from hes.network.train import one_thread, sample, select_labelled, train
from hes.progress import ignore_progress
from hes.refinement.genetic import GeneticSearch
from hes.refinement.naming import concept_candidates, with_concept, with_named_rules, with_named_terms
from hes.refinement.numeric import group_outputs, tune_numeric_outputs
from hes.refinement.old_build import without_idle_terms
from hes.refinement.old_candidates import CandidateTests, find_candidates
from hes.refinement.polishing import Polishing
from hes.refinement.result import Generation
from hes.refinement.settings import FitSettings
from hes.refinement.teacher import CrossValidation, DistillationSet, Teacher, build_distillation_set
from hes.refinement.translation.draft import RuleDraft
from hes.refinement.translation.translation import (
    Limits,
    Translation,
    trim,
    without_redundant_concepts,
    written_votes,
)
from hes.refinement.translation.writing import with_defaults, write_draft


class Fitted(NamedTuple):
    base: Hybrid
    generations: list[Generation]
    notes: list[str]


Fitter = Callable[..., Fitted]  # Called like `fit`.
Report = Callable[[str], None]  # Told of each stage as it starts.


def fit(start: Hybrid, cases: Cases, settings: FitSettings, report: Report = ignore_progress) -> Fitted:
    """Refine each output in turn, by `refine_class_output` or `tune_numeric_outputs`, and train the saved network."""
    outputs, cases = select_labelled(start.rules, cases)
    with one_thread():
        rules, generations, notes = _refine_outputs(start.rules, outputs, cases, settings, report)  # Stages 1 to 5.
        # 6. The saved network: it is built from the new rules, and trained near them.
        report("Fitting the network to the new rules")
        network, said = _old_network(start, rules, cases)
        return Fitted(train(Hybrid(rules, network, start.seen), cases), generations, notes + said)


def refine_class_output(
    base: RuleBase, output: str, cases: Cases, limits: Limits, settings: FitSettings, report: Report
) -> "RefinedOutput":
    # 1. The graph: the rules become an AND/OR graph, compiled to a program.
    job = OutputRefinement(Program(base), output, cases, limits, settings)
    if reason := job.why_nothing_can_be_learned():
        return job.keep(reason)
    # 2. The network: each node becomes a unit, and backpropagation trains it.
    report("Training the network")
    network = job.train_network([])
    # 3. The genetic search: hidden concepts that beat the network become units of a new one.
    if (concepts := job.search_concepts(network.loss, report)) is not None:
        network = job.train_network(concepts)
    helps = network.beats_guessing() if job.is_blank else network.beats_the_rules()
    report("Translating into rules")
    examples = build_distillation_set(job.program, network, job.rng)
    if not (helps or job.is_over_limit):
        return job.keep_or_simplify(examples)
    weighted = examples
    for _ in range(hp.Pipeline.attempts):
        # 4. The translation: the expert's rules are edited until they answer as the network does.
        translation = Translation(job.candidates, job.editable, weighted, job.invented, limits)
        drafts = translation.drafts()
        draft = without_redundant_concepts(translation, trim(translation, drafts[-1], job.truth))
        # 5. The tuning: weights and breakpoints are fitted, put back where they gain nothing, and rounded.
        rules = job.tune(draft, translation, weighted)
        if not (broken := job.find_broken_tests(rules)):
            return job.accept_if_better(rules, examples)
        weighted = weighted.boost_tests(broken)
    for draft in reversed(drafts):
        if not job.find_broken_tests(rules := job.tune(draft, translation, weighted)):
            return job.accept_if_better(rules, examples)
    return job.keep("every better set of rules that was found would break a test")


class RefinedOutput(NamedTuple):
    rules: RuleBase  # New rules and terms are not yet named.
    proven: list[Condition]  # Concepts that explain the cases better than the network.
    generations: list[Generation]
    notes: list[str]


class OutputRefinement:
    """What the stages share for one class output."""

    def __init__(self, program: Program, output: str, cases: Cases, limits: Limits, settings: FitSettings) -> None:
        self.program, self.output, self.limits, self.settings = program, output, limits, settings
        self.base = base = program.base
        self.rng = np.random.default_rng(settings.seed)
        self.cases = sample(cases.take(cases.labelled(output)), hp.Pipeline.most_cases, self.rng)
        self.answers = self.program.run(self.cases)
        self.truth = Targets.of(self.answers[output], self.cases.labels[output])
        self.is_blank = not any(vote.rule for vote in written_votes(base, output))
        self.is_over_limit = limits.excess(len(base.rules), len(base.concepts)) > 0  # Then the rules must change.
        self._held = passing_expectations(self.program)
        self.generations: list[Generation] = []
        self.invented: list[Condition] = []

    @cached_property
    def editable(self) -> EditableParts:
        return EditableParts(self.base, [self.output], () if self.is_over_limit else self._frozen_rules())

    @cached_property
    def candidates(self) -> CandidateTests:
        return find_candidates(self.editable, self.cases)

    def why_nothing_can_be_learned(self) -> str | None:
        if self.is_over_limit:
            return None
        if len(np.unique(self.cases.labels[self.output])) < 2:
            return "all the cases have the same outcome"
        return "there are too few cases to learn from" if len(self.cases) < hp.Pipeline.least_cases else None

    def _frozen_rules(self) -> list[str]:
        """In a large base, all rules but those that have most to do with its errors. A later run can take others."""
        fixed = EditableParts(self.base, [self.output]).fixed_rules
        voting = dict.fromkeys(vote.rule for vote in written_votes(self.base, self.output))
        voters = [name for name in voting if name and name not in fixed]
        if len(voters) <= hp.Pipeline.most_rules:
            return []
        degrees = self.program.bounds(self.cases, [self.base.rules[name].condition for name in voters])[:, 0]
        errors = self.truth.errors(self.answers[self.output].scores)
        blame = degrees @ (errors - errors.mean()) / np.sqrt((degrees**2).sum(axis=1) + 1)
        return [voters[index] for index in np.argsort(-blame, kind="stable")[hp.Pipeline.most_rules :]]

    def train_network(self, concepts: list[Condition]) -> CrossValidation:
        """The trained network, with its record on cases that it never saw."""
        teacher = Teacher(self.candidates, self.editable, self.cases, self.answers, self.rng, concepts)
        return CrossValidation(teacher, self.answers[self.output], self.settings.seed)

    def search_concepts(self, loss: float, report: Report) -> list[Condition] | None:
        """None, unless they beat this loss."""
        generations = self.settings.generations
        if generations == 0 or len(self.cases) < hp.Pipeline.least_for_concepts or not self.candidates.plain:
            return None
        report("Searching for concepts")
        found = GeneticSearch(self.candidates, self.editable, self.cases).run(generations, self.settings.seed, loss)
        self.generations = found.generations
        if not found.loss < loss:
            return None
        self.invented = [each for each in found.concepts if isinstance(each, Junction)]
        return found.concepts

    def find_broken_tests(self, rules: RuleBase) -> set[int]:
        """The positions of those with an expectation that held, and does not with these rules."""
        return {position for position, _ in self._held - passing_expectations(Program(rules))} if self._held else set()

    def tune(
        self, draft: RuleDraft, translation: Translation, examples: DistillationSet, terms: bool = True
    ) -> RuleBase:
        rough = without_idle_terms(write_draft(draft, translation, self.candidates.base), self.base)
        kept = translation.untouched | translation.fixed
        polishing = Polishing(rough, self.editable, examples.cases, examples.answers, examples.targets, kept, terms)
        truth = None if self.is_blank else self.truth  # The audit protects an expert's rules.
        return without_idle_terms(polishing.polish(translation.unit, truth), self.base)

    def accept_if_better(self, rules: RuleBase, examples: DistillationSet) -> RefinedOutput:
        if self.is_over_limit or self.is_blank or self._errors(rules) < self._errors(self.base):
            return self._result(rules)
        return self.keep_or_simplify(examples)

    def keep_or_simplify(self, examples: DistillationSet) -> RefinedOutput:
        if rules := self._drop_redundant_concepts(examples):
            return self._result(rules)
        return self.keep("no change did better on cases that it was not fitted to")

    def _drop_redundant_concepts(self, examples: DistillationSet) -> RuleBase | None:
        """The rules less any concepts without which they answer the same, on many cases and all the synthetic ones."""
        if len(self.cases) < hp.Pipeline.least_for_redundancy or len(self.base.concepts) < 2:
            return None
        answers = examples.answers[self.output]
        own = Targets((np.arange(len(answers.scores))[:, None] == answers.answer) * 1.0, answers.ruled_out)
        examples = replace(examples, targets=own)
        translation = Translation(self.candidates, self.editable, examples, [], self.limits)
        whole = translation.start().draft
        if (draft := without_redundant_concepts(translation, whole)) is whole:
            return None
        rules = self.tune(draft, translation, examples, terms=False)
        same = (Program(rules).run(examples.cases)[self.output].answer == answers.answer).all()
        return rules if same and not self.find_broken_tests(rules) else None

    def _errors(self, rules: RuleBase) -> float:
        return float(self.truth.errors(Program(rules).run(self.cases)[self.output].scores).sum())

    def keep(self, reason: str) -> RefinedOutput:
        if written_votes(self.base, self.output):
            return self._result(self.base, f"The rules for {self.output} are kept as they are: {reason}.")
        commonest = self.base.outputs[self.output].values[int(self.truth.shares.sum(axis=1).argmax())]
        guessing = with_defaults(self.base, self.output, [Conclusion(self.output, commonest, 0.5)])
        rules = self.base if self.find_broken_tests(guessing) else guessing
        return self._result(rules, f"No rule for {self.output} was learned: {reason}.")

    def _result(self, rules: RuleBase, *notes: str) -> RefinedOutput:
        proven: list[Condition] = [each for each in self.invented if isinstance(each, AtLeast)]
        return RefinedOutput(rules, proven if len(self.invented) > 1 else [], self.generations, list(notes))


def _refine_outputs(
    base: RuleBase, outputs: list[str], cases: Cases, settings: FitSettings, report: Report
) -> tuple[RuleBase, list[Generation], list[str]]:
    """An output whose new rules harm another is held back, and the rest are refined again."""
    outputs, held_back = _in_order(base, outputs), list[str]()
    must_shrink = _limits(settings).excess(len(base.rules), len(base.concepts)) > 0
    while True:
        rules, generations, notes = _refine_in_turn(base, outputs, cases, settings, report)
        if must_shrink or not (harm := _find_harm(base, rules, outputs, cases)):
            return rules, generations, held_back + notes
        outputs.remove(harm.cause)
        held_back.append(f"The rules for {harm.cause} are kept as they are: changing them made {harm.to} worse.")


class Harm(NamedTuple):
    cause: str
    to: str


def _find_harm(old: RuleBase, new: RuleBase, refined: list[str], cases: Cases) -> Harm | None:
    """The last of the `refined` outputs that has changed, and that an output tests which is now worse."""
    users = {cause: dependents_of(old, [cause]) - {cause} for cause in reversed(refined)}
    suspects = [Harm(cause, name) for cause in users for name in old.outputs if name in users[cause]]
    if not suspects:
        return None
    before, after = _by_name(old, cases), _by_name(new, cases)

    def is_real(harm: Harm) -> bool:
        net_fixes = np.nansum(np.sign(after[harm.to].gains_since(before[harm.to])))
        has_changed = after[harm.cause].answers_otherwise(before[harm.cause]).any()
        return bool(has_changed and net_fixes < -hp.Pipeline.tolerated_harm * after[harm.to].labelled)

    return next(filter(is_real, suspects), None)


def _by_name(base: RuleBase, cases: Cases) -> dict[str, ScoredAnswers]:
    return {each.answers.output.name: each for each in score_outputs(base, cases).values()}


def _refine_in_turn(
    rules: RuleBase, outputs: list[str], cases: Cases, settings: FitSettings, report: Report
) -> tuple[RuleBase, list[Generation], list[str]]:
    with_classes = [name for name in outputs if rules.outputs[name].values]
    generations, notes = [], []
    for batch in group_outputs(rules, outputs):
        if batch[0] in with_classes:
            waiting = with_classes[with_classes.index(batch[0]) :]
            rules, searched, said = _refine_next_class_output(rules, waiting, cases, settings, report)
            generations += searched
        else:
            report("Tuning the numeric outputs")
            rules, said = tune_numeric_outputs(rules, batch, cases, settings.seed)
        notes += said
    return rules, generations, notes


def _in_order(rules: RuleBase, outputs: list[str]) -> list[str]:
    """An output that tests another comes after it. Numbers go first, as a new rule for a class would fix its terms."""

    def rank(name: str) -> tuple[int, bool]:
        return len(needed_by(rules, [name]) & rules.outputs.keys()), rules.outputs[name].kind != "number"

    return sorted(outputs, key=rank)


def _refine_next_class_output(
    rules: RuleBase, waiting: list[str], cases: Cases, settings: FitSettings, report: Report
) -> tuple[RuleBase, list[Generation], list[str]]:
    """Refine and name the rules of the first of the outputs that are waiting. They share the room for new rules."""
    limits = _limits(settings) if len(waiting) == 1 else _limits(settings)._replace(least_concepts=0)
    count = len(rules.rules)
    own_rules = count + (settings.max_rules - count) // len(waiting) if settings.max_rules else math.inf
    refined = refine_class_output(rules, waiting[0], cases, limits._replace(rules=own_rules), settings, report)
    named = _with_concepts(with_named_terms(refined.rules, rules), rules, refined.proven, limits)
    return with_named_rules(named, rules, cases), refined.generations, refined.notes


def _limits(settings: FitSettings) -> Limits:
    least, most = settings.concepts or (0, math.inf)
    return Limits(settings.max_rules or math.inf, most, least)


def _old_network(start: Hybrid, rules: RuleBase, cases: Cases) -> tuple[Network | None, list[str]]:
    """Where the cases have no classes to train a new one: the old one if it still fits, or else a note of its loss."""
    if any(each.values and cases.labelled(name).any() for name, each in rules.outputs.items()):
        return None, []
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
