"""Whether the genetic search earns its cost: beside no search, and beside hill-climbing with the same budget."""

import argparse
import math
from statistics import mean
from typing import Any
from unittest import mock

import hes
from benchmarks.common import reloaded, show
from hes.hyperparameters import Genetic
from hes.refinement import genetic as evolution
from hes.refinement.genetic import RandomSource
from tests import tasks


def climb(search: evolution.GeneticSearch, evaluations: int, seed: int, _to_beat: float) -> evolution.Discovery:
    """The same guided mutations, keeping one genome."""
    rng, best = RandomSource(seed), search.individual(())
    for _ in range(evaluations):
        child = search.individual(search.landscape.mutate(best.genome, rng))
        best = child if child.fitness >= best.fitness else best
    return evolution.Discovery(search.conditions(best.genome), -math.log(best.fitness.values[0]), [])


def _score(training: Any, unseen: Any, **settings: Any) -> tuple[float, int, int]:
    result = hes.learn(training, "y", estimate=False, **settings)
    base = reloaded(result.base)
    return 100 * (base.run(unseen)["y_rules"] == unseen["y"]).mean(), len(base.rules.concepts), len(result.generations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 120), metavar=("FIRST", "END"))
    rows = []
    for task in (tasks.planted, tasks.monk_2, tasks.plain):
        runs = []
        for training, unseen in map(task, range(*parser.parse_args().seeds)):
            genetic, concepts, generations = _score(training, unseen)
            with mock.patch.object(evolution.GeneticSearch, "run", climb):
                climbed = _score(training, unseen, generations=(generations + 1) * Genetic.population)[0]
            runs.append((genetic, _score(training, unseen, generations=0)[0], climbed, concepts, generations))
        rows.append((task.__name__, *(float(mean(column)) for column in zip(*runs, strict=True))))
    headings = ["task", ">genetic", ">no search", ">hill-climbing", ">concepts named", ">generations"]
    show("Accuracy of the saved rules on unseen, clean cases", headings, rows)
