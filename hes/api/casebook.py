"""A folder's casebook: the versions of its bases, the cases that they have answered, and who may use them.

    book = api.open_casebook("ward")
    book.bases.release("heart", "ann", "First version")       # hes/api/bases.py
    book.bases.in_use("heart").base.run(cases)
    record = book.record("heart", "P-17", {"age": 63}, "bob")
    book.records.sign("heart", "P-17", "bob", record.revision)  # hes/api/records.py
    book.consultations.start("heart", "bob")                    # hes/api/consultations.py
    book.tables.enter_outcomes("heart", upload, "bob")          # hes/api/record_tables.py, also export
    book.figures("heart", by="month"), book.drift("heart")      # hes/casebook/figures.py
    book.accounts.log_in("bob", password)                       # hes/casebook/accounts.py

`who` and `owner` are taken as given: the caller has found out who it is, and whether that role may do this.
Beside the errors for a bad value, `hes.errors` has `NotFoundError`, `ConflictError`, its kind `StaleError`,
`StorageError` and `LoginError`. A message may quote an ID or a value, so it is for the user, and not for a log.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

from hes import files
from hes.api.bases import Bases, check_name
from hes.api.consultations import Consultations
from hes.api.record_tables import RecordTables, read_once
from hes.api.records import Records
from hes.casebook import FILE_NAME
from hes.casebook.accounts import Accounts
from hes.casebook.database import Database, name_database
from hes.casebook.figures import DriftCheck, Tally, check_drift, count_up
from hes.casebook.records import Record
from hes.cases.cells import Cells
from hes.cases.tables import CaseSource
from hes.errors import FileError, HesError, NotFoundError, StorageError, check_count, did_you_mean


class Casebook:
    """Safe to share between threads, and other processes may have it open too. What a call stores is on the disk."""

    def __init__(self, folder: Path, database: Database) -> None:
        self.folder, self.name, self._database = folder, database.name, database  # The name has no password.
        self.bases = Bases(folder, database)
        self.records = Records(self.bases, database)
        self.consultations = Consultations(self.bases, self.records, database)
        self.tables = RecordTables(self.bases, self.records, self.name)
        self.accounts = Accounts(database)

    def record(self, name: str, case_id: object, answers: Mapping[str, object], who: str) -> Record:
        """Answer a case with the version in use, and store it. The same request again stores nothing more."""
        return self.records.add(self.bases.in_use(name), case_id, answers, who)[0]

    @property
    def is_local(self) -> bool:
        """A read then waits for no server and no writer."""
        return self._database.is_sqlite

    @property
    def place(self) -> Path | str:
        """The database's file, or its URL with any password, for another process that must open it."""
        return self._database.place

    def title_of(self, name: str) -> str:
        """That of the version in use. A base that has none, or cannot be opened, goes by its name."""
        try:
            return self.bases.in_use(name).base.rules.title or name
        except NotFoundError:
            if name not in self.records.list_bases():
                raise
        except StorageError:
            raise
        except HesError:
            pass
        return name

    def figures(self, name: str, by: str = "version") -> list[Tally]:
        """Volume, verdicts, overrides and error of each output: by version, day, week, month or year, oldest first."""
        return count_up(self.records.store.count_standings(check_name(name)), by)

    def drift(self, name: str, latest: int = 500) -> DriftCheck:
        """The inputs in which the latest records clearly differ from the training cases of the version in use."""
        check_count("latest", latest)
        return check_drift(self.bases.in_use(name).base, self.records.store.list_latest_cases(name, latest))

    def close(self) -> None:
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Casebook {self.name}>"


def open_casebook(folder: files.PathLike, database: str | None = None, *, create: bool = True) -> Casebook:
    """That of the `.rules` files in the folder: an SQLite file beside them, or the database at this URL.

    Without `create`, it raises `NotFoundError` if there is none yet.
    """
    files.check_path(folder)
    if not os.path.isdir(folder):  # noqa: PTH112 - `Path.is_dir` can raise.
        raise FileError(f"{os.fspath(folder)}: there is no such folder.")
    real = Path(os.path.realpath(folder))
    return Casebook(real, Database(database or real / FILE_NAME, create=create))


def open_casebook_of(
    path: files.PathLike, database: str | None = None, *, create: bool = False
) -> tuple[Casebook, str]:
    """The casebook beside a rules file, and the base's name in it."""
    files.check_path(path)
    file = Path(path)
    if file.suffix.lower() != ".rules":
        raise FileError(f"{file}: the casebook knows a base by its file, whose name must end in .rules.")
    if create and not (os.path.lexists(file) or database or os.path.lexists(file.parent / FILE_NAME)):
        raise FileError(f"{file}: there is no such file.")
    book = open_casebook(file.parent, database, create=create)
    names = book.bases.list_names()
    # Where the file system overlooks letter case, the base has the one name that its file really has.
    alike = [each for each in names if each.casefold() == file.stem.casefold() and os.path.lexists(file)]
    if file.stem in names or alike or file.stem in book.records.list_bases():
        return book, alike[0] if alike and file.stem not in names else file.stem
    book.close()
    raise NotFoundError(
        f"{file}: there is no such rules file in the casebook's folder.{did_you_mean(file.stem, names)}"
    )


def open_as_cases(source: files.PathLike, name: str | None) -> CaseSource:
    """A casebook's file or URL as a table. Its bases are told apart as a workbook's sheets are."""
    place = source if isinstance(source, str) and "://" in source else Path(source)

    def gather(headings: Collection[str]) -> Cells:
        with Casebook(Path(), Database(place, create=False)) as book:
            return book.tables.gather_for(name, headings)

    return read_once(name_database(place), gather)
