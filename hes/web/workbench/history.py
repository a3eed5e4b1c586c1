"""The page of a base's earlier texts."""

from fastapi.responses import Response

from hes.api.workbench.deleting import find_reason_to_keep
from hes.web.access import Author
from hes.web.forms import Whole, with_notes
from hes.web.replies import download_response
from hes.web.templating import redirect
from hes.web.workbench.frame import Bench, Show, Space, make_router, path_of

router = make_router()


@router.get("/{name}/history")
def show_history(bench: Bench, space: Space, show: Show) -> Response:
    reason = find_reason_to_keep(bench, space.name)
    return show("history.html", texts=space.file.list_history(), now=space.file.read().text, reason_to_keep=reason)


@router.get("/{name}/history/download")
def download(space: Space) -> Response:
    return download_response(space.file.as_upload())


@router.post("/{name}/history")
def restore(space: Space, user: Author, number: Whole) -> Response:
    space.file.restore(number, user.name)
    return redirect(with_notes(path_of(space, "history"), user.name, ["That text is back in the file."]))
