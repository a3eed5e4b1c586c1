"""What every request passes before it reaches a route, so that no route can forget it."""

import traceback
from urllib.parse import quote, urlsplit

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hes.errors import HesError
from hes.web.access import Logins
from hes.web.replies import is_for_program, log, refuse, reply_to_error
from hes.web.site import Site

MOST_BYTES = 20 * 2**20
MOST_BYTES_OF_TABLE = 200 * 2**20
MOST_BYTES_BEFORE_LOGIN = 16 * 2**10

_SAFE_METHODS = frozenset({"GET", "HEAD"})
_POLICY = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'"
_POLICY += "; frame-ancestors 'self'"
_HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "no-store",
    "referrer-policy": "same-origin",  # With no-referrer, browsers would send our own forms with `Origin: null`.
    "x-content-type-options": "nosniff",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


def report_response(page: str) -> HTMLResponse:
    """A report carries its style within it, so that it can be saved as one file."""
    return allow_inline_styles(HTMLResponse(page))


def allow_inline_styles(reply: HTMLResponse) -> HTMLResponse:
    reply.headers["content-security-policy"] = f"{_POLICY}; style-src 'self' 'unsafe-inline'"
    return reply


class Guard:
    """Checks a request's host, origin, login and size, and adds the headers that protect its reply."""

    def __init__(self, app: ASGIApp, site: Site, logins: Logins):
        self._app, self._site, self._logins = app, site, logins
        self._headers = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, has_started = Request(scope), False

        async def send_guarded(message: Message) -> None:
            nonlocal has_started
            if message["type"] == "http.response.start":
                has_started, own = True, dict(headers := message.get("headers", ()))
                message["headers"] = [*headers, *(each for each in self._headers if each[0] not in own)]
            await send(message)

        try:
            self._check_host(request)
            self._check_origin(request)
            is_open = scope["path"] == "/login" or scope["path"].startswith("/static/")
            scope["user"] = None if is_open else await self._logins.identify(request)
            if is_open or scope["user"]:
                limited = _limit_size(request, receive, MOST_BYTES_BEFORE_LOGIN if is_open else _find_limit(request))
                await self._app(scope, limited, send_guarded)
                return
            reply = _ask_for_login(request)
        except ClientDisconnect:
            return
        except (HTTPException, HesError) as error:
            reply = await reply_to_error(request, error)
        except Exception as error:
            # An exception's message may quote a case, so only its type and the lines of code are logged.
            log.error("%s, at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            reply = refuse(request, 500, "hes failed on this request. The server's log says where.")
        if not has_started:
            await reply(scope, receive, send_guarded)

    def _check_host(self, request: Request) -> None:
        try:
            name = urlsplit("//" + request.headers.get("host", "")).hostname
        except ValueError:
            name = None
        if name not in self._site.names and name != request.scope["server"][0]:
            raise HTTPException(400, "This server does not answer to that name. Use the address that it printed.")

    def _check_origin(self, request: Request) -> None:
        """Another site may link to a page, and nothing else. Programs send neither header."""
        headers, is_safe = request.headers, request.method in _SAFE_METHODS
        if is_safe and headers.get("sec-fetch-dest") == "document":
            return
        own = (None, self._site.url, f"http{'s' * self._site.has_tls}://{headers['host']}")
        if headers.get("origin") not in own or headers.get("sec-fetch-site") not in (None, "same-origin", "none"):
            raise HTTPException(403, "This request came from another site, and was refused.")


def _ask_for_login(request: Request) -> Response:
    if is_for_program(request):
        message = "Send a valid token, as the header Authorization: Bearer TOKEN."
        return refuse(request, 401, message, {"www-authenticate": "Bearer"})
    path = request.scope["path"]
    if request.method not in _SAFE_METHODS:  # Without JavaScript: login.js would have held the form back.
        return RedirectResponse("/login" + "?unsent=1" * (path != "/logout"), 303)
    return RedirectResponse("/login" + f"?next={quote(quote(path))}" * (path != "/"), 303)


def _find_limit(request: Request) -> int:
    """A form's files are spooled to the disk as they come, and its other fields have a limit of their own."""
    is_upload = request.headers.get("content-type", "").startswith("multipart/form-data;")
    is_authors = request.scope["user"].role == "author" and request.scope["path"].startswith("/workbench")
    return MOST_BYTES_OF_TABLE if is_upload and is_authors else MOST_BYTES


def _limit_size(request: Request, receive: Receive, most: int) -> Receive:
    """A body is refused by its stated length before any of it is read or, if it comes in chunks, as it grows."""
    total = 0

    def check(size: int) -> None:
        if size > most:
            limit = f"{most >> 20} MB" if most >> 20 else f"{most >> 10} KB"
            raise HTTPException(413, f"This request is larger than the limit of {limit}.")

    async def receive_limited() -> Message:
        nonlocal total
        message = await receive()
        check(total := total + len(message.get("body", b"")))
        return message

    check(int(request.headers.get("content-length", 0)))
    return receive_limited
