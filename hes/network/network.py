"""A trained network, and a rule base together with its network."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import Answers, CodedColumn, Estimates, Verdict, calibrated_logits, softmax
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.conditions import Condition, IsUnknown
from hes.language.meaning import needed_by, only_about
from hes.language.tree import RuleBase
from hes.network.backprop import Layers
from hes.network.familiar import Familiarity
from hes.network.record import Bar, TrackRecord, UnseenAnswers, measure_clarity, word_promise
from hes.network.seen import SeenCases

_MANY_CASES = 2000


@dataclass(frozen=True, eq=False)
class _PicklesFields:
    """A cached program is left out, and compiled again where it is needed."""

    def __getstate__(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


@dataclass(frozen=True, eq=False)
class OutputNetwork(_PicklesFields):
    """The network for one class output. The engine works out its `units`, and its `layers` weigh them.

    `wiring` declares what the units need: some of the inputs, with terms of its own, and the concepts as they were
    when it was trained. It holds no decisive rule: what the rules rule out, they rule out for the network too.
    A network of format version 1 has no layers. Its wiring votes, like rules, and has a calibration.
    Any other has the scale of the rules' calibration there, so that its scores can be set beside theirs.
    """

    output: str
    wiring: RuleBase
    cutoff: Floats  # What is added to each class's log-odds before the highest is taken for the answer.
    units: tuple[Condition, ...] = ()
    layers: Layers | None = None
    familiarity: Familiarity = field(default_factory=Familiarity)
    record: TrackRecord | None = None
    bar: Bar | None = None  # For the base's promise, if it has one.

    @cached_property
    def program(self) -> Program:
        return Program(self.wiring, self.units)

    @cached_property
    def reads(self) -> set[str]:
        """The inputs and derived numbers that it rests on, and the outputs that it tests."""
        others = self.program.tested_outputs
        names = needed_by(self.wiring, self.units if self.layers else [self.output], short_of=others)
        return (names & self.wiring.variables.keys()) | others

    @cached_property
    def tested_for_absence(self) -> set[str]:
        return {part.name for part in self.program.graph.parts if isinstance(part, IsUnknown)}

    @cached_property
    def _unit_rows(self) -> list[int]:
        return [self.program.row(each) for each in self.units]

    def degrees(self, cases: Cases, answers: Mapping[str, Answers]) -> Floats:
        """Of the units, shaped (unit, bound, case). `answers` are the rules' own, for tests of other outputs."""
        return self.program.trace(cases.only(self.wiring.inputs), self._find_proved(answers)).table[self._unit_rows]

    def logits(self, cases: Cases, answers: Mapping[str, Answers]) -> Floats:
        """The log-odds from the evidence alone, shaped (class, case)."""
        proved, logits = self._find_proved(answers), np.empty((len(self.cutoff), len(cases)))
        for which, block in self._divide(cases.only(self.wiring.inputs)):
            activations = self.program.trace(block, {name: classes[which] for name, classes in proved.items()})
            if self.layers:
                layers, span, others = self._layers_over_rows
                activations.table[others] = 0.0
                logits[:, which] = layers.logits(activations.table[span])
            else:
                logits[:, which] = calibrated_logits(self.wiring.outputs[self.output], activations.scores(self.output))
        return logits

    @cached_property
    def _layers_over_rows(self) -> tuple[Layers, slice, Ints]:
        """To copy no degree: layers for a span of the engine's rows, the span, and its rows that are no unit."""
        assert self.layers
        rows = np.array(self._unit_rows, dtype=np.intp)
        first, end = (int(rows.min()), int(rows.max()) + 1) if len(rows) else (0, 0)
        usual, weights = np.zeros(end - first), np.zeros((len(self.layers.weights), end - first))
        usual[rows - first] = self.layers.usual
        np.add.at(weights.T, rows - first, self.layers.weights.T)  # Units that are written alike share a row.
        others = np.setdiff1d(np.arange(first, end), rows)
        return replace(self.layers, usual=usual, weights=weights), slice(first, end), others

    def _divide(self, cases: Cases) -> Iterator[tuple[slice | Ints, Cases]]:
        """Into blocks. One unknown doubles the work on a block, so where few cases have any they get their own."""
        if len(cases) < _MANY_CASES or not 0 < (lacks := np.isnan(cases.values).any(axis=0)).mean() < 0.3:
            yield from self.program.blocks(cases)
            return
        for part in (np.flatnonzero(~lacks), np.flatnonzero(lacks)):
            yield from ((part[which], block) for which, block in self.program.blocks(cases.take(part)))

    def compare(self, answers: Answers, logits: Floats) -> Answers:
        """The rules' answers for its output, beside those that these log-odds give."""
        scores = (logits + self.cutoff[:, None]) / (self.wiring.outputs[self.output].calibration or 1.0)
        return replace(answers.checked_by(scores), network_probabilities=softmax(logits))

    def check(self, cases: Cases, answers: Mapping[str, Answers]) -> Answers:
        """The rules' answers for its output beside its own. Those to cases unlike its training cases are withheld."""
        checked = self.compare(answers[self.output], self.logits(cases, answers))
        return checked.withhold(self.familiarity.find_reasons(cases)) if self.layers else checked

    def _find_proved(self, answers: Mapping[str, Answers]) -> dict[str, Floats]:
        return {name: answers[name].proved_class() for name in self.program.tested_outputs}


@dataclass(frozen=True, eq=False)
class Network:
    """One for each class output that had cases to learn from. Refinement fits a numeric output's rules directly."""

    outputs: Mapping[str, OutputNetwork]

    @classmethod
    def from_votes(cls, wiring: RuleBase) -> Self:
        """From the one wiring of format version 1, whose scores held the costs."""
        parts = {}
        conditional = [name for name, each in wiring.inputs.items() if each.only_if]
        for name, output in wiring.outputs.items():
            if output.values:
                shifts = {value: output.shift(value) for value in output.values}
                plain = replace(output, calibration=output.calibration or 1.0, shifts=tuple(shifts.items()), costs=())
                own = only_about(wiring, needed_by(wiring, [name, *conditional]))
                own = own.with_statements(plain if each is output else each for each in own.statements)
                parts[name] = OutputNetwork(name, own, -np.array(list(shifts.values())))
        return cls(parts)

    def with_records(self, unseen: Mapping[str, UnseenAnswers]) -> Self:
        """With track records from these answers, to cases that neither rules nor network had seen."""
        new = {name: replace(self.outputs[name], record=TrackRecord.of(each)) for name, each in unseen.items()}
        return replace(self, outputs={**self.outputs, **new})

    def with_cutoff_shift(self, output: str, log_odds: Floats, affected: Container[str]) -> Self:
        """With these log-odds added to an output's cut-off, so that it follows the rules'. No probability changes.

        Other cases are concluded now, so what was counted of the old conclusions of the `affected` outputs goes.
        """
        moved = {name: replace(x, cutoff=x.cutoff + log_odds) for name, x in self.outputs.items() if name == output}
        outputs = {**self.outputs, **moved}
        outputs |= {name: replace(outputs[name], record=None, bar=None) for name in outputs if name in affected}
        return replace(self, outputs=outputs)

    def check(self, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Answers]:
        """The rules' `answers`, each beside the network's."""
        checked = {name: x.checked_by(x.scores) if isinstance(x, Estimates) else x for name, x in answers.items()}
        return checked | {name: each.check(cases, answers) for name, each in self.outputs.items() if name in answers}


@dataclass(frozen=True, eq=False)
class Hybrid(_PicklesFields):
    """Rules, the network that checks them if there is one, and a record of the cases that they were fitted to."""

    rules: RuleBase
    network: Network | None = None
    seen: SeenCases = field(default_factory=SeenCases)
    # By output: the share of its conclusions that may be wrong. A promise outlives its network, so as not to lapse.
    max_errors: Mapping[str, float] = field(default_factory=dict, kw_only=True)

    @cached_property
    def program(self) -> Program:
        return Program(self.rules)

    def answer(self, cases: Cases) -> dict[str, Answers]:
        """For each output, both answers to every case and the verdict."""
        return self.judge(cases, self.program.run(cases))

    def judge(self, cases: Cases, answers: Mapping[str, Answers]) -> dict[str, Answers]:
        """From the rules' answers to the verdicts: the network may dispute them, and a promise may hold them back."""
        checked = self.network.check(cases, answers) if self.network else dict(answers)
        for name in self.max_errors.keys() & checked.keys():
            checked[name] = _keep_promise(checked[name], self.max_errors[name], self.find_bar(name))
        return checked

    def find_bar(self, output: str) -> Bar | None:
        """None without a promise, or where it was set for other rules or another cut-off."""
        network = self.network.outputs.get(output) if self.network and output in self.max_errors else None
        return network.bar if network else None


def _keep_promise(answers: Answers, max_error: float, bar: Bar | None) -> Answers:
    """Without a bar, only decisive rules conclude."""
    is_held, promise = answers.verdict == Verdict.CONCLUDED, word_promise(max_error)
    if bar is None:
        reason = f"until hes train sets {promise} again"
    elif bar.clarity is None:
        reason = f"as {promise} cannot be kept"
    else:
        reason = f"not clear enough for {promise}"
        is_held &= measure_clarity(answers) < bar.clarity
    codes, reasons = answers.withheld or (np.full(len(is_held), -1), ())
    return answers.withhold(CodedColumn(np.where(is_held, len(reasons), codes), (*reasons, reason)))
