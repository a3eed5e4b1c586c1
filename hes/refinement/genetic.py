"""The genetic search for the network's hidden concepts and their connections, on DEAP.

A genome is a few `genes`. It has two fitnesses, the lengths of the outcomes' code and of its own, and NSGA-II keeps the
front of the one against the other. The genome with the least sum is the result.
"""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from random import Random
from typing import Any
from unittest.mock import patch

import numpy as np
from deap import algorithms, base, tools

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.fitting.calibration import case_losses
from hes.fitting.training_set import sample_by_class
from hes.network.candidates import Candidates
from hes.network.train import TrainedNetwork
from hes.refinement.found import FoundConcepts, write_concepts
from hes.refinement.genes import Code, Gene, Genome, Tests, flip, opposite
from hes.refinement.result import Generation

_chance = Random()  # Seeded for each search. Fits take turns, so no two share it.


class _Lengths(base.Fitness):  # type: ignore[misc]
    weights = (-1.0, -1.0)


class Individual:
    def __init__(self, genome: Genome) -> None:
        self.genome, self.fitness = genome, _Lengths()

    @property
    def merit(self) -> float:
        return float(sum(self.fitness.wvalues))


def search_concepts(
    candidates: Candidates, trained: TrainedNetwork, generations: int | None, report: Callable[[int], None]
) -> tuple[FoundConcepts, list[Generation]]:
    """There are none unless they explain the outcomes clearly better than the network does.

    Without a number of generations, the search goes on for as long as it gains ground and may yet get there.
    `report` is told of each generation as it starts.
    """
    training = candidates.training
    rng = np.random.default_rng(training.seed)  # Its own, so that a search that finds nothing changes nothing.
    rows = sample_by_class(training.labels, hp.Genetic.most_cases, rng)
    labels = training.labels[rows]
    tests = Tests(candidates, training.cases.take(rows), labels)
    if len(set(tests.subjects.tolist())) < 2:
        return FoundConcepts(), []
    drawn = np.log((training.one_hot[:, rows].sum(axis=1) + 1e-9) / (training.one_hot @ training.weights + 1e-9))
    loss = float(case_losses(trained.unseen_logits[:, rows] + drawn[:, None], labels).sum())
    noise = loss / max(float(-np.log(np.bincount(labels)[labels] / len(labels)).sum()), 1.0)  # The share unexplained.
    goal = min(hp.Genetic.goal * loss, loss - hp.Genetic.lucky_gain * noise)
    code = Code(tests, labels, len(training.output.values))
    with _seeded(training.seed):
        best, logbook = _evolve_with_restarts(operators := Operators(code, rng), generations, goal, report)
    history = [
        Generation(training.output.name, x["gen"], x["max"], x["mean"], x["sd"], x["sd"] / x["mean"], x["concepts"])
        for x in logbook
    ]
    # The network may solve the table by what no plain rule can say. Concepts that nearly match it then serve the rules.
    always, if_near = (share * -math.log(history[0].best) * len(labels) for share in hp.Genetic.breakthroughs)
    goal = max(goal, always, min(if_near, hp.Genetic.near * goal))
    genome = operators.polish(best.genome) if code.estimate_loss(best.genome) < hp.Genetic.near * goal else ()
    is_better = genome and code.estimate_loss(genome) < goal
    return write_concepts(genome, code, training) if is_better else FoundConcepts(), history


def _evolve_with_restarts(
    operators: "Operators", generations: int | None, goal: float, report: Callable[[int], None]
) -> tuple[Individual, Any]:
    """A run that has come far, and stalled just short of the goal, is likely to be in a local optimum."""
    code, runs = operators.code, [_evolve(operators, generations, goal, report)]
    best, logbook = runs[0]
    has_come_far = best.merit > hp.Genetic.far * math.log(logbook[0]["max"]) * len(code.labels)
    for _ in range(hp.Genetic.restarts if has_come_far and generations is None else 0):
        if not goal < code.estimate_loss(best.genome) < hp.Genetic.within_reach * goal:
            break
        runs.append(_evolve(operators, None, goal, report))
        best, logbook = max(runs, key=lambda run: run[0].merit)
    return best, logbook


def _evolve(
    operators: "Operators", generations: int | None, goal: float, report: Callable[[int], None]
) -> tuple[Individual, Any]:
    code, size = operators.code, hp.Genetic.population
    toolbox = base.Toolbox()
    toolbox.register("clone", lambda individual: Individual(individual.genome))
    toolbox.register("mate", lambda one, other: (Individual(operators.cross(one.genome, other.genome)), other))
    toolbox.register("mutate", lambda one: (Individual(operators.mutate(one.genome)),))
    toolbox.register("choose_parents", tools.selTournament, tournsize=hp.Genetic.tournament, fit_attr="merit")
    toolbox.register("choose_survivors", tools.selNSGA2, nd="log")
    statistics, logbook = tools.Statistics(lambda one: math.exp(one.merit / len(code.labels))), tools.Logbook()
    for name, function in (("max", np.max), ("mean", np.mean), ("sd", np.std)):
        statistics.register(name, lambda values, function=function: float(function(values)))

    population: list[Individual] = []
    children, record = [Individual(operators.add_gene(operators.add_gene(()))) for _ in range(size)], []
    for number in range(1, (generations or hp.Genetic.most_generations) + 1):
        report(number)
        for child in children:
            child.fitness.values = code.lengths(child.genome)
        distinct = {round(each.merit, 6): each for each in (*children, *population)}  # Twins would crowd out the rest.
        best = max(distinct.values(), key=lambda each: each.merit)
        population = toolbox.choose_survivors(list(distinct.values()), size)
        if best not in population:
            population[-1] = best
        logbook.record(gen=number, concepts=len(best.genome), **statistics.compile(population))
        record.append(best.merit)
        if generations is None and _has_stalled(record, code.estimate_loss(best.genome) - goal, code.tests.are_crisp):
            break
        parents = toolbox.choose_parents(population, size)
        children = algorithms.varOr(parents, toolbox, size, hp.Genetic.crossover, 1 - hp.Genetic.crossover)
    return best, logbook


def _has_stalled(merits: list[float], gap: float, are_crisp: bool) -> bool:
    """It has gained nothing for a while, or at its pace it would never close the gap.

    Where crisp tests leave a wide gap, the network has found something that they may yet find in one leap.
    """

    def gain(span: int) -> float:
        return merits[-1] - merits[-1 - span] if len(merits) > span else math.inf

    may_leap = are_crisp and len(merits) < hp.Genetic.leap_generations and gap > hp.Genetic.wide_gap * -merits[-1]
    is_slow = gap > hp.Genetic.spans_left * gain(hp.Genetic.pace_spans[are_crisp])
    return gain(hp.Genetic.patience) < 0.5 or (is_slow and not may_leap)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """DEAP takes no generator, and draws from Python's shared one, which other threads use too, as Dask's do.

    So its two modules get the search's own.
    """
    _chance.seed(seed)
    with patch.object(algorithms, "random", _chance), patch.object(tools.selection, "random", _chance):
        yield


class Operators:
    """Crossover and mutation. A test that is added is drawn by how well it suits what is left unexplained."""

    def __init__(self, code: Code, rng: np.random.Generator) -> None:
        self.code, self._rng, self._tests = code, rng, code.tests
        self._truths = code.tests.truths.astype(np.float32)
        self._mutations: list[Callable[[list[Gene], Gene], Genome]] = [
            getattr(self, f"_{name}") for name in hp.Genetic.mutations
        ]

    def cross(self, ours: Genome, theirs: Genome) -> Genome:
        """One of their genes takes the place of those of ours that are about the same inputs."""
        if not (offered := [gene for gene in theirs if gene not in ours]):
            return self.mutate(ours)
        gene, about = _chance.choice(offered), self.code.subjects
        kept = [each for each in ours if 2 * len(set(about(gene)) & set(about(each))) < len(set(about(each)))]
        return self.code.with_gene(kept, gene.tests, gene.parts)

    def mutate(self, genome: Genome) -> Genome:
        if not genome or _chance.random() < hp.Genetic.new_gene:
            return self.add_gene(genome)
        rest = list(genome)
        gene = rest.pop(_chance.randrange(len(rest)))
        return _chance.choices(self._mutations, list(hp.Genetic.mutations.values()))[0](rest, gene)

    def add_gene(self, genome: Genome) -> Genome:
        """For one class, in all the cells or in one."""
        (cells, count), choice = self.code.cells(genome), _chance.choice(self.code.labels)
        tallies = self.code.tally(cells, count)
        residuals = (self.code.labels == choice) - (tallies[:, choice] / tallies.sum(axis=1).clip(1))[cells]
        if _chance.random() < 0.5:
            residuals *= cells == _chance.choice(cells)
        tests = self._draw(residuals, _chance.randint(1, hp.Genetic.most_first_members))
        if _chance.random() < hp.Genetic.graded_start:
            tests = [each for test in tests[:2] for each in self._tests.ladders.get(test, (test,))]
        return self.code.with_gene(genome, tests)

    def polish(self, genome: Genome) -> Genome:
        """Each test in turn is dropped, or changed for another of its input, for as long as that shortens the code."""
        while True:
            options = (
                tuple(sorted([*genome[:at], each, *genome[at + 1 :]]))
                for at, gene in enumerate(genome)
                for each in self._vary(gene)
            )
            if (best := min((genome, *options), key=lambda each: round(sum(self.code.lengths(each)), 6))) == genome:
                return genome
            genome = best

    def _vary(self, gene: Gene) -> Iterator[Gene]:
        subjects = self._tests.subjects
        for at, test in enumerate(gene.tests):
            left = gene._replace(tests=(*gene.tests[:at], *gene.tests[at + 1 :]))
            for cuts in (gene.cuts, tuple(cut - 1 for cut in gene.cuts)):
                yield from [left._replace(cuts=cuts)] * (cuts[0] > 0 and cuts[-1] <= left.size)
            others = np.flatnonzero(subjects == subjects[test]).tolist()
            yield from (gene._replace(tests=tuple(sorted([*left.tests, other]))) for other in others)
        for at, part in enumerate(gene.parts):
            rest = (*gene.parts[:at], *gene.parts[at + 1 :])
            yield from (gene._replace(parts=tuple(sorted([*rest, each]))) for each in self._vary(part))

    def _drop_gene(self, rest: list[Gene], gene: Gene) -> Genome:
        return tuple(rest)

    def _recut(self, rest: list[Gene], gene: Gene) -> Genome:
        return self.code.with_gene(rest, gene.tests, gene.parts)

    def _connect(self, rest: list[Gene], gene: Gene) -> Genome:
        wanted = self._find_wanting(rest, gene, gene, _chance.randrange(2))
        return self.code.with_gene(rest, [*gene.tests, *self._draw(wanted)], gene.parts)

    def _disconnect(self, rest: list[Gene], gene: Gene) -> Genome:
        return self._recut(rest, _without_a_member(gene))

    def _reconnect(self, rest: list[Gene], gene: Gene) -> Genome:
        left = _without_a_member(gene)
        return self.code.with_gene(rest, [*left.tests, *self._draw(self._find_wanting(rest, gene, left))], left.parts)

    def _grade_input(self, rest: list[Gene], gene: Gene) -> Genome:
        """One input comes to count by all its steps."""
        ladder = self._tests.ladders.get(_chance.choice(gene.tests), ()) if gene.tests else ()
        return self.code.with_gene(rest, {*gene.tests, *ladder}, gene.parts)

    def _split(self, rest: list[Gene], gene: Gene) -> Genome:
        """One input becomes a gene of its own."""
        own, others = self._pick_input(gene)
        return self.code.with_gene(self.code.with_gene(rest, others, gene.parts), own)

    def _merge(self, rest: list[Gene], gene: Gene) -> Genome:
        other = _take_one(rest)
        return self.code.with_gene(rest, gene.tests + other.tests, gene.parts + other.parts)

    def _nest(self, rest: list[Gene], gene: Gene) -> Genome:
        """The grades of another gene become members of this one."""
        if (other := _take_one(rest)).size == 1:
            return self.code.with_gene(rest, gene.tests + other.tests, gene.parts + other.parts)
        grades = (Gene(other.tests, other.parts, (cut,)) for cut in other.cuts)
        return self.code.with_gene(rest, gene.tests, [*gene.parts, *grades])

    def _grow_part(self, rest: list[Gene], gene: Gene) -> Genome:
        """A concept within the gene, or a test that becomes one, gets a further member."""
        tests, parts, stricter = list(gene.tests), list(gene.parts), _chance.randrange(2)
        if _chance.randrange(gene.size) < len(tests):
            own, tests = self._pick_input(gene)
            if _chance.random() < 0.5:
                _chance.shuffle(own)
                own, tests = own[:1], tests + own[1:]
            part = Gene(tuple(own), (), (_chance.randint(1, len(own)),))
        else:
            part = parts.pop(_chance.randrange(len(parts)))
            if part.size > 1 and _chance.random() < 0.5:
                part, stricter = _without_a_member(part), 0
        cut = min(part.cuts[0] + stricter, part.size + 1)
        wanted = self._find_wanting(rest, gene, Gene(tuple(tests), tuple(parts)))
        wanted *= self.code.count(part.tests, part.parts) == cut - 1
        grown = Gene(tuple(sorted([*part.tests, *self._draw(wanted, taken=part.tests)])), part.parts, (cut,))
        return self.code.with_gene(rest, tests, [*parts, grown] if grown.size <= hp.Genetic.most_members else parts)

    def _gate(self, rest: list[Gene], gene: Gene) -> Genome:
        """The gene, or the best of its tests, becomes a gate. Or it stops being one."""
        if gene.is_gate or len(gene.cuts) == 1:
            gates = (
                [gene._replace(is_gate=False)]
                if gene.is_gate
                else [x._replace(is_gate=True) for x in (gene, flip(gene))]
            )
            options = [tuple(sorted([*rest, each])) for each in gates]
        else:
            options = [
                self.code.with_gene(
                    [*rest, Gene((gate,), (), (1,), True)], (x for x in gene.tests if x != test), gene.parts
                )
                for test in gene.tests
                for gate in (test, opposite(test))
            ]
        return min(options, key=lambda genome: sum(self.code.lengths(genome)), default=tuple(rest))

    def _pick_input(self, gene: Gene) -> tuple[list[int], list[int]]:
        """The gene's tests of one input, and its other tests."""
        subjects = self._tests.subjects
        subject = subjects[_chance.choice(gene.tests)] if gene.tests else None
        return [x for x in gene.tests if subjects[x] == subject], [x for x in gene.tests if subjects[x] != subject]

    def _find_wanting(self, rest: list[Gene], gene: Gene, left: Gene, stricter: int = 0) -> Floats:
        """For each case, from -1 to 1: how much it would gain by one more than the members that are `left` give."""
        (cells, count), code = self.code.cells(tuple(rest)), self.code
        tallies = code.tally(cells + count * code.grade(gene), count * (len(gene.cuts) + 1)) + 0.5
        shares = (tallies / tallies.sum(axis=1, keepdims=True)).reshape(-1, count * code.classes)
        grades = np.searchsorted(gene.cuts, np.arange(left.size + 2) - stricter, "right")
        counts, own = code.count(left.tests, left.parts), cells * code.classes + code.labels
        without, with_it = shares[grades[counts], own], shares[grades[counts + 1], own]
        return np.asarray((with_it - without) / (with_it + without))

    def _draw(self, wanted: Floats, count: int = 1, taken: Collection[int] = ()) -> list[int]:
        """Tests of different inputs that hold where they are wanted, with some noise."""
        merits = (self._truths @ wanted.astype(np.float32)) / (math.sqrt(wanted @ wanted) / 2 + 1e-9)
        merits = merits + self._rng.gumbel(size=len(merits)) * _chance.choice(hp.Genetic.noises)
        merits[list(taken)], drawn = -np.inf, []
        for _ in range(count):
            drawn.append(best := int(merits.argmax()))
            merits[self._tests.subjects == self._tests.subjects[best]] = -np.inf
        return drawn


def _without_a_member(gene: Gene) -> Gene:
    at = _chance.randrange(gene.size)
    tests = tuple(each for position, each in enumerate(gene.tests) if position != at)
    return gene._replace(
        tests=tests, parts=tuple(x for position, x in enumerate(gene.parts, len(gene.tests)) if position != at)
    )


def _take_one(genes: list[Gene]) -> Gene:
    """Out of the list, either way round. Of none, a gene with no members."""
    gene = genes.pop(_chance.randrange(len(genes))) if genes else Gene(())
    return flip(gene) if _chance.random() < 0.5 else gene
