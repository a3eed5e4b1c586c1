"""The genetic search for hidden concepts, on DEAP. It starts from the expert's concepts, and may drop them."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from deap import base as deap_base
from deap import tools
from scipy.special import gammaln

from hes.arrays import TINY, Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import And, AtLeast, Condition, Not, Or, at_least, names_in, needed, negated
from hes.network.candidates import Candidates
from hes.network.editable import Freedom
from hes.refinement.result import Generation

MOST_MEMBERS = 8
_MOST_CELLS = 128
_PRIOR = 0.3  # Imagined cases of each class in each cell.
MEMBER_PRICE = 0.8  # Times the logarithm of the number of tests.
NOISE = 0.7  # Of a guided choice, in standard errors,
_NOISE_FACTORS = (0.3, 1.0, 3.0)  # times one of these.
_MOST_FOUNDING_MEMBERS = 4
_REMEMBERED = 4096  # Genes.
# A roll from 0 to 1 picks the first mutation that it is below. Above them all, a member is added.
_NEW_GENE, _DROP_GENE, _RECOUNT, _DROP_MEMBER, _EXCHANGE_MEMBER = 0.2, 0.25, 0.35, 0.5, 0.7
POPULATION = 48
CROSSOVER = 0.3
PATIENCE = 15  # The generations over which progress is judged.
_MOST_GENERATIONS = 120
MOST_GENES = 5
_MOST_CASES = 2000
_TOURNAMENT = 3
_UNCHANGED_FOUNDERS = 0.5  # Of those that start with some of the expert's concepts.


class Chance(random.Random):
    """The search's own randomness. Python's generator draws single numbers far faster than NumPy's."""

    def __init__(self, seed: int) -> None:
        super().__init__(int(seed))
        self.arrays = np.random.default_rng([seed, 1])


class Gene(NamedTuple):
    """`AT LEAST count OF members`. A second count shares the list, which is how "exactly two of" is said."""

    members: tuple[int, ...]
    counts: tuple[int, ...]


Genome = tuple[Gene, ...]


class Landscape:
    """Genes sort the cases into cells, one for each combination of their truths, and each cell has its own votes.

    So concepts are judged whatever way the rules will combine them. For speed, a test here either holds or does not.
    """

    def __init__(self, holds: Flags, about: Sequence[int], labels: Ints, most_genes: int) -> None:
        self.holds, self.about, self.labels, self.most_genes = holds, np.array(about), labels, most_genes
        self.classes = int(labels.max()) + 1
        self._table = holds.astype(np.float32)
        self._member_price = MEMBER_PRICE * math.log(len(holds) + 1)
        # The terms of a Dirichlet-multinomial likelihood, for each number of cases.
        counts = np.arange(len(labels) + 1)
        self._by_class = gammaln(counts + _PRIOR) - gammaln(_PRIOR)
        self._by_cell = gammaln(counts + _PRIOR * self.classes) - gammaln(_PRIOR * self.classes)
        self._held = lru_cache(_REMEMBERED)(self._count_held)
        self._levels = lru_cache(_REMEMBERED)(self._gene_levels)
        self.length = cache(self._description_length)

    def _count_held(self, members: tuple[int, ...]) -> Ints:
        held: Ints = self.holds[list(members)].sum(axis=0)
        return held

    def _gene_levels(self, gene: Gene) -> Ints:
        """How many of the gene's counts each case reaches."""
        return np.searchsorted(gene.counts, np.arange(len(gene.members) + 1), side="right")[self._held(gene.members)]

    def _cells(self, genome: Sequence[Gene]) -> tuple[Ints, int]:
        """Each case's cell, and the number of cells."""
        cells, size = np.zeros(len(self.labels), dtype=np.intp), 1
        for gene in genome:
            cells, size = cells + size * self._levels(gene), size * (len(gene.counts) + 1)
        return cells, size

    def _tally(self, cells: Ints, size: int) -> Ints:
        return np.bincount(cells * self.classes + self.labels, minlength=size * self.classes).reshape(size, -1)

    def _description_length(self, genome: Genome) -> float:
        """Of the true outcomes given the genes, and of the genes themselves, in nats."""
        tally = self._tally(*self._cells(genome))
        outcomes = self._by_cell[tally.sum(axis=1)].sum() - self._by_class[tally].sum()
        members = sum(self._member_price * len(gene.members) - math.lgamma(len(gene.members) + 1) for gene in genome)
        return float(outcomes) + members + sum(len(gene.counts) for gene in genome)

    def tidied(self, genes: Sequence[Gene]) -> Genome:
        """Without twins, empty genes or counts out of reach, and no longer than is allowed."""
        kept: dict[tuple[int, ...], Gene] = {}
        size = 1
        for gene in genes:
            members = tuple(sorted(set(gene.members)))
            counts = tuple(sorted({min(max(count, 1), len(members)) for count in gene.counts}))[:2]
            larger = size * (len(counts) + 1)
            if members and members not in kept and len(kept) < self.most_genes and larger <= _MOST_CELLS:
                kept[members], size = Gene(members, counts), larger
        return tuple(sorted(kept.values()))

    def crossed(self, first: Genome, second: Genome, chance: Chance) -> Genome:
        """Whole genes change hands. One that comes in displaces those that share half of its members."""
        given = [gene for gene in second if gene not in first]
        if not given:
            return first
        gene = chance.choice(given)
        shared = set(gene.members).intersection
        return self.tidied([gene, *(each for each in first if 2 * len(shared(each.members)) < len(each.members))])

    def mutated(self, genome: Genome, chance: Chance) -> Genome:
        genes, roll = list(genome), chance.random()
        if not genes or roll < _NEW_GENE:
            return self.tidied([self._new_gene(genes, chance), *genes])
        gene = genes.pop(chance.randrange(len(genes)))
        if roll < _DROP_GENE:
            return self.tidied(genes)
        changed = _recounted(gene, chance) if roll < _RECOUNT else self._with_other_members(gene, genes, roll, chance)
        return self.tidied([changed, *genes])

    def _with_other_members(self, gene: Gene, others: list[Gene], roll: float, chance: Chance) -> Gene:
        """With one dropped, exchanged or added. Half the time the counts follow the number of members."""
        members, shift = list(gene.members), 0
        if roll < _EXCHANGE_MEMBER or len(members) == MOST_MEMBERS:
            del members[chance.randrange(len(members))]
            shift = -chance.randrange(2)
        if roll > _DROP_MEMBER:
            shift = 0 if roll < _EXCHANGE_MEMBER else chance.randrange(2)
            members.append(self._best_member(others, gene, tuple(members), shift, chance))
        return Gene(tuple(members), tuple(count + shift for count in gene.counts))

    def _best_member(self, others: list[Gene], gene: Gene, members: tuple[int, ...], shift: int, chance: Chance) -> int:
        """A test that holds where one more member would lift the case into a cell that fits its outcome better."""
        context, size = self._cells(others)
        tally = self._tally(context + size * self._levels(gene), size * (len(gene.counts) + 1)) + 1.0
        fits = (tally / tally.sum(axis=1, keepdims=True)).reshape(-1, size * self.classes)
        level_of = np.searchsorted(gene.counts, np.arange(len(members) + 2) - shift, side="right")
        held, place = self._held(members), context * self.classes + self.labels
        lower, higher = fits[level_of[held], place], fits[level_of[held + 1], place]
        return self._drawn((higher - lower) / (higher + lower), members, 1, chance)[0]

    def _new_gene(self, genes: list[Gene], chance: Chance) -> Gene:
        """From tests that go with what the other genes leave unexplained, everywhere or in one of their cells."""
        cells, size = self._cells(genes)
        tally, case = self._tally(cells, size), chance.randrange(len(self.labels))
        value = chance.randrange(self.classes)
        residuals = (self.labels == value) - (tally[:, value] / np.maximum(tally.sum(axis=1), 1))[cells]
        if chance.random() < 0.5:
            residuals = residuals * (cells == cells[case])
        members = self._drawn(residuals, (), chance.randint(1, _MOST_FOUNDING_MEMBERS), chance)
        return Gene(tuple(members), (chance.randrange(1, len(members) + 1),))

    def _drawn(self, wanted: Floats, taken: tuple[int, ...], count: int, chance: Chance) -> list[int]:
        """Tests that hold where `wanted` is high, by luck as well as merit, and none about the same input."""
        wanted = wanted.astype(np.float32)
        # In standard errors, which a test that holds in half the cases has largest.
        merit = (self._table @ wanted) / (0.5 * math.sqrt(wanted @ wanted) + TINY)
        merit = merit + chance.arrays.gumbel(size=len(merit)) * NOISE * chance.choice(_NOISE_FACTORS)
        drawn: list[int] = []
        for member in taken:
            merit[self.about == self.about[member]] = -np.inf
        for _ in range(count):
            drawn.append(int(merit.argmax()))
            merit[self.about == self.about[drawn[-1]]] = -np.inf
        return drawn


def _recounted(gene: Gene, chance: Chance) -> Gene:
    """With a new count, alone or beside one of its old ones."""
    new, old = chance.randint(1, len(gene.members)), chance.choice(gene.counts)
    return Gene(gene.members, (new, old) if chance.randrange(2) else (new,))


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
