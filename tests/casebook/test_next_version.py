"""From a proposal to a base's next version, in a folder that has a casebook."""

import shutil

import pytest

import hes
from hes import api
from hes.errors import NotFoundError, StaleError
from tests.casebook.conftest import WARD

REVIEW = "review ward.rules new.rules cases.csv -o ward.rules --rest accept"


@pytest.fixture
def database():
    return None


@pytest.fixture(autouse=True)
def proposal(folder):
    (folder / "new.rules").write_text(WARD.replace("WITH 0.8", "WITH 0.7"))
    rows = "yes,60,none,0,rest\nno,30,none,1,work\nyes,70,rash,2,admit\n" * 10
    (folder / "cases.csv").write_text("fever,age,signs,doses,plan\n" + rows)


def test_a_review_replaces_the_old_rules_and_keeps_them_with_their_network(hes_at, folder, book):
    hes_at("train ward.rules cases.csv")
    old = (folder / "ward.rules").read_bytes()
    assert "--force" in hes_at(REVIEW, status=1)
    assert "kept as ward.rules.1.bak" in hes_at(f"{REVIEW} --force")
    assert "WITH 0.7" in str(book.bases.for_consulting("ward").base)
    assert (folder / "ward.rules.1.bak").read_bytes() == old
    assert hes.load("ward.rules.1.bak").network and hes.load("ward.rules").network
    assert "kept as ward.rules.2.bak" in hes_at(f"{REVIEW} --force")
    assert book.bases.list_names() == ["new", "ward"]


@pytest.mark.parametrize("name", ["new.rules", "cases.csv"])
def test_a_review_replaces_nothing_else_that_it_reads(hes_at, name):
    assert "reads that file" in hes_at(f"review ward.rules new.rules cases.csv -o {name} --force", status=1)


def test_rules_that_newly_fail_a_test_replace_nothing(hes_at, folder):
    (folder / "new.rules").write_text(WARD.replace("DEFAULT plan IS work", "DEFAULT plan IS rest"))
    assert "was not replaced, as the reviewed rules would fail" in hes_at(f"{REVIEW} --force", status=1)
    assert (folder / "ward.rules").read_text() == WARD


def test_an_edit_during_the_review_is_not_lost(folder):
    in_place, session = api.ReviewInPlace("ward.rules"), hes.review("ward.rules", "new.rules", "cases.csv")
    session.decide_rest(accept=True)
    (folder / "ward.rules").write_text(edited := WARD + "# A colleague's remark.\n")
    with pytest.raises(StaleError, match="changed since the review began"):
        in_place.save(session.finish().details)
    assert (folder / "ward.rules").read_text() == edited


def test_rules_that_include_the_old_file_do_not_replace_it(hes_at, folder):
    (folder / "new.rules").write_text('INCLUDE "ward.rules"\nRULE aged: IF age IS old THEN plan IS rest WITH 0.1\n')
    hes_at(f"{REVIEW} --force", status=1)
    assert (folder / "ward.rules").read_text() == WARD
    assert not list(folder.glob("*.bak"))


@pytest.mark.parametrize(
    "command", ["refine ward.rules cases.csv", "prune ward.rules cases.csv", "learn cases.csv --target plan"]
)
def test_a_proposal_is_consulted_only_once_it_is_released(hes_at, book, command):
    assert "next.proposal" in hes_at(f"{command} -o next.rules")
    with pytest.raises(NotFoundError, match="is a proposal"):
        book.consultations.take_up("next", "bob", "P-1")
    book.bases.release("next", "ann")
    assert book.consultations.take_up("next", "bob", "P-1").version.label == "1"


def test_a_review_ends_the_mark_of_the_file_that_it_writes(hes_at, book):
    hes_at("prune ward.rules cases.csv -o next.rules")
    shutil.copy("next.rules", "new.rules")
    hes_at("review ward.rules new.rules cases.csv -o next.rules --rest accept --force")
    assert book.bases.for_consulting("next").is_draft


def test_a_folder_without_a_casebook_gets_no_mark(hes_at, folder):
    hes_at("prune ward.rules cases.csv -o next.rules")
    assert not list(folder.glob("*.proposal"))
