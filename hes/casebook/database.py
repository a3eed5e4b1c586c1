"""The connection to SQLite or PostgreSQL: transactions, migrations, and faults in the user's words."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from hes.casebook import schema
from hes.errors import NotFoundError, SettingError, StorageError, check_type, needs_extra

WAIT_SECONDS = 20  # For another writer, or for a server.
_WRITERS_LOCK = 0x686573  # One writer at a time in PostgreSQL too, so that both databases behave alike.
_MIGRATING = threading.Lock()  # Alembic keeps its context in a module.

_NONE_YET = "there is no casebook yet. hes release, hes consult --record and hes serve start one."
_FULL = "the disk is full, so this was not stored. All that was stored before is safe. Free some space, and try again."
_LOCKED = "another program is keeping the casebook locked. Close it, or try again in a moment."
_READ_ONLY = "you may not write to the casebook. Check the rights to it, and to its folder."
_DAMAGED = "this is not a casebook, or it is damaged. Put its latest backup in its place."
# By the start of SQLite's name for the error, or of PostgreSQL's SQLSTATE.
_CAUSES = {
    ("SQLITE_FULL", "53100"): _FULL,
    ("SQLITE_IOERR",): "the disk is full or failing, so the casebook cannot be read or written. Check the disk.",
    ("SQLITE_BUSY", "SQLITE_LOCKED", "55P03"): _LOCKED,
    ("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM", "42501", "25006"): _READ_ONLY,
    ("SQLITE_NOTADB", "SQLITE_CORRUPT", "XX001", "XX002"): _DAMAGED,
}


class Database:
    """Opens a casebook, and makes or upgrades its tables. Safe to share between threads."""

    def __init__(self, place: Path | str, *, create: bool = True) -> None:
        """`place` is an SQLite file, or a URL. Without `create`, a casebook must be there already."""
        url, self.name = _to_url(place), name_database(place)
        self.place = place if isinstance(place, str) else place.absolute()
        self.is_sqlite = url.drivername == "sqlite"
        if self.is_sqlite and not create and not os.path.lexists(self.name):
            raise NotFoundError(f"{self.name}: {_NONE_YET}")
        self._engine = _open_sqlite(url) if self.is_sqlite else _open_postgresql(url)
        self._turn = threading.Lock()  # SQLite's own waiting is by sleeps that grow to 100 ms.
        try:
            self._migrate(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees what was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise StorageError(
                f"{self.name}: {self._describe(error)}"
            ) from None  # The driver's words may quote a case.
        except sa.exc.TimeoutError:
            raise StorageError(f"{self.name}: the casebook is too busy. Try again in a moment.") from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction with no other writer beside it. Once the block has ended, it is on the disk."""
        if not self._turn.acquire(timeout=WAIT_SECONDS):
            raise StorageError(f"{self.name}: {_LOCKED}")
        try:
            with self.read() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    connection.execution_options(isolation_level="READ COMMITTED")
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'")
                    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
                yield connection
                connection.commit()
        finally:
            self._turn.release()

    def wipe_free_space(self) -> None:
        """Write the tables anew, so that nothing of a deleted row is left in their files."""
        with self._turn, self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("VACUUM")
                if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    raise StorageError(f"{self.name}: {_LOCKED}")
            else:
                connection.exec_driver_sql("VACUUM (FULL, ANALYZE) hes_records, hes_events, hes_consultations")

    def _migrate(self, create: bool) -> None:
        with self.read() as connection:
            found, tables = None, sa.inspect(connection).get_table_names()
            if schema.REVISION_TABLE in tables:
                found = connection.exec_driver_sql(f"SELECT version_num FROM {schema.REVISION_TABLE}").scalar()
            elif self.is_sqlite and tables:
                raise StorageError(f"{self.name}: this is another program's database, and not a casebook.")
            elif not create:
                raise NotFoundError(f"{self.name}: {_NONE_YET}")
            if found is not None and not (found.isdecimal() and int(found) <= int(schema.REVISION)):
                raise StorageError(f"{self.name}: a newer hes has written this casebook. Upgrade hes to open it.")
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")  # The file keeps this.
        if found == schema.REVISION:
            return
        from alembic import command, config

        settings = config.Config()
        settings.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        with _MIGRATING, self.write() as connection:
            settings.attributes["connection"] = connection
            command.upgrade(settings, "head")

    def _describe(self, error: sa.exc.DBAPIError) -> str:
        code = getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None) or ""
        if cause := next((words for codes, words in _CAUSES.items() if code.startswith(codes)), None):
            return cause
        if not self.is_sqlite and error.statement is None and not error.connection_invalidated and not code:
            said = str(error.orig).splitlines()[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
            return f"cannot connect to the database: {said.rstrip('.')}."
        if error.connection_invalidated:
            return "the connection to the database was lost. Try again."
        return f"the database refused this ({code or type(error.orig).__name__})."


def name_database(place: Path | str) -> str:
    """What messages call it. A password may stand in the query too, so that is left out."""
    url = _to_url(place)
    return url.database or "" if url.drivername == "sqlite" else f"postgresql://{url.host or ''}/{url.database or ''}"


def _to_url(place: Path | str) -> sa.URL:
    if isinstance(place, Path):
        return sa.URL.create("sqlite", database=str(place))
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(place)
        if (
            url.drivername in ("postgresql", "postgres", "postgresql+psycopg")
            and "@" not in f"{url.host}{url.database}"
        ):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return sa.URL.create("sqlite", database=url.database)
    raise SettingError(
        "Give the database as postgresql://USER@HOST/NAME, or as sqlite:///FILE. In a password, write @ as %40."
    )


def _open_sqlite(url: sa.URL) -> sa.Engine:
    try:
        # Made here, for its owner alone. SQLite gives the files beside it the same rights.
        with suppress(FileExistsError):
            os.close(os.open(url.database or "", os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StorageError(f"{url.database}: cannot make the casebook: {error.strerror}.") from None
    arguments = {"isolation_level": None, "timeout": WAIT_SECONDS}  # `write` begins its own transactions.
    engine = sa.create_engine(url, connect_args=arguments, hide_parameters=True, pool_size=8, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        for setting in ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
            connection.execute(f"PRAGMA {setting}")

    return engine


def _open_postgresql(url: sa.URL) -> sa.Engine:
    with needs_extra("postgresql"):
        return sa.create_engine(
            url,
            connect_args={"connect_timeout": WAIT_SECONDS, "client_encoding": "utf8"},
            hide_parameters=True,
            isolation_level="AUTOCOMMIT",  # A read is then one round trip.
            pool_pre_ping=True,
            pool_size=8,
        )


def check_text(what: str, text: object, most: int, *, required: bool = False) -> str:
    """A name or a remark that every database can hold, without the spaces round it."""
    check_type(what, text, str, "text")
    text = str(text).strip()
    if len(text) > most:
        raise SettingError(f"{what} can have at most {most:,} characters.")
    if re.search(r"[\x00\ud800-\udfff]", text):
        raise SettingError(f"{what} has a character that is not text.")
    if required and not text:
        raise SettingError(f"{what} is needed.")
    return text


def check_who(who: object) -> str:
    return check_text("The person's name", who, 200, required=True)


def check_remark(what: str, text: object, *, required: bool = False) -> str:
    """A browser ends its lines with a carriage return too, which a page would show as a bad character."""
    return re.sub(r"\r\n?", "\n", check_text(what, text, 10_000, required=required))
