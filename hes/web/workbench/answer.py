"""The page on which a whole table is answered."""

from typing import Annotated, Any

from fastapi import File, UploadFile
from fastapi.responses import FileResponse, Response

from hes.api.workbench import answering
from hes.api.workbench.workspace import Workspace
from hes.errors import HesError, StorageError
from hes.web.access import Author
from hes.web.forms import Flag, Text, with_notes
from hes.web.replies import download_headers, status_of
from hes.web.templating import redirect
from hes.web.workbench.frame import Frame, Show, Space, make_router, path_of
from hes.web.workbench.start import read_upload

router = make_router()


@router.get("/{name}/answer")
def show_answers(space: Space, show: Show, table: str = "") -> Response:
    return _show(space, show, sent={"table": table})


@router.post("/{name}/answer")
def answer(
    space: Space,
    show: Show,
    user: Author,
    file: Annotated[UploadFile | None, File()] = None,
    table: Text = "",
    format: Text = "xlsx",
    draft: Flag = False,
    reasons: Flag = False,
) -> Response:
    sent: dict[str, Any] = {"format": format, "draft": draft, "reasons": reasons}
    try:
        table = answering.keep_upload(space, read_upload(file)) if file and file.filename else table
        answering.start_answering(space, user.name, table, **sent)
    except StorageError:
        raise
    except HesError as error:
        return _show(space, show, status_of(error), refusal=error, sent=sent | {"table": table})
    return redirect(path_of(space, "answer"))


@router.post("/{name}/answer/reading")
def answer_again(
    space: Space,
    user: Author,
    sheet: Text = "",
    encoding: Text = "",
    skip_bad: Flag = False,
    allow_missing: Flag = False,
) -> Response:
    answering.answer_again(space, user.name, sheet, encoding, skip_bad=skip_bad, allow_missing=allow_missing)
    return redirect(path_of(space, "answer"))


@router.post("/{name}/answer/reports")
def write_reports(space: Space, user: Author, answers: Text) -> Response:
    answering.start_reports(space, user.name, answers)
    return redirect(path_of(space, "answer"))


@router.get("/{name}/answer/download")
def download(space: Space, answers: str, reports: bool = False) -> Response:
    path, name = answering.find_download(space, answers, reports=reports)
    return FileResponse(path, headers=download_headers(name))


@router.post("/{name}/answer/delete")
def delete(space: Space, user: Author) -> Response:
    answering.delete_results(space)
    note = "The answers, their reports and any table that was uploaded here are deleted."
    return redirect(with_notes(path_of(space, "answer"), user.name, [note]))


def _show(space: Workspace, show: Frame, status: int = 200, **values: Any) -> Response:
    values |= {"tables": answering.list_choices(space), "in_use": space.book.bases.released(space.name)}
    latest = space.tasks.find("answer")
    values |= {"latest": latest, "sheets": answering.list_sheets(space, latest) if latest else None}
    return show("answer.html", status, most_reports=answering.MOST_REPORTS, **values)
