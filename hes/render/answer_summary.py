"""What the workbench shows of an answered table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hes.explanation.wording import capitalise, word_name
from hes.render.index_page import MEANINGS

if TYPE_CHECKING:
    from hes.api.answering import RunSummary
    from hes.language.tree import RuleBase

_MEANINGS = MEANINGS | {"concluded": "The rules settle the answer, and nothing disputes it."}


def sum_up_answers(summary: RunSummary, rules: RuleBase) -> dict[str, Any]:
    """As JSON. Each output's counts are in the order of the reports' index: what needs a person comes first."""
    outputs = []
    for name, verdicts in summary.verdicts.items():
        counts = {**verdicts, "urgent": summary.urgent.get(name, 0)}
        reasons = summary.withheld[name].most_common(5) if name in summary.withheld else []
        outputs.append(
            {
                "name": capitalise(word_name(rules.outputs[name])),
                "counts": [(word, counts[word], meaning) for word, meaning in _MEANINGS.items() if counts.get(word)],
                "withheld": [f"{count:,} withheld, {reason}." for reason, count in reasons],
            }
        )
    return {"cases": next(iter(summary.verdicts.values())).total(), "waiting": summary.waiting, "outputs": outputs}
