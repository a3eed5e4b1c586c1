"""The workbench's first page, and starting a base. No base's name begins with a point, so these addresses may."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, UploadFile
from fastapi.responses import Response

from hes.api.workbench import starting
from hes.api.workbench.columns import preview_table
from hes.api.workbench.deleting import delete_base
from hes.errors import CaseError, HesError, NotFoundError
from hes.files import Upload
from hes.web.access import Author
from hes.web.forms import Flag, Text, with_notes
from hes.web.replies import status_of
from hes.web.templating import redirect, show_page
from hes.web.workbench.frame import Bench, make_router, path_of, say

router = make_router()


class Lobby:
    """Shows the pages that belong to no base yet."""

    def __init__(self, request: Request, bench: Bench, user: Author) -> None:
        self.bench, self.who = bench, user.name
        self._values = {"user": user, "say": lambda message: say(request, message)}

    def show_bases(self, refusal: HesError | None = None, name: str = "") -> Response:
        lists = {"bases": starting.list_bases(self.bench), "bundled": starting.list_bundled()}
        return self._show("start.html", refusal, name=name, waiting=self.bench.waiting.list_all(), **lists)

    def show_table(self, key: str, refusal: HesError | None = None, name: str = "", outcome: str = "") -> Response:
        tables, preview = self.bench.waiting, None
        try:
            preview = preview_table(tables, table := tables.get(key))
        except NotFoundError:
            return redirect(path_of(starting.find_started(self.bench, key), "data"))
        except CaseError as error:
            refusal = error
        typed = {"name": name or self.bench.propose_name(Path(table.name).stem), "outcome": outcome}
        return self._show(
            "outcome.html", refusal, table=table, sheets=tables.list_sheets(key), preview=preview, **typed
        )

    def enter(self, started: starting.Started, page: str = "rules") -> Response:
        return redirect(with_notes(path_of(started.space, page), self.who, started.notes))

    def _show(self, template: str, refusal: HesError | None, **values: Any) -> Response:
        status = status_of(refusal) if refusal else 200
        return show_page(f"workbench/{template}", status, refusal=refusal, **self._values, **values)


Here = Annotated[Lobby, Depends()]


def read_upload(file: UploadFile) -> Upload:
    return starting.name_upload(file.filename, file.file.read())


@router.get("")
def show_bases(here: Here) -> Response:
    return here.show_bases()


@router.post("")
def start_from_file(here: Here, file: UploadFile, replaces: Text = "") -> Response:
    try:
        made = starting.start_from_file(here.bench, read_upload(file), here.who, replaces)
    except HesError as error:
        return here.show_bases(error)
    return here.enter(made) if isinstance(made, starting.Started) else redirect(f"/workbench/.new/{made.key}")


@router.post("/.bundled")
def start_bundled(here: Here, name: Text) -> Response:
    return here.enter(starting.start_bundled(here.bench, name, here.who))


@router.post("/.blank")
def start_blank(here: Here, name: Text = "") -> Response:
    try:
        return here.enter(starting.start_blank(here.bench, name, here.who))
    except HesError as error:
        return here.show_bases(error, name)


@router.post("/.restore")
def restore_file(here: Here, name: Text) -> Response:
    return here.enter(starting.restore_file(here.bench, name, here.who))


@router.post("/.delete")
def delete(here: Here, name: Text) -> Response:
    try:
        delete_base(here.bench, name)
    except HesError as error:
        return here.show_bases(error)
    return redirect("/workbench")


@router.get("/.new/{key}")
def show_table(here: Here, key: str) -> Response:
    return here.show_table(key)


@router.post("/.new/{key}")
def start_from_table(here: Here, key: str, name: Text = "", outcome: Text = "") -> Response:
    try:
        return here.enter(starting.start_from_table(here.bench, key, outcome, name, here.who), "data")
    except HesError as error:
        return here.show_table(key, error, name, outcome)


@router.post("/.new/{key}/reading")
def configure_table(here: Here, key: str, sheet: Text = "", encoding: Text = "", skip_bad: Flag = False) -> Response:
    here.bench.waiting.configure(key, sheet, encoding, skip_bad=skip_bad, allow_missing=False)
    return redirect(f"/workbench/.new/{key}")


@router.post("/.new/{key}/remove")
def remove_table(here: Here, key: str) -> Response:
    here.bench.waiting.remove(key)
    return redirect("/workbench")
