"""One function for each job, under every front end. Each loads on first use, so that a light job starts at once.

A function takes paths, bytes or objects, prints nothing, and returns a `Result`. Those that read cases or take long
also take the keywords of `Options`. No module here is named like a function, as importing it would hide that.
"""

# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hes.api.answering import consult, evaluate, explain, graph, run
    from hes.api.authoring import check, convert, diff, format_rules, init, run_tests
    from hes.api.bases import BaseEntry, Version
    from hes.api.casebook import Casebook, open_casebook, open_casebook_of
    from hes.api.consultations import ConsultationEntry, KeptConsultation
    from hes.api.cutoffs import cutoff
    from hes.api.editing import Document
    from hes.api.fitting import compare, demo, learn, prune, refine, train
    from hes.api.images import classify_images, features, fit_images
    from hes.api.in_use import BaseInUse, open_in_use
    from hes.api.job import Options, Result
    from hes.api.knowledge_base import KnowledgeBase, load, open_base, parse
    from hes.api.next_version import ReviewInPlace, mark_proposal
    from hes.api.reports import Report, report
    from hes.api.reviewing import review
    from hes.api.serving import describe_schemas, run_records
    from hes.api.writing import files_of, guard_output, guard_page, seal, write_new, write_page
    from hes.casebook.accounts import Account, Accounts
    from hes.casebook.figures import DriftCheck, Tally
    from hes.casebook.records import Event, Record, RecordPage
    from hes.casebook.versions import Release
    from hes.cases.tables import open_table
    from hes.consultation.dialogue import Dialogue
    from hes.consultation.form import Entry, Field, Form
    from hes.explanation.structure import Explanation
    from hes.explanation.text import TextLine
    from hes.learners.checks import check_choice
    from hes.learners.minmax.classifier import BoxSettings, FuzzyBoxes
    from hes.learners.neighbours import FuzzyNeighbours, NeighbourSettings
    from hes.refinement.settings import FitSettings

_MODULES = {
    "hes.api.answering": "consult evaluate explain graph run",
    "hes.api.authoring": "check convert diff format_rules init run_tests",
    "hes.api.bases": "BaseEntry Version",
    "hes.api.casebook": "Casebook open_casebook open_casebook_of",
    "hes.api.consultations": "ConsultationEntry KeptConsultation",
    "hes.api.cutoffs": "cutoff",
    "hes.api.editing": "Document",
    "hes.api.fitting": "compare demo learn prune refine train",
    "hes.api.images": "classify_images features fit_images",
    "hes.api.in_use": "BaseInUse open_in_use",
    "hes.api.job": "Options Result",
    "hes.api.knowledge_base": "KnowledgeBase load open_base parse",
    "hes.api.next_version": "ReviewInPlace mark_proposal",
    "hes.api.reports": "Report report",
    "hes.api.reviewing": "review",
    "hes.api.serving": "describe_schemas run_records",
    "hes.api.writing": "files_of guard_output guard_page seal write_new write_page",
    # What front ends need of the packages below.
    "hes.casebook.accounts": "Account Accounts",
    "hes.casebook.figures": "DriftCheck Tally",
    "hes.casebook.records": "Event Record RecordPage",
    "hes.casebook.versions": "Release",
    "hes.cases.tables": "open_table",
    "hes.consultation.dialogue": "Dialogue",
    "hes.consultation.form": "Entry Field Form",
    "hes.explanation.structure": "Explanation",
    "hes.explanation.text": "TextLine",
    "hes.learners.checks": "check_choice",
    "hes.learners.minmax.classifier": "BoxSettings FuzzyBoxes",
    "hes.learners.neighbours": "FuzzyNeighbours NeighbourSettings",
    "hes.refinement.settings": "FitSettings",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(_HOMES)
