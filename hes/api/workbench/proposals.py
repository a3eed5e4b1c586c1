"""New rules that refining, learning or pruning proposes. They wait beside the base until they are reviewed."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from hes.api import fitting
from hes.api.job import Job
from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.results import encode_base
from hes.api.workbench.tables import Table
from hes.api.workbench.tasks import Task
from hes.api.workbench.worker import Work
from hes.api.workbench.workspace import Workspace
from hes.errors import CaseError, ConflictError, HesError, SettingError
from hes.evaluation.changes import list_changes
from hes.evaluation.effects import BaseCases, adapt_cases
from hes.evaluation.scoring import score_outputs
from hes.explanation.wording import word_name
from hes.language.tree import Output, RuleBase
from hes.refinement.result import Contradiction, Refinement
from hes.refinement.settings import FitSettings
from hes.render.before_after import Figures, compare_held_out, compare_scored, describe_method

METHODS = {"hes": "hes: few, short rules", "nefclass": "NEFCLASS", "boxes": "Min-max boxes"}
_COLUMNS = ("group", "weight", "time")


class Outset(NamedTuple):
    """What a search would start from."""

    base: KnowledgeBase | None = None
    headings: tuple[str, ...] = ()  # Of the table in use.
    labelled: tuple[Output, ...] = ()  # Those that it has true outcomes for.
    error: HesError | None = None  # Why the rules or that table cannot be read.


def find_outset(space: Workspace) -> Outset:
    base = None
    try:
        base = space.open_base()
        if not (table := space.tables.in_use):
            return Outset(base)
        read = space.tables.read(table, base.rules)
    except HesError as error:
        return Outset(base, error=error)
    labelled = (each for name, each in base.rules.outputs.items() if read.cases.labelled(name).any())
    return Outset(base, tuple(read.headings), tuple(labelled))


def start_search(space: Workspace, who: str, table: Table, typed: Mapping[str, str], *, prune: bool = False) -> Task:
    """`typed` holds the options as a form has them. A base with no rules has them learned."""
    if space.tasks.is_active("review"):
        raise ConflictError("A review is being finished. Wait until its rules are in the file.")
    typed = {
        name: typed.get(name, "").strip()
        for name in ("method", "max_rules", "max_error", "weights_only", "seed", *_COLUMNS)
    }
    rules = space.open_base().rules
    job = "prune" if prune else "refine" if rules.rules else "learn"
    _read_settings(typed, job)
    if job == "learn" and (typed["method"] or "hes") not in METHODS:
        raise SettingError("Choose one of the methods on offer.")
    cases = space.tables.read(table, rules).cases
    if not any(cases.labelled(name).any() for name in rules.outputs):
        raise CaseError(f"{table.name}: no case has a true outcome, so there is nothing to learn from.")
    space.tasks.dismiss("review")
    return space.tasks.start("refine", who, table, job=job, typed=typed)


def _read_settings(typed: Mapping[str, str], job: str) -> FitSettings:
    def read_whole(name: str, label: str, least: int) -> int | None:
        if (text := typed[name]) and not (text.isdecimal() and len(text) < 10 and int(text) >= least):
            raise SettingError(f"“{label}” takes a whole number from {least}, or nothing.")
        return int(text) if text else None

    try:
        share = float(typed["max_error"].removesuffix("%").replace(",", ".")) / 100 if typed["max_error"] else None
    except ValueError:
        share = 0
    if share is not None and not 0 < share <= 1:
        raise SettingError("“Highest error” takes a percentage above 0 and up to 100, such as 5, or nothing.")
    most, only_numbers = read_whole("max_rules", "Most rules", 1), bool(typed["weights_only"]) and job == "refine"
    if most and only_numbers:
        raise SettingError("“Tune numbers only” adds and removes no rule, so leave “Most rules” empty.")
    return FitSettings.of(
        seed=read_whole("seed", "Seed", 0), max_rules=most, max_error=share, weights_only=only_numbers
    )


def list_columns(task: Task) -> dict[str, str]:
    """The headings that were named for groups, weights and times."""
    return {role: heading for role in _COLUMNS if (heading := task.settings["typed"][role])}


def propose(work: Work) -> dict[str, Any]:
    """In the worker."""
    typed, job, columns = work.task.settings["typed"], work.task.settings["job"], list_columns(work.task)
    settings, before = _read_settings(typed, job), Job().open_for_editing(work.base)
    if job == "prune":
        pruned = fitting.prune(before, work.cases, weight=columns.get("weight"), seed=settings.seed, **work.options)
        offer = _make_offer(pruned.base.rules, _compare_on_table(work, pruned.base.rules))
        return _encode(before, pruned.base, {"default": offer}, pruned.cases, pruned.notes)
    if job == "learn":
        method = typed["method"] or "hes"
        result = fitting.learn_declared(before, work.cases, method, columns, settings, Job(**work.options))
        before = replace(before, rules=result.before, network=None)
    else:
        keywords: dict[str, Any] = {**vars(settings), **columns, **work.options}
        result = fitting.refine(before, work.cases, **keywords)
    found: Refinement = result.details
    return _encode(before, result.base, _make_offers(work, found), found.cases, result.notes) | {
        "method": found.estimate and describe_method(found.estimate),
        "contradictions": [[each.subject, _word_contradiction(before.rules, each)] for each in found.contradictions],
    }


def _word_contradiction(rules: RuleBase, found: Contradiction) -> str:
    """What became of the claim is for the review to decide."""
    rule = rules.rules.get(found.subject)
    claim = found.claim.replace(f"rule {rule.name} ", f"rule “{word_name(rule)}” ", 1) if rule else found.claim
    return replace(found, claim=claim, outcome="").text.strip()


def _encode(
    before: KnowledgeBase, after: KnowledgeBase, sizes: dict[str, Any], cases: int, notes: list[str]
) -> dict[str, Any]:
    for offer in sizes.values():
        changes = list_changes(before.rules, rules := offer.pop("rule_base"))
        groups = {each.group for each in changes if not each.automatic}
        offer |= {"text": str(KnowledgeBase(rules)), "changes": len(groups), **_count(rules)}
    caution = fitting.warn_of_few_cases(before, cases)
    return {
        "before": encode_base(before) | _count(before.rules),
        "after": encode_base(after),
        "sizes": sizes,
        "cases": cases,
        "notes": [each for each in dict.fromkeys(notes) if each not in (caution, *before.notes)],
        "caution": caution,
        "method": None,  # How the figures were held out, if they were.
        "contradictions": [],
    }


def _make_offers(work: Work, found: Refinement) -> dict[str, Any]:
    """By size. One that is the same as another is left out."""
    rules, estimate = found.base.rules, found.estimate
    default = _make_offer(rules, compare_held_out(rules, estimate) if estimate else _compare_on_table(work, rules))
    offers = {}
    for each in found.sizes if estimate else ():
        assert estimate
        if each.chosen:
            offers[each.size] = default
        elif each.conditions != rules.condition_count:
            offers[each.size] = _make_offer(each.rule_base, compare_held_out(rules, estimate, each.measures))
    return offers or {"default": default}


def _make_offer(rules: RuleBase, figures: Figures) -> dict[str, Any]:
    return {"rule_base": rules, "figures": figures}


def _count(rules: RuleBase) -> dict[str, int]:
    return {"rules": len(rules.rules), "conditions": rules.condition_count}


def _compare_on_table(work: Work, rules: RuleBase) -> Figures:
    old, weight = work.base.rules, list_columns(work.task).get("weight")
    cases = Job(**work.options).read(work.cases, old, labels=True, weight=weight).cases
    return compare_scored(score_outputs(old, cases), score_outputs(rules, adapt_cases(rules, BaseCases(old, cases))))
