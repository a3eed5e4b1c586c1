"""How a base fares on a table of cases."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hes.analysis.class_evaluation import ClassEvaluation, evaluate_classes
from hes.analysis.estimate_errors import EstimateEvaluation, evaluate_estimates
from hes.analysis.rule_records import RuleRecord, rule_records
from hes.arrays import Flags
from hes.engine.answers import Answers
from hes.engine.cases import Cases
from hes.engine.estimates import Estimates
from hes.errors import CaseError
from hes.network.network import Hybrid


@dataclass(frozen=True)
class Evaluation:
    cases: int
    in_training: int  # How many have the same inputs as a case that the base was fitted to.
    outputs: Mapping[str, ClassEvaluation | EstimateEvaluation]
    rules: Sequence[RuleRecord]

    @property
    def warning(self) -> str | None:
        """Why the figures flatter the rules, if they do."""
        if not self.in_training:
            return None
        if self.in_training == self.cases:
            which = "This case was" if self.cases == 1 else f"All {self.cases:,} cases were"
        else:
            which = f"{self.in_training:,} of the {self.cases:,} cases {'was' if self.in_training == 1 else 'were'}"
        return f"{which} used in training, so these figures are likely to be better than those on new cases."

    def to_dict(self) -> dict[str, Any]:
        """What `hes evaluate --json` prints."""
        return {
            "cases": self.cases,
            "in_training": self.in_training,
            "warning": self.warning,
            "outputs": {name: each.to_dict() for name, each in self.outputs.items()},
            "rules": [asdict(record) for record in self.rules],
        }


def evaluate(hybrid: Hybrid, cases: Cases) -> Evaluation:
    """Each output is scored on the cases that have a true outcome for it."""
    outputs = hybrid.rules.outputs
    if not len(cases):
        raise CaseError("There are no cases to evaluate.")
    if not any(cases.labelled(name).any() for name in outputs):
        raise CaseError(f"No case has a true outcome to compare the answers with. Fill in {' or '.join(outputs)}.")
    seen = hybrid.seen.includes(hybrid.rules, cases)
    evaluations = {name: _evaluated(answers, cases, seen) for name, answers in hybrid.answer(cases).items()}
    return Evaluation(len(cases), int(seen.sum()), evaluations, rule_records(hybrid.program, cases))


def _evaluated(answers: Answers, cases: Cases, seen: Flags) -> ClassEvaluation | EstimateEvaluation:
    labels = cases.outcomes(answers.output.name)
    if isinstance(answers, Estimates):
        return evaluate_estimates(answers, labels, seen)
    return evaluate_classes(answers, labels, seen, cases.groups)
