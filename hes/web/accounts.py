"""The pages for logging in and out, for one's own password, and for the owner's list of accounts and tokens."""

import re
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from hes import api
from hes.errors import ConflictError, LoginError, SettingError
from hes.web.access import OWNER, Book, Logins, Owner, User
from hes.web.replies import headers_of, json_response, status_of
from hes.web.templating import redirect, show_page

router = APIRouter()
Field = Annotated[str, Form()]
_UNSENT = "Your login had ended, so what you just sent was not stored. Log in, and enter it again."
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")  # Browsers take //name and /\name for another site.


@router.get("/login")
async def show_login(request: Request, token: str = "", next: str = "/", unsent: bool = False) -> Response:
    if not token:
        return show_page("login.html", name="", next=next, fault=_UNSENT * unsent)
    logins = _logins(request)
    try:
        return await _enter(request, await logins.follow_link(request, token), "/")
    except LoginError as error:
        return redirect("/") if await logins.identify(request) else _refuse_login(error, "", "/")


@router.post("/login")
async def log_in(request: Request, name: Field = "", password: Field = "", next: Field = "/") -> Response:
    try:
        return await _enter(request, await _logins(request).log_in(request, name, password), next)
    except (LoginError, SettingError) as error:
        return _refuse_login(error, name, next)


@router.post("/login/check")
def check_login(request: Request, book: Book, user: User) -> Response:
    """A page asks this before it sends anything, so it is also the sign that somebody is at work."""
    book.accounts.prolong_login(request.cookies.get(_logins(request).site.cookie, ""))
    return json_response({"name": user.name})


@router.get("/logout")
def show_logout(user: User) -> Response:
    return show_page("logout.html", user=user)


@router.post("/logout")
def log_out(request: Request, book: Book) -> Response:
    site, reply = _logins(request).site, redirect("/login")
    book.accounts.revoke(request.cookies.get(site.cookie, ""))
    reply.delete_cookie(site.cookie, secure=site.has_tls, httponly=True)
    return reply


@router.get("/account")
@router.get("/accounts")
def show_account(book: Book, user: User) -> Response:
    return _show_account(book, user)


@router.post("/account")
async def change_password(request: Request, book: Book, user: User, old: Field = "", password: Field = "") -> Response:
    logins = _logins(request)
    try:
        await logins.log_in(request, user.name, old)
        await run_in_threadpool(book.accounts.set_password, user.name, password)
    except (LoginError, SettingError) as error:
        return _show_account(book, user, status_of(error), fault=str(error))
    reply = _show_account(book, user, done="Your password is changed, and your other logins have ended.")
    return _set_cookie(request, reply, await logins.log_in(request, user.name, password))


@router.post("/accounts")
def manage_accounts(
    request: Request, book: Book, user: Owner, action: Field, name: Field = "", role: Field = "", password: Field = ""
) -> Response:
    """For the action `revoke`, the `name` is a token's ID."""
    try:
        shown = _manage(book, action, name, role, password)
    except (SettingError, ConflictError) as error:
        return _show_account(book, user, status_of(error), fault=str(error))
    reply = _show_account(book, user, **shown)
    if action == "password" and name == OWNER.name:  # That has ended this login too.
        _set_cookie(request, reply, book.accounts.issue_token(name, kind="login"))
    return reply


def _manage(book: api.Casebook, action: str, name: str, role: str, password: str) -> dict[str, Any]:
    accounts = book.accounts
    if action == "add":
        return {"done": f"Added {accounts.add(name, role, password or None).name}."}
    if action == "revoke":
        accounts.remove_token(name)
        return {"done": "That token has ended."}
    if name not in (each.name for each in accounts.list_all()):
        raise SettingError(f"There is no account {name}.")
    if action == "password":
        accounts.set_password(name, password)
        return {"done": f"{name} has a new password."}
    if action == "token":
        return {
            "done": f"Here is a token for {name}. Copy it now: it cannot be shown again.",
            "secret": accounts.issue_token(name),
        }
    if name == OWNER.name:
        raise SettingError("The owner's account stays as it is.")
    if action == "role":
        accounts.set_role(name, role)
        return {"done": f"{name} now has the role {role}."}
    if action == "remove":
        accounts.remove(name)
        return {"done": f"Removed {name}. The records keep the name."}
    raise HTTPException(422, "There is no such action.")


def _show_account(book: api.Casebook, user: api.Account, status: int = 200, **shown: Any) -> Response:
    lists = {"accounts": book.accounts.list_all(), "tokens": book.accounts.list_tokens()} if user == OWNER else {}
    values = {"fault": "", "done": "", "secret": ""} | lists | shown
    return show_page("accounts.html" if lists else "account.html", status, user=user, **values)


def _logins(request: Request) -> Logins:
    logins: Logins = request.app.state.logins
    return logins


async def _enter(request: Request, secret: str, path: str) -> Response:
    book: api.Casebook = request.app.state.book
    if path == "/" and not await run_in_threadpool(book.bases.list_names):
        account = await run_in_threadpool(book.accounts.identify, secret, "login")
        path = "/workbench" if account and account.role == "author" else path
    return _set_cookie(request, redirect(path if _OWN_PATH.fullmatch(path) else "/"), secret)


def _set_cookie(request: Request, reply: Response, secret: str) -> Response:
    site = _logins(request).site
    reply.set_cookie(site.cookie, secret, secure=site.has_tls, httponly=True, samesite="lax")
    return reply


def _refuse_login(error: Exception, name: str, next: str) -> Response:
    reply = show_page("login.html", status_of(error), name=name, next=next, fault=str(error))
    reply.headers.update(headers_of(error))
    return reply
