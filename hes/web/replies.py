"""JSON replies, and refusals: as JSON for programs, and as a page for people."""

import json
import logging
import os
from collections.abc import Mapping
from urllib.parse import quote

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from hes.errors import ConflictError, FileError, LoginError, NotFoundError, StorageError
from hes.files import Upload
from hes.render.text import printable
from hes.render.without_terminal import reword
from hes.web.templating import show_page

_STATUSES = {LoginError: 401, NotFoundError: 404, ConflictError: 409, FileError: 500, StorageError: 503}
_HEADINGS = {403: "Not allowed", 404: "Not found", 409: "Something has changed", 413: "Too large", 429: "Please wait"}
_OWN_WORDS = {"Not Found": "There is nothing at this address.", "Method Not Allowed": "This address does not do that."}
log = logging.getLogger("hes.web")


def json_response(content: object, status: int = 200) -> Response:
    """In ASCII, as text that came as JSON may hold what UTF-8 cannot."""
    return Response(json.dumps(content, allow_nan=False), status, media_type="application/json")


def download_response(file: Upload) -> Response:
    return Response(file.content, headers=download_headers(file.name))


def download_headers(name: str) -> dict[str, str]:
    """A browser saves the reply under this name, and never shows it."""
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}"
    return {"content-disposition": disposition, "content-type": "application/octet-stream"}


def is_for_program(request: Request) -> bool:
    """A page's own script counts too."""
    is_script = request.headers.get("accept") == "application/json"
    return is_script or str(request.scope["path"]).startswith(("/api/", "/openapi.json"))


def refuse(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    if is_for_program(request):
        reply = json_response({"detail": printable(message)}, status)
    else:
        heading = _HEADINGS.get(status, "That did not work")
        reply = show_page("refusal.html", status, user=request.scope.get("user"), heading=heading, message=message)
    reply.headers.update(headers or {})
    return reply


def hide_folder(request: Request, message: str) -> str:
    """Where the served folder lies is no concern of those who use the service."""
    return message.replace(f"{request.app.state.book.folder}{os.sep}", "")


def status_of(error: Exception) -> int:
    """Any other `HesError` is a bad value."""
    if isinstance(error, LoginError) and error.wait:
        return 429
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)


def headers_of(error: Exception) -> dict[str, str]:
    return {"retry-after": str(error.wait)} if isinstance(error, LoginError) and error.wait else {}


async def reply_to_error(request: Request, error: Exception) -> Response:
    """For a `HesError`, and for FastAPI's own refusals."""
    if isinstance(error, HTTPException):
        return refuse(request, error.status_code, _OWN_WORDS.get(error.detail, error.detail), error.headers)
    if isinstance(error, RequestValidationError):
        return refuse(request, 422, "\n".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()[:5]))
    if isinstance(error, StorageError):  # Whoever runs the service must hear of it. It quotes no case.
        log.error("%s", printable(str(error)))
    message = reword(str(error)) if request.scope["path"].startswith("/workbench") else str(error)
    return refuse(request, status_of(error), hide_folder(request, message), headers_of(error))
