"""Hidden concepts as genes: how well a set of them explains the cases, and how to vary it."""

import math
import random
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from hes.arrays import TINY, Flags, Floats, Ints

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
