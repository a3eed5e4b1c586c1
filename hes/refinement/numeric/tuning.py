"""One fit of a numeric output, from the expert's base to round numbers."""

import math
from dataclasses import replace

from hes.language.edits import replaced
from hes.language.tree import RuleBase
from hes.refinement.numeric.descent import improved
from hes.refinement.numeric.pointing import repointed
from hes.refinement.numeric.rounding import rounded
from hes.refinement.numeric.surface import Problem, Surface

_STEPS = 12
_ROUNDS = 4  # Of changing the rules' terms and fitting again. Trials are too dear for more than one.


def tuned(problem: Problem) -> RuleBase:
    start = problem.at(problem.dials.starts, {})
    if problem.jumping:
        # The centroid of the same shapes has slopes, and leads near to a good setting from far off.
        smooth = problem.base
        for output in (problem.base.outputs[name] for name in problem.jumping):
            smooth = replaced(smooth, output, [replace(output, method="centroid")])
        guide = _fitted(replace(problem, base=smooth).at(start.values, {}))
        starts = [_settled(each, of_output=True) for each in (start, problem.at(guide.values, guide.pointing))]
        best = _settled(min(starts, key=lambda each: each.loss))
    else:
        best = _fitted(start)
    return min(start, rounded(best), key=_misfit).rules


def _misfit(surface: Surface) -> float:
    return math.prod(float(each.lessons.noise(each.misses)) for each in surface.responses)


def _fitted(start: Surface) -> Surface:
    """Moved terms can hide a wrong conclusion, and changed conclusions a misplaced term, so both orders are tried."""
    dials = start.problem.dials
    pointed = _settled(start, of_output=True)
    if not pointed.pointing:
        return _settled(pointed)
    plain = improved(start, dials.loose, _STEPS // 2)
    pointed = improved(start.problem.at(dials.starts, pointed.pointing), dials.loose, _STEPS // 2)
    return _settled(min(plain, pointed, key=lambda each: each.loss))


def _settled(surface: Surface, *, of_output: bool = False) -> Surface:
    """Fitted, with the rules' terms chosen again until none changes."""
    free, steps = (surface.problem.of_output, 2) if of_output else (surface.problem.dials.loose, _STEPS)
    surface = improved(surface, free, steps)
    for _ in range(1 if surface.problem.jumping else _ROUNDS):
        if (pointed := repointed(surface)) is surface:
            break
        surface = improved(pointed, free, steps // 2)
    return surface
