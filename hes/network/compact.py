"""A committee has hundreds of hidden units, most of them idle or alike. A few give the same log-odds, and sooner."""

from dataclasses import replace

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats, Ints
from hes.network.backprop import Layers, activate


def compact_layers(layers: Layers, degrees: Floats, groups: Ints, rng: np.random.Generator) -> Layers:
    """With as few hidden units as keep the log-odds of cases with these degrees, and of blends of them.

    Those that stay only have their votes scaled up or down, so no direction is reversed and nothing gets a new say.
    """
    hidden, size = layers.votes.shape[1], hp.Compacting.cases
    own, other = (degrees[:, rng.integers(degrees.shape[1], size=size)] for _ in range(2))
    draws = rng.random((groups.max(initial=0) + 1, size))[groups] / np.linspace(1e-9, hp.Compacting.blended, size)
    tried = np.where(draws > 1, own, np.where(draws > 0.5, other, layers.usual[:, None]))
    outputs = activate(layers.weights[:hidden] @ tried + layers.biases[:hidden, None])
    means, votes = outputs.mean(axis=1), layers.votes - layers.votes.mean(axis=0)
    outputs -= means[:, None]
    # For two classes, the mean square that this measures is that of the log-odds between them.
    factors = _choose_factors(2 * (votes.T @ votes) * (outputs @ outputs.T) / size, hp.Compacting.error**2)
    kept = np.flatnonzero(factors)
    rows = np.append(kept, np.arange(hidden, len(layers.biases)))
    biases = layers.biases[rows] + np.append(np.zeros(len(kept)), layers.votes @ (means * (1 - factors)))
    return replace(layers, weights=layers.weights[rows], biases=biases, votes=(layers.votes * factors)[:, kept])


def _choose_factors(products: Floats, tolerance: float) -> Floats:
    """Mostly zeros, and none negative, that make nearly the same sum as ones. `products` are those of its terms.

    This is Lawson and Hanson's least squares, which takes in one term at a time, stopped as soon as it is near enough.
    """
    count, wanted = len(products), products.sum(axis=1)
    products = products + 1e-9 * np.eye(count)
    factors, sizes = np.zeros(count), np.sqrt(products.diagonal())
    for _ in range(3 * count):
        lacking = wanted - products @ factors
        if lacking @ (1 - factors) <= tolerance:
            return factors
        active = factors > 0
        active[np.where(active, -np.inf, lacking / sizes).argmax()] = True
        while active.any():
            best = np.zeros(count)
            best[active] = np.linalg.solve(products[active][:, active], wanted[active])
            if not (falling := np.flatnonzero(active & (best <= 0))).size:
                factors = best
                break
            steps = factors[falling] / (factors[falling] - best[falling] + 1e-300)
            factors = factors + steps.min() * (best - factors)
            factors[falling[steps.argmin()]], active[falling[steps.argmin()]] = 0.0, False
    return np.ones(count)
