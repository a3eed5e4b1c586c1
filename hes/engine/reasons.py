"""The rules that speak most for each case's answer, for a whole table at once."""

from collections.abc import Mapping

import numpy as np

from hes.arrays import Floats, Ints
from hes.engine.answers import NO_CLASS, TOLERANCE, Answers, CodedColumn, fires
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.language.tree import Conclusion, Output, Rule

MOST_REASONS = 100
_DEFAULT = "the default"
_NONE = -1
_ABOVE_ANY_VOTE = 10.0


def reason_columns(
    program: Program, cases: Cases, answers: Mapping[str, Answers], count: int
) -> dict[str, CodedColumn]:
    """`count` columns for each output: decisive rules first, and then the votes from the strongest down."""
    rankings = {name: _Ranking(program, each.output) for name, each in answers.items()}
    codes = {name: np.full((count, len(cases)), _NONE) for name in answers}
    for which, block in program.blocks(cases):
        degrees = program.trace(block).table[:, 0]
        for name, ranking in rankings.items():
            ranking.fill(codes[name][:, which], degrees, answers[name], which)
    return {
        f"{name}_reason_{rank}": CodedColumn(column, ranking.labels)
        for name, ranking in rankings.items()
        for rank, column in enumerate(codes[name], 1)
    }


class _Ranking:
    """The rules of one output. Its tables have a row for each answer, and a last one for none."""

    def __init__(self, program: Program, output: Output) -> None:
        self._output, base = output, program.base
        said: dict[str, list[Conclusion]] = {}
        for rule, conclusion in base.concluding[output.name]:
            said.setdefault(rule.name, []).append(conclusion)
        rules = sorted((base.rules[name] for name in said), key=lambda x: (x.standing != "decisive", -x.priority))
        self._rows = np.array([program.row(rule.condition) for rule in rules], dtype=np.intp)
        decisive = [said[rule.name] for rule in rules if rule.standing == "decisive"]
        self._excludes = np.array([[_excludes(each, value) for each in decisive] for value in output.values], bool)
        pushes = [self._push(said[rule.name]) for rule in rules]
        self._pushes = np.array(pushes).reshape(len(rules), len(output.values) + 1).T.copy()
        defaults = [link.conclusion for link in program.graph.links(output.name) if link.rule is None]
        self._has_default = self._push(defaults) > TOLERANCE
        texts = [*map(_label, rules), _DEFAULT]
        codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        self.labels, self._codes = tuple(codes), np.array([codes[text] for text in texts])

    def _push(self, conclusions: list[Conclusion]) -> Floats:
        """How far these votes lift each class above the mean of the others. Any vote speaks for an estimate."""
        classes = self._output.values
        if not classes:
            return np.array([max((each.weight for each in conclusions), default=0.0)])
        votes = np.zeros(len(classes))
        for each in conclusions:
            votes[classes.index(each.value or "")] += -each.weight if each.against else each.weight
        return np.append(votes - (votes.sum() - votes) / (len(classes) - 1), 0.0)

    def fill(self, codes: Ints, degrees: Floats, answers: Answers, which: slice) -> None:
        """Write the reasons for a block of cases into `codes`, which is shaped (rank, case)."""
        answer, degrees = answers.answer[which], degrees[self._rows].T
        strengths = self._pushes[answer] * degrees
        if answers.ruled_out is not None:
            # A level that was skipped leaves in a class that its rule would have ruled out.
            count = self._excludes.shape[1]
            applies = fires(degrees[:, :count]) & ~(~answers.ruled_out[:, which].T @ self._excludes)
            strengths[:, :count] = _ABOVE_ANY_VOTE * (applies & (answer != NO_CLASS)[:, None])
        cases = np.arange(len(answer))
        for column in codes[: len(self._rows)]:
            best = strengths.argmax(axis=1)
            column[:] = np.where(strengths[cases, best] > TOLERANCE, self._codes[best], _NONE)
            strengths[cases, best] = 0.0
        codes[0, (codes[0] == _NONE) & self._has_default[answer]] = self._codes[-1]


def _excludes(conclusions: list[Conclusion], value: str) -> bool:
    return any((each.value == value) == each.against for each in conclusions)


def _label(rule: Rule) -> str:
    text = f"{rule.name}: {rule.because}" if rule.because else rule.name
    return text.encode(errors="replace").decode()  # An escape can spell half a character.
