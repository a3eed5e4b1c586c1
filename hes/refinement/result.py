"""What a refinement found."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from hes.evaluation.changes import Change
from hes.evaluation.measures import Measures
from hes.evaluation.samples import Sample
from hes.language.tree import RuleBase
from hes.network.network import Hybrid


@dataclass(frozen=True)
class Generation:
    """Of the genetic search. Fitness is the geometric mean likelihood of the outcomes, with a penalty on concepts."""

    output: str
    number: int  # From 1.
    best: float
    mean: float
    sd: float
    ratio: float  # The standard deviation over the mean.
    concepts: int  # In the best individual.


@dataclass(frozen=True)
class Contradiction:
    """The cases speak against one of the expert's votes, or against a `RAISES` or `LOWERS`."""

    subject: str  # The rule or the input.
    output: str
    value: str
    claim: str  # What the expert says.
    where: str  # Which cases were counted.
    counts: tuple[int, ...]  # Of those: with the class, and in all. Then the same two of all the cases.
    outcome: str  # What became of the claim.

    @property
    def text(self) -> str:
        there, overall = (
            f"{100 * part / whole:.2g}%".replace("1e+02", "100") for part, whole in (self.counts[:2], self.counts[2:])
        )
        found, met, all_found, cases = (f"{each:,}" for each in self.counts)
        return (
            f"{self.claim}, but {found} of the {met} cases where {self.where} were {self.value} ({there}), "
            f"against {all_found} of all {cases} ({overall}). {self.outcome}"
        )

    def to_dict(self) -> dict[str, Any]:
        counts = dict(zip(("found", "met", "all_found", "cases"), self.counts, strict=True))
        return {"subject": self.subject, "output": self.output, "class": self.value, **counts, "text": self.text}


@dataclass(frozen=True)
class Misses:
    """For one class: how many cases truly have it, and how many of those the rules answered otherwise."""

    cases: int
    before: int
    after: int


@dataclass(frozen=True)
class OutputEstimate:
    """For a class output: accuracies from 0 to 1, with their 95% intervals."""

    cases: int
    before: float
    after: float
    before_interval: tuple[float, float]
    after_interval: tuple[float, float]
    network: float
    agreement: float
    misses: dict[str, Misses]
    auc_before: float | None
    auc_after: float | None
    log_loss_before: float | None  # With a calibration that is fitted to each fold's training cases.
    log_loss_after: float | None
    measures: dict[str, Measures]  # All figures: "before", "after", and for the "network".
    measure: str = "accuracy"

    @classmethod
    def of(cls, before: Measures, after: Measures, network: Measures, agreement: float) -> Self:
        return cls(
            cases=after.cases,
            before=before.accuracy,
            after=after.accuracy,
            before_interval=before.interval,
            after_interval=after.interval,
            network=network.accuracy,
            agreement=agreement,
            misses={
                value: Misses(each.cases, before.classes[value].missed, each.missed)
                for value, each in after.classes.items()
            },
            auc_before=before.auc,
            auc_after=after.auc,
            log_loss_before=before.log_loss,
            log_loss_after=after.log_loss,
            measures={"before": before, "after": after, "network": network},
        )


@dataclass(frozen=True)
class ErrorEstimate:
    """For a numeric output: errors in its unit, on the cases that the rules estimate both before and after."""

    cases: int
    before: float  # The root mean square error, with its 95% interval.
    after: float
    before_interval: tuple[float, float]
    after_interval: tuple[float, float]
    mean_absolute_before: float
    mean_absolute_after: float
    constant: float  # The error of always answering the mean of the training cases.
    unanswered_before: int  # Further cases, with no estimate.
    unanswered_after: int
    unit: str
    measure: str = "rmse"


@dataclass(frozen=True)
class Estimate:
    """Accuracy on cases that had no part in the fit: the whole refinement is repeated without each fold in turn."""

    folds: int
    outputs: dict[str, OutputEstimate]  # Those with classes.
    errors: dict[str, ErrorEstimate] = field(default_factory=dict)  # The numeric ones.
    by_time: bool = False  # The folds are periods, and each fit has only the cases before its own.
    weighted: bool = False

    def to_dict(self) -> dict[str, Any]:
        """With one output its figures stand at the top too. With several, one figure that pools them does."""
        outputs = {name: asdict(each) for name, each in self.outputs.items()}
        outputs |= {name: asdict(each) for name, each in self.errors.items()}
        top = next(iter(outputs.values())) if len(outputs) == 1 else self._pooled()
        return {**top, "folds": self.folds, "by_time": self.by_time, "weighted": self.weighted, "outputs": outputs}

    def _pooled(self) -> dict[str, Any]:
        """The accuracy over all class outputs. Errors have units of their own, so each counts as a share of the old."""
        if not self.outputs:
            shares = [each.after / each.before if each.before else 1.0 for each in self.errors.values()]
            return {"before": 1.0, "after": sum(shares) / len(shares), "measure": "relative_rmse"}
        cases = sum(each.cases for each in self.outputs.values())
        return {
            "before": sum(each.before * each.cases for each in self.outputs.values()) / cases,
            "after": sum(each.after * each.cases for each in self.outputs.values()) / cases,
            "measure": "accuracy",
        }


@dataclass(frozen=True)
class SizeOffer:
    """The rules in one of the sizes that can be asked for, with their figures on unseen cases."""

    size: str
    chosen: bool
    rules: int
    conditions: int
    accuracy: float
    auc: float | None
    log_loss: float | None
    measures: Measures = field(compare=False, repr=False)  # All figures.
    rule_base: RuleBase = field(compare=False, repr=False)  # It has no network.

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("measures", "rule_base")}


@dataclass(frozen=True)
class Refinement:
    """The old and the new rules, what changed, and how much that should help."""

    before: RuleBase
    base: Hybrid  # A `KnowledgeBase`, when it comes from `hes.refine` or `hes.learn`.
    cases: int  # How many it learned from.
    changes: list[Change]
    generations: list[Generation]
    estimate: Estimate | None
    notes: list[str]  # What the user should know, such as why the rules were kept or why there is no estimate.
    contradictions: Sequence[Contradiction] = ()
    sizes: Sequence[SizeOffer] = ()
    samples: Mapping[int, Sample] = field(default_factory=dict, repr=False)  # For its page, by the changes' numbers.

    def to_dict(self) -> dict[str, Any]:
        """What `hes refine --json` prints."""
        return {
            "cases": self.cases,
            "rules": {"before": len(self.before.rules), "after": len(self.base.rules.rules)},
            "conditions": {"before": self.before.condition_count, "after": self.base.rules.condition_count},
            "changes": [change.to_dict() for change in self.changes],
            "contradictions": [each.to_dict() for each in self.contradictions],
            "estimate": self.estimate.to_dict() if self.estimate else None,
            "sizes": [each.to_dict() for each in self.sizes],
            "generations": [asdict(generation) for generation in self.generations],
            "notes": self.notes,
        }
