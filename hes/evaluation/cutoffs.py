"""What each cut-off for a class finds and flags in a table of cases, and the cut-off that reaches a given share.

A class is flagged where it is the rules' answer. A cut-off is held as the bias that it adds to that class's score.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import FAR_BELOW, TOLERANCE, Answers
from hes.engine.cases import Cases
from hes.fitting.cutoff import CutoffError, RankedCases, find_fallback
from hes.language.tree import RuleBase

Aim = Literal["find", "flag"]
_FIND_STEPS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_FLAG_STEPS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75)
_APART = 1e-7  # No cut-off is put between scores that are closer than this.
_NO_OUTCOME = -1


@dataclass(frozen=True)
class CutoffRow:
    """Counts are sums of weights. What needs true outcomes is None without them."""

    probability: float | None  # From which the class is the answer, against the table's `rival`.
    lead: float  # That its score must have over every other, as the rules stood. It may be negative.
    flagged: float
    flagged_share: float
    found: float | None = None
    found_share: float | None = None  # Of the cases of this class.
    wrongly_flagged: float | None = None
    wrongly_flagged_share: float | None = None  # Of the other cases.
    precision: float | None = None
    mark: Literal["present", "new"] | None = None


@dataclass(frozen=True)
class CutoffTable:
    output: str
    value: str
    rival: str
    cases: float
    in_class: float | None
    rows: list[CutoffRow]  # From the strictest down.


class CutoffStop(NamedTuple):
    """One place of a slider."""

    row: CutoffRow
    confusion: Ints  # A row for each true class, a column for each answer, and a last one for none.


def order_classes(rules: RuleBase, output: str, totals: Floats) -> list[int]:
    """The class to measure against comes first: the one that is answered when nothing speaks for another."""
    return list(dict.fromkeys([find_fallback(rules, output, totals), *np.argsort(-totals).tolist()]))


def rank_cases(answers: Answers, cases: Cases) -> RankedCases:
    """The cases must all have a true outcome, or none."""
    labels = np.nan_to_num(cases.outcomes(answers.output.name), nan=_NO_OUTCOME).astype(np.intp)
    weights = np.ones(len(cases)) if cases.weights is None else cases.weights
    return RankedCases(answers.scores, labels, weights, answers.ruled_out)


def match_share_flagged(answers: Answers, ranked: RankedCases, bias: Floats) -> Floats:
    """The log-odds with which a network flags as many cases as the rules do with this bias for one class.

    It is for rules without probabilities, whose scores say nothing about odds.
    """
    if answers.network_scores is None or answers.network_probabilities is None:
        return np.zeros(len(bias))
    choice, none = int(np.abs(bias).argmax()), np.zeros(len(bias))
    share = float(np.average(ranked.answer(bias) == choice, weights=ranked.weights))
    needed = replace(ranked, scores=answers.network_scores).bias_to_reach(choice, none, share)
    logits = np.log(np.maximum(answers.network_probabilities, 1e-300))
    in_odds, in_scores = (np.ptp(each[choice] - each[choice - 1]) for each in (logits, answers.network_scores))
    return np.where(bias, needed * in_odds / in_scores, 0.0) if in_scores and math.isfinite(needed) else none


class ClassCutoffs:
    """The cut-offs for one class. The others keep their standing among themselves."""

    def __init__(self, answers: Answers, ranked: RankedCases, choice: int, rival: int) -> None:
        self._output, self._weights = answers.output, ranked.weights
        self._value, self._rival = answers.output.values[choice], answers.output.values[rival]
        self._answer, self._ranked, self._choice = answers.answer, ranked, choice
        self._own = ranked.labels == choice
        self._has_outcomes = bool((ranked.labels != _NO_OUTCOME).any())
        self._present = answers.answer == choice
        self._shortfalls = ranked.shortfalls(choice, np.zeros(len(ranked.scores)))
        # A step flags all the cases up to one of the `_ends`. The first step flags only what decisive rules do.
        is_open = np.abs(self._shortfalls) < -FAR_BELOW / 2
        order = np.flatnonzero(is_open)[np.argsort(self._shortfalls[is_open], kind="stable")]
        self._sorted = self._shortfalls[order]
        self._ends = np.flatnonzero(np.diff(self._sorted, prepend=-np.inf, append=np.inf) > _APART)
        decided = self._shortfalls <= FAR_BELOW / 2
        self._reached = {
            aim: np.append(0.0, np.cumsum(weights[order]))[self._ends] + weights[decided].sum()
            for aim, weights in (("flag", self._weights), ("find", self._weights * self._own))
        }

    def choose(self, aim: Aim, share: float) -> float:
        """The bias that finds at least this share of the class, or flags at most this share of all cases."""
        reached, total = self._reached[aim], self._total(aim)
        if not total:
            lacking = f"No case has the true outcome {self._value}, so no share of them can be found."
            raise CutoffError(f"{lacking} Give cases that have it, or use --flag.")
        if not len(self._sorted):
            raise CutoffError(f"Decisive rules settle {self._value} in every case, so no cut-off has any effect.")
        step = self._find_step(aim, share)
        if step == len(reached):
            raise CutoffError(
                f"No cut-off finds {share * 100:g}% of {self._value}: decisive rules rule it out in "
                f"{1 - reached[-1] / total:.1%} of the cases that have it."
            )
        if step < 0:
            raise CutoffError(
                f"No cut-off flags as few as {share * 100:g}% of the cases: decisive rules alone "
                f"answer {self._value} in {reached[0] / total:.1%}."
            )
        if not reached[step]:
            raise CutoffError(
                f"No cut-off flags as few as {share * 100:g}% of the cases, short of flagging none: the rules cannot "
                f"tell apart the {reached[reached > 0][0] / total:.1%} that score highest for {self._value}."
            )
        return self._bias_at(step)

    def tabulate(self, new: float | None = None) -> CutoffTable:
        """Round shares of the class found or, without any of it, of the cases flagged."""
        aim: Aim = "find" if self._own.any() else "flag"
        steps = {self._find_step(aim, share) for share in (_FIND_STEPS if aim == "find" else _FLAG_STEPS)}
        biases = {self._bias_at(step) for step in steps if 0 < step < len(self._ends)} - {0.0, new}
        rows = [*map(self._count, biases), self._count(0.0, "present")]
        if new:
            rows.append(self._count(new, "new"))
        marked = {row.flagged for row in rows if row.mark}
        rows = sorted((row for row in rows if row.mark or row.flagged not in marked), key=lambda row: -row.lead)
        in_class = _tidy(self._total("find")) if self._has_outcomes else None
        return CutoffTable(self._output.name, self._value, self._rival, _tidy(self._total("flag")), in_class, rows)

    def list_stops(self, most: int) -> list[CutoffStop]:
        """The present cut-off among others that are evenly spread along the ROC curve, from the strictest down.

        The cases must have true outcomes, of this class and of others.
        """
        flagged, found = self._reached["flag"], self._reached["find"]
        along = found / self._total("find") + (flagged - found) / (self._total("flag") - self._total("find"))
        steps = np.searchsorted(along, np.linspace(along[0], along[-1], most)) if len(along) > most else range(most)
        taken = 0, self._weights[self._present].sum()
        biases = {self._bias_at(at) for at in set(steps) if at < len(along) > 1 and flagged[at] not in taken}
        count, stops = len(self._output.values), []
        for bias in sorted(biases | {0.0}):
            cells = self._ranked.labels * (count + 1) + self.answer_with(bias) % (count + 1)
            confusion = np.bincount(cells, minlength=count * (count + 1)).reshape(count, -1)
            stops.append(CutoffStop(self._count(bias, None if bias else "present"), confusion))
        return stops

    def answer_with(self, bias: float) -> Ints:
        return np.where(self._flag(bias), self._choice, self._best_other)

    @cached_property
    def _best_other(self) -> Ints:
        without = self._ranked.answer(FAR_BELOW * (np.arange(len(self._output.values)) == self._choice))
        return np.where(self._present, without, self._answer)

    def _flag(self, bias: float) -> Flags:
        return np.asarray(self._shortfalls < bias if bias else self._present)

    def _total(self, aim: Aim) -> float:
        return float(self._weights.sum(where=self._own if aim == "find" else True))

    def _find_step(self, aim: Aim, share: float) -> int:
        wanted = share * self._total(aim)
        if aim == "find":
            return int(np.searchsorted(self._reached[aim], wanted * (1 - TOLERANCE)))
        return int(np.searchsorted(self._reached[aim], wanted * (1 + TOLERANCE), "right")) - 1

    def _bias_at(self, step: int) -> float:
        """A round number well between the last case that is flagged and the next, or 0 if that does the same."""
        end, spare = self._ends[step], float(np.ptp(self._sorted)) / 5 or 0.2
        low = self._sorted[end - 1] if end else -math.inf
        high = self._sorted[end] if end < len(self._sorted) else math.inf
        if low < -_APART and high > _APART:
            return 0.0
        low, high = (high - spare, high) if not end else (low, low + spare) if math.isinf(high) else (low, high)
        middle = float(low + high) / 2
        rounded = (round(middle, places) for places in count(1))
        return next(each for each in rounded if abs(each - middle) <= (high - low) / 4) + 0.0

    def _count(self, bias: float, mark: Literal["present", "new"] | None = None) -> CutoffRow:
        weights, output, flagged = self._weights, self._output, self._flag(bias)
        probability = None
        if output.calibration is not None and not output.is_stale:
            log_odds = output.shift(self._value) - output.shift(self._rival) - output.calibration * bias
            probability = float(np.exp(-np.logaddexp(0, -log_odds)))
        among = (flagged, flagged & self._own, flagged & ~self._own, self._own, ~self._own)
        total, found, wrong, own, others = (_tidy(weights[each].sum()) for each in among)
        row = CutoffRow(probability, -bias + 0.0, total, total / (own + others), mark=mark)
        if not self._has_outcomes:
            return row
        row = replace(row, found=found, found_share=_share(found, own), precision=_share(found, total))
        return replace(row, wrongly_flagged=wrong, wrongly_flagged_share=_share(wrong, others))


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _tidy(weight: float | Floats) -> float:
    """A count stays a whole number."""
    return int(weight) if weight % 1 == 0 else float(weight)
