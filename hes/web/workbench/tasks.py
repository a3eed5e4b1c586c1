"""What any page can do with a task. `page` is the one to return to."""

from typing import Annotated, Literal

from fastapi import Form
from fastapi.responses import Response

from hes.web.access import Author
from hes.web.forms import Text
from hes.web.replies import json_response
from hes.web.templating import redirect
from hes.web.workbench.frame import Space, make_router, path_of

router = make_router()
Page = Annotated[str, Form(pattern=r"^[a-z]+(/[a-z]+)*$")]


@router.get("/{name}/tasks/{kind}")
def send_progress(space: Space, kind: str) -> Response:
    task = space.tasks.find(kind)
    return json_response({"stage": task.stage, "steps": task.steps} if task and task.is_active else None)


@router.post("/{name}/tasks/{kind}/{action}")
def act(space: Space, user: Author, kind: str, action: Literal["cancel", "again", "dismiss"], page: Page) -> Response:
    if action == "again":
        space.tasks.start_again(kind, user.name)
    elif action == "cancel":
        space.tasks.cancel(kind)
    else:
        space.tasks.dismiss(kind)
    return redirect(path_of(space, page))


@router.post("/{name}/train")
def train(space: Space, user: Author, table: Text, page: Page) -> Response:
    from hes.api.workbench.training import start_training

    start_training(space, user.name, space.tables.get(table))
    return redirect(path_of(space, page))
