import csv
import io
import re
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from hes import api
from hes.api.workbench import releasing
from hes.errors import SettingError, StaleError

AT = "/workbench/heart/release"
NEW_RULE = "RULE old_age: IF max_heart_rate IS low THEN heart_disease IS present\n"


def edit(space, old, new):
    text = space.file.read().text
    assert old in text
    space.file.overwrite(text.replace(old, new, 1), "ann", "Edited")


def add_rule(space):
    edit(space, "RULE calcification", f"{NEW_RULE}RULE calcification")


def release(space, **more):
    proposal = releasing.propose(space)
    return releasing.release(space, "ann", "", proposal.draft.label, proposal.in_use and proposal.in_use.label, **more)


@pytest.fixture
def rows(space, heart_cases):
    """Recorded with version 1, as P-0 and so on, with their outcomes."""
    space.book.bases.release("heart", "ann", "From the textbook")
    recorded = list(csv.DictReader(heart_cases.read_text(encoding="utf-8").splitlines()))[:40]
    for at, row in enumerate(recorded):
        space.book.record("heart", f"P-{at}", row, "bob")
        space.book.records.set_outcome("heart", f"P-{at}", {"heart_disease": row["heart_disease"]}, "bob")
    return recorded


def test_a_change_is_seen_released_and_taken_back(author, space, rows):
    first, bases = space.file.read().text, space.book.bases
    add_rule(space)
    old, new = (base.run(rows)["heart_disease_rules"] for base in (bases.in_use("heart").base, space.open_base()))
    broken = {f"P-{at}" for at, row in enumerate(rows) if old[at] == row["heart_disease"] != new[at]}
    page = author.open("heart/release")
    expect(page.get_by_text("If peak heart rate is low, that speaks for “heart disease: present”")).to_be_visible()
    expect(page.get_by_text(f"{(old != new).sum()} of 40 cases would get another answer")).to_be_visible()
    assert set(page.locator("tr:has-text('broken') a").all_inner_texts()) == broken != set()
    author.check_access()
    page.get_by_label("Note").fill("Adds the <b>pulse")
    author.press(min(broken))
    expect(page.get_by_role("heading", level=1)).to_contain_text(min(broken))
    author.open("heart/release")
    author.press("Release as version 2")
    assert bases.list_releases("heart")[0].note == "Adds the <b>pulse"
    assert bases.in_use("heart").snapshot.text == (second := space.file.read().text)

    author.press("Put in use")
    expect(page.get_by_text(f"fixes {len(broken)} and")).to_be_visible()
    page.get_by_text("The text, line by line").click()
    expect(page.locator("del")).to_have_text(f"- {NEW_RULE}")
    author.check_access()
    page.get_by_label("Note").fill("Too many alarms")
    author.press("Put version 1 in use")
    expect(page.get_by_text("Too many alarms")).to_be_visible()
    assert (bases.in_use("heart").label, space.file.read().text) == ("1", second)
    author.press("Bring its text back into the file : version 1")
    assert space.file.read().text == first
    with page.expect_download() as download:
        page.get_by_role("link", name="Download : version 2").click()
    assert download.value.suggested_filename == "heart version 2.rules"
    assert download.value.path().read_text(encoding="utf-8") == second


def test_a_stale_network_is_trained_before_the_release(author, space, heart_refined):
    space.file.replace(heart_refined.base, "ann", "Refined")
    add_rule(space)
    with pytest.raises(SettingError, match="Train the network first"):
        release(space)
    page = author.open("heart/release")
    expect(page.get_by_text("no answer would get a second opinion")).to_be_visible()
    expect(page.get_by_text("so none would be stated")).to_be_visible()
    author.check_access()
    author.press("Train the network")
    expect(page.get_by_text("Its network fits its rules")).to_be_visible(timeout=60_000)
    author.press("Release as version 1")
    base = space.book.bases.in_use("heart").base
    assert base.network
    assert not base.notes


def test_a_network_is_given_up_only_on_purpose_and_comes_back_with_its_text(space, client, heart_refined):
    plain = space.file.read().text
    space.file.replace(heart_refined.base, "ann", "Refined")
    release(space)
    space.file.replace(api.parse(plain), "ann", "Started again")
    with pytest.raises(SettingError):
        release(space)
    assert release(space, accept_losses=True) == "2"
    releasing.bring_back(space, "ann", "1", space.file.read().revision)
    assert not space.book.bases.is_edited(space.book.bases.get("heart", 1))
    packed = ZipFile(io.BytesIO(client.get(f"{AT}/download?label=1").content))
    assert api.load(*map(packed.read, packed.namelist())).network
    next(space.book.folder.glob("*.network.json")).unlink()
    page = client.get(AT).text
    assert "Train the network" in page
    assert "Release as version" not in page


def test_only_what_the_page_showed_is_released(space, client):
    def read_form():
        return dict(re.findall(r'name="(seen|in_use)" value="([^"]*)"', client.get(AT).text))

    form = read_form()
    edit(space, "WITH 0.9", "WITH 0.8")
    refused = client.post(AT, data=form | {"note": "As I typed it"})
    assert (refused.status_code, space.book.bases.released("heart")) == (409, None)
    assert "As I typed it</textarea>" in refused.text
    form = read_form()
    assert [client.post(AT, data=form).status_code for _ in range(2)] == [200, 200]
    assert len(space.book.bases.list_releases("heart")) == 1
    add_rule(space)
    with pytest.raises(StaleError, match="Version 1 has been put in use"):
        releasing.release(space, "bob", "", releasing.propose(space).draft.label, "")


def test_errors_and_failing_tests_stand_in_the_way(space, client):
    edit(space, "DEFAULT", 'TEST "ill": GIVEN age = 30 EXPECT heart_disease IS present\nDEFAULT')
    page = client.get(AT).text
    assert f'rules#line-{space.file.read().text.partition("DEFAULT")[0].count(chr(10))}">ill' in page
    assert "Release as version" not in page
    assert client.post(AT, data={"seen": releasing.propose(space).draft.label}).status_code == 422
    edit(space, "DEFAULT", "FAULT")
    assert "The rules have errors" in client.get(AT).text


def test_records_that_a_narrower_range_would_refuse_come_first(space, rows):
    edit(space, "number 18 .. 110", "number 18 .. 65")
    add_rule(space)
    pages = [releasing.compare_versions(space, "1", "draft", start).records for start in (0, 10)]
    too_old = {f"P-{at}" for at, row in enumerate(rows) if int(row["age"]) > 65}
    assert {each.id for each in pages[0].page[: pages[0].refused]} == too_old != set()
    assert len(pages[1].page) == pages[0].rest


def test_an_included_file_is_left_alone_when_a_text_comes_back(space):
    (part := space.book.folder / "part.rules").write_text(NEW_RULE, encoding="utf-8")
    edit(space, "RULE calcification", 'INCLUDE "part.rules"\nRULE calcification')
    release(space)
    part.write_text(changed := NEW_RULE.replace("low", "normal"), encoding="utf-8")
    releasing.bring_back(space, "ann", "1", space.file.read().revision)
    assert not api.diff(space.book.bases.in_use("heart").base, space.file.path).changes
    assert part.read_text(encoding="utf-8") == changed


def test_a_reviews_decisions_are_shown_with_their_version(space, client):
    space.book.bases.release(
        "heart", "ann", "", [{"subject": "<i>pulse", "kind": "rule added", "decision": "rejected"}]
    )
    assert "Rejected:</b> &lt;i&gt;pulse, rule added" in client.get(AT).text


def test_a_downloaded_version_opens_though_its_network_lay_in_another_folder(space, folder, heart_refined, tmp_path):
    space.file.replace(heart_refined.base, "ann", "Refined")
    (network,) = folder.glob("*.network.json")
    (folder / "networks").mkdir()
    network.rename(folder / "networks" / network.name)
    edit(space, network.name, f"networks/{network.name}")
    space.book.bases.release("heart", "ann")
    ZipFile(io.BytesIO(releasing.pack_version(space, "1").content)).extractall(tmp_path / "elsewhere")
    assert api.load(tmp_path / "elsewhere" / "heart.rules").network
