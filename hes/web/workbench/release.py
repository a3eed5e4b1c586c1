"""The pages on which a base is released, and its versions are compared."""

from typing import Any

from fastapi.responses import Response

from hes.api.workbench.workspace import Workspace
from hes.errors import ConflictError, HesError, SettingError, StorageError
from hes.render.casebook_summaries import word_review
from hes.web.access import Author
from hes.web.forms import Flag, Text, with_notes
from hes.web.replies import download_response, status_of
from hes.web.templating import redirect
from hes.web.workbench.frame import Frame, Show, Space, make_router, path_of

router = make_router()


@router.get("/{name}/release")
def show_release(space: Space, show: Show, start: int = 0) -> Response:
    return _show(space, show, start=start)


@router.post("/{name}/release")
def release(
    space: Space, show: Show, user: Author, seen: Text, in_use: Text = "", note: Text = "", accept: Flag = False
) -> Response:
    from hes.api.workbench import releasing

    try:
        label = releasing.release(space, user.name, note, seen, in_use, accept_losses=accept)
    except StorageError:
        raise
    except HesError as error:
        return _show(space, show, status_of(error), refusal=error, note=note)
    return _tell(space, user.name, f"Version {label} is released, and new cases are answered with it.")


@router.get("/{name}/release/compare")
def compare(space: Space, show: Show, old: str, new: str, start: int = 0) -> Response:
    return _show_comparison(space, show, old, new, start=start)


@router.post("/{name}/release/use")
def go_back(space: Space, show: Show, user: Author, label: Text, in_use: Text, note: Text = "") -> Response:
    from hes.api.workbench import releasing

    try:
        releasing.go_back(space, user.name, note, label, in_use)
    except (ConflictError, SettingError) as error:
        old = space.book.bases.in_use(space.name).label
        return _show_comparison(space, show, old, label, status_of(error), refusal=error, note=note)
    return _tell(space, user.name, f"Version {label} is in use. The rules file is as it was.")


@router.post("/{name}/release/bring-back")
def bring_back(space: Space, user: Author, label: Text, revision: Text) -> Response:
    from hes.api.workbench import releasing

    releasing.bring_back(space, user.name, label, revision)
    return _tell(space, user.name, f"The file has the text of version {label}. What it had is kept under History.")


@router.get("/{name}/release/download")
def download(space: Space, label: str) -> Response:
    from hes.api.workbench import releasing

    return download_response(releasing.pack_version(space, label))


def _tell(space: Workspace, who: str, note: str) -> Response:
    return redirect(with_notes(path_of(space, "release"), who, [note]))


def _show(space: Workspace, show: Frame, status: int = 200, start: int = 0, **values: Any) -> Response:
    from hes.api.workbench import releasing

    values = {"note": "", "fault": None, "revision": space.file.read().revision, **values}
    try:
        values["proposal"] = proposal = releasing.propose(space)
        values["compared"] = releasing.compare_draft(space, proposal, start)
    except StorageError:
        raise
    except HesError as error:
        values["fault"] = error
    bases = space.book.bases
    releases, switches = bases.list_releases(space.name), bases.list_switches(space.name)
    return show("release.html", status, releases=releases, switches=switches, word_review=word_review, **values)


def _show_comparison(
    space: Workspace, show: Frame, old: str, new: str, status: int = 200, start: int = 0, **values: Any
) -> Response:
    from hes.api.workbench import releasing

    compared, releases = releasing.compare_versions(space, old, new, start), space.book.bases.list_releases(space.name)
    return show("versions.html", status, compared=compared, releases=releases, **{"note": "", **values})
