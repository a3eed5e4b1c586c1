"""The application: its routes, behind one guard."""

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from hes import api
from hes.api.workbench.workspace import Workbench
from hes.errors import HesError
from hes.web import accounts, cases, consulting, home, programs, trends, workbench
from hes.web.access import Logins
from hes.web.guard import Guard
from hes.web.replies import reply_to_error
from hes.web.site import Site
from hes.web.templating import add_static_files


def create_app(book: api.Casebook, site: Site, token: str) -> FastAPI:
    """`token` is the owner's. Every route needs a login, except /login and those under /static/."""
    app = FastAPI(
        openapi_url=None,  # FastAPI's own pages of documentation load from the internet.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},  # It could hold cases.
        exception_handlers=dict.fromkeys([HesError, HTTPException, RequestValidationError], reply_to_error),
    )
    app.state.book, app.state.logins = book, Logins(book, site, token)
    app.state.workbench = Workbench(book)
    app.state.last_run = {}  # By a base's name, the version that last answered a program.
    app.add_middleware(Guard, site=site, logins=app.state.logins)
    app.include_router(programs.router)
    add_static_files(app)  # Before the pages, so that none of them can match an address that needs no login.
    for pages in (accounts, home, consulting, cases, trends):
        app.include_router(pages.router)
    for router in workbench.ROUTERS:
        app.include_router(router)
    return app
