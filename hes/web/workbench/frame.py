"""What the workbench's routes share. Whatever depends on `Bench` or `Space` is for authors only."""

from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse

from hes.api.workbench.workspace import Workbench, Workspace
from hes.render.without_terminal import reword
from hes.web.access import Author
from hes.web.forms import Notes
from hes.web.replies import hide_folder
from hes.web.templating import show_page


def make_router() -> APIRouter:
    return APIRouter(prefix="/workbench", include_in_schema=False)


async def _bench(request: Request, _: Author) -> Workbench:
    bench: Workbench = request.app.state.workbench
    return bench


Bench = Annotated[Workbench, Depends(_bench)]


def _space(bench: Bench, name: str) -> Workspace:
    return bench.open(name)


Space = Annotated[Workspace, Depends(_space)]


def path_of(space: Workspace, page: str, **query: object) -> str:
    asked = urlencode({key: value for key, value in query.items() if value})
    return f"/workbench/{quote(space.name, safe='')}/{page}{'?' * bool(asked)}{asked}"


def say(request: Request, message: object) -> str:
    return reword(hide_folder(request, str(message)))


class Frame:
    """Shows a template that extends `workbench/frame.html`, or a part of a page."""

    def __init__(self, request: Request, user: Author, space: Space, notes: Notes) -> None:
        self._request, self._values = request, {"user": user, "space": space, "notes": notes}
        self._at = path_of(space, "").removesuffix("/")

    def __call__(self, template: str, status: int = 200, **values: Any) -> HTMLResponse:
        """`refusal` is a `HesError` to show at the top. In a template, `say` rewords a message for the workbench."""
        shared = {"at": self._at, "say": self.say, "refusal": None, **self._values}
        return show_page(f"workbench/{template}", status, **shared | values)

    def part(self, template: str, **values: Any) -> str:
        """For a script to put into a page."""
        return bytes(self(template, **values).body).decode()

    def say(self, message: object) -> str:
        return say(self._request, message)


Show = Annotated[Frame, Depends()]
