"""The page of one case of a table."""

from fastapi.responses import Response

from hes.api.workbench.case_view import CaseView
from hes.errors import HesError, NotFoundError
from hes.web.access import Author
from hes.web.forms import Text, with_notes
from hes.web.guard import allow_inline_styles
from hes.web.templating import redirect
from hes.web.workbench.frame import Show, Space, make_router, path_of

router = make_router()


@router.get("/{name}/case/{key}/{number}")
def show_case(space: Space, show: Show, key: str, number: int) -> Response:
    try:
        return allow_inline_styles(show("case.html", case=CaseView(space, key, number), error=None))
    except NotFoundError:
        raise
    except HesError as error:
        return show("case.html", 422, case=None, error=error)


@router.get("/{name}/case/{key}/{number}/graph")
def send_graph(space: Space, key: str, number: int) -> Response:
    return Response(CaseView(space, key, number).draw(), media_type="image/svg+xml")


@router.post("/{name}/case/{key}/{number}")
def make_test(space: Space, user: Author, key: str, number: int, expect: Text) -> Response:
    said = CaseView(space, key, number).make_test(expect, user.name)
    return redirect(with_notes(path_of(space, f"case/{key}/{number}"), user.name, [said]))
