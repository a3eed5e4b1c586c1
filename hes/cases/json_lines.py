"""JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import TextIO

import numpy as np

from hes.cases.cells import Cells
from hes.cases.frames import from_records
from hes.errors import CaseError


def read_json(text: TextIO) -> Iterator[Cells]:
    """One object on each line, or one list of objects. Any line may bring a new key, so this is a single batch."""
    content = text.read()
    if content.lstrip().startswith("["):
        try:
            yield from_records(_JSON.decode(content))
        except (ValueError, RecursionError) as error:
            raise CaseError(f"this is not valid JSON: {error}.") from None
        return
    records: list[dict[str, object]] = []
    rows, broken = [], {}
    for row, line in enumerate(content.split("\n"), 1):
        if line.strip():
            record = _json_record(line)
            if isinstance(record, str):
                broken[len(records)] = record
            records.append({} if isinstance(record, str) else record)
            rows.append(row)
    if len(broken) == len(rows):
        raise CaseError(f"row {rows[0]}: {broken[0]}" if rows else "this file is empty.")
    yield replace(from_records(records), rows=np.array(rows, dtype=np.intp), broken=broken)


def _json_record(line: str) -> dict[str, object] | str:
    """The line's object, or what is wrong with it."""
    try:
        record = _JSON.decode(line)
    except (ValueError, RecursionError) as error:
        return f"this line is not one whole JSON object ({getattr(error, 'msg', error)})."
    return record if isinstance(record, dict) else 'this line is not a JSON object, such as {"age": 63}.'


def _keeping_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """A repeated key gets the list of its values, which is a bad cell if a rule reads it."""
    if len(record := dict(pairs)) == len(pairs):
        return record
    given: dict[str, list[object]] = {}
    for key, value in pairs:
        given.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in given.items()}


_JSON = json.JSONDecoder(object_pairs_hook=_keeping_repeats)
