"""Refining, learning and pruning, and the review of what they propose. The API loads when it is first needed."""

from typing import Annotated, Any, Literal

from fastapi import Form
from fastapi.responses import Response

from hes.errors import HesError, NotFoundError
from hes.web.access import Author
from hes.web.forms import Fields, Text, Whole
from hes.web.replies import status_of
from hes.web.templating import redirect
from hes.web.workbench.frame import Show, Space, make_router, path_of

router = make_router()


def _show_refine(space: Space, show: Show, status: int = 200, **values: Any) -> Response:
    from hes.api.workbench import adoption, proposals, review

    found: dict[str, Any] = {
        "outset": proposals.find_outset(space),
        "proposal": review.find_proposal(space),
        "typed": None,
    }
    found |= {"adopted": adoption.find_adopted(space), "discarded": review.find_discarded(space)}
    return show("refine.html", status, methods=proposals.METHODS, **found | values)


@router.get("/{name}/refine")
def show_refine(space: Space, show: Show) -> Response:
    return _show_refine(space, show)


@router.post("/{name}/refine")
def start(space: Space, show: Show, user: Author, table: Text, typed: Fields) -> Response:
    from hes.api.workbench.proposals import start_search

    try:
        start_search(space, user.name, space.tables.get(table), typed, prune="prune" in typed)
    except HesError as error:
        return _show_refine(space, show, status_of(error), refusal=error, typed=typed)
    return redirect(path_of(space, "refine"))


@router.post("/{name}/refine/proposal")
def choose(space: Space, user: Author, do: Text, key: Text = "") -> Response:
    """Anything else to `do` is a size."""
    from hes.api.workbench import adoption, review

    if do == "take":
        return redirect(path_of(space, "refine" if adoption.take_all(space, user.name, key) else "refine/review"))
    if do == "discard":
        review.discard_proposal(space, key)
    elif do == "back":
        review.bring_back(space)
    else:
        review.choose_size(space, key, do)
    return redirect(path_of(space, "refine"))


def _show_review(space: Space, show: Show, number: int | None, status: int = 200, **values: Any) -> Response:
    """With no `number`, the next undecided change, or else the end."""
    from hes.api.workbench import adoption, review

    if not review.find_proposal(space) or space.tasks.is_active("review"):
        return redirect(path_of(space, "refine"))
    try:
        with review.open_review(space) as opened:
            number = number or opened.find_next(0)
            shown = opened.show(number) if number else {"item": None, "edits": adoption.find_edits(opened)}
            return show(
                "review.html", status, review=opened, error=None, **{"fault": None, "typed": {}} | shown | values
            )
    except NotFoundError:
        raise
    except HesError as error:
        return show("review.html", error=error)


@router.get("/{name}/refine/review")
def show_review(space: Space, show: Show, change: int | None = None) -> Response:
    return _show_review(space, show, change)


@router.post("/{name}/refine/review")
def decide(
    space: Space,
    show: Show,
    key: Text,
    typed: Fields,
    do: Annotated[Literal["accept", "reject", "edit", "accept-rest", "reject-rest", "undo"], Form()],
    change: Whole = 0,
    steps: Whole = 0,
) -> Response:
    from hes.api.workbench.review import open_review

    with open_review(space, key) as review:
        if do == "undo":
            return redirect(path_of(space, "refine/review", change=review.undo(steps)))
        texts = {int(at): text for at, text in typed.items() if at.isdecimal() and len(at) < 9}
        try:
            if do == "edit":
                review.edit(change, texts)
            elif do.endswith("-rest"):
                review.decide_rest(accept=do == "accept-rest")
            else:
                review.decide(change, accept=do == "accept")
        except HesError as error:
            refused = {"fault": error, "typed": texts} if do == "edit" else {"refusal": error}
            return _show_review(space, show, change, status_of(error), **refused)
        return redirect(path_of(space, "refine/review", change=review.find_next(change)))


@router.post("/{name}/refine/finish")
def finish(space: Space, show: Show, user: Author, key: Text, choice: Text = "", revision: Text = "") -> Response:
    from hes.api.workbench.adoption import finish_review

    try:
        if finish_review(space, user.name, key, choice, revision):
            return redirect(path_of(space, "refine"))
    except HesError as error:
        return _show_review(space, show, None, status_of(error), refusal=error)
    return _show_review(space, show, None, 409, refusal="The rules have been edited again. Choose what is to stand.")
