"""Splitting cases into those to fit to and those to test on, so that no case is tested on what it has taught."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hes.arrays import Flags, Floats, Ints
from hes.engine.cases import Cases

Split = tuple[Ints, Ints]  # Training and test rows.
_Hashes = NDArray[np.uint64]

_MOST_STRATA = 50  # Outcomes more varied than this are numbers, and are not balanced.
_FIRST_WINDOW = 0.5  # The share of the cases, the earliest, that is never tested. Less would understate the last fit.
_FALSE_COPIES = 0.1  # The share of the repeats taken for copies that may be chance after all.
_NO_CHANCE = 1e-6  # A row that is expected so seldom needs no further column to prove it.
_LEAST_PASTED = 20  # So many distinct rows do not all occur an even number of times by chance.
_MOST_COPIES = 10  # Times the mean number of equal rows in its class. More is a usual case, such as "no" throughout.


def folds(cases: Cases, count: int = 5, seed: int = 0) -> list[Split]:
    """Each case is tested once. Each class is spread evenly, and each group and all copies of a row stay together.

    There are fewer folds than `count` where there are fewer groups, and none for a single group.
    """
    groups = find_groups(cases)
    sizes = np.bincount(groups)
    count = min(count, len(sizes))
    if count < 2:
        return []
    strata = np.zeros(len(sizes), dtype=np.intp)
    strata[groups] = _strata(cases)
    # Dealt out like cards: class by class, the larger groups first.
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, strata))
    fold_of_group, loads = np.empty(len(sizes), dtype=np.intp), [0] * count
    dealt = []
    for size in sizes[order].tolist():
        dealt.append(lightest := loads.index(min(loads)))
        loads[lightest] += size
    fold_of_group[order] = dealt
    fold_of = fold_of_group[groups]
    return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in range(count)]


def split_for_estimate(cases: Cases, count: int = 5, seed: int = 0) -> list[Split]:
    """The `folds` or, with times, periods of the later cases, each with all the cases before it.

    Equal times stay together, and a case is not tested if its group has been seen before.
    """
    if cases.times is None:
        return folds(cases, count, seed)
    starts = find_cuts(cases.times, np.linspace(_FIRST_WINDOW, 1, count, endpoint=False))
    groups, splits = cases.group_positions(), []
    for start, end in pairwise([*starts, np.inf]):
        earlier = cases.times < start
        tested = ~earlier & (cases.times < end) & ~np.isin(groups, groups[earlier])
        splits.append((np.flatnonzero(earlier), np.flatnonzero(tested)))
    return [split for split in splits if len(split[1])]


def explain_no_split(cases: Cases) -> str:
    """Why `split_for_estimate` gave none."""
    if cases.times is None:
        return "all the cases are in one group"
    return "no new group starts among the later cases" if np.ptp(cases.times) else "all the cases have the same time"


def find_cuts(values: Floats, shares: Floats) -> Floats:
    """The distinct values that have nearest to these shares of all below them. None has nothing below it."""
    distinct, counts = np.unique(values, return_counts=True)
    below = np.cumsum(counts[:-1]) / len(values)
    return np.unique([distinct[1 + np.abs(below - share).argmin()] for share in shares if len(below)])


def find_groups(cases: Cases) -> Ints:
    """The cases that fare alike, counted from 0: the user's groups or, without any, the copies."""
    return find_copies(cases) if cases.groups is None else cases.group_positions()


def find_copies(cases: Cases) -> Ints:
    """A number for each case, counted from 0 in their order, which only its copies share.

    Copies agree in inputs, outcomes, group and time, and do so where chance would not make them. So among a few
    yes/no inputs equal rows are different people, and among ten measurements they are not.
    """
    columns = [*cases.values, *(each for each in (cases.groups, cases.times) if each is not None)]
    classes = hashes = _hash_with(np.zeros(len(cases), dtype=np.uint64), _strata(cases))
    for column in (*columns, *cases.labels.values()):
        hashes = _hash_with(hashes, column)
    ordered = np.sort(hashes)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(cases))
    _, firsts, kinds, counts = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    expected = np.ones(len(firsts))
    rows, repeats = firsts[counts > 1], counts[counts > 1]
    usual = _count_equal(classes, classes[firsts]) / _count_equal(classes[firsts], classes[firsts])
    expected[counts > 1] = _expect_equal_rows(classes, columns, rows, repeats)
    is_copied = _are_unlikely(expected, counts) & (counts <= _MOST_COPIES * usual)
    originals, times = np.arange(len(cases)), np.gcd.reduce(counts)
    if times > 1 and len(counts) >= _LEAST_PASTED and np.median(expected) < times / 2:  # The table is there so often.
        alike = np.argsort(kinds, kind="stable").reshape(-1, times)
        originals[alike] = alike[:, :1]
    originals = np.where(is_copied[kinds], firsts[kinds], originals)
    return np.asarray(np.cumsum(originals == np.arange(len(cases))) - 1)[originals]


def _expect_equal_rows(classes: _Hashes, columns: list[Floats | Ints], rows: Ints, repeats: Ints) -> Floats:
    """How many cases chance would make equal to each of these rows, erring on the high side.

    Each column contributes the share of the class that has the row's value there. Columns may depend on each other, so
    the share among the other cases that have agreed with the row so far counts instead, if it is higher.
    """
    sizes = _count_equal(classes, classes[rows])
    expected, so_far, agreeing = sizes.astype(float), classes, sizes - repeats
    for column in columns:
        if not len(at := np.flatnonzero(expected > _NO_CHANCE)):
            break
        alone, so_far = _hash_with(classes, column), _hash_with(so_far, column)
        share = _count_equal(alone, alone[rows[at]]) / sizes[at]
        still = _count_equal(so_far, so_far[rows[at]]) - repeats[at]
        expected[at] *= np.maximum(share, (still + repeats[at] * share) / (agreeing[at] + repeats[at]))
        agreeing[at] = still
    return expected


def _are_unlikely(expected: Floats, counts: Ints) -> Flags:
    """Which distinct rows occur too often for chance, by Benjamini and Hochberg's test of many at once.

    A count is taken to be geometric, which allows for an expectation that is itself a rough guess.
    """
    chances = np.where(expected < 1, (expected / (1 + expected)) ** (counts - 1), 1.0)
    ordered = np.sort(chances)
    passing = ordered[ordered <= _FALSE_COPIES * np.arange(1, len(ordered) + 1) / len(ordered)]
    return np.asarray(chances <= passing.max(initial=-1.0))


def _count_equal(among: _Hashes, wanted: _Hashes) -> Ints:
    ordered, (distinct, positions) = np.sort(among), np.unique(wanted, return_inverse=True)
    return (ordered.searchsorted(distinct, "right") - ordered.searchsorted(distinct))[positions]


def _hash_with(hashes: _Hashes, column: Floats | Ints) -> _Hashes:
    """The hashes of the rows with one more cell each. All unknowns are equal, and so are 0 and -0."""
    bits = np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
    mixed = (hashes + (bits ^ (bits >> np.uint64(32))) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(mixed ^ (mixed >> np.uint64(29)))


def _strata(cases: Cases) -> Ints:
    strata = np.zeros(len(cases), dtype=np.intp)
    for labels in cases.labels.values():
        outcomes, codes = np.unique(labels, return_inverse=True)
        if len(outcomes) <= _MOST_STRATA:
            strata = np.unique(strata * len(outcomes) + codes, return_inverse=True)[1]
    return strata
