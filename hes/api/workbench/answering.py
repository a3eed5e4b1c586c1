"""The tasks that answer a whole table, and write its reports. Only the latest result of a base is kept."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZIP_DEFLATED, ZipFile

from hes import api, files
from hes.api.workbench.tables import RECORDED, Table, Tables
from hes.api.workbench.tasks import Task
from hes.api.workbench.workspace import Workspace
from hes.api.writing import seal
from hes.errors import ConflictError, NotFoundError, SettingError

if TYPE_CHECKING:
    from hes.api.knowledge_base import KnowledgeBase
    from hes.api.workbench.worker import Work
    from hes.cases.tables import CaseSource

MOST_REPORTS, _REASONS = 10_000, 3
_FORMATS = "xlsx", "csv"
_UPLOADED = "uploaded-"


def keep_upload(space: Workspace, upload: files.Upload) -> str:
    """Apart from the base's own tables. Returns its key among the choices."""
    return _UPLOADED + space.uploads.add(upload).key


def list_choices(space: Workspace) -> dict[str, Table]:
    """By key: what was uploaded only to be answered, and then the base's own tables.

    The recorded cases are not among them, as answers that lie here would outlast the erasing of a record.
    """
    uploaded = {_UPLOADED + each.key: each for each in space.uploads.list_all()}
    return uploaded | {each.key: each for each in space.tables.list_all() if each.key != RECORDED}


def start_answering(
    space: Workspace, who: str, key: str, *, draft: bool, reasons: bool, format: str, **reading: Any
) -> None:
    """`reading` has any of a `Table`'s settings that are to hold in the place of its own, for this task alone."""
    if format not in _FORMATS:
        raise SettingError("The answers are written for Excel or as CSV.")
    if not (table := list_choices(space).get(key)):
        raise SettingError("Choose a file to upload, or one of the tables.")
    table = replace(table, **reading)
    in_use = None if draft else space.book.bases.released(space.name)
    if not (label := in_use and in_use.label):
        space.open_base()  # Its errors are told at once.
    settings = {"key": key, "cases": asdict(table), "version": label, "reasons": reasons, "format": format}
    if space.tasks.start("answer", who, None, **settings).settings != settings:
        raise ConflictError("Another table is being answered. Wait for that, or cancel it.")
    answered = space.tasks.find_done("answer")
    _remove_uploads(space, but=[key, answered.settings["key"] if answered else ""])


def answer_again(space: Workspace, who: str, sheet: str, encoding: str, **flags: bool) -> None:
    """The latest table, read in another way. An empty text leaves that choice to the reader."""
    if not (task := space.tasks.find("answer")):
        raise NotFoundError("That table has been deleted. Upload it again.")
    was, reading = task.settings, {"sheet": sheet or None, "encoding": encoding or None, **flags}
    start_answering(
        space, who, was["key"], draft=not was["version"], reasons=was["reasons"], format=was["format"], **reading
    )


def list_sheets(space: Workspace, task: Task) -> list[str] | None:
    """Of its table, if that is a workbook. None if the table has been removed."""
    key = task.settings["key"]
    return _find_store(space, key).list_sheets(task.settings["cases"]["key"]) if key in list_choices(space) else None


def write_answers(work: Work) -> dict[str, Any]:
    from hes.render.answer_summary import sum_up_answers

    space, settings = work.space, work.task.settings
    label, (table, cases) = settings["version"], _open_cases(space, settings)
    base = space.book.bases.get(space.name, label).base if label else space.open_base()
    work.progress(f"Answering {table.name}", 0, 1)
    path = work.task.folder / f"answers.{settings['format']}"
    result = api.run(base, cases, path, reasons=_REASONS * settings["reasons"], **table.options)
    network = base.network_bytes()
    return {
        **sum_up_answers(result.details, base.rules),
        "notes": result.notes,
        # So that the reports are of the same rules, whatever becomes of the draft.
        "base": {"text": base.as_one_text(), "network": network and json.loads(network)},
    }


def drop_earlier(space: Workspace, task: Task) -> None:
    """What belonged to the answers that these replace."""
    space.tasks.discard("reports")
    _remove_uploads(space, but=[task.settings["key"]])


def start_reports(space: Workspace, who: str, answers: str) -> None:
    """For the answers that were `started` at this time."""
    task = _find_answers(space, answers)
    if task.result["cases"] > MOST_REPORTS:
        raise SettingError(f"Reports are written for at most {MOST_REPORTS:,} cases at a time.")
    space.tasks.start("reports", who, None, answers=answers)


def write_reports(work: Work) -> dict[str, Any]:
    answered = _find_answers(work.space, work.task.settings["answers"])
    table, cases = _open_cases(work.space, answered.settings)
    stored = answered.result["base"]
    base: KnowledgeBase = api.parse(stored["text"], stored["network"] and json.dumps(stored["network"]).encode())
    options: api.Options = {**table.options, "progress": work.progress}
    report = api.Report(replace(base, file=work.space.file.path.name), cases, **options)
    with files.replacing(work.task.folder / "reports.zip") as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        for name, page in report.render_all():
            archive.writestr(name, seal(page, report.suffix, "report").encode(errors="replace"))
    return {}


def find_download(space: Workspace, answers: str, *, reports: bool) -> tuple[Path, str]:
    """The file, and a name for it that says what it is."""
    task = _find_answers(space, answers)
    label, stem = task.settings["version"], Path(task.settings["cases"]["name"]).stem[:80]
    name = f"{stem} - {space.name} {f'version {label}' if label else 'draft'} - "
    if not reports:
        return task.folder / (file := f"answers.{task.settings['format']}"), name + file
    if not (written := space.tasks.find_done("reports")):
        raise NotFoundError("The reports have not been written yet.")
    return written.folder / "reports.zip", name + "reports.zip"


def delete_results(space: Workspace) -> None:
    """The answers, their reports, and any table that was uploaded for them."""
    for kind in ("answer", "reports"):
        space.tasks.discard(kind)
    _remove_uploads(space, but=[])


def _find_answers(space: Workspace, started: str) -> Task:
    if not (task := space.tasks.find_done("answer")) or task.started != started:
        raise NotFoundError("Those answers have been deleted, or others have taken their place. Open Answer again.")
    return task


def _open_cases(space: Workspace, settings: dict[str, Any]) -> tuple[Table, CaseSource]:
    table, store = Table(**settings["cases"]), _find_store(space, settings["key"])
    store.get(table.key)  # It may have been removed.
    return table, store.source(table)


def _find_store(space: Workspace, key: str) -> Tables:
    return space.uploads if key.startswith(_UPLOADED) else space.tables


def _remove_uploads(space: Workspace, but: list[str]) -> None:
    for each in space.uploads.list_all():
        if _UPLOADED + each.key not in but:
            space.uploads.remove(each.key)
