"""The genetic search for hidden concepts, on DEAP. It starts from the expert's concepts, and may drop them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from deap import base as deap_base
from deap import tools

from hes.arrays import Flags
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import And, AtLeast, Condition, Not, Or, at_least, names_in, needed, negated
from hes.network.candidates import Candidates
from hes.network.freedom import Freedom
from hes.refinement.result import Generation
from hes.refinement.search.genes import Chance, Gene, Genome, Landscape

POPULATION = 48
CROSSOVER = 0.3
PATIENCE = 15  # The generations over which progress is judged.
_MOST_GENERATIONS = 120
MOST_GENES = 5
_MOST_CASES = 2000
_TOURNAMENT = 3
_UNCHANGED_FOUNDERS = 0.5  # Of those that start with some of the expert's concepts.


class Fitness(deap_base.Fitness):  # type: ignore[misc]
    """Not made with DEAP's `creator`, whose classes are global and would leak between runs."""

    weights = (1.0,)


@dataclass(frozen=True, eq=False)
class Individual:
    genome: Genome
    fitness: Fitness


@dataclass(frozen=True)
class Discovery:
    concepts: list[Condition]
    loss: float  # For each case, with the price of the concepts included.
    generations: list[Generation]


class Search:
    """Concepts that stay fixed can be members. The others enter as genes, so that their members can change."""

    def __init__(self, found: Candidates, freedom: Freedom, cases: Cases) -> None:
        (self.output,) = freedom.outputs
        cases = cases.take(slice(None, None, math.ceil(len(cases) / _MOST_CASES)))
        junctions = _expert_junctions(freedom, self.output)
        parts = [part for each in junctions for part in each.operands]
        singles = [*freedom.usable_fixed_concepts(self.output), *found.plain, *found.bends]
        tests = list(dict.fromkeys([*parts, *singles, *map(negated, singles)]))
        holds = Program(found.base, watched=tests).bounds(cases, tests)[:, 0] > 0.5
        distinct, members = _distinct_rows(holds)
        member_of = dict(zip(tests, members, strict=True))
        self.tests = [tests[row] for row in distinct]
        self.expert = [Gene(tuple(member_of[part] for part in each.operands), (needed(each),)) for each in junctions]
        labels = np.unique(cases.labels[self.output], return_inverse=True)[1]
        self.landscape = Landscape(holds[distinct], _subjects(self.tests), labels, MOST_GENES)

    def run(self, generations: int | None, seed: int, to_beat: float) -> Discovery:
        """For so many generations, or for None as long as it gains on `to_beat`, which is the network's loss."""
        chance = Chance(seed)
        population = self._survivors([self.individual(self._founder(chance)) for _ in range(POPULATION)])
        history: list[Generation] = []
        for number in range(1, (generations or _MOST_GENERATIONS) + 1):
            children = [self.individual(self._child(population, chance)) for _ in range(POPULATION)]
            population = self._survivors(population + children)
            history.append(self._generation(number, population))
            if generations is None and _has_stalled(history, to_beat):
                break
        return Discovery(self.conditions(population[0].genome), -math.log(history[-1].best), history)

    def _generation(self, number: int, population: Sequence[Individual]) -> Generation:
        fitnesses = np.array([each.fitness.values[0] for each in population])
        best, mean, sd = float(fitnesses.max()), float(fitnesses.mean()), float(fitnesses.std())
        concepts = sum(len(gene.counts) for gene in population[0].genome)
        return Generation(self.output, number, best, mean, sd, sd / mean, concepts)

    def conditions(self, genome: Genome) -> list[Condition]:
        """A concept and its opposite sort the cases alike, so each is put the way that needs fewer `NOT`s."""
        found = []
        for gene in genome:
            tests, counts = tuple(self.tests[member] for member in gene.members), gene.counts
            if 2 * sum(isinstance(test, Not) for test in tests) > len(tests):
                tests, counts = tuple(map(negated, tests)), tuple(len(tests) + 1 - count for count in counts)
            found += [at_least(count, tests) for count in counts]
        return found

    def individual(self, genome: Genome) -> Individual:
        return Individual(genome, Fitness((math.exp(-self.landscape.length(genome) / len(self.landscape.labels)),)))

    def _founder(self, chance: Chance) -> Genome:
        count = min(chance.randint(0, MOST_GENES), len(self.expert))
        genome = self.landscape.tidied(chance.sample(self.expert, count))
        return genome if genome and chance.random() < _UNCHANGED_FOUNDERS else self.landscape.mutated(genome, chance)

    def _child(self, population: Sequence[Individual], chance: Chance) -> Genome:
        first, second = _parent(population, chance), _parent(population, chance)
        if chance.random() < CROSSOVER and (child := self.landscape.crossed(first, second, chance)) != first:
            return child
        return self.landscape.mutated(first, chance)

    def _survivors(self, individuals: list[Individual]) -> list[Individual]:
        """The best, each genome once."""
        distinct = {each.genome: each for each in individuals}
        return list(tools.selBest(list(distinct.values()), POPULATION))


def _parent(population: Sequence[Individual], chance: Chance) -> Genome:
    """The population is sorted, so the earliest of those drawn wins a tournament."""
    return population[min(chance.choices(range(len(population)), k=_TOURNAMENT))].genome


def _has_stalled(history: Sequence[Generation], to_beat: float) -> bool:
    """Whether the last generations gained nothing, or at most half of what the best still lacks to beat this loss."""
    if len(history) <= PATIENCE:
        return False
    best = history[-1].best
    return best - history[-1 - PATIENCE].best <= max(math.exp(-to_beat) - best, 0) / 2


def _expert_junctions(freedom: Freedom, output: str) -> list[And | Or | AtLeast]:
    """The conditions of open rules that could be genes: those that join tests and use no concept."""
    base = freedom.base
    conditions = [rule.condition for name, rule in base.rules.items() if name not in freedom.fixed_rules]
    return [
        each
        for each in conditions
        if isinstance(each, And | Or | AtLeast)
        and freedom.may_use(each, output)
        and base.concepts.keys().isdisjoint(names_in(each))
    ]


def _distinct_rows(holds: Flags) -> tuple[list[int], list[int]]:
    """The first row of each kind, and each row's kind. Tests that hold alike are one, and the first is the plainest."""
    firsts: dict[bytes, int] = {}
    twins = [firsts.setdefault(row.tobytes(), at) for at, row in enumerate(holds)]
    kinds = {first: kind for kind, first in enumerate(firsts.values())}
    return list(kinds), [kinds[twin] for twin in twins]


def _subjects(tests: Sequence[Condition]) -> list[int]:
    """A number for each test, the same for those about the same input."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(names_in(test)[0], len(numbers)) for test in tests]
