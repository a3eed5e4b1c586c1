"""The pages of a consultation, from the case's ID to its record.

An address holds the consultation's key and a question's place in it. Even an input's name could tell of an answer.
"""

from typing import Any

from fastapi import APIRouter
from fastapi.responses import Response

from hes import api
from hes.errors import CaseError, ConflictError, SettingError, StaleError
from hes.web.access import Book, User
from hes.web.forms import Entries, Notes, Text, Whole, with_notes
from hes.web.guard import report_response
from hes.web.templating import redirect, show_page

router = APIRouter(include_in_schema=False)


@router.get("/bases/{name}/consult")
def show_start(book: Book, user: User, name: str) -> Response:
    return show_page("start.html", user=user, in_use=book.bases.for_consulting(name), case_id="", fault="")


@router.post("/bases/{name}/consult")
def start(book: Book, user: User, name: str, case_id: Text = "", way: Text = "") -> Response:
    try:
        kept = book.consultations.take_up(name, user.name, case_id)
    except (CaseError, ConflictError, SettingError) as error:
        in_use = book.bases.in_use(name)
        return show_page("start.html", 422, user=user, in_use=in_use, case_id=case_id, fault=str(error))
    notes = ["You had already begun this case, so it goes on where you left it."] if kept.session.answers else []
    return redirect(with_notes(f"/consultations/{kept.key}/form" if way == "form" else _next(kept), user.name, notes))


@router.get("/consultations/{key}")
def take_up(book: Book, user: User, key: str) -> Response:
    return redirect(_next(book.consultations.open(key, user.name)))


@router.get("/consultations/{key}/questions/{position}")
def show_question(book: Book, user: User, key: str, position: int, notes: Notes) -> Response:
    form = api.Form((kept := book.consultations.open(key, user.name)).session)
    if (field := form.find_field(position)) is None:
        return redirect(_next(kept))
    return _show_question(user, kept, form, field, notes)


@router.post("/consultations/{key}/answer")
def answer(book: Book, user: User, key: str, entries: Entries) -> Response:
    kept, form = book.consultations.fill(key, user.name, entries, is_required=True)
    if form.faulty:
        return _show_question(user, kept, form, form.faulty[0], [])
    return redirect(with_notes(_next(kept), user.name, kept.session.notes))


@router.post("/consultations/{key}/withdraw")
def withdraw(book: Book, user: User, key: str, entries: Entries) -> Response:
    emptied = {name: entry._replace(texts=()) for name, entry in entries.items()}
    kept, form = book.consultations.fill(key, user.name, emptied)
    if form.faulty:
        return _show_question(user, kept, form, form.faulty[0], [])
    return redirect(with_notes(_next(kept), user.name, kept.session.notes))


@router.get("/consultations/{key}/form")
def show_form(book: Book, user: User, key: str, notes: Notes) -> Response:
    return _show("form.html", user, book.consultations.open(key, user.name), notes=notes)


@router.post("/consultations/{key}/form")
def fill_form(book: Book, user: User, key: str, entries: Entries, stay: Text = "") -> Response:
    """The page's script sends each field as it is filled in, and asks to `stay`."""
    kept, form = book.consultations.fill(key, user.name, entries)
    if form.faulty or stay:
        return _show("form.html", user, kept, 200 if stay else 422, form=form, notes=kept.session.notes)
    return redirect(with_notes(f"/consultations/{key}/verdict", user.name, kept.session.notes))


@router.get("/consultations/{key}/what-if")
def show_what_if(book: Book, user: User, key: str) -> Response:
    return _show("what_if.html", user, book.consultations.open(key, user.name), trial=None)


@router.post("/consultations/{key}/what-if")
def try_out(book: Book, user: User, key: str, entries: Entries) -> Response:
    kept, form = book.consultations.open(key, user.name), api.Form(book.consultations.open(key, user.name).session)
    changes = form.try_out(entries)
    trial = None if form.faulty else form.session.result
    return _show("what_if.html", user, kept, 422 if form.faulty else 200, form=form, changes=changes, trial=trial)


@router.get("/consultations/{key}/verdict")
def show_verdict(book: Book, user: User, key: str, notes: Notes) -> Response:
    kept = book.consultations.open(key, user.name)
    return _show("verdict.html", user, kept, notes=notes, case_id=kept.session.id, fault="")


@router.get("/consultations/{key}/report")
def show_report(book: Book, user: User, key: str) -> Response:
    kept = book.consultations.open(key, user.name)
    return redirect(_next(kept)) if kept.record else report_response(kept.version.base.report(kept.session))


@router.post("/consultations/{key}/record")
def record(book: Book, user: User, key: str, revision: Whole, case_id: Text = "") -> Response:
    try:
        made = book.consultations.record(key, user.name, case_id, revision)
    except (CaseError, ConflictError, SettingError) as error:
        kept, is_stale = book.consultations.open(key, user.name), isinstance(error, StaleError)
        told = {"problem": str(error), "fault": ""} if is_stale else {"fault": str(error)}
        return _show("verdict.html", user, kept, 409 if is_stale else 422, case_id=case_id, **told)
    return redirect(with_notes(f"/records/{made.number}", user.name, ["The case is recorded."]))


@router.post("/consultations/{key}/discard")
def discard(book: Book, user: User, key: str) -> Response:
    book.consultations.discard(key, user.name)
    return redirect("/")


def _next(kept: api.KeptConsultation) -> str:
    """The page of whatever is to be done next."""
    if kept.record:
        return f"/records/{kept.record}"
    step = f"questions/{len(kept.session.answers) + 1}" if kept.session.question else "verdict"
    return f"/consultations/{kept.key}/{step}"


def _show_question(
    user: User, kept: api.KeptConsultation, form: api.Form, field: api.Field, notes: list[str]
) -> Response:
    status = 422 if field.fault else 200
    return _show("question.html", user, kept, status, form=form, field=field, notes=notes)


def _show(template: str, user: User, kept: api.KeptConsultation, status: int = 200, /, **values: Any) -> Response:
    if kept.record:
        return redirect(_next(kept))
    values["form"] = values.get("form") or api.Form(kept.session)
    return show_page(template, status, user=user, kept=kept, here=f"/consultations/{kept.key}", **values)
