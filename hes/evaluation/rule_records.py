"""Each rule's record on a table of cases: how often it fires, is right and decides, and what it adds to the fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import best_class, fires
from hes.engine.cases import Cases
from hes.engine.graph import Computed, RuleLink
from hes.engine.inference import Firing, links_by_term
from hes.engine.program import Program
from hes.engine.step import Activations
from hes.evaluation.likelihood import Gain, Likelihood
from hes.evaluation.scoring import Truth, estimate_gains, noticeable_change

_FIRES, _RIGHT, _WRONG, _FIXES, _BREAKS, _FOUND = _COUNTS = range(6)  # The first five stand so in a record.


def term_strengths(firing: Firing) -> dict[str, Floats]:
    """How strongly the rules conclude each term, shaped (bound, case)."""
    inference, strengths, _ = firing
    members = links_by_term(inference.output, inference.links)
    return {
        term: inference.aggregation.reduce(strengths[each]) if each else np.zeros(strengths.shape[1:])
        for term, each in members.items()
    }


def formula_numbers(program: Program, activations: Activations, output: str) -> Floats:
    """The rows that the formulas of an output's terms read."""
    graph = program.graph
    _, *sources = graph.operands[graph.nodes[Computed(output)]]
    return activations.table[[program.row(graph.parts[node]) for node in sources]]


def _estimate_without(firing: Firing, numbers: Floats, link: int, cases: Ints) -> Floats:
    """What some cases would be estimated at if one rule did not fire."""
    inference, output = firing.inference, firing.inference.output
    pool, members = next((at, each) for at, each in enumerate(inference.members) if link in each)
    others, pooled = [each for each in members if each != link], firing.pooled[..., cases]
    with np.errstate(all="ignore"):
        pooled[pool] = inference.aggregation.reduce(firing.strengths[others][..., cases]) if others else 0.0
        value = inference.estimate(pooled[:, 0], inference.values(pooled, numbers[..., cases])[:, 0])
    if output.otherwise is not None:
        value[~pooled[:, 0].any(axis=0)] = output.otherwise
    return value.clip(*output.possible) if output.clamped else value


@dataclass(frozen=True)
class RuleRecord:
    """For one conclusion of a rule. A count that does not apply, as to a concept, is None."""

    rule: str
    about: str  # The output or concept.
    value: str | None  # The class that it votes on, or the term that it concludes.
    against: bool
    fires: int  # Cases in which its condition holds to a degree of 0.5 or more.
    right: int | None = None  # Those of them whose true outcome bears it out,
    wrong: int | None = None  # and those whose true outcome does not.
    fixes: int | None = None  # Cases that are answered rightly, and would not be without this vote,
    breaks: int | None = None  # and the reverse.
    # For a vote on a class:
    gain: float | None = None  # By how much the mean log loss would rise without it. Below 0, the vote does harm.
    gain_error: float | None = None  # Its standard error.
    fit: str | None = None  # The same in a word: with it the fit is "clearly better", "better", the "same", and so on.
    class_found: int | None = None  # The cases of its class that it fixes, less those that it breaks.


def count_rule_records(program: Program, cases: Cases, *, with_fit: bool = True) -> list[RuleRecord]:
    """In the order of the rules. What each adds to the fit takes most of the time."""
    graph = program.graph
    numeric = {name for name, output in program.base.outputs.items() if output.kind == "number"}
    counters = [
        _EstimateRuleCounter(program, name, links, cases)
        if name in numeric
        else _RuleCounter(program, name, links, weighed=source is graph.votes)
        for source in (graph.votes, graph.decisive)
        for name, links in source.items()
        if links
    ]
    for _, block in program.blocks(cases):
        activations = program.trace(block)
        for counter in counters:
            counter.count(activations, block)
    order = {name: at for at, name in enumerate(program.base.rules)}
    records = [record for counter in counters for record in counter.records(cases, with_fit)]
    return sorted(records, key=lambda record: order[record.rule])


class _RuleCounter:
    """The rules that conclude one concept or output, counted together."""

    def __init__(self, program: Program, name: str, links: Sequence[RuleLink], *, weighed: bool) -> None:
        self.name, self.weighed, self.program, self.base = name, weighed, program, program.base
        self.rules = [link.rule for link in links if link.rule]
        self.conclusions = [link.conclusion for link in links]
        self.rows = [program.row(rule.condition) for rule in self.rules]
        self.counts = np.zeros((len(_COUNTS), len(links)), dtype=np.intp)
        self.weights = np.array([each.weight for each in self.conclusions])
        self.against = np.array([each.against for each in self.conclusions])
        values = self.base.outputs[name].values if name in self.base.outputs else ()
        self.classes = np.array([values.index(each.value) for each in self.conclusions if each.value in values])

    def count(self, activations: Activations, cases: Cases) -> None:
        degrees = activations.table[self.rows, 0]
        self.counts[_FIRES] += fires(degrees).sum(axis=1)
        if cases.labelled(self.name).any():
            self._judge(activations, degrees, cases.labels[self.name])

    def _judge(self, activations: Activations, degrees: Floats, labels: Floats) -> None:
        fired, labelled = fires(degrees), ~np.isnan(labels)
        borne_out = (self.classes[:, None] == labels) != self.against[:, None]
        self.counts[_RIGHT] += (fired & labelled & borne_out).sum(axis=1)
        self.counts[_WRONG] += (fired & labelled & ~borne_out).sum(axis=1)
        if self.weighed:
            self._count_decided(activations, self._needed(degrees * self.weights[:, None]) * labelled, labels)

    def records(self, cases: Cases, with_fit: bool) -> list[RuleRecord]:
        last = _BREAKS if self.weighed else _WRONG
        if not cases.labelled(self.name).any():
            last = _FIRES
        by_link = self.counts[: last + 1].T.tolist()
        records = [
            RuleRecord(rule.name, self.name, conclusion.value, conclusion.against, *counts)
            for rule, conclusion, counts in zip(self.rules, self.conclusions, by_link, strict=True)
        ]
        if last != _BREAKS or not len(self.classes) or not with_fit:
            return records
        return [
            replace(record, gain=gain.size, gain_error=gain.error, fit=gain.word, class_found=found)
            for record, gain, found in zip(records, self._weigh(cases), self.counts[_FOUND].tolist(), strict=False)
        ]

    def _weigh(self, cases: Cases) -> list[Gain]:
        """What each vote adds to the likelihood, with a calibration fitted both with it and without it."""
        likelihood = Likelihood(Truth(self.base.outputs[self.name], cases), len(self.rules))
        parts, votes = [], []
        for _, block in self.program.blocks(cases.take(likelihood.rows)):
            activations = self.program.trace(block)
            parts.append(activations.answers[self.name].scores)
            votes.append(self._needed(activations.table[self.rows, 0] * self.weights[:, None]))
        losses, gains = likelihood.measure_losses(scores := np.hstack(parts)), []
        for link, vote in enumerate(np.hstack(votes)):
            without = scores.copy()
            without[self.classes[link]] += vote if self.against[link] else -vote
            gains.append(likelihood.compare(likelihood.measure_losses(without), losses) if vote.any() else Gain())
        return gains

    def _needed(self, votes: Floats) -> Floats:
        """How much its class's votes, for or against, would fall without each vote."""
        if self.base.logic == "additive":
            return votes
        needed = np.zeros_like(votes)
        for against, position in set(zip(self.against.tolist(), self.classes.tolist(), strict=True)):
            alike = (self.against == against) & (self.classes == position)
            floor = np.full(votes.shape[1], self._default(position, against=against))
            runner_up = np.partition(np.vstack([votes[alike], floor]), -2, axis=0)[-2]
            needed[alike] = np.maximum(votes[alike] - runner_up, 0)
        return needed

    def _default(self, position: int, *, against: bool) -> float:
        wanted = self.name, self.base.outputs[self.name].values[position], against
        conclusions = (default.conclusion for default in self.base.defaults)
        return max((each.weight for each in conclusions if (each.name, each.value, each.against) == wanted), default=0)

    def _count_decided(self, activations: Activations, needed: Floats, labels: Floats) -> None:
        answers = activations.answers[self.name]
        link, case = np.nonzero(needed)
        scores = answers.scores[:, case]
        scores[self.classes[link], np.arange(len(case))] -= np.where(self.against[link], -1, 1) * needed[link, case]
        without = best_class(scores, None if answers.ruled_out is None else answers.ruled_out[:, case])
        is_right, would_be_right = answers.answer[case] == labels[case], without == labels[case]
        self.counts[_FIXES] += self._by_link(link, is_right & ~would_be_right)
        self.counts[_BREAKS] += self._by_link(link, would_be_right & ~is_right)
        is_own = labels[case] == self.classes[link]
        self.counts[_FOUND] += self._by_link(link, is_own & is_right) - self._by_link(link, is_own & would_be_right)

    def _by_link(self, link: Ints, chosen: Flags) -> Ints:
        return np.bincount(link[chosen], minlength=len(self.rows))


class _EstimateRuleCounter(_RuleCounter):
    """The rules of a numeric output. One fixes a case if the error would be noticeably larger without it."""

    def __init__(self, program: Program, name: str, links: Sequence[RuleLink], cases: Cases) -> None:
        super().__init__(program, name, links, weighed=True)
        self.noticeable = noticeable_change(self.base.outputs[name], cases.labels.get(name, np.empty(0)))

    def _judge(self, activations: Activations, degrees: Floats, labels: Floats) -> None:
        firing, value = activations.firings[self.name], activations.scores(self.name)[0]
        numbers, scored = formula_numbers(self.program, activations, self.name), ~np.isnan(value - labels)
        for link in range(len(self.rules)):
            if len(which := np.flatnonzero(scored & (firing.strengths[link, 0] > 0))):
                without = _estimate_without(firing, numbers, link, which)
                gain = estimate_gains(without, value[which], labels[which], self.noticeable)
                self.counts[_FIXES, link] += (gain > 0).sum()
                self.counts[_BREAKS, link] += (gain < 0).sum()

    def records(self, cases: Cases, with_fit: bool) -> list[RuleRecord]:
        return [replace(record, right=None, wrong=None) for record in super().records(cases, with_fit)]
