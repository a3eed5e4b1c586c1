"""Seeded numeric systems, as text."""

import random

from hes.language.shapes import MONOTONE, SHAPES, STRAIGHT
from hes.language.tree import CHOICES, CONJUNCTIONS, DISJUNCTIONS

CONTINUOUS = ("min", "product", "einstein", "hamacher", "max", "probabilistic", "sum")


def shape(rng, kinds):
    kind = rng.choice(kinds)
    a, b, c, d = (x / 2 for x in sorted(rng.sample(range(21), 4)))
    width, slope = rng.choice([0.5, 1, 2]), rng.choice([-3, 2, 4])
    points = {
        "triangle": (a, b, d),
        "points": (a, 0.25, b, 1, c, 0.5, d, 0),
        "bell": (b, width, 2),
        "two_gaussians": (b, width, rng.choice([a, c]), 1),
        "sigmoid": (b, slope),
        **dict.fromkeys(("trapezoid", "smooth_trapezoid"), (a, b, c, d)),
        **dict.fromkeys(("gaussian", "notch"), (b, width)),
        **dict.fromkeys(("cosine", "spike"), (b, 4 * width)),
        **dict.fromkeys(("concave", "arc"), rng.choice([(a, c), (c, a)])),
        **dict.fromkeys(("sigmoid_difference", "sigmoid_excess"), (a, 3, d, 2)),
        "sigmoid_product": (a, 3, d, -2),
    }.get(kind, (a, c))
    return f"{kind}({', '.join(map(str, points))})" + " HEIGHT 0.8" * (rng.random() < 0.1)


def system(seed, method=None, shapes=tuple(SHAPES), hedges=("VERY ", "SOMEWHAT ", "EXTREMELY ", "NOT "), smooth=True):
    """Two inputs and an output `y`, all from 0 to 10. With `smooth`, no operator jumps."""
    rng = random.Random(seed)

    def pick(words):
        return rng.choice([word for word in words if word in CONTINUOUS or not smooth])

    def hedge(chance):
        return rng.choice(hedges) if hedges and rng.random() < chance else ""

    method = method or rng.choice(CHOICES["METHOD"])
    lines = [f"LOGIC minmax AND {pick(CONJUNCTIONS)} OR {pick(DISJUNCTIONS)}"]
    for name in "ab":
        lines += [f"INPUT {name}: number 0 .. 10", *(f"t{at} = {shape(rng, shapes)}" for at in range(3))]
    if method.startswith("weighted"):
        lines += ["OUTPUT y: number USUALLY 0 .. 10", f"AGGREGATION {pick(['sum', 'sum', 'max'])}"]
        terms = rng.sample(["3", "a - 2 * b + 1", "0.5 * b", "a * b / 10", "-1.5", "max(a, b, 4) - 1e-5"], 4)
        if rng.random() < 0.2:
            terms = [shape(rng, [each for each in MONOTONE if each != "sigmoid"]) for _ in terms]
            terms, lines[-1] = [term.removesuffix(" HEIGHT 0.8") for term in terms], "AGGREGATION max"
    else:
        lines += ["OUTPUT y: number 0 .. 10"]
        if rng.random() < 0.6:
            lines += [f"IMPLICATION {pick(CONJUNCTIONS)}", f"AGGREGATION {pick(CHOICES['AGGREGATION'])}"]
        kinds = rng.choice([shapes, [each for each in shapes if each in STRAIGHT]])
        terms = [shape(rng, kinds) for _ in range(4)]
    lines += [f"METHOD {method}", *(f"t{at} = {term}" for at, term in enumerate(terms))]
    for at in range(6):
        tests = [f"{name} IS {hedge(0.3)}t{rng.randrange(3)}" for name in "ab"]
        condition = rng.choice([" AND ", " OR "]).join(tests[: rng.choice([1, 2, 2])])
        weight = rng.choice(["", "", " WITH 0.6"])
        lines += [f"RULE r{at}: IF {condition} THEN y IS {hedge(0.1)}t{rng.randrange(4)}{weight}"]
    return "\n".join(lines)


def some_cases(seed, count=12):
    rng = random.Random(seed)
    return {name: [round(rng.uniform(0, 10), 3) for _ in range(count)] for name in "ab"}
