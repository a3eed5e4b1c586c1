"""The genetic search for hidden concepts, on DEAP. It starts from the expert's concepts, and may drop them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from deap import base as deap_base
from deap import tools

from hes.cases.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, Holds, Junction, Not, at_least, names_in, needed, negated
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
    def __init__(self, found: Candidates, freedom: Freedom, cases: Cases) -> None:
        (self.output,) = freedom.outputs
        base, cases = found.base, cases.take(slice(None, None, math.ceil(len(cases) / _MOST_CASES)))
        # Concepts that stay fixed can be members. The others enter as genes, so that their members can change.
        settled = [Holds(name) for name in base.concepts if name in freedom.fixed_concepts]
        voters = [rule.condition for name, rule in base.rules.items() if name not in freedom.fixed_rules]
        voters = [each for each in voters if isinstance(each, Junction) and freedom.may_use(each, self.output)]
        written = [each for each in voters if not any(name in base.concepts for name in names_in(each))]
        tests = [*(each for each in settled if freedom.may_use(each, self.output)), *found.plain, *found.bends]
        parts = [part for each in written for part in each.operands]  # type: ignore[union-attr]
        tests = list(dict.fromkeys([*parts, *tests, *map(negated, tests)]))
        holds = Program(base, watched=tests).bounds(cases, tests)[:, 0] > 0.5
        # Tests that hold in the same cases are one to the search, and the first is the plainest.
        firsts: dict[bytes, int] = {}
        twins = [firsts.setdefault(row.tobytes(), index) for index, row in enumerate(holds)]
        kept = list(firsts.values())
        member_of = {
            test: kept.index(twin) for test, twin in zip(parts, (twins[tests.index(p)] for p in parts), strict=True)
        }
        self.tests = [tests[index] for index in kept]
        subjects: dict[str, int] = {}
        about = [subjects.setdefault(names_in(test)[0], len(subjects)) for test in self.tests]
        labels = np.unique(cases.labels[self.output], return_inverse=True)[1]
        self.landscape = Landscape(holds[kept], about, labels, MOST_GENES)
        self.expert = [Gene(tuple(member_of[part] for part in each.operands), (needed(each),)) for each in written]  # type: ignore[union-attr, arg-type]

    def run(self, generations: int | None, seed: int, to_beat: float) -> Discovery:
        """For so many generations, or for None as long as it gains on `to_beat`, which is the network's loss."""
        chance = Chance(seed)
        statistics = tools.Statistics(lambda each: each.fitness.values[0])
        for name, measure in (("best", np.max), ("mean", np.mean), ("sd", np.std)):
            statistics.register(name, measure)
        population = self._survivors([self.individual(self._founder(chance)) for _ in range(POPULATION)])
        history: list[Generation] = []
        for number in range(1, (generations or _MOST_GENERATIONS) + 1):
            children = [self.individual(self._child(population, chance)) for _ in range(POPULATION)]
            population = self._survivors(population + children)
            best, mean, sd = map(float, statistics.compile(population).values())
            concepts = sum(len(gene.counts) for gene in population[0].genome)
            history.append(Generation(self.output, number, best, mean, sd, sd / mean, concepts))
            if generations is None and number > PATIENCE:
                progress = best - history[-1 - PATIENCE].best
                if progress <= max(math.exp(-to_beat) - best, 0) / 2:
                    break
        return Discovery(self.conditions(population[0].genome), -math.log(history[-1].best), history)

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
        genome = self.landscape.tidied(chance.sample(self.expert, min(chance.randint(0, MOST_GENES), len(self.expert))))
        return genome if genome and chance.random() < 0.5 else self.landscape.mutated(genome, chance)

    def _child(self, population: Sequence[Individual], chance: Chance) -> Genome:
        # The population is sorted, so the least of three draws wins a tournament.
        first, second = (population[min(chance.choices(range(len(population)), k=3))].genome for _ in range(2))
        if chance.random() < CROSSOVER and (child := self.landscape.crossed(first, second, chance)) != first:
            return child
        return self.landscape.mutated(first, chance)

    def _survivors(self, individuals: list[Individual]) -> list[Individual]:
        """The best, each genome once."""
        survivors: list[Individual] = tools.selBest(
            list({each.genome: each for each in individuals}.values()), POPULATION
        )
        return survivors
