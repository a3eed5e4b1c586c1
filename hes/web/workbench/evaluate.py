"""The page on which the rules are judged, and a cut-off is set."""

from typing import Annotated, Any

from fastapi import Form, Query
from fastapi.responses import Response
from pydantic import BaseModel

from hes.api.workbench.workspace import Workspace
from hes.errors import HesError, StorageError
from hes.web.access import Author
from hes.web.forms import Text, with_notes
from hes.web.replies import status_of
from hes.web.templating import redirect
from hes.web.workbench.frame import Frame, Show, Space, make_router, path_of

router = make_router()


class View(BaseModel):
    """What the page shows. Classes, stops and cells go by their positions."""

    table: str = ""
    output: str = ""
    sought: int = -1
    by: str = ""
    stop: int = -1
    stamp: str = ""
    cell: int = -1
    start: int = 0


@router.get("/{name}/evaluate")
def show_evaluation(space: Space, show: Show, view: Annotated[View, Query()]) -> Response:
    return _show(space, show, view)


@router.post("/{name}/evaluate")
def set_cutoff(space: Space, show: Show, user: Author, view: Annotated[View, Form()]) -> Response:
    from hes.api.workbench.evaluating import Trial

    try:
        trial = Trial(space, space.tables.get(view.table), view.output, view.sought)
        notes = trial.set_cutoff(view.stop, view.stamp, user.name)
    except StorageError:
        raise
    except HesError as error:
        return _show(space, show, view, status_of(error), refusal=error)
    path = path_of(space, "evaluate", table=view.table, output=view.output, sought=str(view.sought))
    return redirect(with_notes(path, user.name, notes))


@router.post("/{name}/evaluate/compare")
def compare_methods(space: Space, user: Author, table: Text, output: Text) -> Response:
    space.tasks.start("compare", user.name, space.tables.get(table), target=output)
    return redirect(path_of(space, "evaluate", table=table, output=output) + "#methods")


def _show(space: Workspace, show: Frame, view: View, status: int = 200, **values: Any) -> Response:
    from hes.api.workbench.evaluating import PAGE, Trial

    tables, trial, fault = space.tables.list_all(), None, None
    table = next((each for each in tables if each.key == view.table), space.tables.in_use)
    try:
        if (trial := table and Trial(space, table, view.output, view.sought)) and trial.outputs:
            values["result"] = trial.evaluate(view.by)
            values["figures"] = trial.lay_out(values["result"].details)
    except StorageError:
        raise
    except HesError as error:
        fault = error
    return show(
        "evaluate.html", status, tables=tables, table=table, trial=trial, fault=fault, view=view, size=PAGE, **values
    )
