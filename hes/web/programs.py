"""The HTTP API, for other programs."""

import json
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response

from hes import api
from hes.web.access import Book, User
from hes.web.openapi import describe_service
from hes.web.replies import hide_folder, json_response

router = APIRouter()
_SMALL_BODY, _FEW_CASES = 4096, 8


async def _body(request: Request) -> bytes:
    """It is parsed in the route's own thread, so that a long one holds up nobody else."""
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


async def run(request: Request) -> Response:
    """A thread, or FastAPI's dependencies, would cost more than a case or two of a base that is already open."""
    body, name, state = await request.body(), request.path_params["name"], request.app.state
    book, last = state.book, state.last_run.get(name)
    if len(body) <= _SMALL_BODY and last and book.is_local and book.bases.is_in_use(last):
        given = _read_fields(body, "cases", optional="reasons")
        if isinstance(given["cases"], list) and len(given["cases"]) <= _FEW_CASES and "reasons" not in given:
            return _answer(last, given)
    version = await run_in_threadpool(book.bases.in_use, name)
    reply = await run_in_threadpool(lambda: _answer(version, _read_fields(body, "cases", optional="reasons")))
    state.last_run[name] = version
    return reply


router.add_route("/api/bases/{name}/run", run, methods=["POST"])


def _answer(version: api.Version, given: dict[str, Any]) -> Response:
    answers = api.run_records(version.base, given["cases"], given.get("reasons", 0))
    return json_response({"version": version.label, "answers": answers})


@router.post("/api/bases/{name}/explain")
def explain(name: str, body: Body, book: Book) -> Response:
    version = book.bases.in_use(name)
    given = _read_fields(body, "case", optional="why_not")
    explanation = version.base.explain(given["case"], why_not=given.get("why_not"))
    return json_response({"version": version.label, "result": explanation.to_dict()})


@router.post("/api/bases/{name}/cases")
def record(name: str, body: Body, book: Book, user: User) -> Response:
    given = _read_fields(body, "id", "case")
    return _show_record(book, book.record(name, given["id"], given["case"], user.name))


# The ID may stand in the query instead, since clients and proxies take `.` and `..` out of a path.
@router.get("/api/bases/{name}/cases")
@router.get("/api/bases/{name}/cases/{id:path}")
def get_record(name: str, id: str, book: Book) -> Response:
    return _show_record(book, book.records.get(name, id))


@router.put("/api/bases/{name}/outcome")
@router.put("/api/bases/{name}/cases/{id:path}/outcome")
def set_outcome(name: str, id: str, body: Body, book: Book, user: User, revision: int | None = None) -> Response:
    return _show_record(book, book.records.set_outcome(name, id, _read_object(body), user.name, revision))


@router.get("/api/bases")
def list_bases(request: Request, book: Book) -> Response:
    bases = [
        {
            "name": name,
            "title": version and version.base.rules.title,
            "version": version and version.label,
            "draft": version and version.is_draft,
            "error": hide_folder(request, error) or None,
        }
        for name, version, error in book.bases.list_all()
    ]
    return json_response({"bases": bases})


@router.get("/openapi.json")
def describe(book: Book) -> Response:
    return json_response(describe_service([each.version for each in book.bases.list_all() if each.version]))


def _show_record(book: api.Casebook, record: api.Record) -> Response:
    return json_response(record.to_dict() | {"history": [each.to_dict() for each in book.records.history(record)]})


def _read_object(body: bytes) -> dict[str, Any]:
    try:
        content = json.loads(body, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise HTTPException(400, f"The body is not JSON, at line {error.lineno}, column {error.colno}.") from None
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not UTF-8, is nested too deeply or has too long a number.") from None
    if not isinstance(content, dict):
        raise HTTPException(422, "The body must be a JSON object, in braces.")
    return content


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Python would silently keep the last of two values."""
    if len(content := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise HTTPException(422, f"The body gives {key[:80]!r} twice in one object.")
    return content


def _read_fields(body: bytes, *needed: str, optional: str = "") -> dict[str, Any]:
    content = _read_object(body)
    if content.keys() - {optional} != set(needed):
        wanted = " and ".join(f'"{each}"' for each in needed)
        more = f', may have "{optional}",' if optional else ""
        raise HTTPException(422, f"The body must have {wanted}{more} and nothing else.")
    return content
