"""Training the fuzzy sets of a min-max base, by NEFCLASS's heuristic."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from hes.arrays import Floats, Ints
from hes.checks.tests import passing_expectations
from hes.engine.cases import Cases
from hes.engine.condition_steps import Hedges, Junctions, Negations
from hes.engine.graph import RuleLink
from hes.engine.program import Program
from hes.engine.step import Activations, Point
from hes.evaluation.scoring import Truth, labelled_class_outputs
from hes.fitting.folds import folds
from hes.language.conditions import HasTerm, walk
from hes.language.meaning import locked_parts
from hes.language.tree import Output, RuleBase, Term, Variable
from hes.learners.checks import UnfitCasesError
from hes.learners.nefclass.candidates import measure_loss
from hes.learners.nefclass.sets import Partition, extent_of, read_values
from hes.learners.nefclass.settings import SetTraining

_BATCHES = 4  # In an epoch, unless their size is given.
_LEAST_STEP = 0.01  # Lets a wrong rule move even where it fires fully.
_SILENT_STEP = 0.25  # For a case that no rule fires on. It is the largest that a firing rule can get.
_MOST_STEPS = 8  # A set that more cases of a batch act on moves by this many times their mean.


def train_sets(base: RuleBase, cases: Cases, settings: SetTraining) -> RuleBase:
    """The base with the best sets seen, the untrained ones included. Locked terms and tests that hold are kept."""
    trainer = _Trainer(base, cases, settings)
    if not trainer.sets:
        return base
    program, random = trainer.program, np.random.default_rng(settings.seed)
    training, validation = _split(cases, settings)
    tests, best = passing_expectations(program), measure_loss(program, validation)
    best_terms, idle = {}, 0
    size = settings.batch_size or math.ceil(len(training) / _BATCHES)
    for _ in range(settings.epochs):
        order = random.permutation(len(training))
        for start in range(0, len(order), size):
            trainer.learn_from(training.take(order[start : start + size]))
        terms = trainer.adopt_round_terms()
        record, idle = measure_loss(program, validation), idle + 1
        if record < best and tests <= passing_expectations(program):
            best, best_terms, idle = record, terms, 0
        if idle >= settings.patience:
            break
    return base.with_statements(
        replace(each, terms=tuple(best_terms.get((each.name, term.name), term) for term in each.terms))
        if isinstance(each, Variable)
        else each
        for each in base.statements
    )


def _split(cases: Cases, settings: SetTraining) -> tuple[Cases, Cases]:
    """The cases that move the sets, and those that judge them."""
    if not settings.validation:
        return cases, cases
    if not (splits := folds(cases, round(1 / settings.validation), settings.seed)):
        raise UnfitCasesError("All the cases are in one group, so none can be held back for validation.")
    training, validation = splits[0]
    return cases.take(training), cases.take(validation)


class _Trainer:
    """The engine works out every degree. This only finds the set that is to blame for each vote, and moves it."""

    def __init__(self, base: RuleBase, cases: Cases, settings: SetTraining) -> None:
        self.rate, self.outputs = settings.learning_rate, labelled_class_outputs(base, cases)
        self.partitions = list(_partitions(base, cases, settings))
        places = {
            (each.variable.name, term.name): (each, place)
            for each in self.partitions
            for place, term in enumerate(each.terms)
        }
        self.program = program = Program(base, tuned_terms=places)
        slots: dict[tuple[str, str], list[int]] = {}
        for slot, key in enumerate(program.parameter_keys):
            if isinstance(key, Point):
                slots.setdefault((key.variable, key.term), []).append(slot)
        self.names, self.sets = list(slots), [places[name] for name in slots]
        self.slots = [slot for each in slots.values() for slot in each]
        self.set_rows = self._rows(HasTerm(*name) for name in slots)
        self.value_rows = np.array([program.row(program.graph.value_of(name)) for name, _ in slots], dtype=np.intp)
        self.voters = [self._voters(output, program.graph.votes[output.name]) for output in self.outputs]

    def learn_from(self, batch: Cases) -> None:
        self._adopt(partition.points(place) for partition, place in self.sets)
        middles = np.array([partition.sets[place].middle for partition, place in self.sets])
        shifts, growths, counts = np.zeros((3, len(self.sets)))
        for _, block in self.program.blocks(batch):
            activations = self.program.trace(block)
            for which, values, errors in self._blame(activations, block):
                shifts += np.bincount(which, errors * np.sign(values - middles[which]), len(self.sets))
                growths += np.bincount(which, errors, len(self.sets))
                counts += np.bincount(which, minlength=len(self.sets))
        steps = zip(self.sets, shifts.tolist(), growths.tolist(), counts.tolist(), strict=True)
        for (partition, place), shift, growth, count in steps:
            if count:
                unit = self.rate * partition.sets[place].width * min(1, _MOST_STEPS / count)
                partition.move(place, unit * shift, unit * growth)

    def adopt_round_terms(self) -> dict[tuple[str, str], Term]:
        """Have the program run the terms as they would be saved."""
        terms = {(each.variable.name, term.name): term for each in self.partitions for term in each.written()}
        self._adopt(terms[name].points for name in self.names)
        return terms

    def _adopt(self, points: Iterable[tuple[float, ...]]) -> None:
        self.program.parameters[self.slots] = [point for each in points for point in each]

    def _rows(self, conditions: Iterable[HasTerm]) -> Ints:
        return np.array([self.program.row(each) for each in conditions], dtype=np.intp)

    def _voters(self, output: Output, links: list[RuleLink]) -> tuple[Ints, Ints, Floats]:
        """For each vote, its condition's row, its class, and -1 if it is against that."""
        rows = [self.program.row(link.rule.condition) for link in links if link.rule]
        classes = [output.values.index(link.conclusion.value or "") for link in links]
        signs = [-1.0 if link.conclusion.against else 1.0 for link in links]
        return np.array(rows, dtype=np.intp), np.array(classes, dtype=np.intp), np.array(signs)

    def _blame(self, activations: Activations, cases: Cases) -> Iterator[tuple[Ints, Floats, Floats]]:
        """For each rule that fires on a case: the set that limits it, the case's value there, and the error."""
        limiting = self._limiting_sets(activations)
        for output, (rows, voted, signs) in zip(self.outputs, self.voters, strict=True):
            truth = Truth(output, cases)
            costs = truth.costs / max(map(output.cost, output.values))
            shortfall = (truth.one_hot - activations.scores(output.name)) * costs
            degrees, blamed = activations.table[rows, 0], limiting[rows, 0]
            silent = ~activations.scores(output.name).any(axis=0)
            steps = np.where(degrees > 0, degrees * (1 - degrees) + _LEAST_STEP, _SILENT_STEP * silent)
            errors = steps * shortfall[voted] * signs[:, None] * np.sign(blamed)
            vote, case = np.nonzero(errors)
            which = np.abs(blamed[vote, case]) - 1
            yield which, activations.table[self.value_rows[which], 0, case], errors[vote, case]

    def _limiting_sets(self, activations: Activations) -> Ints:
        """Shaped like the table: which set, counted from 1, gives each degree. Negative under a NOT, and 0 for none."""
        table, found = activations.table, np.zeros(activations.table.shape, dtype=np.intp)
        exact = table[self.value_rows, :1] == table[self.value_rows, -1:]
        found[self.set_rows] = exact * np.arange(1, len(self.sets) + 1)[:, None, None]
        for step in self.program.steps:
            if isinstance(step, Junctions):
                for operands in step.operands[::-1]:  # Among equals, the first is written last.
                    np.copyto(found[step.rows], found[operands], where=table[operands] == table[step.rows])
            elif isinstance(step, Negations):
                found[step.rows] = -found[step.operands[0], ::-1]
            elif isinstance(step, Hedges):
                found[step.rows] = found[step.operands[0]]
        return found


def _partitions(base: RuleBase, cases: Cases, settings: SetTraining) -> Iterator[Partition]:
    tested = {part.name for rule in base.rules.values() for part in walk(rule.condition) if isinstance(part, HasTerm)}
    locked = locked_parts(base).terms
    for name, values in read_values(base, cases).items():
        low, high = extent_of(values)
        if name in tested and low < high:
            variable = base.variables[name]
            in_words = _in_words(name, cases)
            fixed = {term.name for term in variable.terms if in_words or (name, term.name) in locked}
            yield Partition(variable, (low, high), fixed, settings.constraints)


def _in_words(name: str, cases: Cases) -> bool:
    """Whether some case gives this number as a term. Moving its terms would change that case."""
    if cases.highs is None or name not in cases.inputs:
        return False
    row = cases.inputs.index(name)
    return bool((cases.values[row] < cases.highs[row]).any())
