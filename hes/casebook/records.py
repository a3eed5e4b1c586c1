"""Recorded cases and their histories, as rows. What their values mean is for the rules of their version to say."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from hes.casebook.database import Database, check_text
from hes.casebook.schema import consultations, events, records, versions
from hes.cases.spelling import quote
from hes.consultation.session import check_id
from hes.errors import CaseError, NotFoundError, SettingError, StaleError, StorageError, check_count
from hes.language.source import fold

VERDICTS = ("disputed", "undecided", "unsettled", "concluded")  # The first most needs a person.
LONGEST_PAGE = 1000
_BATCH = 2000


class Event(NamedTuple):
    """A step in a record's history. `before` and `after` hold only what it changed, by input or output."""

    revision: int  # That it led to.
    kind: str  # "recorded", "corrected", "decided", "signed" or "outcome".
    who: str
    at: datetime
    before: dict[str, Any]
    after: dict[str, Any]
    reason: str = ""

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"at": self.at.isoformat()}


@dataclass(frozen=True, repr=False)
class Record:
    """A case as it stands now. Times are in UTC."""

    number: int  # Unique in the casebook. It says nothing of the person, so it may stand in an address.
    base: str
    id: str
    version: str  # The label of the version that answered it.
    version_id: int
    revision: int  # Each edit adds one, and must name the one that its editor saw.
    who: str
    at: datetime
    is_consultation: bool  # An input that is left out of `case` was then not asked. Otherwise it is unknown.
    case: dict[str, Any]  # The answers, by input. None is unknown.
    answer: dict[str, Any]  # The columns of `hes run`. None is an empty cell.
    results: dict[str, dict[str, Any]]  # By output: its verdict, conclusion, and whether it is urgent.
    headlines: list[str]  # Each output's verdict in a sentence, the urgent ones first.
    decisions: dict[str, dict[str, Any]]  # By output: a person's own value, with reason, who and at.
    outcomes: dict[str, Any]  # By output: what turned out to be true.
    signed_by: str | None = None
    signed_at: datetime | None = None

    @property
    def verdict(self) -> str:
        """That of the output which most needs a person."""
        return min((str(each["verdict"]) for each in self.results.values()), key=VERDICTS.index)

    @property
    def urgent(self) -> bool:
        return any(each["urgent"] for each in self.results.values())

    @property
    def needs_person(self) -> bool:
        """Nobody has signed it, and an output that is urgent or not concluded has no decision."""
        return bool(self._waiting())

    @property
    def is_alarm(self) -> bool:
        """It is urgent, and nobody has seen to that. Lists start with these."""
        return any(each["urgent"] for each in self._waiting())

    def _waiting(self) -> list[dict[str, Any]]:
        undecided = () if self.signed_by else (x for name, x in self.results.items() if name not in self.decisions)
        return [each for each in undecided if each["urgent"] or each["verdict"] != "concluded"]

    def to_dict(self) -> dict[str, Any]:
        shown = (
            "number base id version revision who case answer verdict urgent needs_person headlines decisions outcomes"
        )
        signature = self.signed_at and {"who": self.signed_by, "at": self.signed_at.isoformat()}
        return {key: getattr(self, key) for key in shown.split()} | {"at": self.at.isoformat(), "signature": signature}

    def __repr__(self) -> str:
        return f"<Record {self.number} of {self.base}>"  # No value of the case, as this may reach a log.


class Standing(NamedTuple):
    """What the figures need of a record."""

    version: str
    day: date  # In this computer's time zone.
    results: dict[str, dict[str, Any]]
    decisions: dict[str, dict[str, Any]]
    outcomes: dict[str, Any]


class RecordedCase(NamedTuple):
    """What a table of cases needs of a record."""

    number: int
    id: str
    at: datetime
    case: dict[str, Any]
    outcomes: dict[str, Any]


class RecordPage(NamedTuple):
    records: list[Record]
    next: str | None  # Give it as `after` for the page that follows. It holds nothing of any case.

    def to_dict(self) -> dict[str, Any]:
        return {"records": [each.to_dict() for each in self.records], "next": self.next}


_STORED = [each.name for each in fields(Record) if each.name != "version"]
_RECORDS = sa.select(*(records.c[name] for name in _STORED), versions.c.label.label("version")).join(versions)


def clean_id(case_id: object) -> str:
    if not (text := check_text("A case's ID", check_id(case_id), 200)):
        raise CaseError("A record needs an ID.")
    return text


def _as_row(record: Record) -> dict[str, Any]:
    row = {name: getattr(record, name) for name in (*_STORED, "verdict", "needs_person", "is_alarm")}
    del row["number"]
    return row | {"folded_id": fold(record.id), "has_outcome": bool(record.outcomes)}


def _as_text(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    return sa.type_coerce(column, sa.Text)


def _select(connection: sa.Connection, query: Any) -> list[Record]:
    return [Record(**row) for row in connection.execute(query).mappings()]


class RecordStore:
    """IDs are compared without regard to letter case."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, base: str, case_ids: Sequence[str]) -> dict[str, Record]:
        """Those that exist, by their folded IDs."""
        keys, found = [fold(each) for each in case_ids], []
        with self._database.read() as connection:
            for start in range(0, len(keys), _BATCH):
                named = records.c.folded_id.in_(keys[start : start + _BATCH])
                found += _select(connection, _RECORDS.where(records.c.base == base, named))
        return {fold(each.id): each for each in found}

    def get(self, base: str, case_id: object) -> Record:
        case_id = clean_id(case_id)
        if not (found := self.find(base, [case_id])):
            raise NotFoundError(f"{base} has no record with the ID {quote(case_id)}.")
        return found[fold(case_id)]

    def get_numbered(self, number: int) -> Record:
        with self._database.read() as connection:
            found = _select(connection, _RECORDS.where(records.c.number == number)) if 0 < number < 2**31 else []
        if not found:
            raise NotFoundError("There is no such record. It may have been erased.")
        return found[0]

    def insert(self, record: Record) -> Record | None:
        """With its number, or None if its ID is taken."""
        with self._database.write() as connection:
            taken = records.c.base == record.base, records.c.folded_id == fold(record.id)
            if connection.scalar(sa.select(records.c.number).where(*taken)):
                return None
            number = connection.execute(records.insert().returning(records.c.number), _as_row(record)).scalar_one()
        return replace(record, number=number)

    def update(self, edits: Sequence[tuple[Record, Event]]) -> None:
        """Store each record's next revision, with the event that led to it: all of them, or none."""
        with self._database.write() as connection:
            for record, event in edits:
                seen = {"seen_number": record.number, "seen_revision": record.revision - 1}
                if not connection.execute(_UPDATE, _as_row(record) | seen).rowcount:
                    raise stale(record)
                connection.execute(events.insert(), event._asdict() | {"record": record.number})

    def history(self, record: Record) -> list[Event]:
        """The first event is not stored: it is what undoing the corrections leaves."""
        query = sa.select(*(events.c[name] for name in Event._fields)).order_by(events.c.revision)
        query = query.where(events.c.record == record.number, events.c.revision <= record.revision)
        with self._database.read() as connection:
            later = [Event(*row) for row in connection.execute(query)]
        case = record.case
        for event in reversed(later):
            if event.kind == "corrected":
                case = {name: value for name, value in case.items() if name not in event.after} | event.before
        return [Event(1, "recorded", record.who, record.at, {}, case), *later]

    def search(
        self, base: str, text: str, verdict: str | None, after: str | None, limit: int, **flags: bool | None
    ) -> RecordPage:
        check_count("limit", limit)
        limit, order = min(limit, LONGEST_PAGE), (records.c.is_alarm.desc(), records.c.number.desc())
        tests = [records.c.base == base, *(records.c[name] == on for name, on in flags.items() if on is not None)]
        if text := " ".join(check_text("The text to search for", text, 200).split()):
            tests.append(records.c.folded_id.contains(fold(text), autoescape=True))
        if verdict:
            if verdict not in VERDICTS:
                raise SettingError(f"A verdict is one of {', '.join(VERDICTS)}, not {quote(verdict)}.")
            tests.append(records.c.verdict == verdict)
        if after:
            if not (place := re.fullmatch(r"([01])-([0-9]{1,9})", after)):
                raise SettingError("`after` must be the `next` of an earlier page.")
            tests.append(sa.tuple_(records.c.is_alarm, records.c.number) < (place[1] == "1", int(place[2])))
        numbers = sa.select(records.c.number).where(*tests).order_by(*order).limit(limit + 1).correlate(None)
        with self._database.read() as connection:
            found = _select(connection, _RECORDS.where(records.c.number.in_(numbers)).order_by(*order))
        last = found[limit - 1] if len(found) > limit else None
        return RecordPage(found[:limit], f"{last.is_alarm:d}-{last.number}" if last else None)

    def count(self, base: str) -> dict[str, int]:
        flags = {
            "needs_person": records.c.needs_person,
            "alarms": records.c.is_alarm,
            "outcomes": records.c.has_outcome,
        }
        counts = (sa.func.count().filter(flag).label(name) for name, flag in flags.items())
        query = sa.select(sa.func.count().label("records"), *counts).where(records.c.base == base)
        with self._database.read() as connection:
            return dict(connection.execute(query).mappings().one())

    def summarise_edits(self, base: str) -> tuple[int, ...]:
        """Figures that change whenever a record is added, edited or erased."""
        figures = sa.func.count(), sa.func.max(records.c.number), sa.func.sum(records.c.revision)
        with self._database.read() as connection:
            return tuple(connection.execute(sa.select(*figures).where(records.c.base == base)).one())

    def list_bases(self) -> list[str]:
        """Those that have records."""
        with self._database.read() as connection:
            return sorted(connection.scalars(sa.select(records.c.base).distinct()))

    def list_version_ids(self, base: str) -> list[int]:
        """Of the versions that have records, the newest first."""
        query = sa.select(records.c.version_id).where(records.c.base == base).distinct()
        with self._database.read() as connection:
            return sorted(connection.scalars(query), reverse=True)

    def count_standings(self, base: str) -> Iterator[tuple[Standing, int]]:
        """With the number of records that are alike in it, the oldest first. A quarter of an hour lies in one day."""
        hour, minute = sa.func.substr(_as_text(records.c.at), 1, 14), sa.func.substr(_as_text(records.c.at), 15, 2)
        quarter = sa.case(*((minute >= each, each) for each in ("45", "30", "15")), else_="00")
        parts = (_as_text(records.c[name]).label(name) for name in ("results", "decisions", "outcomes"))
        rows = sa.select(versions.c.label, hour.label("hour"), quarter.label("quarter"), *parts, records.c.number)
        *alike, number = rows.join_from(records, versions).where(records.c.base == base).subquery().c
        query = sa.select(*alike, sa.func.count()).group_by(*alike).order_by(sa.func.min(number))
        with self._database.read() as connection:
            for label, start, minutes, *texts, count in connection.execute(query):
                day = datetime.fromisoformat(f"{start}{minutes}Z").astimezone().date()
                yield Standing(label, day, *map(json.loads, texts)), count

    def list_latest_cases(self, base: str, count: int) -> list[dict[str, Any]]:
        query = sa.select(records.c.case).where(records.c.base == base).order_by(records.c.number.desc())
        with self._database.read() as connection:
            return list(connection.scalars(query.limit(count)))

    def batches(self, base: str) -> Iterator[list[Record]]:
        """All of a base's records, the oldest first."""
        return ([Record(**row._mapping) for row in rows] for rows in self._read_batches(_RECORDS, base))

    def batches_of_cases(self, base: str) -> Iterator[list[RecordedCase]]:
        """As `batches`, but quicker, as it decodes less."""
        query = sa.select(*(records.c[name] for name in RecordedCase._fields))
        return (list(map(RecordedCase._make, rows)) for rows in self._read_batches(query, base))

    def _read_batches(self, columns: sa.Select[Any], base: str) -> Iterator[Sequence[sa.Row[Any]]]:
        query, last = columns.where(records.c.base == base).order_by(records.c.number).limit(_BATCH), 0
        while True:
            with self._database.read() as connection:
                rows = connection.execute(query.where(records.c.number > last)).all()
            if not rows:
                return
            yield rows
            last = rows[-1].number

    def erase(self, doomed: Sequence[Record]) -> None:
        """With their histories, and the consultations in progress under their IDs."""
        with self._database.write() as connection:
            for record in doomed:
                seen = records.c.number == record.number, records.c.revision == record.revision
                if not connection.execute(records.delete().where(*seen)).rowcount:
                    raise stale(record)
            ids = {(each.base, fold(each.id)) for each in doomed}
            begun = sa.select(*consultations.c["key", "base", "case_id"]).where(consultations.c.record.is_(None))
            for key, base, case_id in connection.execute(begun).all():
                if (base, fold(case_id)) in ids:
                    connection.execute(consultations.delete().where(consultations.c.key == key))
        try:
            self._database.wipe_free_space()
        except StorageError as error:
            left = "The records are erased, but traces may be left in the database's files until the next erasure."
            raise StorageError(f"{left}\n{error}") from None


_UPDATE = records.update().where(
    records.c.number == sa.bindparam("seen_number"), records.c.revision == sa.bindparam("seen_revision")
)


def stale(record: Record) -> StaleError:
    return StaleError(
        f"The record {quote(record.id)} has changed since you opened it, so your change was not stored. "
        "Look at it as it is now, and make your change again if it still applies."
    )
