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
    return show_page(
        "home.html",
        user=user,
        bases=sorted(bases, key=lambda each: each.version is None),
        folder=f"{book.folder}{os.sep}",
        titles={each.name: each.version.base.rules.title for each in bases if each.version},
        begun=book.consultations.list_open(user.name, limit=1000),
    )
