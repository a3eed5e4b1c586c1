"""A review: an expert accepts, rejects or edits each proposed change, and a network is fitted to what results."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from hes import files
from hes.api.job import Job, Options, Result, Rules, as_file, open_for_refitting, to_strict_json
from hes.api.knowledge_base import KnowledgeBase
from hes.api.next_version import unmark_proposal
from hes.api.reviewed import save_review
from hes.checks.tests import count_passing, run_self_tests
from hes.evaluation.changes import Change
from hes.evaluation.review import Decision, Review, ReviewError, follow_decisions, format_decisions, offered_text
from hes.evaluation.scoring import score_outputs
from hes.network.promise import describe_promises, warn_of_promises
from hes.progress import Progress
from hes.render.rule_summaries import describe_group, describe_review
from hes.render.text import Block, Blocks, to_html, to_text


@dataclass
class ReviewedRules:
    base: KnowledgeBase  # With a network of its own.
    decisions: dict[int, str]
    broken_tests: list[str]  # Those that fail, and did not fail in the old rules.
    blocks: list[Block]  # Made at once, since the review's decisions may change afterwards.
    changes: list[dict[str, Any]]  # Each with its decision, for a release.

    def save(self, path: files.PathLike) -> None:
        """Write the rules and their network, and beside them the decisions, which `hes release` picks up."""
        self.base.save(path)
        unmark_proposal(path)
        if self.changes and Path(path).is_file():
            save_review(path, self.base.rules, self.changes)

    def describe(self) -> Blocks:
        return self.blocks

    def to_dict(self) -> dict[str, Any]:
        return {"decisions": self.decisions, "broken_tests": self.broken_tests}


class ReviewSession(Review):
    """`groups` holds the changes by number. Those of a group go together, and get one decision.

    A decision is on the `current` group, unless it names another. It raises, and changes nothing, if the rules would
    no longer be valid.
    """

    def __init__(self, old: Rules, new: Rules, cases: Any, job: Job, weight: str | None = None) -> None:
        bases = open_for_refitting(old), open_for_refitting(new)
        self._job, self._table, self._bases = job, job.open_table(cases), bases
        before, after = (each.rules for each in bases)
        rows = job.open_shared_rows(self._table, before, after, labels=True, weight=weight)
        super().__init__(before, after, rows, count_passing)
        self.notes, self._weight = job.notes, weight
        self._history: list[dict[int, Decision]] = []

    @property
    def current(self) -> int | None:
        """The first group that is undecided."""
        return next(iter(self.undecided), None)

    def accept(self, number: int | None = None) -> None:
        self._decide_one(number, Decision(True))

    def reject(self, number: int | None = None) -> None:
        self._decide_one(number, Decision(False))

    def edit(self, texts: str | Mapping[int, str], number: int | None = None) -> None:
        """Accept with statements of one's own: for the group's first change, or by position in the group, from 0."""
        self._decide_one(number, Decision(True, {0: texts} if isinstance(texts, str) else dict(texts)))

    @staticmethod
    def editable_text(change: Change) -> str | None:
        """What an edit starts from. None where a change can only be accepted or rejected."""
        return offered_text(change)

    def _decide_one(self, number: int | None, decision: Decision) -> None:
        number = self.current if number is None else number
        if number is None or number not in self.groups:
            raise ReviewError("Every change is decided." if number is None else f"There is no change {number}.")
        if strays := [position for position in decision.edits if position not in range(len(self.groups[number]))]:
            raise ReviewError(f"Change {number} has nothing at position {strays[0]}. The first is 0.")
        earlier = dict(self.decisions)
        self.decide({number: decision})
        self._history.append(earlier)

    def decide_rest(self, *, accept: bool) -> None:
        self.decide(dict.fromkeys(self.undecided, Decision(accept)))

    def back(self) -> bool:
        """Return to before the last `accept`, `reject` or `edit`. False if there was none."""
        if can_go_back := bool(self._history):
            self.decisions = self._history.pop()
        return can_go_back

    def to_text(self) -> str:
        """The decisions so far, as `load` takes them."""
        return format_decisions(self)

    def load(self, decisions: files.Readable | bytes) -> None:
        """Take all the decisions in a file or, if any is faulty, none."""
        follow_decisions(self, as_file(decisions, "decisions"))

    def save_beside(self, path: files.PathLike) -> Path:
        """Keep the decisions in a new file that is named after `path`."""
        names = (Path(path).with_suffix(f".decisions{f'-{n}' if n > 1 else ''}.txt") for n in count(1))
        files.write_text(free := next(name for name in names if not name.exists()), self.to_text())
        return free

    def finish(self, progress: Progress | None = None) -> Result[ReviewedRules]:
        """Fit calibration, cut-off and network to what was accepted, and run the tests again."""
        from hes.refinement.refine import fit_reviewed

        if self.undecided:
            raise ReviewError(f"The review cannot finish with {len(self.undecided):,} undecided.")
        rules = self.rules()
        cases = self._job.read(self._table, rules, labels=True, weight=self._weight).cases
        (progress or self._job.progress)("Fitting the network", 0, 1)
        base = KnowledgeBase.of(fit_reviewed(rules, cases, self._bases))
        words = {number: decision.word for number, decision in sorted(self.decisions.items())}
        broken = sorted(run_self_tests(base.rules).failed - run_self_tests(self.old).failed)
        blocks = list(describe_review(self, score_outputs(base.rules, cases)))
        blocks += (*describe_promises(base), *warn_of_promises(base))
        return Result(
            ReviewedRules(base, words, broken, blocks, self.list_decided()), self.notes, ReviewedRules.describe
        )

    def list_decided(self) -> list[dict[str, Any]]:
        kept = "group", "kind", "subject", "summary", "before", "after", "fixes", "breaks"
        return [
            {key: getattr(change, key) for key in kept} | {"decision": decision.word, "edit": decision.edits.get(at)}
            for number, decision in sorted(self.decisions.items())
            for at, change in enumerate(self.groups[number])
        ]

    def to_dict(self) -> dict[str, Any]:
        """The changes as `hes diff --json` has them, each with its decision so far."""
        words = {number: decision.word for number, decision in self.decisions.items()}
        groups = self.groups.items()
        changes = [{**each.to_dict(), "decision": words.get(number)} for number, group in groups for each in group]
        return {"changes": to_strict_json(changes), "undecided": self.undecided}

    def summary(self) -> Blocks:
        """The current group, with its evidence."""
        if self.current is None:
            return ["Every change is decided."]
        return describe_group(self.groups[self.current], f"{self.current}/{len(self.groups)}")

    def __repr__(self) -> str:
        return f"<ReviewSession: {len(self.decisions):,} of {len(self.groups):,} decided>"

    def __str__(self) -> str:
        return to_text(self.summary())

    def _repr_html_(self) -> str:
        return to_html(self.summary())


def review(
    old: Rules, new: Rules, cases: Any, *, weight: str | None = None, **options: Unpack[Options]
) -> ReviewSession:
    """Start a review of the changes from `old` to `new`, with their evidence from the cases."""
    return ReviewSession(old, new, cases, Job(**options), weight)
