"""The OpenAPI description. Each base has paths of its own, so that they can name its inputs."""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from hes import api
from hes.version import VERSION

Schema = dict[str, Any]
_TEXT, _COUNT, _OBJECT = {"type": "string"}, {"type": "integer"}, {"type": "object"}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "404": "There is no such base or record.",
    "409": "The ID has another case, or somebody else has changed the record.",
    "413": "The body is too large.",
    "422": "A value is bad.",
    "default": "Too many wrong tokens (429), a full disk or a locked casebook (503), or another refusal.",
}


def describe_service(versions: Sequence[api.Version]) -> Schema:
    entry = {key: {"type": ["string", "null"]} for key in ("title", "version", "error")}
    bases = _object(bases=_array(_object(name=_TEXT, draft={"type": ["boolean", "null"]}, **entry)))
    paths = {"/api/bases": {"get": _operation("list_bases", "Lists the bases.", None, bases)}}
    schemas = {"refusal": _object(detail=_TEXT)}
    for version in versions:
        key = re.sub(r"[^A-Za-z0-9_-]", lambda found: f".{ord(found[0]):x}.", version.name)  # OpenAPI allows no more.
        own = api.describe_schemas(version.base)
        schemas |= {f"{key}_{part}": schema for part, schema in own.items()}
        paths |= _describe_paths(version, key, **{part: _reference(f"{key}_{part}") for part in own})
    return {
        "openapi": "3.1.0",
        "info": {"title": "hes", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _describe_paths(version: api.Version, key: str, case: Schema, outcome: Schema, answer: Schema) -> Schema:
    root, title = f"/api/bases/{quote(version.name)}", version.base.rules.title or version.name
    record = _object(
        id=_TEXT,
        version=_TEXT,
        revision=_COUNT,
        who=_TEXT,
        at=_TEXT | {"format": "date-time"},
        case=_OBJECT,  # Its version may have had other inputs.
        answer=_OBJECT,
        verdict=_TEXT,
        urgent={"type": "boolean"},
        needs_person={"type": "boolean"},
        headlines=_array(_TEXT),
        decisions=_OBJECT,
        outcomes=_OBJECT,
        signature={"type": ["object", "null"]},
        history=_array(_OBJECT),
    )
    case_id = {"name": "id", "in": "path", "required": True, "schema": _TEXT}
    any_id = case_id | {"in": "query", "description": "Also . or .., which a path cannot hold."}
    revision = {"name": "revision", "in": "query", "schema": _COUNT, "description": "The record's, as you last saw it."}
    to_run = _object("reasons", cases=_array(case), reasons=_COUNT), _object(version=_TEXT, answers=_array(answer))
    to_explain = _object("why_not", case=case, why_not=_TEXT), _object(version=_TEXT, result=_OBJECT)
    routes: list[tuple[str, str, str, str, tuple[Schema | None, Schema], list[Schema]]] = [
        ("post", "run", "run", "Answers cases, and records nothing.", to_run, []),
        ("post", "explain", "explain", "Justifies the answers to one case.", to_explain, []),
        ("post", "cases", "record", "Answers a case and records it, once.", (_object(id=_TEXT, case=case), record), []),
        ("get", "cases/{id}", "get_record", "Gives a record.", (None, record), [case_id]),
        ("put", "cases/{id}/outcome", "set_outcome", "Says what was true.", (outcome, record), [case_id, revision]),
        ("get", "cases", "find_record", "Gives a record.", (None, record), [any_id]),
        ("put", "outcome", "find_and_set_outcome", "Says what was true.", (outcome, record), [any_id, revision]),
    ]
    paths: Schema = {}
    for method, path, job, summary, bodies, parameters in routes:
        operation = _operation(f"{key}_{job}", summary, *bodies) | {"tags": [title], "parameters": parameters}
        paths.setdefault(f"{root}/{path}", {})[method] = operation
    return paths


def _operation(name: str, summary: str, body: Schema | None, reply: Schema) -> Schema:
    refusals = {status: _content(_reference("refusal"), description=words) for status, words in _REFUSALS.items()}
    operation = {"operationId": name, "summary": summary}
    request = {} if body is None else {"requestBody": _content(body, required=True)}
    return operation | request | {"responses": {"200": _content(reply, description="Done."), **refusals}}


def _content(schema: Schema, **facts: object) -> Schema:
    return {"content": {"application/json": {"schema": schema}}, **facts}


def _object(optional: str = "", /, **properties: Any) -> Schema:
    return {"type": "object", "properties": properties, "required": [name for name in properties if name != optional]}


def _array(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}
