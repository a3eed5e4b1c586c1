"""Explaining cases. The data classes are in `hes.explanation.structure`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from hes.cases.cases import Cases
from hes.cases.values import cases_from_values, parse_given
from hes.errors import CaseError
from hes.explanation.outputs.classes import ClassOutput
from hes.explanation.outputs.estimates import NumericOutput
from hes.explanation.outputs.explainer import OutputExplainer
from hes.explanation.outputs.findings import findings_in
from hes.explanation.outputs.why_not import classes_named
from hes.explanation.similar import PastCases
from hes.explanation.structure import Explanation
from hes.explanation.working.dials import Dials
from hes.explanation.working.situation import Machine, Situation
from hes.language.tree import RuleBase
from hes.network.network import Hybrid

__all__ = ["Explainer", "Explanation", "explain_given"]


class Explainer:
    """Explains any number of cases of one base, doing once what they share."""

    def __init__(self, hybrid: Hybrid) -> None:
        self.machine = Machine(hybrid)
        self.dials = Dials(self.machine)
        self._seen = hybrid.seen

    @cached_property
    def outputs(self) -> list[OutputExplainer]:
        return [
            (ClassOutput if output.values else NumericOutput)(self.machine, self.dials, name)
            for name, output in self.machine.base.outputs.items()
        ]

    def explain(
        self,
        cases: Cases,
        index: int = 0,
        *,
        why_not: str | None = None,
        similar: PastCases | None = None,
        skip: int | None = None,
        search: bool = True,
    ) -> Explanation:
        """One of these cases. `skip` is its own number among the `similar` ones, if it is one of them.

        Without `search` it has no counterfactuals.
        """
        base, case = self.machine.base, cases.take(slice(index, index + 1))
        rivals = {} if why_not is None else classes_named(base, why_not)
        situation = Situation(self.machine, case)
        found, outputs = findings_in(situation), {}
        for output in self.outputs:
            explained = output.explain(situation, found, rivals.get(output.name), search=search)
            if similar:
                explained = replace(explained, similar=similar.nearest(case, output.name, output.needs, skip))
            outputs[output.name] = explained
        in_training = bool(self._seen.includes(base, case)[0]) if self._seen else None
        return Explanation(base.title, outputs, tuple(found.values()), in_training)

    def each(self, cases: Cases, **options: Any) -> Iterator[Explanation]:
        """Every case in turn."""
        return (self.explain(cases, index, **options) for index in range(len(cases)))


_explainers: WeakKeyDictionary[Hybrid, Explainer] = WeakKeyDictionary()


def explain_given(
    hybrid: Hybrid, given: Mapping[str, object], *, why_not: object = None, similar: Any = None
) -> Explanation:
    """One case, given as names and values. `similar` is a table of past cases, in any form that `run` takes."""
    base = hybrid.rules
    case = _one_case(base, given)
    if similar is not None:
        from hes.cases.reader import CaseTable, read_cases

        similar = PastCases(base, similar if isinstance(similar, CaseTable) else read_cases(similar, base))
    if hybrid not in _explainers:
        _explainers[hybrid] = Explainer(hybrid)
    return _explainers[hybrid].explain(case, why_not=None if why_not is None else str(why_not), similar=similar)


def _one_case(base: RuleBase, given: Any) -> Cases:
    if hasattr(type(given), "columns"):  # A data frame.
        from hes.cases.reader import read_cases

        cases = read_cases(given, base, allow_missing=True).cases
        if len(cases) != 1:
            raise CaseError(f"A table of {len(cases):,} rows is not one case. Pick one row to explain.")
        return cases
    if not callable(getattr(given, "items", None)):
        raise CaseError(
            f'A case is a mapping of inputs to values, such as {{"age": 63}}, not a {type(given).__name__}.'
        )
    return cases_from_values(base, [parse_given(base, dict(given.items()))])
