"""The end of a review: its rules are joined with any edits since, get a network, and go into the base's file."""

from collections import Counter
from typing import Any, NamedTuple

from hes.api.fitting import fit_network
from hes.api.job import Job
from hes.api.knowledge_base import KnowledgeBase
from hes.api.reviewed import save_review
from hes.api.workbench.held_out import keep_held_out
from hes.api.workbench.proposals import list_columns
from hes.api.workbench.results import encode_base, pair_with_network
from hes.api.workbench.review import Review, discard_proposal, find_proposal, open_proposal, open_review
from hes.api.workbench.rules_file import FileText
from hes.api.workbench.tasks import Task
from hes.api.workbench.worker import Work
from hes.api.workbench.workspace import Workspace
from hes.checks.tests import run_self_tests
from hes.errors import ConflictError, HesError, StaleError
from hes.explanation.wording import word_name
from hes.language.diff import find_differences
from hes.language.faults import RulesError
from hes.language.meaning import fingerprint, needed_by
from hes.language.merge import Clash, find_clashes, merge_bases
from hes.language.tree import RuleBase
from hes.network.promise import describe_promises, warn_of_promises

_WHAT = {"refine": "Refined and reviewed", "learn": "Learned rules from {}", "prune": "Pruned and reviewed"}


class Edits(NamedTuple):
    """How the file was edited since the search began, as far as that bears on the reviewed rules."""

    revision: str
    number: int
    clashes: list[Clash]
    choices: list[str]  # Those of "mine", "review" and "replace" that give valid rules, if a choice is needed.
    fault: str = ""  # Why the edits and the review do not go together.
    protected: tuple[str, ...] = ()  # Inputs that were protected since, and that the reviewed rules use anew.


def find_edits(review: Review, text: str | None = None) -> Edits:
    """Raises a `RulesError` if the file is broken."""
    file, rules = review.proposal.space.file, review.outlook.rules
    found = file.read() if text is None else FileText(text)
    if found.text == review.proposal.task.text:
        return Edits(found.revision, 0, [], [])
    original, current = file.parse(review.proposal.task.text), file.parse(found.text)
    clashes, choices, fault = find_clashes(original, current, rules), [], ""
    for choice in ("mine", "review") if clashes else ("mine",):
        try:
            merge_bases(original, current, rules, incoming_wins=choice == "review")
            choices.append(choice)
        except RulesError as error:
            fault = error.faults[0].message
    choices = [*choices, "replace"] if fault else choices if clashes else []
    count = len(find_differences(original, current))
    return Edits(found.revision, count, clashes, choices, fault, _find_protected(original, current, rules))


def _find_protected(original: RuleBase, current: RuleBase, reviewed: RuleBase) -> tuple[str, ...]:
    known = {each.condition for each in original.rules.values()}
    used = needed_by(reviewed, (each.condition for each in reviewed.rules.values() if each.condition not in known))
    used &= {name for name, each in reviewed.inputs.items() if not each.protected}
    return tuple(word_name(each) for name, each in current.inputs.items() if each.protected and name in used)


def finish_review(space: Workspace, who: str, key: str, choice: str = "", revision: str = "") -> bool:
    """False if edits of the file call for a `choice`, which must be made on seeing this `revision` of it."""
    if space.tasks.is_active("review"):
        return True
    with open_review(space, key) as review:
        if review.undecided:
            raise ConflictError("Some changes are undecided. Accept or reject them first.")
        if review.keeps_old_rules:
            discard_proposal(space, key)
            return True
        if not _is_settled(find_edits(review), choice, revision):
            return False
        space.tasks.cancel("refine")  # It began with the rules that are about to be replaced.
        space.tasks.start("review", who, review.table, key=key, choice=choice, revision=revision)
        return True


def take_all(space: Workspace, who: str, key: str) -> bool:
    """Accept what is undecided, and finish. False if something needs the expert first."""
    if space.tasks.is_active("review"):
        return True
    with open_review(space, key) as review:
        review.decide_rest(accept=True)
        needs_look = review.undecided or review.outlook.broken_tests or find_edits(review).protected
        return not needs_look and finish_review(space, who, key)


def _is_settled(edits: Edits, choice: str, revision: str) -> bool:
    return not edits.choices or (choice in edits.choices and revision == edits.revision)


def fit(work: Work) -> dict[str, Any]:
    """In the worker."""
    space, settings = work.space, work.task.settings
    work.progress("Putting the rules together", 0, 1)
    if not (proposal := find_proposal(space)) or proposal.key != settings["key"]:
        raise StaleError("Those changes are no longer on offer.")
    review = Review(proposal, work.cases)
    edits, rules = find_edits(review, work.task.text), review.outlook.rules
    if review.undecided or not _is_settled(edits, settings["choice"], settings["revision"]):
        raise StaleError("The review or the rules have changed since. Open the review, and finish it there.")
    choice = settings["choice"] if edits.choices else ""
    if work.task.text != proposal.task.text and choice != "replace":
        original = space.file.parse(proposal.task.text)
        rules = merge_bases(original, space.file.parse(work.task.text), rules, incoming_wins=choice == "review")
    proposed = proposal.bases[1]
    if proposed.network and fingerprint(rules) == fingerprint(proposed.rules):  # It has the record of the folds.
        base = pair_with_network(rules, proposal.found["after"])
    else:
        work.progress("Training the network", 0, 1)
        earlier = work.base, *proposal.bases
        base = fit_network(rules, earlier, work.cases, list_columns(proposal.task), Job(**work.options))
    is_edited = fingerprint(rules) != fingerprint(review.outlook.rules)
    return {
        "base": encode_base(base),
        "changes": review.list_decided(),
        "decisions": Counter(each.decision.word for each in review.items if each.decision),
        "broken_tests": sorted(run_self_tests(base.rules).failed - run_self_tests(work.base.rules).failed),
        "kept_edits": 0 if choice == "replace" else edits.number - len(edits.clashes) * (choice == "review"),
        "is_joined": is_edited,  # With edits that change its meaning, so that the review's figures do not hold.
        "is_as_proposed": review.is_as_proposed,
        "notes": [*describe_promises(base), *warn_of_promises(base)],
    }


def save(space: Workspace, task: Task) -> None:
    """In the server. Comments and wording that were typed while the network was trained stay."""
    encoded = task.result["base"]
    rules = space.file.parse(encoded["text"])

    def make_base(text: str) -> KnowledgeBase:
        if text == task.text:
            return pair_with_network(rules, encoded)
        return pair_with_network(_add_late_edits(space.file.parse(task.text), space.file.parse(text), rules), encoded)

    with open_proposal(space) as proposal:
        assert task.table
        space.file.rework(make_base, task.who, _WHAT[proposal.job].format(task.table.name))
        proposal.close()
        if task.result["changes"]:
            save_review(space.file.path, rules, task.result["changes"])
        if not task.result["is_joined"]:
            keep_held_out(space, proposal, rules, is_as_proposed=task.result["is_as_proposed"])


def _add_late_edits(original: RuleBase, current: RuleBase, fitted: RuleBase) -> RuleBase:
    if fingerprint(current) == fingerprint(original) and not find_clashes(original, current, fitted):
        merged = merge_bases(original, current, fitted, incoming_wins=False)
        if fingerprint(merged) == fingerprint(fitted):
            return merged
    raise StaleError("The rules were edited meanwhile. Start again, and your edits are joined with the review.")


def find_adopted(space: Workspace) -> Task | None:
    """The review that was finished last, until its rules are edited or released, or another search begins."""
    task, search = space.tasks.find_done("review"), space.tasks.find("refine")
    if not task or (search and search.started > task.started):
        return None
    try:
        adopted, released = (
            fingerprint(space.file.parse(task.result["base"]["text"])),
            space.book.bases.released(space.name),
        )
        is_released = released and released.base.version == space.open_base().version
        return task if adopted == fingerprint(space.open_base().rules) and not is_released else None
    except HesError:
        return None
