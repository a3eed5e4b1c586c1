"""The steps that count an output's votes and reach its verdict."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import TOLERANCE, DecisiveRules, decide, fires
from hes.engine.operators import vote_function
from hes.engine.step import Activations, Gradients, Group, Reduction, Step

_LEVELS = 4  # Of brackets within brackets.
_FEW_CELLS = 4


class _WeightedVote(NamedTuple):
    bucket: int
    weight: float
    degree: Reduction


class _Register(NamedTuple):
    kind: str  # A "row" of the activations, a "bucket", a "spare" row or a "weight".
    number: float


class FactoredVotes:
    """Counts many rules' votes over long rows in few NumPy calls, by factoring out the conditions that they share.

    `(a AND b) OR (a AND c)` is worked out as `a AND (b OR c)`. That holds for products and sums as it does for minima
    and maxima, and no other operator comes as a `Reduction`. Each call reads two registers and writes a third.
    """

    def __init__(self, votes: Iterable[_WeightedVote], bucket_count: int, gather: np.ufunc) -> None:
        """`gather` is how a bucket takes in one more vote."""
        self._bucket_count, self._gather = bucket_count, gather
        self._registers: dict[_Register, int] = {}
        self._calls: list[tuple[np.ufunc, int, int, int]] = []
        alike = defaultdict(list)
        for bucket, weight, (join, rows) in votes:
            factors = [_Register("row", row) for row in rows]
            if join is np.multiply and weight != 1:  # Just one more factor, so that unequal votes can share.
                factors, weight = [*factors, _Register("weight", weight)], 1
            alike[bucket, weight, join].append(factors)
        for (bucket, weight, join), terms in alike.items():
            total = self._gather_terms(_sort_factors(terms), join, 0)
            if weight != 1:
                total = self._call(np.multiply, total, _Register("weight", weight), _Register("spare", 0))
            self._call(gather, _Register("bucket", bucket), total, _Register("bucket", bucket))

    def count(self, rows: Sequence[Floats]) -> Floats:
        """A row for each bucket."""
        buckets, spares = np.zeros((self._bucket_count, len(rows[0]))), np.empty((_LEVELS + 2, len(rows[0])))
        tables: dict[str, Sequence[Floats]] = {"row": rows, "bucket": list(buckets), "spare": list(spares)}
        held = [np.array(at) if kind == "weight" else tables[kind][int(at)] for kind, at in self._registers]
        for function, left, right, out in self._calls:
            function(held[left], held[right], out=held[out])
        return buckets

    def _gather_terms(self, terms: list[list[_Register]], join: np.ufunc, level: int) -> _Register:
        """Where the gathered terms will be. Those that begin alike are neighbours."""
        total, own = None, _Register("spare", level)
        for alike in _group_by_first(terms) if level < _LEVELS else ([term] for term in terms):
            first, *others = alike[0]
            if len(alike) > 1:
                others = [self._gather_terms([term[1:] for term in alike], join, level + 1)]
            for factor in others:
                first = self._call(join, first, factor, _Register("spare", level + 1) if total else own)
            total = self._call(self._gather, total, first, own) if total else first
        assert total
        return total

    def _call(self, function: np.ufunc, left: _Register, right: _Register, out: _Register) -> _Register:
        one, other, result = (
            self._registers.setdefault(register, len(self._registers)) for register in (left, right, out)
        )
        self._calls.append((function, one, other, result))
        return out


def _group_by_first(terms: list[list[_Register]]) -> Iterator[list[list[_Register]]]:
    """Runs of terms with the same first factor. A term with no other factor stands alone."""
    for _, run in groupby(terms, key=lambda term: term[0] if len(term) > 1 else object()):
        yield list(run)


def _sort_factors(terms: list[list[_Register]]) -> list[list[_Register]]:
    """The terms, each with its factors in that order, sorted so that those which begin alike are neighbours."""
    counts = Counter(factor for term in terms for factor in term)
    return sorted(sorted(term, key=lambda factor: (-counts[factor], factor)) for term in terms)


class VoteStep(Step):
    """Puts each vote in a bucket: one for each class, then one against each. Its own row is their total."""

    is_differentiable = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.name = group.parts[0].name
        base = group.graph.base
        self.pairwise = vote_function(base)
        classes = {value: position for position, value in enumerate(base.outputs[self.name].values)}
        links = group.graph.links(self.name)
        self.bucket_count = 2 * len(classes)
        buckets = [classes[link.conclusion.value or ""] + len(classes) * link.conclusion.against for link in links]
        self.voters = self.operands[:, 0]
        self.slots = group.parameters.add((link, link.conclusion.weight) for link in links)
        self.rule_slots, self.default_slots = np.split(self.slots, [len(self.voters)])
        self.rule_buckets, self.default_buckets = np.split(np.array(buckets, dtype=np.intp), [len(self.voters)])
        self.defaults = list(zip(self.default_buckets.tolist(), self.default_slots.tolist(), strict=True))
        self._factored: tuple[list[float], FactoredVotes] | None = None  # With the weights that it was made for.

    def forward(self, activations: Activations) -> None:
        buckets = self._count_inlined(activations) if activations.inlined else self.count(activations)
        for bucket, slot in self.defaults:
            self.pairwise(buckets[bucket], activations.parameters[slot], out=buckets[bucket])
        activations.votes[self.name] = buckets.reshape(2, self.bucket_count // 2, *buckets.shape[1:])
        np.add.reduce(buckets, out=activations.table[self.rows.start])

    def count(self, activations: Activations) -> Floats:
        """The rules' votes, shaped (bucket, bound, case)."""
        raise NotImplementedError

    def _count_inlined(self, activations: Activations) -> Floats:
        weights, factored = activations.parameters[self.rule_slots].tolist(), self._factored
        if factored is None or factored[0] != weights:
            degrees = (activations.inlined.get(row) or Reduction(np.multiply, [row]) for row in self.voters.tolist())
            votes = map(_WeightedVote, self.rule_buckets.tolist(), weights, degrees)
            factored = self._factored = weights, FactoredVotes(votes, self.bucket_count, self.pairwise)
        return factored[1].count(activations.rows).reshape(self.bucket_count, *activations.table.shape[1:])

    def by_bucket(self, gradients: Gradients) -> Floats | None:
        """The gradients by each bucket's lower bound, which is all that a score uses."""
        by_score = gradients.scores.get(self.name)
        return None if by_score is None else np.concatenate([by_score, -by_score])

    def pass_back(self, activations: Activations, gradients: Gradients, rows: Ints, by_lower_bound: Floats) -> None:
        by_bound = np.zeros((len(rows), *activations.table.shape[1:]))
        by_bound[:, 0] = by_lower_bound
        gradients.add(rows, by_bound)


class SummedVotes(VoteStep):
    """Additive logic: one matrix product."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.voting = np.array(sorted(set(self.voters.tolist())), dtype=np.intp)
        self.selection: Ints | slice = self.voting
        if len(self.voting) and np.ptp(self.voting) < 2 * len(self.voting):
            # Multiplying a few idle rows by zero costs less than copying the others out.
            self.selection = slice(self.voting[0], self.voting[-1] + 1)
            self.voting = np.arange(self.voting[0], self.voting[-1] + 1)
        self.cells = self.rule_buckets * len(self.voting) + np.searchsorted(self.voting, self.voters)

    def count(self, activations: Activations) -> Floats:
        _, bounds, cases = activations.table.shape
        buckets = self._matrix(activations) @ activations.table[self.selection].reshape(
            len(self.voting), bounds * cases
        )
        return buckets.reshape(self.bucket_count, bounds, cases)

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_bucket := self.by_bucket(gradients)) is None:
            return
        gradients.parameters[self.rule_slots] += (by_bucket @ activations.table[self.selection, 0].T).ravel()[
            self.cells
        ]
        gradients.parameters[self.default_slots] += by_bucket.sum(axis=1)[self.default_buckets]
        live = gradients.live[self.voting]
        self.pass_back(activations, gradients, self.voting[live], self._matrix(activations)[:, live].T @ by_bucket)

    def _matrix(self, activations: Activations) -> Floats:
        cells = np.bincount(self.cells, activations.parameters[self.rule_slots], self.bucket_count * len(self.voting))
        return np.asarray(cells, dtype=float).reshape(self.bucket_count, len(self.voting))


class StrongestVotes(VoteStep):
    """Min-max logic: the strongest vote in each bucket."""

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        order = np.argsort(self.rule_buckets, kind="stable")
        self.sorted_voters, self.sorted_slots = self.voters[order], self.rule_slots[order, None, None]
        starts = np.searchsorted(self.rule_buckets[order], np.arange(self.bucket_count + 1)).tolist()
        self.spans = {
            bucket: slice(start, end) for bucket, (start, end) in enumerate(itertools.pairwise(starts)) if start < end
        }

    def count(self, activations: Activations) -> Floats:
        buckets = np.zeros((self.bucket_count, *activations.table.shape[1:]))
        votes = activations.table.take(self.sorted_voters, axis=0)
        votes *= activations.parameters.take(self.sorted_slots)
        if activations.row_cells <= _FEW_CELLS and self.spans:  # NumPy reduces a few cells quickest column by column.
            buckets[list(self.spans)] = np.maximum.reduceat(votes, [span.start for span in self.spans.values()])
            return buckets
        for bucket, span in self.spans.items():
            np.maximum.reduce(votes[span], out=buckets[bucket])
        return buckets

    def backward(self, activations: Activations, gradients: Gradients) -> None:
        if (by_bucket := self.by_bucket(gradients)) is None:
            return
        degrees = np.concatenate(
            [activations.table[self.voters, 0], np.ones((len(self.default_slots), by_bucket.shape[1]))]
        )
        buckets, weights = (
            np.concatenate([self.rule_buckets, self.default_buckets]),
            activations.parameters[self.slots, None],
        )
        wins = degrees * weights == activations.votes[self.name][:, :, 0].reshape(by_bucket.shape)[buckets]
        winners = (np.arange(self.bucket_count)[:, None] == buckets).astype(float) @ wins
        by_vote = wins * (by_bucket / np.maximum(winners, 1))[buckets]
        gradients.parameters[self.slots] += (by_vote * degrees).sum(axis=1)
        self.pass_back(activations, gradients, self.voters, (by_vote * weights)[: len(self.voters)])


class Verdicts(Step):
    """Its row holds the class that is proved, for the rules that test this output."""

    holds_numbers = True

    def __init__(self, group: Group) -> None:
        super().__init__(group)
        self.output = group.graph.base.outputs[group.parts[0].name]
        self.is_tested = group.variant
        links = group.graph.decisive[self.output.name]
        self.decisive = DecisiveRules(self.output, links) if links else None

    def forward(self, activations: Activations) -> None:
        name = self.output.name
        if activations.proved is not None:
            activations.table[self.rows] = activations.proved.get(name, np.nan)
            return
        if self.decisive:
            activations.eligibility[name] = self.decisive.eligibility(activations.table[self.operands[1:, 0]])
        answers = decide(
            self.output, activations.votes[name], activations.eligibility.get(name), self._left_to_ask(activations)
        )
        activations.answers[name] = answers
        activations.table[self.rows] = answers.proved_class() if self.is_tested else np.nan

    def _left_to_ask(self, activations: Activations) -> Flags | bool:
        if activations.table.shape[1] == 1:
            return False
        bounds = activations.table.take(self.operands[:, 0], axis=0)
        low, high = bounds[:, 0], bounds[:, 1]
        is_open = high - low > TOLERANCE
        if self.decisive:
            is_open[1:] = fires(high[1:]) & ~fires(low[1:])
        if activations.askable is not None:
            is_open &= activations.askable[self.operands[:, 0]]
        left: Flags = np.logical_or.reduce(is_open)
        return left
