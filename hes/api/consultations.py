"""Consultations that are kept in the casebook after each step, so that a reload or a restart loses no answer."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from hes.api.bases import Bases, Version
from hes.api.records import Records, as_saved_case
from hes.casebook.consultations import ConsultationStore, StoredConsultation
from hes.casebook.database import Database, check_text, check_who
from hes.casebook.records import Record, clean_id
from hes.cases.spelling import quote
from hes.consultation.form import Entry, Form
from hes.consultation.session import Consultation, check_id
from hes.errors import CaseError, ConflictError, StaleError
from hes.explanation.typed import GivenValues
from hes.language.source import fold

_STEPS_KEPT, _MOST_OPEN = 100, 10_000


@dataclass(frozen=True, repr=False)
class KeptConsultation:
    """`session` is the caller's own copy, for `question`, `why`, `what_if`, `ask`, `result` and the `notes` of a step.

    What is done to it directly is not kept.
    """

    key: str  # Cannot be guessed, and says nothing of the case.
    version: Version
    session: Consultation
    record: int | None = None  # The number of the record that it ended in. That has its answers, and this no longer.
    revision: int = 1  # As it was opened. Each step adds one.


class ConsultationEntry(NamedTuple):
    key: str
    name: str  # Of its base.
    case_id: str
    answers: int
    at: datetime  # Of its last step.


class Consultations:
    """Each belongs to its `owner`. For anybody else, as for a wrong key, there is a `NotFoundError`.

    A step that raises changes nothing. One on a consultation that has been recorded raises `ConflictError`.
    """

    def __init__(self, bases: Bases, records: Records, database: Database) -> None:
        self._bases, self._records, self._store = bases, records, ConsultationStore(database)
        self._starting = threading.Lock()  # So that a double click starts one.

    def start(
        self, name: str, owner: str, case_id: str = "", *, thorough: bool = False, quick: bool = False
    ) -> KeptConsultation:
        """With the version in use, which it keeps to its end."""
        version, owner = self._bases.for_consulting(name), check_who(owner)
        session = version.base.consult(thorough=thorough, quick=quick)
        session.id = _clean(case_id)
        stored = StoredConsultation(name, self._bases.keep(version, owner), owner, session.pace, session.id)
        self._store.insert(stored)
        return KeptConsultation(stored.key, version, session)

    def take_up(self, name: str, owner: str, case_id: str) -> KeptConsultation:
        """The owner's open consultation on this case, or else a new one. `ConflictError` if the case is recorded."""
        folded = fold(case_id := clean_id(case_id))
        if self._records.store.find(self._bases.in_use(name).name, [case_id]):
            raise ConflictError(
                f"There is already a record {quote(case_id)}. Give this case another ID, such as one with today's "
                "date added, or correct that record."
            )
        with self._starting:
            for stored in self._store.list_open(check_who(owner), _MOST_OPEN):
                if (stored.base, fold(stored.case_id)) == (name, folded):
                    return self._resume(stored)
            return self.start(name, owner, case_id)

    def open(self, key: str, owner: str) -> KeptConsultation:
        return self._resume(self._store.get(key, check_who(owner)))

    def list_open(self, owner: str, limit: int = 50) -> list[ConsultationEntry]:
        """Those not yet recorded, the latest first."""
        found = self._store.list_open(check_who(owner), limit)
        return [ConsultationEntry(x.key, x.base, x.case_id, len(x.answers), x.at) for x in found]

    def answer(self, key: str, owner: str, values: GivenValues, case_id: str | None = None) -> KeptConsultation:
        """Give or change one answer or many, as typed, by input. So an answer that is sent twice does no harm."""

        def give(stored: StoredConsultation) -> tuple[KeptConsultation, dict[str, Any]]:
            session = (kept := self._resume(stored)).session
            session.change(values)
            session.id = session.id if case_id is None else _clean(case_id)
            return kept, _list_changes(stored, session)

        return self._step(key, owner, give)

    def fill(
        self, key: str, owner: str, entries: Mapping[str, Entry], *, is_required: bool = False
    ) -> tuple[KeptConsultation, Form]:
        """Keep the good answers of a form. The bad ones are in the form that is returned."""
        forms = []

        def give(stored: StoredConsultation) -> tuple[KeptConsultation, dict[str, Any]]:
            forms.append(form := Form((kept := self._resume(stored)).session))
            form.fill(entries, is_required=is_required)
            return kept, _list_changes(stored, kept.session)

        return self._step(key, owner, give), forms[-1]

    def back(self, key: str, owner: str) -> KeptConsultation:
        """Undo the last step."""

        def undo(stored: StoredConsultation) -> tuple[KeptConsultation, dict[str, Any]]:
            if not stored.earlier:
                raise CaseError("There is nothing to go back to.")
            *earlier, answers = stored.earlier
            return self._resume(stored, answers), {"answers": answers, "earlier": earlier}

        return self._step(key, owner, undo)

    def record(self, key: str, owner: str, case_id: str | None = None, revision: int | None = None) -> Record:
        """End it in a record, under this ID or the one that it has. Doing so again gives the same record.

        With a `revision`, it raises `StaleError` if the answers may no longer be those that were seen.
        """
        stored = self._store.get(key, check_who(owner))
        if stored.record is not None:
            return self._records.get_numbered(stored.record)
        if revision not in (None, stored.revision):
            raise StaleError("The answers were changed in another window. Look at the verdict again, then record it.")
        version = self._bases.load(stored.version_id)
        record, _ = self._records.add(version, case_id or stored.case_id, stored.answers, owner, is_consultation=True)
        self._store.update(stored, record=record.number, case_id="", answers={}, earlier=[])
        return record

    def discard(self, key: str, owner: str) -> None:
        self._store.delete(self._store.get(key, check_who(owner)).key)

    def _resume(self, stored: StoredConsultation, answers: dict[str, Any] | None = None) -> KeptConsultation:
        version = self._bases.load(stored.version_id)
        saved = as_saved_case(stored.answers if answers is None else answers, stored.case_id)
        session = version.base.consult(saved, thorough=stored.pace == "thorough", quick=stored.pace == "quick")
        session.notes = []  # Those on loading a file.
        return KeptConsultation(stored.key, version, session, stored.record, stored.revision)

    def _step(
        self, key: str, owner: str, take: Callable[[StoredConsultation], tuple[KeptConsultation, dict[str, Any]]]
    ) -> KeptConsultation:
        """If a step from another tab came between, this one is taken again after it."""
        while True:
            stored = self._store.get(key, check_who(owner))
            if stored.record is not None:
                raise ConflictError("This consultation has been recorded. To change an answer, correct its record.")
            kept, changes = take(stored)
            if self._store.update(stored, **changes):
                return kept


def _list_changes(stored: StoredConsultation, session: Consultation) -> dict[str, Any]:
    earlier = stored.earlier if session.answers == stored.answers else [*stored.earlier, stored.answers]
    return {"answers": session.answers, "earlier": earlier[-_STEPS_KEPT:], "case_id": session.id}


def _clean(case_id: str) -> str:
    return check_text("A case's ID", check_id(case_id), 200)
