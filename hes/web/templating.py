"""Pages of the service, in the design of the reports, whose templates and styles they share."""

import mimetypes
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.staticfiles import StaticFiles
from jinja2 import ChoiceLoader, Environment, PackageLoader

from hes.render.case_page import render_verdicts
from hes.render.pages import fill_template, make_environment

router = APIRouter(include_in_schema=False)


def show_page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """A template that extends `layout.html`. With a `user`, the page has the menu."""
    return HTMLResponse(
        _environment().get_template(template).render({"user": None, "verdicts": render_verdicts, **values}), status
    )


def redirect(path: str) -> RedirectResponse:
    """After a form, so that a reload does not send it again."""
    return RedirectResponse(path, 303)


def add_static_files(app: FastAPI) -> None:
    app.include_router(router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text, which browsers refuse.
    if (nicegui := find_spec("nicegui")) and nicegui.origin:  # Found, and not imported, which would take a second.
        app.mount("/static/codemirror", StaticFiles(directory=Path(nicegui.origin).parent / "elements/codemirror/dist"))
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))


@router.get("/static/report.css")
def send_report_styles() -> Response:
    return Response(_report_styles(), media_type="text/css")


@cache
def _report_styles() -> str:
    return fill_template("page.css") + fill_template("case.css")


@cache
def _environment() -> Environment:
    loader = ChoiceLoader([PackageLoader("hes.web"), PackageLoader("hes.render")])
    return make_environment(is_html=True).overlay(loader=loader)
