"""Who may use the service. Passwords are kept as Argon2 hashes, and tokens as SHA-256 digests."""

import hashlib
import math
import secrets
import threading
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Literal, NamedTuple

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from hes.casebook.database import Database, check_text, check_who
from hes.casebook.schema import accounts, now, tokens
from hes.errors import ConflictError, LoginError, NotFoundError, SettingError, check_type
from hes.language.source import fold

Role = Literal["author", "user"]
TokenKind = Literal["login", "api"]
ROLES = ("author", "user")
LIFETIMES = {"login": timedelta(hours=12), "api": timedelta(days=365)}
LOGIN_GRACE = timedelta(hours=2)  # A login that is being worked with lasts at least so much longer.
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
_FREE_TRIES, _LONGEST_WAIT, _NAMES_WATCHED = 5, 300, 10_000


class Account(NamedTuple):
    name: str
    role: Role  # Only an author may change or release rules.


class Token(NamedTuple):
    """All but the secret, which is not kept."""

    id: str
    account: str
    label: str
    expires: datetime


class Accounts:
    """Names are compared without regard to letter case."""

    def __init__(self, database: Database) -> None:
        self._database, self._hasher = database, PasswordHasher()
        self._hashing = threading.Semaphore(2)  # Each hash takes 64 MB.
        self._tries: dict[
            str, tuple[int, float]
        ] = {}  # By name: those since the last success, and the last one's time.
        self._tries_lock = threading.Lock()

    def add(self, name: str, role: str, password: str | None) -> Account:
        """Without a password it cannot log in, and serves for a program's tokens."""
        name, hashed = check_who(name), None if password is None else self._hash(password)
        account = Account(name, _check_role(role))
        with self._database.write() as connection:
            if connection.scalar(sa.select(accounts.c.name).where(accounts.c.folded_name == fold(name))):
                raise ConflictError(f"There is already an account {name}.")
            row = {"folded_name": fold(name), "name": name, "role": role, "password_hash": hashed}
            connection.execute(accounts.insert(), row)
        return account

    def list_all(self) -> list[Account]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(accounts.c.name, accounts.c.role).order_by(accounts.c.folded_name))
            return [Account(*row) for row in rows]

    def remove(self, name: str) -> None:
        """Its logins and tokens end at once. Records keep its name."""
        with self._database.write() as connection:
            connection.execute(accounts.delete().where(accounts.c.folded_name == _find(connection, name)))

    def set_role(self, name: str, role: str) -> None:
        with self._database.write() as connection:
            own = accounts.c.folded_name == _find(connection, name)
            connection.execute(accounts.update().where(own).values(role=_check_role(role)))

    def set_password(self, name: str, password: str) -> None:
        """This ends the account's logins."""
        hashed = self._hash(password)
        with self._database.write() as connection:
            key = _find(connection, name)
            connection.execute(accounts.update().where(accounts.c.folded_name == key).values(password_hash=hashed))
            connection.execute(tokens.delete().where(tokens.c.account == key, tokens.c.kind == "login"))

    def log_in(self, name: str, password: str) -> str:
        """A new login's secret, for a cookie.

        Raises `LoginError`, alike for a wrong name and a wrong password. After five failures for a name, each further
        try must wait twice as long, up to five minutes. The error's `wait` then has the seconds that are left.
        """
        key = fold(check_who(name))
        check_type("A password", password, str, "text")
        self._count_try(key)
        with self._database.read() as connection:
            hashed = connection.scalar(sa.select(accounts.c.password_hash).where(accounts.c.folded_name == key))
        is_right = False
        with self._hashing, suppress(VerificationError):
            is_right = self._hasher.verify(hashed or self._decoy, _encode(password))
        if not (is_right and hashed):
            raise LoginError("The name or the password is wrong.")
        with self._tries_lock:
            self._tries.pop(key, None)
        return self.issue_token(name, kind="login")

    def issue_token(
        self, name: str, label: str = "", *, kind: TokenKind = "api", lifetime: timedelta | None = None
    ) -> str:
        """A new secret, which cannot be shown again. A login lasts 12 hours, and a program's token a year."""
        secret, label = secrets.token_urlsafe(32), check_text("A token's label", label, 200)
        expires = now() + (LIFETIMES[kind] if lifetime is None else lifetime)
        with self._database.write() as connection:
            connection.execute(tokens.delete().where(tokens.c.expires <= now()))
            row = {"digest": _digest(secret), "kind": kind, "label": label, "expires": expires}
            connection.execute(tokens.insert(), row | {"account": _find(connection, name)})
        return secret

    def identify(self, secret: str, kind: TokenKind = "api") -> Account | None:
        """Whose token or login this is, unless it has expired or been revoked. It costs one small query."""
        with self._database.read() as connection:
            row = connection.execute(_HOLDER, {"digest": _digest(secret), "kind": kind, "now": now()}).first()
        return None if row is None else Account(*row)

    def prolong_login(self, secret: str) -> None:
        """So that it does not end in the middle of work. One that has ended stays so."""
        until = now() + LOGIN_GRACE
        ending = tokens.c.digest == _digest(secret), tokens.c.kind == "login", tokens.c.expires.between(now(), until)
        with self._database.read() as connection:  # Mostly there is nothing to write, and no lock to wait for.
            if connection.scalar(sa.select(tokens.c.digest).where(*ending)) is None:
                return
        with self._database.write() as connection:
            connection.execute(tokens.update().where(*ending).values(expires=until))

    def revoke(self, secret: str) -> None:
        """Log out, or end a token."""
        with self._database.write() as connection:
            connection.execute(tokens.delete().where(tokens.c.digest == _digest(secret)))

    def list_tokens(self) -> list[Token]:
        """The programs' tokens that are still valid."""
        query = sa.select(tokens.c.digest, accounts.c.name, tokens.c.label, tokens.c.expires).join(accounts)
        query = query.where(tokens.c.kind == "api", tokens.c.expires > now()).order_by(tokens.c.expires)
        with self._database.read() as connection:
            return [Token(*row) for row in connection.execute(query)]

    def remove_token(self, token_id: str) -> None:
        """By the `id` in `list_tokens`."""
        with self._database.write() as connection:
            connection.execute(tokens.delete().where(tokens.c.digest == check_text("A token's ID", token_id, 200)))

    def _hash(self, password: str) -> str:
        check_type("A password", password, str, "text")
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise SettingError(f"A password needs from {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
        with self._hashing:
            return self._hasher.hash(_encode(password))

    @cached_property
    def _decoy(self) -> str:
        """Checked where there is no such account, so that the time taken does not tell."""
        return self._hasher.hash(secrets.token_bytes())

    def _count_try(self, key: str) -> None:
        """Before the password is checked, so that tries which are made at once all count."""
        with self._tries_lock:
            count, last = self._tries.get(key, (0, -math.inf))
            pause = min(2 ** (count - _FREE_TRIES + 1), _LONGEST_WAIT) if count >= _FREE_TRIES else 0
            if (wait := last + pause - time.monotonic()) > 0:
                raise LoginError(f"Too many failed logins. Try again in {math.ceil(wait)} s.", math.ceil(wait))
            if len(self._tries) >= _NAMES_WATCHED:
                del self._tries[min(self._tries, key=self._tries.__getitem__)]
            self._tries[key] = count + 1, time.monotonic()


_HOLDER = (
    sa.select(accounts.c.name, accounts.c.role)
    .join(tokens)
    .where(tokens.c.digest == sa.bindparam("digest"), tokens.c.kind == sa.bindparam("kind"))
    .where(tokens.c.expires > sa.bindparam("now"))
)


def _find(connection: sa.Connection, name: str) -> str:
    key = fold(check_who(name))
    if not connection.scalar(sa.select(accounts.c.name).where(accounts.c.folded_name == key)):
        raise NotFoundError(f"There is no account {name}.")
    return key


def _check_role(role: str) -> Role:
    if role not in ROLES:
        raise SettingError(f"A role is author or user, not {role!r}.")
    return "author" if role == "author" else "user"


def _encode(secret: str) -> bytes:
    return secret.encode(errors="backslashreplace")


def _digest(secret: str) -> str:
    return hashlib.sha256(_encode(secret)).hexdigest()
