"""A base's tables, how each column is read, and correcting that."""

from typing import Annotated, Any, Literal

from fastapi import Form, UploadFile
from fastapi.responses import Response

from hes.api.workbench import starting
from hes.api.workbench.columns import read_table
from hes.api.workbench.corrections import INPUT_KINDS, OUTPUT_KINDS, Correction, Corrector
from hes.errors import CaseError, HesError
from hes.web.access import Author
from hes.web.forms import Fields, Flag, Text, Whole, with_notes
from hes.web.replies import status_of
from hes.web.templating import redirect
from hes.web.workbench.frame import Show, Space, make_router, path_of
from hes.web.workbench.start import read_upload

router = make_router()

Action = Annotated[Literal["leave_out", "take_in", "make_outcome", "connect"], Form()]


@router.get("/{name}/data")
def show_data(space: Space, show: Show, page: int = 1) -> Response:
    return _show_data(space, show, None, page)


def _show_data(space: Space, show: Show, refusal: HesError | None, page: int = 1) -> Response:
    table, reading, error = space.tables.in_use, None, None
    try:
        reading = table and read_table(space, table)
    except CaseError as fault:
        error = fault
    sheets = space.tables.list_sheets(table.key) if table else []
    values: dict[str, Any] = {"table": table, "sheets": sheets, "reading": reading, "error": error, "number": page}
    return show("data.html", status_of(refusal) if refusal else 200, refusal=refusal, **values)


@router.post("/{name}/data")
def add_table(space: Space, show: Show, file: UploadFile) -> Response:
    try:
        starting.add_table(space, read_upload(file))
    except HesError as error:
        return _show_data(space, show, error)
    return redirect(path_of(space, "data"))


@router.post("/{name}/data/{key}/use")
def use_table(space: Space, key: str) -> Response:
    space.tables.use(key)
    return redirect(path_of(space, "data"))


@router.post("/{name}/data/{key}/remove")
def remove_table(space: Space, key: str) -> Response:
    space.tables.remove(key)
    return redirect(path_of(space, "data"))


@router.post("/{name}/data/{key}/reading")
def configure_table(
    space: Space, key: str, sheet: Text = "", encoding: Text = "", skip_bad: Flag = False, allow_missing: Flag = False
) -> Response:
    space.tables.configure(key, sheet, encoding, skip_bad=skip_bad, allow_missing=allow_missing)
    return redirect(path_of(space, "data"))


@router.post("/{name}/data/{key}/columns")
def change_column(
    space: Space, show: Show, user: Author, key: str, column: Whole, do: Action, declared: Text = "", page: int = 1
) -> Response:
    corrector = Corrector(space, key, user.name)
    try:
        notes = corrector.connect(column, declared) if do == "connect" else getattr(corrector, do)(column)
    except HesError as error:
        return _show_data(space, show, error, page)
    if notes or do in ("connect", "make_outcome"):
        return redirect(with_notes(path_of(space, "data"), user.name, notes))
    return redirect(f"{path_of(space, 'data')}?page={page}#column-{column}")


@router.get("/{name}/data/{key}/columns/{position}")
def show_column(space: Space, show: Show, key: str, position: int) -> Response:
    return _show_column(space, show, key, position)


def _show_column(space: Space, show: Show, key: str, position: int, status: int = 200, **values: Any) -> Response:
    revision, table = space.file.read().revision, space.tables.get(key)
    column = read_table(space, table).get_column(position)
    shown = {"typed": column.declared and Correction.of(column.declared), "revision": revision}
    kinds = OUTPUT_KINDS if column.is_outcome else INPUT_KINDS
    return show("column.html", status, table=table, column=column, kinds=kinds, **shown | values)


@router.post("/{name}/data/{key}/columns/{position}")
def correct_column(
    space: Space, show: Show, user: Author, key: str, position: int, fields: Fields, revision: Text
) -> Response:
    typed = Correction.from_form(fields)
    try:
        notes = Corrector(space, key, user.name, revision).correct(position, typed)
    except HesError as error:
        return _show_column(space, show, key, position, status_of(error), refusal=error, typed=typed)
    return redirect(with_notes(path_of(space, f"data/{key}/columns/{position}"), user.name, ["Saved.", *notes]))
