"""What a refinement found."""

from dataclasses import asdict, dataclass
from typing import Any

from hes.analysis.changes import Change
from hes.language.tree import RuleBase
from hes.network.network import Hybrid


@dataclass(frozen=True)
class Generation:
    """Fitness is the likelihood of a case's true outcome, averaged geometrically, after paying for the concepts."""

    output: str
    number: int  # From 1.
    best: float
    mean: float
    sd: float
    ratio: float  # The standard deviation over the mean.
    concepts: int  # In the best individual.


@dataclass(frozen=True)
class Misses:
    """For one class: how many cases truly have it, and how many of those the rules answered otherwise."""

    cases: int
    before: int
    after: int


@dataclass(frozen=True)
class OutputEstimate:
    """Shares from 0 to 1, with their 95% intervals."""

    cases: int
    before: float
    after: float
    before_interval: tuple[float, float]
    after_interval: tuple[float, float]
    network: float
    agreement: float
    misses: dict[str, Misses]


@dataclass(frozen=True)
class Estimate:
    """Accuracy on cases that had no part in the fit: the whole refinement is repeated without each fold in turn."""

    folds: int
    outputs: dict[str, OutputEstimate]

    def to_dict(self) -> dict[str, Any]:
        """With one output its figures stand at the top too. With several, their pooled accuracies do."""
        outputs = {name: asdict(each) for name, each in self.outputs.items()}
        cases = sum(each.cases for each in self.outputs.values())
        pooled = {
            key: sum(each[key] * each["cases"] for each in outputs.values()) / cases for key in ("before", "after")
        }
        return {
            **(next(iter(outputs.values())) if len(outputs) == 1 else pooled),
            "folds": self.folds,
            "outputs": outputs,
        }


@dataclass(frozen=True)
class Refinement:
    before: RuleBase
    base: Hybrid  # A `KnowledgeBase`, when it comes from `hes.refine` or `hes.learn`.
    cases: int  # How many it learned from.
    changes: list[Change]
    generations: list[Generation]
    estimate: Estimate | None
    notes: list[str]  # What the user should know, such as why the rules were kept or why there is no estimate.

    def to_dict(self) -> dict[str, Any]:
        """What `hes refine --json` prints."""
        return {
            "cases": self.cases,
            "rules": {"before": len(self.before.rules), "after": len(self.base.rules.rules)},
            "conditions": {"before": self.before.condition_count, "after": self.base.rules.condition_count},
            "changes": [change.to_dict() for change in self.changes],
            "estimate": self.estimate.to_dict() if self.estimate else None,
            "generations": [asdict(generation) for generation in self.generations],
            "notes": self.notes,
        }
