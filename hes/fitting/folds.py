"""Splitting cases for cross-validation."""

import numpy as np

from hes.arrays import Ints
from hes.engine.cases import Cases

_MOST_STRATA = 50  # Outcomes more varied than this are numbers, and are not balanced.


def folds(cases: Cases, count: int = 5, seed: int = 0) -> list[tuple[Ints, Ints]]:
    """Training and test rows. Each class is spread evenly, and each group stays together.

    There are fewer folds than `count` where there are fewer groups, and none for a single group.
    """
    groups = cases.group_positions()
    sizes = np.bincount(groups)
    count = min(count, len(sizes))
    if count < 2:
        return []
    strata = np.zeros(len(sizes), dtype=np.intp)
    strata[groups] = _strata(cases)
    # Dealt out like cards: class by class, the larger groups first.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, strata))
    fold_of_group, loads = np.empty(len(sizes), dtype=np.intp), [0] * count
    for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        fold_of_group[group] = lightest = loads.index(min(loads))
        loads[lightest] += size
    fold_of = fold_of_group[groups]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]


def _strata(cases: Cases) -> Ints:
    strata = np.zeros(len(cases), dtype=np.intp)
    for labels in cases.labels.values():
        outcomes, codes = np.unique(labels, return_inverse=True)
        if len(outcomes) <= _MOST_STRATA:
            strata = np.unique(strata * len(outcomes) + codes, return_inverse=True)[1]
    return strata
