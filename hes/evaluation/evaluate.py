"""How a base fares on a table of cases."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.engine.answers import NO_CLASS, Answers, Estimates, Verdict
from hes.engine.cases import Cases
from hes.errors import CaseError
from hes.evaluation.rule_records import RuleRecord, count_rule_records
from hes.evaluation.scoring import DECIMALS, Accuracy, Calibration, Errors, ScoredAnswers, measure_errors, share
from hes.language.tree import Output
from hes.network.network import Hybrid


@dataclass(frozen=True)
class ClassRecord:
    cases: int  # That truly are of this class.
    missed: int
    false_alarms: int
    recall: float | None
    precision: float | None


@dataclass(frozen=True)
class VerdictRecord:
    cases: int
    share: float
    labelled: int
    errors: int
    error: float | None
    # Among as many cases picked by score alone: the clearest for `concluded`, and otherwise the closest.
    error_by_score: float | None


@dataclass(frozen=True)
class ClassEvaluation:
    output: Output
    rules: Accuracy
    unseen: Accuracy  # The rules', on the cases that had no part in training.
    network: Accuracy | None
    agreement: float | None  # Over all cases, labelled or not.
    confusion: list[list[int]]  # A row for each true class, a column for each answer, and a last one for none.
    classes: Mapping[str, ClassRecord]
    verdicts: Mapping[str, VerdictRecord]
    calibration: Calibration | None

    @property
    def labelled(self) -> int:
        return self.rules.total

    @property
    def balanced_accuracy(self) -> float | None:
        """The mean share found of each class that occurs."""
        recalls = [each.recall for each in self.classes.values() if each.recall is not None]
        return share(sum(recalls), len(recalls))

    @property
    def commonest_share(self) -> float | None:
        """The accuracy of always answering with the commonest class."""
        return share(max(each.cases for each in self.classes.values()), self.rules.total)

    @property
    def mean_cost(self) -> float | None:
        """None where the output states no `COST`."""
        cost = sum(self.output.cost(value) * each.missed for value, each in self.classes.items())
        return share(cost, self.rules.total) if self.output.costs else None

    def to_dict(self) -> dict[str, Any]:
        values = self.output.values
        rows = dict(zip(values, self.confusion, strict=True))
        return {
            "labelled": self.labelled,
            "rules_accuracy": self.rules.share,
            "rules_interval": self.rules.interval,
            "network_accuracy": self.network and self.network.share,
            "network_interval": self.network and self.network.interval,
            "agreement": self.agreement,
            "unseen_cases": self.unseen.total,
            "unseen_accuracy": self.unseen.share,
            "balanced_accuracy": self.balanced_accuracy,
            "commonest_class_accuracy": self.commonest_share,
            "mean_cost": self.mean_cost,
            "confusion": {value: dict(zip(values, row[:-1], strict=True)) for value, row in rows.items()},
            "unanswered": {value: row[-1] for value, row in rows.items()},
            "classes": {value: asdict(each) for value, each in self.classes.items()},
            "verdicts": {word: asdict(each) for word, each in self.verdicts.items()},
            "calibration": self.calibration and asdict(self.calibration),
        }


def _evaluate_classes(scored: ScoredAnswers, seen: Flags) -> ClassEvaluation:
    """The rules' answer is scored whatever the verdict. Where decisive rules conflict it counts as wrong."""
    answers, truth, network = scored.answers, scored.truth, scored.answers.network
    confusion = scored.count_confusion()
    return ClassEvaluation(
        output=answers.output,
        rules=truth.measure_accuracy(answers.answer),
        unseen=truth.measure_accuracy(answers.answer, among=~seen),
        network=None if network is None else truth.measure_accuracy(network),
        agreement=None if network is None else share((network == answers.answer).sum(), len(network)),
        confusion=confusion.tolist(),
        classes={value: _class_record(confusion, at) for at, value in enumerate(answers.output.values)},
        verdicts=_verdict_records(answers, truth.known, scored.is_right),
        calibration=scored.measure_calibration(),
    )


def _class_record(confusion: Ints, at: int) -> ClassRecord:
    found, cases, answered = int(confusion[at, at]), int(confusion[at].sum()), int(confusion[:, at].sum())
    return ClassRecord(cases, cases - found, answered - found, share(found, cases), share(found, answered))


def _verdict_records(answers: Answers, labelled: Flags, right: Flags) -> dict[str, VerdictRecord]:
    by_closeness = _errors_by_closeness(_leads(answers)[labelled], ~right[labelled])
    records = {}
    for verdict in Verdict:
        has_it = answers.verdict == verdict.value
        count, errors = int((has_it & labelled).sum()), int((has_it & labelled & ~right).sum())
        picked = (by_closeness[::-1] if verdict is Verdict.CONCLUDED else by_closeness)[:count]
        records[verdict.word] = VerdictRecord(
            int(has_it.sum()), float(has_it.mean()), count, errors, share(errors, count), share(picked.sum(), count)
        )
    return records


def _leads(answers: Answers) -> Floats:
    """How far the best score is above the next: endless for a class left alone, and below any other in a conflict."""
    scores = answers.eligible_scores()
    ranked = np.sort(np.vstack([np.full(scores.shape[1], -np.inf), scores]), axis=0)
    with np.errstate(invalid="ignore"):
        return np.where(answers.answer == NO_CLASS, -1.0, np.round(ranked[-1] - ranked[-2], DECIMALS))


def _errors_by_closeness(leads: Floats, wrong: Flags) -> Floats:
    """From the closest case to the clearest. Equally close cases share their errors, so their order does not count."""
    _, levels, counts = np.unique(leads, return_inverse=True, return_counts=True)
    return np.repeat(np.bincount(levels, wrong, len(counts)) / counts, counts)


class VerdictErrors(NamedTuple):
    cases: int
    share: float
    mae: float | None


@dataclass(frozen=True)
class EstimateEvaluation:
    output: Output
    rules: Errors
    unseen: Errors  # The rules', on the cases that had no part in training.
    network: Errors | None
    mean_guess: Errors  # Of always answering with the mean outcome of the cases that the rules estimate.
    agreement: float | None  # How often the network is within the margin, where the rules prove an estimate.
    verdicts: Mapping[str, VerdictErrors]

    @property
    def labelled(self) -> int:
        return self.rules.estimated + self.rules.unanswered

    def to_dict(self) -> dict[str, Any]:
        return {
            "labelled": self.labelled,
            "unit": self.output.unit,
            "rules_accuracy": None,
            "network_accuracy": None,
            "agreement": self.agreement,
            **self.rules._asdict(),
            "unseen": self.unseen._asdict(),
            "network": self.network and self.network._asdict(),
            "mean_guess": self.mean_guess._asdict(),
            "verdicts": {word: each._asdict() for word, each in self.verdicts.items()},
        }


def _evaluate_estimates(estimates: Estimates, truth: Floats, seen: Flags) -> EstimateEvaluation:
    """The rules' estimate is scored whatever the verdict."""
    value, network = estimates.value, estimates.network_value
    scored = truth[~np.isnan(truth) & ~np.isnan(value)]
    compared = estimates.verdict[:0] if network is None else estimates.verdict[estimates.proved & ~np.isnan(network)]
    verdicts = {verdict.word: estimates.verdict == verdict.value for verdict in Verdict}
    return EstimateEvaluation(
        output=estimates.output,
        rules=measure_errors(value, truth),
        unseen=measure_errors(value[~seen], truth[~seen]),
        network=None if network is None else measure_errors(network, truth),
        mean_guess=measure_errors(np.full_like(scored, (scored / len(scored)).sum()), scored),
        agreement=float((compared == Verdict.CONCLUDED.value).mean()) if len(compared) else None,
        verdicts={
            word: VerdictErrors(
                int(has_it.sum()), float(has_it.mean()), measure_errors(value[has_it], truth[has_it]).mae
            )
            for word, has_it in verdicts.items()
        },
    )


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
    evaluations = {name: _evaluate_output(answers, cases, seen) for name, answers in hybrid.answer(cases).items()}
    return Evaluation(len(cases), int(seen.sum()), evaluations, count_rule_records(hybrid.program, cases))


def _evaluate_output(answers: Answers, cases: Cases, seen: Flags) -> ClassEvaluation | EstimateEvaluation:
    if isinstance(answers, Estimates):
        return _evaluate_estimates(answers, cases.outcomes(answers.output.name), seen)
    return _evaluate_classes(ScoredAnswers(answers, cases), seen)
