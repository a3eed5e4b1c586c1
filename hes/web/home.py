"""The first page: the folder's bases, and the consultations that wait to be finished."""

import os

from fastapi import APIRouter
from fastapi.responses import Response

from hes.web.access import Book, User
from hes.web.templating import show_page

router = APIRouter(include_in_schema=False)


@router.get("/")
def show_home(book: Book, user: User) -> Response:
    bases = book.bases.list_all()
    proposals = [each.name for each in bases if each.version and book.bases.is_proposal(each.version)]
    return show_page(
        "home.html",
        user=user,
        bases=sorted((each for each in bases if each.name not in proposals), key=lambda each: each.version is None),
        proposals=proposals,
        folder=f"{book.folder}{os.sep}",
        titles={each.name: each.version.base.rules.title for each in bases if each.version},
        begun=book.consultations.list_open(user.name, limit=1000),
    )
