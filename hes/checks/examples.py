"""From a box in which a weak spot should show to one case that the engine shows it in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from hes.checks.findings import Diagnostic
from hes.checks.regions import Box, Regions, search
from hes.language.meaning import needed_by
from hes.language.tree import Value

if TYPE_CHECKING:
    from hes.checks.tests import ExampleRun

MOST_SUSPICIONS = 50  # Of one kind, for one output.
_MOST_TRIES, _MOST_CELLS = 400, 20_000_000  # Cases for one suspicion, and cases times rules for all together.
_CELLS_PER_VARIABLE = 100  # An input or output takes about as long as so many rules.


Case = dict[str, Value]


class Suspicion(NamedTuple):
    finding: Diagnostic
    boxes: Sequence[Box]
    shown_by: Callable[["ExampleRun"], str | None]  # What to add to the message, or None if this case does not show it.
    about: str  # The output or number that it concerns.
    follows: bool = False  # It holds throughout the first box.
    proved: bool = False  # It stands even if no example turns up.


def confirmed(regions: Regions, suspicions: Sequence[Suspicion]) -> Iterator[Diagnostic]:
    """The findings that have an example. Unless a box of plain inputs proves one, its examples are run."""
    base, doubtful = regions.base, []
    for suspicion in suspicions:
        boxes = [box for each in suspicion.boxes if (box := _sensible(regions, each)) is not None]
        if boxes and suspicion.follows and boxes[0].keys() <= base.inputs.keys():
            yield replace(suspicion.finding, example=_case(regions, boxes[0]))
        elif boxes:
            doubtful.append(suspicion._replace(boxes=boxes))
        elif suspicion.proved:
            yield suspicion.finding
    if doubtful:
        yield from _tried(regions, doubtful)


def _tried(regions: Regions, suspicions: list[Suspicion]) -> Iterator[Diagnostic]:
    """The plainest cases first, and then others by chance. Each round runs those of all suspicions together."""
    from hes.checks.tests import run_examples  # The usual check gets by without NumPy.
    from hes.engine.program import Program

    base = regions.base
    program = Program(base)
    cells = len(base.rules) + _CELLS_PER_VARIABLE * (len(base.inputs) + len(base.outputs))
    tries = min(_MOST_TRIES, _MOST_CELLS // (len(suspicions) * cells))
    needs = {name: needed_by(base, [name]) for name in {suspicion.about for suspicion in suspicions}}
    left = dict(enumerate(suspicions))
    for attempts in (_plain_cases, partial(_chance_cases, tries=tries)):
        cases = [(at, case) for at, each in left.items() for case in attempts(regions, each.boxes, needs[each.about])]
        for (at, case), trial in zip(cases, run_examples(program, [case for _, case in cases]), strict=True):
            if at in left and (more := left[at].shown_by(trial)) is not None:
                finding = left.pop(at).finding
                yield replace(finding, message=f"{finding.message} {more}".strip(), example=case)
    yield from (suspicion.finding for suspicion in left.values() if suspicion.proved)


def _plain_cases(regions: Regions, boxes: Sequence[Box], needed: set[str]) -> list[Case]:
    """With only what the boxes name, and then with every input that counts."""
    return [_case(regions, box) for box in (*boxes, *_whole(regions, boxes, needed))]


def _chance_cases(regions: Regions, boxes: Sequence[Box], needed: set[str], tries: int) -> list[Case]:
    whole, chance = _whole(regions, boxes, needed), Random(0)
    return [_case(regions, chance.choice(whole), chance) for _ in range(tries)]


def _whole(regions: Regions, boxes: Sequence[Box], needed: set[str]) -> list[Box]:
    free = {name: regions.axes[name].known for name in regions.base.inputs if name in needed}
    return [free | dict(box) for box in boxes]


def _case(regions: Regions, box: Box, chance: Random | None = None) -> Case:
    values = ((name, regions.axes[name].value_in(box[name], chance)) for name in regions.base.inputs if name in box)
    return {name: value for name, value in values if value is not None}


def _sensible(regions: Regions, box: Box) -> Box | None:
    """The box, narrowed so that no example gives an input that its ONLY IF says cannot apply."""
    for name, variable in regions.base.inputs.items():
        only_if = variable.only_if
        if only_if and name in box and regions.axes[name].value_in(box[name]) != only_if.otherwise:
            if (narrowed := search(regions.some(only_if.condition), box).box) is None:
                return None
            box = narrowed
    return box
