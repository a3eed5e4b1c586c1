"""Mamdani's methods straight from the manual, on a very fine grid. It shares no code with the engine."""

import random
from functools import reduce

import numpy as np
from scipy.special import expit


def _ramp(u, foot, top):
    return np.clip((u - foot) / (top - foot), 0, 1)


def _s(d):
    return np.where(d < 0.5, 2 * d * d, 1 - 2 * (1 - d) ** 2)


def _normal(u):
    return np.exp(-u * u / 2)


def _gap(u):
    return np.where(u < 0, expit(3 * u + 3) - expit(2 * u - 2), expit(2 - 2 * u) - expit(-3 * u - 3))


# How each is written for a centre c and a width w, and its degree at u = (x - c) / w.
SHAPES = {
    "triangle": (lambda c, w: (c - w, c, c + 2 * w), lambda u: np.interp(u, [-1, 0, 2], [0, 1, 0])),
    "trapezoid": (lambda c, w: (c - w, c, c + w, c + w), lambda u: _ramp(u, -1, 0) * (u <= 1)),
    "rising": (lambda c, w: (c, c + w), lambda u: _ramp(u, 0, 1)),
    "falling": (lambda c, w: (c, c + w), lambda u: _ramp(u, 1, 0)),
    "points": (
        lambda c, w: (c - w, 0, c, 1, c + w, 0.1, c + 9 * w, 0),
        lambda u: np.interp(u, [-1, 0, 1, 9], [0, 1, 0.1, 0]),
    ),
    "gaussian": (lambda c, w: (c, w), _normal),
    "notch": (lambda c, w: (c, w), lambda u: 1 - _normal(u)),
    "two_gaussians": (
        lambda c, w: (c, w, c + w, 3 * w),
        lambda u: _normal(np.minimum(u, 0) + np.maximum(u - 1, 0) / 3),
    ),
    "bell": (lambda c, w: (c, w, 1.5), lambda u: 1 / (1 + np.abs(u) ** 3)),
    "cosine": (lambda c, w: (c, w), lambda u: np.cos(np.pi * u) ** 2 * (np.abs(u) < 0.5)),
    "spike": (lambda c, w: (c, w), lambda u: np.exp(-10 * np.abs(u))),
    "smooth_rising": (lambda c, w: (c, c + w), lambda u: _s(_ramp(u, 0, 1))),
    "smooth_falling": (lambda c, w: (c, c + w), lambda u: _s(_ramp(u, 1, 0))),
    "smooth_trapezoid": (
        lambda c, w: (c - w, c, c + w, c + 3 * w),
        lambda u: _s(_ramp(u, -1, 0)) * _s(_ramp(u, 3, 1)),
    ),
    "sigmoid": (lambda c, w: (c, -1 / w), lambda u: expit(-u)),
    "sigmoid_product": (lambda c, w: (c - w, 3 / w, c + w, -2 / w), lambda u: expit(3 * u + 3) * expit(2 - 2 * u)),
    "sigmoid_difference": (lambda c, w: (c - w, 3 / w, c + w, 2 / w), lambda u: np.abs(_gap(u))),
    "sigmoid_excess": (lambda c, w: (c - w, 3 / w, c + w, 2 / w), lambda u: np.maximum(_gap(u), 0)),
    "concave": (lambda c, w: (c + w, c), lambda u: 1 / (1 + np.maximum(u, 0))),
    "arc": (lambda c, w: (c + w, c), lambda u: np.sqrt(1 - _ramp(u, 0, 1) ** 2)),
    "semi_ellipse": (lambda c, w: (c - w, c + w), lambda u: np.sqrt(np.maximum(1 - u * u, 0))),
}
HEDGES = {
    "": lambda d: d,
    "VERY": np.square,
    "HIGHLY": lambda d: d**3,
    "SOMEWHAT": np.sqrt,
    "SLIGHTLY": np.cbrt,
    "EXTREMELY": _s,
    "SELDOM": lambda d: np.where(d < 0.5, np.sqrt(d / 2), 1 - np.sqrt((1 - d) / 2)),
    "NOT": lambda d: 1 - d,
}
IMPLICATIONS = {
    "min": np.minimum,
    "product": np.multiply,
    "einstein": lambda a, b: a * b / (2 - a - b + a * b),
    "hamacher": lambda a, b: a * b / np.maximum(a + b - a * b, 1e-300),
    "bounded": lambda a, b: np.maximum(a + b - 1, 0),
    "nilpotent": lambda a, b: np.where(a + b > 1, np.minimum(a, b), 0),
}
AGGREGATIONS = {
    "max": np.maximum,
    "sum": np.add,
    "probabilistic": lambda a, b: a + b - a * b,
    "bounded": lambda a, b: np.minimum(a + b, 1),
    "nilpotent": lambda a, b: np.where(a + b < 1, np.maximum(a, b), 1),
}


class Wide:
    """Three terms, up to ten million times narrower than the range. Each is concluded as strongly as a fact holds."""

    def __init__(self, seed, method, implication="min", aggregation="max"):
        rng = self.rng = random.Random(seed)
        self.implication, self.aggregation = implication, aggregation
        high = rng.choice([10, 1000, 1e5, 1e7])
        low, centre, width = (
            rng.choice([0, -high]),
            rng.uniform(0, min(high, rng.choice([30, high]))),
            rng.uniform(1, 4),
        )
        lines = [
            f"OUTPUT y: number {low} .. {high} METHOD {method} IMPLICATION {implication} AGGREGATION {aggregation}"
        ]
        rules, terms, places = [], [], [np.linspace(low, high, 1001)]
        for at in range(3):
            shape = list(SHAPES)[seed % len(SHAPES)] if at == 0 else rng.choice(list(SHAPES))
            c = min(centre + at * width, high) if rng.random() < 0.6 else rng.uniform(0, high)
            w, height = width * rng.choice([0.3, 1, 1]), rng.choice([1, 1, 1, 0.8])
            c, hedge = min(c, high - w), rng.choice([""] * 7 + list(HEDGES))
            lines.append(f"t{at} = {shape}{SHAPES[shape][0](c, w)}" + f" HEIGHT {height}" * (height < 1))
            rules.append(f"INPUT f{at}: yes/no RULE r{at}: IF f{at} THEN y IS {hedge} t{at}")
            terms.append((SHAPES[shape][1], c, w, height, HEDGES[hedge]))
            steps = np.append(np.linspace(0, 10, 10_001), np.geomspace(1e-6, 1e8, 15_000))
            places += [c + w * steps, c - w * steps]
        self.text = "\n".join(lines + rules)
        self.edges = np.unique(np.concatenate(places).clip(low, high))
        self.x, self.widths = (self.edges[:-1] + self.edges[1:]) / 2, np.diff(self.edges)
        self.degrees = [hedge(height * degree((self.x - c) / w)) for degree, c, w, height, hedge in terms]

    def cases(self, count):
        """The first term alone, firmly and faintly, and then mixtures."""
        pick = self.rng
        mixed = [[pick.choice([0, pick.random(), pick.random() ** 6]) for _ in range(3)] for _ in range(count)]
        return [[1, 0, 0], [0.1, 0, 0], [1e-3, 0, 0], [1e-12, 0, 0], *filter(any, mixed)]

    def cuts(self, strengths):
        return [IMPLICATIONS[self.implication](*pair) for pair in zip(strengths, self.degrees, strict=True)]

    def shape(self, strengths):
        return reduce(AGGREGATIONS[self.aggregation], self.cuts(strengths))

    def centroid(self, strengths):
        """And the shape's standard deviation, which errors are measured by."""
        mass = self.shape(strengths) * self.widths
        centre = mass @ self.x / mass.sum()
        return centre, np.sqrt(mass @ (self.x - centre) ** 2 / mass.sum())

    def share_below(self, strengths, value):
        areas = np.append(0, (self.shape(strengths) * self.widths).cumsum())
        return np.interp(value, self.edges, areas) / areas[-1]
