"""The editor's page, and what its script asks. An edit by form comes back as changes to the text, for Undo."""

from typing import Annotated, Literal

from fastapi import Depends
from fastapi.responses import Response
from pydantic import BaseModel, FiniteFloat, PositiveFloat

from hes.api.workbench import rule_form, terms
from hes.api.workbench.editor_text import EditorText, Problem, open_text
from hes.api.workbench.effects import MOST_CASES, find_weak_rules, measure_effects
from hes.api.workbench.rules_file import ClashError, Edit
from hes.web.access import Author
from hes.web.guard import allow_inline_styles
from hes.web.replies import json_response
from hes.web.workbench.frame import Show, Space, make_router

router = make_router()


class Sent(BaseModel):
    """Each request has the whole text, and those of the other fields that it needs."""

    text: str
    was: str = ""  # The text as it was last saved or, for effects, before the edit.
    prefer: Literal["ours", "theirs"] | None = None
    offset: int = 0
    name: str = ""
    key: str = ""  # Of a rule, or the name of a term.
    form: rule_form.RuleForm = rule_form.RuleForm()
    across: tuple[FiniteFloat, FiniteFloat] | None = None
    point: int = 0
    to: FiniteFloat = 0.0
    step: PositiveFloat = 1.0
    texts: list[str] = []
    shape: str = ""


def _text(space: Space, sent: Sent) -> EditorText:
    return open_text(space, sent.text)


Text = Annotated[EditorText, Depends(_text)]


@router.get("/{name}/rules")
def show_editor(space: Space, show: Show) -> Response:
    return allow_inline_styles(show("rules.html", file=space.file.read()))  # CodeMirror brings its own.


@router.get("/{name}/rules/revision")
def tell_revision(space: Space) -> Response:
    return json_response(space.file.read().revision)


@router.post("/{name}/rules/save")
def save(space: Space, user: Author, text: Text, sent: Sent, show: Show) -> Response:
    try:
        saved = space.file.save(sent.text, sent.was, user.name, sent.prefer)
    except ClashError as clash:
        return json_response({"theirs": clash.theirs, "clashes": clash.lines})
    reply = {"revision": saved.revision, "changes": text.find_changes(saved.text)}
    if saved.text != sent.text:
        return json_response(reply | {"text": saved.text})
    return json_response(reply | {"colours": text.colour(), "problems": _reword(text.check(), show)})


@router.post("/{name}/rules/effects")
def show_effects(space: Space, sent: Sent, show: Show) -> Response:
    effects = measure_effects(space, sent.text, sent.was)
    return json_response(show.part("effects.html", effects=effects, most=MOST_CASES))


@router.post("/{name}/rules/weak-spots")
def list_weak_spots(space: Space, sent: Sent, show: Show) -> Response:
    return json_response(_reword(find_weak_rules(space, sent.text), show))


def _reword(problems: list[Problem], show: Show) -> list[Problem]:
    return [each._replace(message=show.say(each.message)) for each in problems]


@router.post("/{name}/rules/complete")
def complete(text: Text, sent: Sent) -> Response:
    return json_response(text.complete(sent.offset))


@router.post("/{name}/rules/describe")
def describe(text: Text, sent: Sent) -> Response:
    return json_response(text.describe(sent.offset))


@router.post("/{name}/rules/list")
def list_rules(text: Text, show: Show) -> Response:
    return json_response(show.part("rule_list.html", rules=text.rules, listed=rule_form.list_rules(text.rules)))


@router.post("/{name}/rules/form")
def show_form(text: Text, sent: Sent, show: Show) -> Response:
    form = rule_form.open_form(text.rules, sent.key) if sent.key else sent.form
    lists = {"subjects": rule_form.list_subjects(text.rules, form), "targets": rule_form.list_targets(text.rules, form)}
    return json_response(show.part("rule_form.html", form=form, rules=text.rules, **lists))


@router.post("/{name}/rules/preview")
def show_preview(space: Space, text: Text, sent: Sent, show: Show) -> Response:
    return json_response(show.part("rule_preview.html", preview=rule_form.preview_rule(space, text, sent.form)))


@router.post("/{name}/rules/terms")
def show_terms(space: Space, text: Text, sent: Sent, show: Show) -> Response:
    numbers = terms.list_numbers(text.rules)
    view = terms.view_terms(space, text.rules, sent.name, sent.across) if numbers else None
    return json_response(show.part("terms.html", numbers=numbers, view=view))


Action = Literal[
    "tidy", "rename", "put-rule", "remove-rule", "remove-test", "drag", "set-points", "add-term", "remove-term"
]


@router.post("/{name}/rules/edit/{action}")
def edit(text: Text, sent: Sent, action: Action) -> Response:
    name, key = sent.name, sent.key
    edits: dict[str, Edit] = {
        "put-rule": lambda rules: rule_form.put_rule(rules, sent.form),
        "remove-rule": lambda rules: rule_form.remove_rule(rules, key),
        "remove-test": lambda rules: rule_form.remove_test(rules, key),
        "drag": lambda rules: terms.drag_point(rules, name, key, sent.point, sent.to, sent.step),
        "set-points": lambda rules: terms.set_points(rules, name, key, sent.texts),
        "add-term": lambda rules: terms.add_term(rules, name, key, sent.shape, sent.across or (0, 1)),
        "remove-term": lambda rules: terms.remove_term(rules, name, key),
    }
    if action in edits:
        return json_response(text.find_changes(text.edit(edits[action])))
    return json_response(text.find_changes(text.lay_out() if action == "tidy" else text.rename(sent.offset, name)))
