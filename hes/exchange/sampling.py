"""Other tools take a Mamdani output's shape at evenly spaced values. Here is what they would miss."""

from collections.abc import Iterator
from math import ceil, log10

from hes.engine.panels import HedgedTerm, lone_value, profile_of
from hes.exchange.system import Unfit, shown
from hes.language.tree import Output, RuleBase, Term

USUAL_SAMPLES = 100
_FEWEST_IN_A_TERM, _AMPLE_IN_A_TERM = 5, 100
_MOST_SAMPLES = 10**8


def _concluded(base: RuleBase, output: Output) -> Iterator[HedgedTerm]:
    if output.kind == "number" and output.settings.style == "mamdani":
        of_term = output.settings.hedging == "term"
        for each in (each for each in base.conclusions if each.name == output.name):
            term = output.term(each.value or "")
            yield HedgedTerm(term, each.hedges, each.against) if of_term else HedgedTerm(term)


def refuse_singletons(base: RuleBase) -> None:
    for output in base.outputs.values():
        for curve in _concluded(base, output):
            if output.extent and lone_value(curve, output.extent) is not None:
                what = f"The term {shown(curve.term.name)} has no area within the range of {shown(output.name)}"
                why = "hes would count its rules, and other tools overlook them"
                raise Unfit(curve.term, f"{what}: {why}. Give it some width there, or make all the terms numbers.")


def _narrowest(base: RuleBase, output: Output) -> tuple[float, Term] | None:
    """How many times the range is as wide as that term."""
    low, high = output.extent or (0, 1)
    areas = ((profile_of(curve, (low, high)), curve.term) for curve in _concluded(base, output))
    widths = [((high - low) * each.bends.max() / each.area, term) for each, term in areas if each.area]
    return max(widths, key=lambda pair: pair[0], default=None)


def samples_needed(base: RuleBase, output: Output) -> int:
    """A power of ten that gives even the narrowest term enough."""
    if not (found := _narrowest(base, output)):
        return USUAL_SAMPLES
    if not (needed := _AMPLE_IN_A_TERM * found[0]) <= _MOST_SAMPLES:
        raise Unfit(found[1], f"The term {shown(found[1].name)} is too narrow for a tool that samples the whole range.")
    return int(10 ** ceil(log10(needed)))


def sampling_notes(base: RuleBase) -> Iterator[str]:
    """For the formats that cannot say how many samples to take."""
    for output in base.outputs.values():
        if (found := _narrowest(base, output)) and _FEWEST_IN_A_TERM * found[0] > USUAL_SAMPLES:
            wanted = f"Set the tool to take {samples_needed(base, output):,} samples of {shown(output.name)}"
            yield f"{wanted}: the usual {USUAL_SAMPLES} would miss its term {shown(found[1].name)}."
