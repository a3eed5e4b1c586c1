"""The review of the latest proposal. Each decision is on the disk before it is shown."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hes.api.job import Job
from hes.api.knowledge_base import KnowledgeBase
from hes.api.reviewing import ReviewSession
from hes.api.workbench.proposals import list_columns
from hes.api.workbench.results import pair_with_network
from hes.api.workbench.rule_form import ListedRule, list_rules
from hes.api.workbench.storage import read_json, write_json
from hes.checks.tests import run_self_tests
from hes.errors import CaseError, ConflictError, NotFoundError, StaleError
from hes.evaluation.changes import find_cutoff_output
from hes.evaluation.review import Decision, ReviewError, offered_text
from hes.evaluation.samples import sample_cases
from hes.language.diff import find_differences
from hes.language.source import fold
from hes.render.before_after import Figures, compare_scored
from hes.render.change_words import ChangeWords, WordedChange

if TYPE_CHECKING:
    from hes.api.workbench.tasks import Task
    from hes.api.workbench.workspace import Workspace
    from hes.cases.reader import CaseTable
    from hes.cases.tables import CaseSource
    from hes.evaluation.changes import Change
    from hes.evaluation.scoring import ScoredOutputs
    from hes.language.tree import RuleBase

_MOST_OUTLOOKS = 10  # Kept, so that undoing is quick.
_MOST_LINKED = 100  # Of the cases that a change fixes, and of those that it breaks.
Step = dict[str, dict[str, Any]]  # What one click decided, by the changes' numbers.


class Proposal:
    """What a search found, and what has been decided of it. It is cheap to open, as it reads no cases."""

    def __init__(self, space: Workspace, task: Task) -> None:
        self.space, self.task, self.found = space, task, task.result
        self.job: str = task.settings["job"]
        self._stored: dict[str, Any] = {"size": "default", "steps": {}, "is_finished": False}
        self._stored |= read_json(task.folder / "review.json")

    @property
    def size(self) -> str:
        return str(self._stored["size"])

    @property
    def key(self) -> str:
        """What a form sends back, to show which proposal its user saw."""
        return f"{self.task.started} {self.size}"

    @property
    def offer(self) -> dict[str, Any]:
        return dict(self.found["sizes"][self.size])

    @property
    def steps(self) -> list[Step]:
        """Each size keeps its own, so that a look at another loses none."""
        return list(self._stored["steps"].get(self.size, []))

    @property
    def is_finished(self) -> bool:
        return bool(self._stored["is_finished"])

    @cached_property
    def bases(self) -> tuple[KnowledgeBase, KnowledgeBase]:
        """The rules that the search began with, and those of the default size, each with its network."""
        before, after = (self.found[each] for each in ("before", "after"))
        parse = self.space.file.parse
        return pair_with_network(parse(before["text"]), before), pair_with_network(parse(after["text"]), after)

    def list_rules(self) -> list[ListedRule]:
        return list_rules(self.space.file.parse(self.offer["text"]))

    @property
    def is_discarded(self) -> bool:
        return self.is_finished and bool(self._stored.get("is_discarded"))

    def close(self, *, discard: bool = False) -> None:
        """One that is discarded can be brought back, until another search is done."""
        self.store(is_finished=True, is_discarded=discard and bool(self.offer["changes"]))
        self.space.tasks.dismiss("review")
        _opened.pop(self.space.folder, None)

    def store_steps(self, steps: list[Step]) -> None:
        self.store(steps=self._stored["steps"] | {self.size: steps})

    def store(self, **changes: Any) -> None:
        write_json(self.task.folder / "review.json", self._stored | changes)
        self._stored |= changes


def find_proposal(space: Workspace) -> Proposal | None:
    """The one that waits for its review, if any."""
    proposal = Proposal(space, task) if (task := space.tasks.find_done("refine")) else None
    return proposal if proposal and not proposal.is_finished else None


class Item(NamedTuple):
    """A change, or several that go together, in the list of all."""

    number: int
    words: WordedChange
    decision: Decision | None
    contradictions: list[str]  # Where the cases speak against a rule of the expert's that it alters.
    other_rules: int  # That change with the one it goes by.


class Outlook(NamedTuple):
    """Of the rules as they would be if all that is undecided were accepted."""

    rules: RuleBase
    figures: Figures
    tests: int
    broken_tests: list[str]  # Those that did not fail before.


class Review:
    def __init__(self, proposal: Proposal, source: CaseSource) -> None:
        assert proposal.task.table
        self.proposal, self.table, self.source = proposal, proposal.task.table, source
        self._job, self._weight = Job(**self.table.options), list_columns(proposal.task).get("weight")
        new = KnowledgeBase(proposal.space.file.parse(proposal.offer["text"]))
        self._session = ReviewSession(proposal.bases[0], new, source, self._job, self._weight)
        self._words = ChangeWords(self._session.old, self._session.new)
        self._outlooks: dict[object, Outlook] = {}
        self.follow(proposal)

    def follow(self, proposal: Proposal) -> None:
        """Take up the decisions as they are stored."""
        self.proposal, self._session.decisions = proposal, _add_up(proposal.steps)

    @property
    def items(self) -> list[Item]:
        """Contradictions come first, as they most need the expert."""
        decisions = self._session.decisions
        return [each._replace(decision=decisions.get(each.number)) for each in self._items]

    @cached_property
    def _items(self) -> list[Item]:
        items = []
        for number, group in self._session.groups.items():
            rules = {each.difference.address.key[1] for each in group if each.rule}
            against = [text for subject, text in self.proposal.found["contradictions"] if fold(subject) in rules]
            items.append(Item(number, self._words.word(self._words.lead(group)), None, against, max(len(rules) - 1, 0)))
        return sorted(items, key=lambda each: not each.contradictions)

    @property
    def undecided(self) -> list[Item]:
        return [each for each in self.items if not each.decision]

    @property
    def keeps_old_rules(self) -> bool:
        return self._session.keeps_old_rules

    @property
    def is_as_proposed(self) -> bool:
        return all(each == Decision(True) for each in self._session.decisions.values())

    def word_cutoff_changes(self) -> list[tuple[str, str, str, str]]:
        """What follows from the decisions, and is not asked about: each subject, kind, and text before and after."""
        old, new = self._session.old, self.outlook.rules
        words = ChangeWords(old, new)
        return [words.word_difference(each) for each in find_differences(old, new) if find_cutoff_output(each)]

    def list_decided(self) -> list[dict[str, Any]]:
        return self._session.list_decided()

    def show(self, number: int) -> dict[str, Any]:
        """All that a page says of one item."""
        group, lead = self._find_group(number), self._words.lead(self._find_group(number))
        sample = sample_cases(self._session.old, self._session.new, group, self._read).get(number)
        numbers = np.flatnonzero(self._read.valid) + 1
        assert lead.effect
        return {
            "item": next(each for each in self.items if each.number == number),
            "changes": sorted(enumerate(map(self._words.word, group)), key=lambda each: each[1].change is not lead),
            "texts": self._offer_texts(number),
            "terms": self._words.plot_terms(group),
            "evidence": list(self._words.word_evidence(lead)),
            "fixed": numbers[lead.effect.fixed[:_MOST_LINKED]].tolist(),
            "broken": numbers[lead.effect.broken[:_MOST_LINKED]].tolist(),
            "sample": sample and self._words.word_sample(sample),
        }

    def _offer_texts(self, number: int) -> dict[int, str]:
        """What an edit starts from, by position in the group."""
        group = enumerate(self._find_group(number))
        return {at: (each.after or each.before or "").strip() for at, each in group if offered_text(each)}

    def _find_group(self, number: int) -> list[Change]:
        if number not in self._session.groups:
            raise NotFoundError(f"There is no change {number}.")
        return self._session.groups[number]

    @cached_property
    def _read(self) -> CaseTable:
        return self._job.read(self.source, self._session.new, labels=True, weight=self._weight)

    @property
    def outlook(self) -> Outlook:
        decisions = sorted(self._session.decisions.items())
        state = tuple((number, x.accepted, *x.edits.items()) for number, x in decisions if x != Decision(True))
        if state not in self._outlooks:
            rules = self._session.rules() if state else self._session.new
            figures = compare_scored(self._old_results, self._session.results(rules))
            broken = sorted(run_self_tests(rules).failed - self._failed_before)
            self._outlooks = dict(list(self._outlooks.items())[-_MOST_OUTLOOKS:])
            self._outlooks[state] = Outlook(rules, figures, len(rules.tests), broken)
        return self._outlooks[state]

    @cached_property
    def _old_results(self) -> ScoredOutputs:
        return self._session.results(self._session.old)

    @cached_property
    def _failed_before(self) -> set[str]:
        return run_self_tests(self._session.old).failed

    def decide(self, number: int, *, accept: bool) -> None:
        self._find_group(number)
        self._take({number: Decision(accept)})

    def edit(self, number: int, texts: Mapping[int, str]) -> None:
        """Accept it, with these statements in the place of the proposed ones. A faulty one changes nothing.

        What was to be removed stays as it is given, unless its text is empty.
        """
        group, offered = self._find_group(number), self._offer_texts(number)
        texts = {at: text.replace("\r\n", "\n").strip() for at, text in texts.items() if at in offered}
        altered = {at for at, text in texts.items() if text.split() != offered[at].split()}
        if not altered:
            raise ReviewError("The text is as it was offered. Change it, or use “Accept” or “Reject”.")
        edits = {at: text for at, text in texts.items() if (at in altered if group[at].after else text)}
        self._take({number: Decision(True, edits)})

    def decide_rest(self, *, accept: bool) -> None:
        """A contradiction is never accepted along with others."""
        rest = (each.number for each in self.undecided if not (accept and each.contradictions))
        self._take(dict.fromkeys(rest, Decision(accept)))

    def undo(self, count: int) -> int | None:
        """Take back the last of `count` steps, and return the first change that it decided."""
        if len(steps := self.proposal.steps) != count or not steps:  # It was a second click, or another tab's.
            return None
        self.proposal.store_steps(steps[:-1])
        self.follow(self.proposal)
        return int(next(iter(steps[-1])))

    def find_next(self, number: int) -> int | None:
        """The next change that is undecided, going round."""
        order = [each.number for each in self.items]
        at = order.index(number) if number in order else 0
        return next((each for each in order[at:] + order[:at] if each not in self._session.decisions), None)

    def _take(self, decisions: Mapping[int, Decision]) -> None:
        if not (new := {number: x for number, x in decisions.items() if self._session.decisions.get(number) != x}):
            return
        try:
            self._session.decide(new)
            _ = self.outlook  # Decisions whose rules cannot be worked out must not be kept.
            self.proposal.store_steps([*self.proposal.steps, {str(number): asdict(x) for number, x in new.items()}])
        finally:
            self.follow(self.proposal)


def _add_up(steps: list[Step]) -> dict[int, Decision]:
    return {
        int(number): Decision(each["accepted"], {int(at): text for at, text in each["edits"].items()})
        for step in steps
        for number, each in step.items()
    }


_turns: dict[Path, threading.RLock] = {}
_opened: dict[Path, Review] = {}  # The latest of each base, as weighing the changes takes a while.


@contextmanager
def open_proposal(space: Workspace, key: str | None = None) -> Iterator[Proposal]:
    """One thread at a time. With the `key` that a page showed, it is opened to be changed."""
    with _turns.setdefault(space.folder, threading.RLock()):
        if not (proposal := find_proposal(space)):
            raise NotFoundError("No changes are waiting for a review. Look under Refine.")
        if key not in (None, proposal.key):
            raise StaleError("Other changes are on offer since this page was opened. Look at them under Refine.")
        if key and space.tasks.is_active("review"):
            raise ConflictError("This review is being finished. To go on deciding, cancel that under Refine.")
        yield proposal


@contextmanager
def open_review(space: Workspace, key: str | None = None) -> Iterator[Review]:
    with open_proposal(space, key) as proposal:
        if not (table := proposal.task.table) or table.key not in (each.key for each in space.tables.list_all()):
            raise CaseError("The table that these changes came from was removed. Upload it again to go on.")
        source, review = space.tables.source(table), _opened.get(space.folder)
        if review is None or review.source is not source or review.proposal.key != proposal.key:
            _opened[space.folder] = review = Review(proposal, source)
        review.follow(proposal)
        yield review


def find_discarded(space: Workspace) -> Proposal | None:
    proposal = Proposal(space, task) if (task := space.tasks.find_done("refine")) else None
    return proposal if proposal and proposal.is_discarded else None


def discard_proposal(space: Workspace, key: str) -> None:
    with suppress(NotFoundError), open_proposal(space, key) as proposal:
        proposal.close(discard=True)


def bring_back(space: Workspace) -> None:
    if proposal := find_discarded(space):
        proposal.store(is_finished=False)


def choose_size(space: Workspace, key: str, size: str) -> None:
    """The key may be that of any size, so that a second click does no harm."""
    with open_proposal(space) as found, open_proposal(space, f"{key.partition(' ')[0]} {found.size}") as proposal:
        if size not in proposal.found["sizes"]:
            raise NotFoundError("That size is not on offer.")
        proposal.store(size=size)
