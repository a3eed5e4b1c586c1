"""Which class of an output each label of y stands for.

Many of scikit-learn's tools replace y by each label's position among the sorted labels, and do not say so.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from hes.arrays import Ints
from hes.cases.spelling import MisfitError, Spellings, cell_text, quoted
from hes.counting import listed
from hes.estimators.base import Labels
from hes.language.tree import Output
from hes.learners.checks import UnfitCasesError

Reading = tuple[int, ...]  # For each label that y has, in sorted order, the position of its class in the output.

_MOST_READINGS = 1000
_DEVIATIONS = 2  # By which the rules must agree better with another reading, for that to be a doubt.
_REMEDY = "Give the estimator classes=, the labels that y had at first, or give y as class names."


class Labelling:
    """`labels` are those of y, and `meanings` their classes. `spellings` has the label to answer a class by."""

    def __init__(
        self, output: Output, y: Any, labels: Labels, stated: Labels | None, answers: Callable[[], Ints]
    ) -> None:
        """`stated` is the estimator's `classes`, sorted. `answers` gives those of the rules before the fit."""
        self.output = output
        self.labels, self.positions = np.unique(labels, return_inverse=True)
        seen = self.labels.tolist()
        may_be_encoded = type(y) is np.ndarray and labels.dtype.kind in "iu" and seen[0] >= 0
        if stated is not None:
            self.meanings, known = self._by_statement(seen, stated.tolist(), may_be_encoded=may_be_encoded)
        else:
            self.meanings, known = self._unaided(seen, answers, may_be_encoded=may_be_encoded)
        self.spellings = known | dict(zip(self.meanings[::-1], seen[::-1], strict=True))

    def _by_statement(
        self, seen: list[Any], stated: list[Any], *, may_be_encoded: bool
    ) -> tuple[Reading, dict[int, Any]]:
        meanings = _literal(self.output, stated, "classes")
        encoded = tuple(meanings[at] for at in seen) if may_be_encoded and seen[-1] < len(stated) else None
        if strange := [each for each in seen if each not in stated]:
            if encoded is None:
                raise UnfitCasesError(f"y has the class {quoted(cell_text(strange[0]))}, which is not among classes.")
            return encoded, {meaning: at for at, meaning in reversed(list(enumerate(meanings)))}
        literal = _literal(self.output, seen)
        if encoded not in (None, literal):
            both = "which may be classes or their positions among them. Give y as class names, or with every class"
            raise UnfitCasesError(f"y has only {listed(map(str, seen))}, {both}.")
        return literal, _own_spellings(self.output, seen) | dict(zip(meanings, stated, strict=True))

    def _unaided(
        self, seen: list[Any], answers: Callable[[], Ints], *, may_be_encoded: bool
    ) -> tuple[Reading, dict[int, Any]]:
        encoded = list(dict.fromkeys(_encodings(self.output, seen))) if may_be_encoded else []
        if not encoded or all(_class_of(self.output, label) is not None for label in seen):
            literal = _literal(self.output, seen)
            if rivals := [each for each in encoded if each != literal]:
                self._check(literal, rivals, self._agreement(answers()))
            return literal, _own_spellings(self.output, seen)
        if len(encoded) > 1:
            either = f"{self._shown(encoded[0])}, or {self._shown(encoded[1])}"
            raise UnfitCasesError(f"y has numbers in place of the classes of {self.output.name}: {either}. {_REMEDY}")
        agreement = self._agreement(answers())
        self._check(encoded[0], [tuple(linear_sum_assignment(agreement, maximize=True)[1].tolist())], agreement)
        return encoded[0], {}

    def _agreement(self, answers: Ints) -> Ints:
        """How many cases of each label the rules give each class."""
        counts = np.zeros((len(self.labels), len(self.output.values)), dtype=np.intp)
        np.add.at(counts, (self.positions[answers >= 0], answers[answers >= 0]), 1)
        return counts

    def _check(self, reading: Reading, rivals: Sequence[Reading], agreement: Ints) -> None:
        """The rules never choose a reading. They only show, by a sign test, that the obvious one is in doubt."""
        rows = np.arange(len(reading))
        for rival in rivals:
            differs = np.not_equal(reading, rival)
            ours, theirs = (int(agreement[rows, each][differs].sum()) for each in (reading, rival))
            if theirs - ours > _DEVIATIONS * (theirs + ours) ** 0.5:
                doubt = f"y reads as {self._shown(reading)}, but the rules agree far better with {self._shown(rival)}"
                raise UnfitCasesError(f"{doubt}. scikit-learn's tools number the labels in sorted order. {_REMEDY}")

    def _shown(self, reading: Reading) -> str:
        pairs = zip(self.labels.tolist(), reading, strict=True)
        return listed(f"{label} = {self.output.values[at]}" for label, at in pairs)


def _class_of(output: Output, label: object) -> int | None:
    try:
        value = Spellings(output).value(label)
    except MisfitError:
        return None
    return output.values.index(value) if isinstance(value, str) else None


def _literal(output: Output, labels: list[Any], owner: str = "y") -> Reading:
    found = []
    for label in labels:
        if (at := _class_of(output, label)) is None:
            raise UnfitCasesError(
                f"{owner} has the class {quoted(cell_text(label))}, but {output.name} has the classes "
                f"{listed(output.values)}. Use those, or declare y's spellings with CODES."
            )
        found.append(at)
    return tuple(found)


def _encodings(output: Output, seen: list[int]) -> Iterator[Reading]:
    """Each way that these could be positions among the sorted names, or the sorted codes, of some of the classes."""
    codes = [code for code, meaning in output.codes if meaning in output.values]
    for spellings in (list(output.values), codes):
        orders = [sorted(spellings)]
        if all(each.removeprefix("-").isdecimal() for each in spellings):
            orders.append(sorted(spellings, key=int))
        for order in orders if seen[-1] < len(spellings) else ():
            meanings = _literal(output, order)
            for kept in islice(combinations(meanings, seen[-1] + 1), _MOST_READINGS):
                if len(set(reading := tuple(kept[at] for at in seen))) > 1:
                    yield reading


def _own_spellings(output: Output, seen: list[Any]) -> dict[int, Any]:
    """The rules may answer with a class that y lacks, so that needs a label of y's type too."""
    if isinstance(seen[0], str):
        return dict(enumerate(output.values))
    if isinstance(seen[0], bool):
        return {}
    pairs = [*((value, value) for value in output.values), *output.codes]
    return {
        output.values.index(meaning): int(spelling)
        for spelling, meaning in reversed(pairs)
        if meaning in output.values and spelling.removeprefix("-").isdecimal()
    }
