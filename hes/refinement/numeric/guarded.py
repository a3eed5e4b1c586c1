"""Fits under restraints that tighten until nothing that the expert's base did is lost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hes.arrays import Floats
from hes.checks.tests import passing
from hes.engine.cases import Cases, joined_inputs
from hes.engine.program import Program
from hes.language.tree import RuleBase
from hes.network.train import sample
from hes.refinement.numeric import guards, probes
from hes.refinement.numeric.dials import Dials, Stage
from hes.refinement.numeric.leeway import dials_for
from hes.refinement.numeric.lessons import Lessons
from hes.refinement.numeric.surface import Problem
from hes.refinement.numeric.tuning import tuned

MOST_DIALS = 1500
_ATTEMPTS = 5
_MARGIN = 0.01  # Of the range: how far inside it a weighted estimate is kept.
_CLOSEST_TEST = 0.002  # Of the outcomes' spread. Rounding alone would break a closer one.
_MOST_WATCHED = 250


class _Watch(NamedTuple):
    """Cases at which an estimate has to stay between two ends."""

    cases: Cases
    ends: Floats


class GuardedFit:
    """A case counts for each of the outputs that it has an outcome for."""

    def __init__(self, program: Program, names: Sequence[str], cases: Cases) -> None:
        self.program, self.names, self.cases = program, names, cases
        self._firmness = 300.0
        self._expected: set[int] = set()  # Tests that a fit steers for,
        self._brittle: set[int] = set()  # and those whose working has to stay just as it is.
        self._watches: dict[str, list[_Watch]] = {}
        for name in names:
            ends = guards.expected_ends(program, name)
            least = _CLOSEST_TEST * np.nanstd(cases.labels[name])
            self._expected.update(ends)
            self._brittle.update(test for test, (low, high) in ends.items() if high - low < least)
            given = guards.given_in_tests(program.base, ends)
            self._watches[name] = [_Watch(given, np.array(list(ends.values())).reshape(-1, 2).T)]
        self.dials = self._dials()
        self._keep_in_range(probes.likely(program.base, probes.made_up(program, cases), cases))

    def safely(self) -> RuleBase | None:
        """The fit to all the cases, if one is found that breaks no test and opens no gap."""
        needed = passing(self.program)
        for attempt in range(_ATTEMPTS):
            program = Program(rules := self.fit(self.cases))
            made_up = probes.made_up(self.program, self.cases, [rules])
            probed, likely = joined_inputs([made_up, self.cases]), probes.likely(rules, made_up, self.cases)
            silenced = guards.silent(program, self.names, probed) & ~guards.silent(self.program, self.names, probed)
            lost = guards.newly_undecided(self.program, program, likely)
            broken = {test for test, _ in needed - passing(program)}
            if not (broken or lost.any() or silenced.any()):
                return rules
            self._firmness *= 3
            self._keep_in_range(likely.take(lost))
            if brittle := broken - self._brittle - (set() if attempt else self._expected):
                self._brittle |= brittle
                self.dials = self._dials()
            if silenced.any() or attempt >= 2:
                self._hold(Stage.INPUT)
            if attempt >= 3:
                self._hold(Stage.WEIGHT)
        return None

    def fit(self, cases: Cases) -> RuleBase:
        lessons = []
        for name, watches in self._watches.items():
            if len(own := cases.take(cases.labelled(name))):
                together = joined_inputs([own, *(each.cases for each in watches)])
                ends = np.hstack([each.ends for each in watches])
                lessons.append(Lessons(name, together, own.labels[name], ends, self._firmness))
        return tuned(Problem(self.program.base, self.dials, lessons))

    def _dials(self) -> Dials:
        given = guards.given_in_tests(self.program.base, self._brittle)
        landmarks = {name: row[np.isfinite(row)].tolist() for name, row in zip(given.inputs, given.values, strict=True)}
        dials = dials_for(self.program, self.names, self.cases, landmarks)
        if len(dials.each) > MOST_DIALS:
            return dials
        dials = guards.without_growing_gaps(dials, self.program, self.names, self.cases)
        return guards.leaving_alone(dials, self.program, self.names, self._brittle)

    def _hold(self, stage: Stage) -> None:
        held = (dial.held() if dial.stage is stage else dial for dial in self.dials.each)
        self.dials = replace(self.dials, each=tuple(held))

    def _keep_in_range(self, probed: Cases) -> None:
        """A weighted estimate can leave the output's range, and is then undecided. These cases watch for that."""
        probed = sample(probed, _MOST_WATCHED, np.random.default_rng(0))
        for name, answers in self.program.run(probed).items():
            if name in self.names and answers.output.range and answers.output.settings.style != "mamdani":
                value, (low, high) = answers.scores[0, answers.proved], answers.output.range
                margin = _MARGIN * (high - low)
                ends = np.array([np.minimum(value, low + margin), np.maximum(value, high - margin)])
                self._watches[name].append(_Watch(probed.take(answers.proved), ends))
