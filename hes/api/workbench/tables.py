"""The tables of cases that an author has given a base, and the one that is in use."""

import hashlib
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from hes import files
from hes.api.casebook import Casebook
from hes.api.job import Options
from hes.api.workbench.storage import make_folder, read_json, write_json
from hes.cases.cells import Cells
from hes.cases.reader import CaseTable, read_cases
from hes.cases.spelling import normalise
from hes.cases.tables import WORKBOOK_STARTS, CaseSource, open_table
from hes.errors import NotFoundError
from hes.language.tree import Derived, Input, Output, RuleBase

RECORDED = "recorded"  # The key of the base's cases in the casebook.


@dataclass(frozen=True)
class Table:
    key: str  # From its content.
    name: str  # That of the file that was uploaded.
    sheet: str | None = None
    encoding: str | None = None
    skip_bad: bool = False
    allow_missing: bool = False

    @property
    def options(self) -> Options:
        """For a job that is given its `source`."""
        return {"skip_bad": self.skip_bad, "allow_missing": self.allow_missing}


class Tables:
    """A table is read from the disk once, and its cells are given their meaning again only if declarations change."""

    def __init__(self, folder: Path, book: Casebook, name: str) -> None:
        self._folder, self._book, self._name = folder, book, name
        self._turn = threading.RLock()
        self._open = lru_cache(2)(self._open_once)
        self.list_sheets = lru_cache(32)(self._list_sheets)
        self._read: dict[object, CaseTable] = {}

    def list_all(self) -> list[Table]:
        """The uploaded ones in order, then the recorded cases if there are any."""
        stored = {key: Table(**each) for key, each in self._load().get("tables", {}).items()}
        recorded = stored.pop(RECORDED, Table(RECORDED, "The recorded cases", allow_missing=True))
        return [*stored.values(), *[recorded] * (self._name in self._book.records.list_bases())]

    def get(self, key: str) -> Table:
        if found := next((each for each in self.list_all() if each.key == key), None):
            return found
        raise NotFoundError("That table is no longer here. Choose or upload another.")

    @property
    def in_use(self) -> Table | None:
        """The one that edits are tried on."""
        tables, key = self.list_all(), self._load().get("in_use")
        return next((each for each in tables if each.key == key), tables[0] if tables else None)

    def use(self, key: str) -> None:
        with self._turn:
            self._store(in_use=self.get(key).key)

    def add(self, upload: files.Upload, **settings: Any) -> Table:
        """Keep a file as it is. `settings` are those of a `Table`."""
        key = hashlib.sha256(upload.content).hexdigest()[:16]
        with self._turn:
            with files.replacing(make_folder(self._folder) / key) as scratch:
                scratch.write_bytes(upload.content)
            earlier = self._load().get("tables", {}).get(key, {})
            return self.update(Table(**earlier | {"key": key, "name": upload.name} | settings))

    def update(self, table: Table) -> Table:
        """Store how it is to be read."""
        with self._turn:
            self._store(tables=self._load().get("tables", {}) | {table.key: asdict(table)})
        return table

    def configure(self, key: str, sheet: str, encoding: str, *, skip_bad: bool, allow_missing: bool) -> None:
        """As a form gives it. An empty text leaves that choice to the reader."""
        if encoding:
            files.check_encoding(encoding)
        reading: dict[str, Any] = {"sheet": sheet or None, "encoding": encoding or None}
        self.update(replace(self.get(key), **reading, skip_bad=skip_bad, allow_missing=allow_missing))

    def remove(self, key: str) -> None:
        """Delete an uploaded file, if it is still there."""
        with suppress(NotFoundError), self._turn, files.file_faults("remove", self._folder):
            path = self._folder / self.get(key).key
            self._store(tables={other: each for other, each in self._load().get("tables", {}).items() if other != key})
            path.unlink(missing_ok=True)
            self._open.cache_clear()
            self._read.clear()

    def as_upload(self, key: str) -> files.Upload:
        return files.Upload(self.get(key).name, files.read_bytes(self._folder / key))

    def _list_sheets(self, key: str) -> list[str]:
        """Empty unless it is a workbook."""
        if key == RECORDED or not (content := self.as_upload(key).content).startswith(WORKBOOK_STARTS):
            return []
        from hes.cases.excel import list_sheets

        return list_sheets(content)

    def source(self, table: Table) -> CaseSource:
        """For wherever cases are wanted, together with the table's `options`."""
        state = self._book.records.store.summarise_edits(self._name) if table.key == RECORDED else None
        return self._open(replace(table, skip_bad=False, allow_missing=False), state)

    def read(self, table: Table, rules: RuleBase) -> CaseTable:
        """With true outcomes where it has them. It raises the reader's `CaseError`."""
        return self._read_source(self.source(table), table, rules)

    def read_for_each(self, table: Table, *versions: RuleBase) -> list[CaseTable]:
        """The same rows for all, even if a case is recorded meanwhile."""
        source = self.source(table)
        return [self._read_source(source, table, rules) for rules in versions]

    def _read_source(self, source: CaseSource, table: Table, rules: RuleBase) -> CaseTable:
        key = id(source), table, _find_what_reading_needs(rules)
        with self._turn:
            read = self._read.pop(key) if key in self._read else read_cases(source, rules, **table.options)
            self._read = {**dict(list(self._read.items())[-2:]), key: read}
            return read

    def _open_once(self, table: Table, _: object) -> CaseSource:
        self._read = {}  # An `id` may now be another source's.
        if table.key == RECORDED:
            return replace(self._book.tables.as_cases(self._name), name=table.name)
        upload = files.Upload(table.name, files.read_bytes(self._folder / table.key))
        source, turn = open_table(upload, sheet=table.sheet, encoding=table.encoding), threading.Lock()
        read_cells, last = lru_cache(2)(lambda names: list(source.batches(names))), list[Cells]()

        def batches(names: Collection[str]) -> list[Cells]:
            """The names only find the row of headings. One that has most of them will be found again."""
            wanted = set(map(normalise, names)) - {""}
            with turn:
                if not last or 2 * len(wanted.intersection(map(normalise, last[0].headings))) <= len(wanted):
                    last[:] = read_cells(tuple(names))
                return list(last)

        return replace(source, batches=batches)

    def _load(self) -> dict[str, Any]:
        return read_json(self._folder / "tables.json")

    def _store(self, **changes: object) -> None:
        write_json(self._folder / "tables.json", self._load() | changes)


def _find_what_reading_needs(rules: RuleBase) -> object:
    """An `ONLY IF` may rest on concepts, and so on any rule."""
    if any(each.only_if for each in rules.inputs.values()):
        return rules.statements
    return rules.every(Input), rules.every(Derived), rules.every(Output)
