"""Single values and single cases, as typed or given in Python."""

import math
from collections.abc import Iterable, Mapping, Sequence
from weakref import finalize

import numpy as np

from hes.cases.headings import match_headings
from hes.cases.spelling import MisfitError, Spellings, quoted
from hes.counting import listed
from hes.engine.cases import Cases
from hes.errors import CaseError, did_you_mean
from hes.language.tree import RuleBase, Test, Value, Variable

OTHER = "(another value)"  # Stands for any value that a list ending in `...` does not name.

_spellings: dict[int, dict[str, Spellings]] = {}  # By identity, as hashing a base would visit every rule.


def spellings_of(base: RuleBase) -> Mapping[str, Spellings]:
    """The spellings of each input and output, worked out once for a base."""
    if id(base) not in _spellings:
        _spellings[id(base)] = {name: Spellings(each) for name, each in {**base.inputs, **base.outputs}.items()}
        finalize(base, _spellings.pop, id(base), None)
    return _spellings[id(base)]


def parse_value(variable: Variable, raw: object) -> Value:
    """What a typed or Python value means for this input. None, NaN and empty text count as an empty cell."""
    return _parse(Spellings(variable), raw)


def parse_given(base: RuleBase, given: Mapping[str, object]) -> dict[str, Value]:
    """The inputs of one case, by their declared names. A true outcome among them is ignored."""
    spellings = spellings_of(base)
    names, raws = [str(name) for name in given], list(given.values())
    try:
        positions = match_headings(names, [each.variable for each in spellings.values()])
    except CaseError as error:
        raise CaseError(f"In this case, {error}") from None
    matched = set(positions.values())
    faults = [_not_an_input(base, name) for at, name in enumerate(names) if at not in matched]
    values: dict[str, Value] = {}
    for name, position in positions.items():
        try:
            if name in base.inputs:
                values[name] = _parse(spellings[name], raws[position])
        except CaseError as error:
            faults.append(str(error))
    if faults:
        raise CaseError("\n".join(faults))
    return values


def cases_from_values(base: RuleBase, rows: Sequence[Mapping[str, Value]]) -> Cases:
    """Cases from values that have been parsed. An input that a row does not give is unknown."""
    spellings = spellings_of(base)
    bounds = [[spellings[name].bounds(row.get(name)) for row in rows] for name in base.inputs]
    ends = np.array(bounds, dtype=np.float64).reshape(len(base.inputs), len(rows), 2)
    lows, highs = ends[..., 0].copy(), ends[..., 1].copy()
    return Cases(tuple(base.inputs), lows, highs if (lows < highs).any() else None)


def cases_of_tests(base: RuleBase, tests: Iterable[Test]) -> Cases:
    return cases_from_values(base, [dict(test.given) for test in tests])


def given_values(base: RuleBase, cases: Cases, index: int) -> dict[str, Value]:
    """Every input of one case, with None for the unknown ones."""
    spellings = spellings_of(base)
    lows = cases.values[:, index].tolist()
    highs = lows if cases.highs is None else cases.highs[:, index].tolist()
    return {name: _value(spellings[name], *ends) for name, *ends in zip(cases.inputs, lows, highs, strict=True)}


def _parse(spellings: Spellings, raw: object) -> Value:
    try:
        return spellings.value(raw)
    except MisfitError as misfit:
        raise CaseError(f"{spellings.variable.name}: {spellings.complaint(raw, misfit)}") from None


def _not_an_input(base: RuleBase, name: str) -> str:
    if name in base.derived or name in base.concepts:
        return f"{quoted(name)} is worked out from the inputs, so a case cannot give it."
    advice = did_you_mean(name, base.inputs) or f" The inputs are: {listed(base.inputs)}."
    return f"There is no input {quoted(name)}.{advice}"


def _value(spellings: Spellings, low: float, high: float) -> Value:
    if math.isnan(low):
        return None
    if spellings.variable.kind == "category":
        return (*spellings.variable.values, OTHER)[int(low)]
    if low < high:
        return spellings.name_interval(low, high)
    return low
