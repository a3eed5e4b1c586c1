"""After rules have been edited or cut: calibrate them, choose the cut-off, and set the margin."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np

from hes import hyperparameters as hp
from hes.arrays import Floats
from hes.engine.answers import TOLERANCE, Answers, calibrated_logits
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.fitting.calibration import calibrate, fit_calibration
from hes.fitting.cutoff import (
    CutoffError,
    RankedCases,
    choose_bias,
    find_fallback,
    find_margin,
    find_recall_floors,
    move_defaults,
    raise_to_floors,
)
from hes.language.meaning import needed_by
from hes.language.source import fold
from hes.language.tree import Output, RuleBase

_UNITS = (0.01, 0.001, 0.0001)  # A default moves by the coarsest that keeps each class's floor, and makes no tie.
_NARROWER = (0.8, 0.6, 0.4, 0.2, 0.1)  # The shares of a margin to try, where the whole of it breaks a test.
_WIDE = 1.2  # A margin that is wider than the closest calls by this factor was asked for.


class Standard(NamedTuple):
    """What one output's rules must still do. Classes go by their folded names, as an edit may reorder them."""

    floors: Mapping[str, float]  # The share of each class to find.
    fallback: str
    margin: float = 0.0  # The least.
    # Before it is raised to the floors: chosen afresh, kept as the defaults have it, or this bias in log-odds.
    cutoff: Literal["choose", "keep"] | tuple[float, ...] = "choose"

    @classmethod
    def of(cls, given: RuleBase, answers: Answers, cases: Cases) -> Self:
        """From the given rules' answers to the cases."""
        output, known = answers.output, cases.labelled(answers.output.name)
        labels, weights = cases.labels[output.name][known].astype(np.intp), cases.relative_weights()[known]
        fallback = find_fallback(given, output.name, np.bincount(labels, weights, len(output.values)).astype(float))
        ruled_out = None if answers.ruled_out is None else answers.ruled_out[:, known]
        own = replace(answers, scores=answers.scores[:, known], answer=answers.answer[known], ruled_out=ruled_out)
        floors = zip(map(fold, output.values), find_recall_floors(own, labels, weights, fallback).tolist(), strict=True)
        return cls(dict(floors), fold(output.values[fallback]), _find_wanted_margin(output))


def _find_wanted_margin(output: Output) -> float:
    """Its margin, unless that only holds back the closest calls of a calibration, and so goes with it."""
    margin = output.margin or 0.0
    return 0.0 if output.calibration and output.calibration * margin < _WIDE * np.log(hp.Cutoff.close_odds) else margin


def settle(
    base: RuleBase, standards: Mapping[str, Standard], cases: Cases, count_passing: Callable[[RuleBase], int]
) -> RuleBase:
    """The base with each of these outputs brought up to its standard, as far as its tests allow.

    An output without a calibration gets none, and no margin, since either would change what it concludes.
    """
    for name in sorted(standards, key=lambda name: len(needed_by(base, [name]))):  # Those that others test first.
        options = _list_options(base, name, cases.take(cases.labelled(name)), standards[name])
        base = _choose_by_tests(list(options), count_passing) if base.tests else next(options)[0]
    return base


def _choose_by_tests(options: list[list[RuleBase]], count_passing: Callable[[RuleBase], int]) -> RuleBase:
    """The first that passes the most. What lies between two margins passes no more than they do, so it can wait."""
    count = cache(lambda cutoff, at: count_passing(options[cutoff][at]))
    places = [(cutoff, at) for cutoff, each in enumerate(options) for at in range(len(each))]
    most = max(count(cutoff, at) for cutoff, at in places if at == 0 or at >= len(options[cutoff]) - 2)
    return next(options[cutoff][at] for cutoff, at in places if count(cutoff, at) >= most)


def _list_options(base: RuleBase, name: str, cases: Cases, standard: Standard) -> Iterator[list[RuleBase]]:
    """With the cut-off moved, and then with the defaults as they are. Each has its margins, the widest first."""
    answers = Program(base).run(cases)[name]
    given, labels = answers.output, cases.labels[name].astype(np.intp)
    ranked = RankedCases(answers.scores, labels, cases.relative_weights(), answers.ruled_out)
    if given.calibration is None:
        scale, shifts = fit_calibration(ranked.scores, labels, ranked.weights)
        yield [_move_cutoff(base, given, ranked, standard, scale, shifts)[0]]
        yield [base]
        return
    is_current = bool(given.fitted_to) and not given.is_stale
    plain = calibrate(base, name, cases, given.calibration if is_current else None)
    output = plain.outputs[name]
    scale, shifts = output.calibration or 1.0, calibrated_logits(output, np.zeros((len(output.values), 1)))[:, 0]
    moved, move = _move_cutoff(plain, output, ranked, standard, scale, shifts)
    least = max(standard.margin, _find_wanted_margin(given))

    def list_margins(rules: RuleBase, move: Floats) -> list[RuleBase]:
        """A test that must conclude narrows the margin, and does not do away with it."""
        if is_current and not move.any() and standard.cutoff != "choose":
            return [rules]
        found = find_margin(replace(ranked, scores=ranked.scores + move[:, None]), scale)
        narrower = (float(f"{found * share:.2g}") for share in _NARROWER if base.tests)
        margins = dict.fromkeys(max(each, least) for each in (found, *narrower, least))
        return [*(_with_margin(rules, name, margin) for margin in margins), rules]

    if move.any():
        yield list_margins(calibrate(moved, name, cases, scale), move)
    yield list_margins(plain, np.zeros_like(move))


def _move_cutoff(
    base: RuleBase, output: Output, ranked: RankedCases, standard: Standard, scale: float, shifts: Floats
) -> tuple[RuleBase, Floats]:
    """The base with its defaults moved, and by how much. If they cannot go so far, they only rise to the floors."""
    floors = np.array([standard.floors.get(fold(value), 0.0) for value in output.values])
    logits, none = replace(ranked, scores=scale * ranked.scores + shifts[:, None]), np.zeros(len(floors))
    if standard.cutoff == "choose":
        floors = none if output.costs else floors
        classes = list(map(fold, output.values))
        fallback = classes.index(standard.fallback) if standard.fallback in classes else int(ranked.totals().argmax())
        starts = [(shifts + choose_bias(logits, output, floors, fallback)) / scale, none]
    else:
        starts = [none] if standard.cutoff == "keep" else [(shifts + standard.cutoff) / scale, none]
    for start in starts:
        start = np.where(ranked.totals() > 0, start, start[ranked.totals().argmax()])  # No case, no reason to move.
        if not (move := _round_move(ranked, raise_to_floors(ranked, start, floors), floors)).any():
            break
        with suppress(CutoffError):
            return move_defaults(base, output.name, move), move
    return base, none


def _round_move(ranked: RankedCases, exact: Floats, floors: Floats) -> Floats:
    def count_ties(move: Floats) -> int:
        return int((replace(ranked, scores=ranked.scores + move[:, None]).leads() < TOLERANCE).sum())

    exact = exact - exact[ranked.totals().argmax()]
    wanted, ties = np.minimum(ranked.recall(exact), floors) - TOLERANCE, count_ties(exact)
    moves = (np.floor(exact / unit + lift) * unit for unit, lift in product(_UNITS, (0.5, 1 - 1e-6, 1e-6)))
    fitting = (each for each in moves if (ranked.recall(each) >= wanted).all() and count_ties(each) <= ties)
    return np.asarray(next(fitting, exact))  # The nearest, or else the next above or below.


def _with_margin(base: RuleBase, name: str, margin: float) -> RuleBase:
    return base.with_each(Output, lambda each: replace(each, margin=margin or None) if each.name == name else each)
