"""From a box in which a weak spot should show to one case that does show it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from hes.analysis.weak_spots.claims import Box, search
from hes.analysis.weak_spots.finding import Finding
from hes.analysis.weak_spots.regions import Regions
from hes.language.meaning import needed_by
from hes.language.tree import Value

if TYPE_CHECKING:
    from hes.analysis.weak_spots.trials import Trial

MOST_SUSPICIONS = 50  # Of one kind, for one output.
_MOST_TRIES, _MOST_CELLS = 400, 20_000_000  # Cases for one suspicion, and cases times rules for all together.
Case = dict[str, Value]


class Suspicion(NamedTuple):
    finding: Finding
    boxes: Sequence[Box]
    shown_by: Callable[["Trial"], str | None]  # What to add to the message, or None if this case does not show it.
    about: str  # The output or number that it concerns.
    follows: bool = False  # It holds throughout the first box.
    proved: bool = False  # It stands even if no example turns up.


def confirmed(regions: Regions, suspicions: Sequence[Suspicion]) -> Iterator[Finding]:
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


def _tried(regions: Regions, suspicions: list[Suspicion]) -> Iterator[Finding]:
    from hes.analysis.weak_spots.trials import Bench

    base = regions.base
    bench = Bench(base)
    tries = min(_MOST_TRIES, _MOST_CELLS // (len(suspicions) * (len(base.rules) + 100 * len(base.inputs))))
    needs = {name: needed_by(base, [name]) for name in {suspicion.about for suspicion in suspicions}}
    for finding, boxes, shown_by, about, _, proved in suspicions:
        for cases in _attempts(regions, boxes, needs[about], tries):
            shown = ((case, shown_by(trial)) for case, trial in zip(cases, bench.trials(cases), strict=True))
            if found := next(((case, more) for case, more in shown if more is not None), None):
                yield replace(finding, message=f"{finding.message} {found[1]}".strip(), example=found[0])
                break
        else:
            if proved:
                yield finding


def _attempts(regions: Regions, boxes: Sequence[Box], needed: set[str], tries: int) -> Iterator[list[Case]]:
    """The plainest cases first: only what the boxes name, then every input that counts, then others by chance."""
    free = {name: regions.axes[name].known for name in regions.base.inputs if name in needed}
    whole = [free | dict(box) for box in boxes]
    yield [_case(regions, box) for box in (*boxes, *whole)]
    chance = Random(0)
    yield [_case(regions, chance.choice(whole), chance) for _ in range(tries)]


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
