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

from hes import hyperparameters as hp
from hes.arrays import TINY, Flags, Floats, Ints
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.fitting.editable import EditableParts
from hes.language.conditions import And, AtLeast, Condition, Not, Or, at_least, count_needed, names_in, negate
from hes.refinement.old_candidates import CandidateTests
from hes.refinement.result import Generation

_REMEMBERED = 4096  # Genes.


class RandomSource(random.Random):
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
        self._member_penalty = hp.Genetic.member_penalty * math.log(len(holds) + 1)
        # The terms of a Dirichlet-multinomial likelihood, for each number of cases.
        counts = np.arange(len(labels) + 1)
        self._by_class = gammaln(counts + hp.Genetic.prior) - gammaln(hp.Genetic.prior)
        self._by_cell = gammaln(counts + hp.Genetic.prior * self.classes) - gammaln(hp.Genetic.prior * self.classes)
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
        members = sum(self._member_penalty * len(gene.members) - math.lgamma(len(gene.members) + 1) for gene in genome)
        return float(outcomes) + members + sum(len(gene.counts) for gene in genome)

    def tidy(self, genes: Sequence[Gene]) -> Genome:
        """Without twins, empty genes or counts out of reach, and no longer than is allowed."""
        kept: dict[tuple[int, ...], Gene] = {}
        size = 1
        for gene in genes:
            members = tuple(sorted(set(gene.members)))
            counts = tuple(sorted({min(max(count, 1), len(members)) for count in gene.counts}))[:2]
            larger = size * (len(counts) + 1)
            if members and members not in kept and len(kept) < self.most_genes and larger <= hp.Genetic.most_cells:
                kept[members], size = Gene(members, counts), larger
        return tuple(sorted(kept.values()))

    def cross(self, first: Genome, second: Genome, rng: RandomSource) -> Genome:
        """Whole genes change hands. One that comes in displaces those that share half of its members."""
        given = [gene for gene in second if gene not in first]
        if not given:
            return first
        gene = rng.choice(given)
        shared = set(gene.members).intersection
        return self.tidy([gene, *(each for each in first if 2 * len(shared(each.members)) < len(each.members))])

    def mutate(self, genome: Genome, rng: RandomSource) -> Genome:
        genes, roll = list(genome), rng.random()
        if not genes or roll < hp.Genetic.new_gene:
            return self.tidy([self._new_gene(genes, rng), *genes])
        gene = genes.pop(rng.randrange(len(genes)))
        if roll < hp.Genetic.drop_gene:
            return self.tidy(genes)
        changed = (
            _recounted(gene, rng) if roll < hp.Genetic.recount else self._with_other_members(gene, genes, roll, rng)
        )
        return self.tidy([changed, *genes])

    def _with_other_members(self, gene: Gene, others: list[Gene], roll: float, rng: RandomSource) -> Gene:
        """With one dropped, exchanged or added. Half the time the counts follow the number of members."""
        members, shift = list(gene.members), 0
        if roll < hp.Genetic.exchange_member or len(members) == hp.Genetic.most_members:
            del members[rng.randrange(len(members))]
            shift = -rng.randrange(2)
        if roll > hp.Genetic.drop_member:
            shift = 0 if roll < hp.Genetic.exchange_member else rng.randrange(2)
            members.append(self._best_member(others, gene, tuple(members), shift, rng))
        return Gene(tuple(members), tuple(count + shift for count in gene.counts))

    def _best_member(
        self, others: list[Gene], gene: Gene, members: tuple[int, ...], shift: int, rng: RandomSource
    ) -> int:
        """A test that holds where one more member would lift the case into a cell that fits its outcome better."""
        context, size = self._cells(others)
        tally = self._tally(context + size * self._levels(gene), size * (len(gene.counts) + 1)) + 1.0
        fits = (tally / tally.sum(axis=1, keepdims=True)).reshape(-1, size * self.classes)
        level_of = np.searchsorted(gene.counts, np.arange(len(members) + 2) - shift, side="right")
        held, place = self._held(members), context * self.classes + self.labels
        lower, higher = fits[level_of[held], place], fits[level_of[held + 1], place]
        return self._drawn((higher - lower) / (higher + lower), members, 1, rng)[0]

    def _new_gene(self, genes: list[Gene], rng: RandomSource) -> Gene:
        """From tests that go with what the other genes leave unexplained, everywhere or in one of their cells."""
        cells, size = self._cells(genes)
        tally, case = self._tally(cells, size), rng.randrange(len(self.labels))
        value = rng.randrange(self.classes)
        residuals = (self.labels == value) - (tally[:, value] / np.maximum(tally.sum(axis=1), 1))[cells]
        if rng.random() < 0.5:
            residuals = residuals * (cells == cells[case])
        members = self._drawn(residuals, (), rng.randint(1, hp.Genetic.most_first_members), rng)
        return Gene(tuple(members), (rng.randrange(1, len(members) + 1),))

    def _drawn(self, wanted: Floats, taken: tuple[int, ...], count: int, rng: RandomSource) -> list[int]:
        """Tests that hold where `wanted` is high, by luck as well as merit, and none about the same input."""
        wanted = wanted.astype(np.float32)
        # In standard errors, which a test that holds in half the cases has largest.
        merit = (self._table @ wanted) / (0.5 * math.sqrt(wanted @ wanted) + TINY)
        merit = merit + rng.arrays.gumbel(size=len(merit)) * hp.Genetic.noise * rng.choice(hp.Genetic.noise_factors)
        drawn: list[int] = []
        for member in taken:
            merit[self.about == self.about[member]] = -np.inf
        for _ in range(count):
            drawn.append(int(merit.argmax()))
            merit[self.about == self.about[drawn[-1]]] = -np.inf
        return drawn


def _recounted(gene: Gene, rng: RandomSource) -> Gene:
    """With a new count, alone or beside one of its old ones."""
    new, old = rng.randint(1, len(gene.members)), rng.choice(gene.counts)
    return Gene(gene.members, (new, old) if rng.randrange(2) else (new,))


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
    loss: float  # For each case, with the penalty of the concepts included.
    generations: list[Generation]


class GeneticSearch:
    """Concepts that stay fixed can be members. The others enter as genes, so that their members can change."""

    def __init__(self, candidates: CandidateTests, editable: EditableParts, cases: Cases) -> None:
        (self.output,) = editable.outputs
        cases = cases.take(slice(None, None, math.ceil(len(cases) / hp.Genetic.most_cases)))
        junctions = _expert_junctions(editable, self.output)
        parts = [part for each in junctions for part in each.operands]
        singles = [*editable.usable_fixed_concepts(self.output), *candidates.plain, *candidates.bends]
        tests = list(dict.fromkeys([*parts, *singles, *map(negate, singles)]))
        holds = Program(candidates.base, watched=tests).bounds(cases, tests)[:, 0] > 0.5
        distinct, members = _distinct_rows(holds)
        member_of = dict(zip(tests, members, strict=True))
        self.tests = [tests[row] for row in distinct]
        self.expert = [
            Gene(tuple(member_of[part] for part in each.operands), (count_needed(each),)) for each in junctions
        ]
        labels = np.unique(cases.labels[self.output], return_inverse=True)[1]
        self.landscape = Landscape(holds[distinct], _subjects(self.tests), labels, hp.Genetic.most_genes)

    def run(self, generations: int | None, seed: int, to_beat: float) -> Discovery:
        """For so many generations, or for None as long as it gains on `to_beat`, which is the network's loss."""
        rng = RandomSource(seed)
        population = self._survivors([self.individual(self._founder(rng)) for _ in range(hp.Genetic.population)])
        history: list[Generation] = []
        for number in range(1, (generations or hp.Genetic.most_generations) + 1):
            children = [self.individual(self._child(population, rng)) for _ in range(hp.Genetic.population)]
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
                tests, counts = tuple(map(negate, tests)), tuple(len(tests) + 1 - count for count in counts)
            found += [at_least(count, tests) for count in counts]
        return found

    def individual(self, genome: Genome) -> Individual:
        return Individual(genome, Fitness((math.exp(-self.landscape.length(genome) / len(self.landscape.labels)),)))

    def _founder(self, rng: RandomSource) -> Genome:
        count = min(rng.randint(0, hp.Genetic.most_genes), len(self.expert))
        genome = self.landscape.tidy(rng.sample(self.expert, count))
        return genome if genome and rng.random() < hp.Genetic.unchanged_founders else self.landscape.mutate(genome, rng)

    def _child(self, population: Sequence[Individual], rng: RandomSource) -> Genome:
        first, second = _parent(population, rng), _parent(population, rng)
        if rng.random() < hp.Genetic.crossover and (child := self.landscape.cross(first, second, rng)) != first:
            return child
        return self.landscape.mutate(first, rng)

    def _survivors(self, individuals: list[Individual]) -> list[Individual]:
        """The best, each genome once."""
        distinct = {each.genome: each for each in individuals}
        return list(tools.selBest(list(distinct.values()), hp.Genetic.population))


def _parent(population: Sequence[Individual], rng: RandomSource) -> Genome:
    """The population is sorted, so the earliest of those drawn wins a tournament."""
    return population[min(rng.choices(range(len(population)), k=hp.Genetic.tournament))].genome


def _has_stalled(history: Sequence[Generation], to_beat: float) -> bool:
    """Whether the last generations gained nothing, or at most half of what the best still lacks to beat this loss."""
    if len(history) <= hp.Genetic.patience:
        return False
    best = history[-1].best
    return best - history[-1 - hp.Genetic.patience].best <= max(math.exp(-to_beat) - best, 0) / 2


def _expert_junctions(editable: EditableParts, output: str) -> list[And | Or | AtLeast]:
    """The conditions of open rules that could be genes: those that join tests and use no concept."""
    base = editable.base
    conditions = [rule.condition for name, rule in base.rules.items() if name not in editable.fixed_rules]
    return [
        each
        for each in conditions
        if isinstance(each, And | Or | AtLeast)
        and editable.may_use(each, output)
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
