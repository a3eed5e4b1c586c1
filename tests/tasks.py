"""Generated tables whose true rules are known. Tests and benchmarks both use them."""

from itertools import product

import numpy as np

# How three concepts make the outcome.
COMBINATIONS = (
    lambda a, b, c: (a & b) | (b & c) | (a & c),
    lambda a, b, c: (a & b) | (~a & c),
    lambda a, b, c: (a & ~b) | (b & c),
    lambda a, b, c: a & (b | c),
)


def table(facts, outcome):
    columns = {f"x{number}": np.where(row, "yes", "no") for number, row in enumerate(facts, 1)}
    return {**columns, "y": np.where(outcome, "ill", "well")}


def planted(seed, cases=500, noise=0.05, inputs=20):
    """Three `AT LEAST` concepts over separate inputs: noisy cases to learn from, and 2,000 clean ones to score on."""
    rng = np.random.default_rng(seed)
    shapes = [[(2, 3), (2, 4), (3, 4), (3, 5)][index] for index in rng.integers(4, size=3)]
    members = np.split(rng.permutation(inputs), np.cumsum([size for _, size in shapes]))
    facts = rng.random((inputs, cases + 2000)) < 0.5
    concepts = [facts[each].sum(axis=0) >= count for (count, _), each in zip(shapes, members, strict=False)]
    outcome = COMBINATIONS[seed % len(COMBINATIONS)](*concepts)
    noisy = outcome[:cases] ^ (rng.random(cases) < noise)
    return table(facts[:, :cases], noisy), table(facts[:, cases:], outcome[cases:])


def plain(seed, cases=500, noise=0.05, inputs=20):
    """No concept is planted: the outcome is two plain conjunctions."""
    rng = np.random.default_rng(seed)
    facts = rng.random((inputs, cases + 2000)) < 0.5
    a, b, c, d = facts[rng.permutation(inputs)[:4]]
    outcome = (a & b) | (c & ~d)
    return table(facts[:, :cases], outcome[:cases] ^ (rng.random(cases) < noise)), table(facts[:, cases:], outcome[cases:])


def monk_2(seed, cases=169):
    """Thrun and others' second MONK's problem: exactly two of six inputs have their first value."""
    values = np.array(list(product(*(range(size) for size in (3, 3, 2, 3, 4, 2))))).T
    columns = {f"a{number}": np.array(list("pqrs"))[row] for number, row in enumerate(values, 1)}
    columns["y"] = np.where((values == 0).sum(axis=0) == 2, "robot", "other")
    parts = np.split(np.random.default_rng(seed).permutation(values.shape[1]), [cases])
    return tuple({name: column[rows] for name, column in columns.items()} for rows in parts)
