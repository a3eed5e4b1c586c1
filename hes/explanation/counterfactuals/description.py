"""A counterfactual as data and as a sentence."""

from collections.abc import Mapping

from hes.counting import listed
from hes.explanation.structure import Counterfactual, Finding, Plain
from hes.explanation.typed import as_typed
from hes.explanation.wording import plain, value_text
from hes.language.tree import Input, RuleBase, Value


def described(
    base: RuleBase, values: Mapping[str, Value], findings: Mapping[str, Finding], answer: str | float, outcome: str
) -> Counterfactual:
    """Changing what is known is told apart from finding out what is not."""
    altered, learnt = [], []
    for name, value in values.items():
        if value is not None and findings[name].value is None:
            learnt.append(f"{name} is {value_text(base.inputs[name], value)}")
        else:
            altered.append(_alteration(base.inputs[name], value, findings[name]))
    clauses = [listed(altered), f"it turned out that {listed(learnt)}" if learnt else ""]
    changes = {name: _as_given(base.inputs[name], value) for name, value in values.items()}
    return Counterfactual(changes, answer, "concluded", f"If {', and '.join(filter(None, clauses))}, {outcome}.")


def _alteration(variable: Input, value: Value, now: Finding) -> str:
    if value is None:
        return f"{variable.name} no longer applied"
    if plain(variable, value) == now.value:  # It was only assumed, and the other changes make its question apply.
        return f"{variable.name} were still {now.text}"
    clause = f"{variable.name} were {value_text(variable, value)}"
    if variable.kind == "fact" and now.value in ("yes", "no"):
        return clause
    return f"{clause} (not {now.text.removesuffix(f' {variable.unit}')})"


def _as_given(variable: Input, value: Value) -> Plain:
    """Null would be an empty cell, to which a `BLANK` gives another meaning."""
    return as_typed(variable, None) if value is None and variable.blank is not None else plain(variable, value)
