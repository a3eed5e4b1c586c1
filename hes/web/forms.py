"""What a page's form sends, and what must outlast a redirect without standing in an address."""

import secrets
import threading
from typing import Annotated, Any

from fastapi import Depends, Form, Request

from hes import api

_MOST_FIELDS, _MOST_SLIPS = 50_000, 2000

Text = Annotated[str, Form()]
Whole = Annotated[int, Form()]
Flag = Annotated[bool, Form()]


async def _read_fields(request: Request) -> dict[str, str]:
    return {name: text for name, text in (await request.form()).items() if isinstance(text, str)}


Fields = Annotated[dict[str, str], Depends(_read_fields)]


async def _read_entries(request: Request) -> dict[str, api.Entry]:
    """A field has a hidden `was:NAME`, and any number of controls called `is:NAME`."""
    form = await request.form(max_fields=_MOST_FIELDS)
    texts: dict[str, list[str]] = {}
    for key, text in form.multi_items():
        if isinstance(text, str):
            texts.setdefault(key, []).append(text)
    names = (key.removeprefix("was:") for key in texts if key.startswith("was:"))
    return {name: api.Entry(texts.get(f"is:{name}", []), texts[f"was:{name}"][0]) for name in names}


Entries = Annotated[dict[str, api.Entry], Depends(_read_entries)]


class Slips:
    """Search texts and messages, in memory only, each under a random key that serves only its owner."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], Any] = {}
        self._lock = threading.Lock()

    def keep(self, owner: str, content: Any) -> str:
        key = secrets.token_hex(8)
        with self._lock:
            self._kept[owner, key] = content
            if len(self._kept) > _MOST_SLIPS:
                del self._kept[next(iter(self._kept))]
        return key

    def find(self, owner: str, key: str) -> Any:
        return self._kept.get((owner, key))


slips = Slips()


def with_notes(path: str, owner: str, notes: list[str]) -> str:
    """The address of a page that will show these notes."""
    return f"{path}{'&' if '?' in path else '?'}notes={slips.keep(owner, notes)}" if notes else path


async def _find_notes(request: Request, notes: str = "") -> list[str]:
    found = slips.find(request.scope["user"].name, notes)
    return found if isinstance(found, list) else []


Notes = Annotated[list[str], Depends(_find_notes)]
