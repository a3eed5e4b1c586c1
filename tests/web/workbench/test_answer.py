import csv
import io
import re
from html import unescape
from urllib.parse import unquote
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from hes import api
from hes.api.workbench import answering
from hes.errors import NotFoundError, SettingError
from hes.files import KNOWLEDGE, Upload

AT = "/workbench/heart/answer"


def find_cases(space):
    """The files that hold any."""
    return [
        each
        for each in space.folder.rglob("*")
        if each.is_file() and b"typical_ang," in each.read_bytes() and each.suffix != ".json"
    ]


def test_a_table_with_a_bad_row_is_answered_reported_on_and_deleted(author, service, heart_cases):
    space, lines = service.app.state.workbench.open("heart"), heart_cases.read_bytes().splitlines(True)
    content = b"".join([*lines[:3], b"x" + lines[3], *lines[4:9]])
    page = author.open("heart/answer")
    author.check_access()
    page.get_by_label("An Excel or CSV file").set_input_files(
        {"name": "new.csv", "mimeType": "text/csv", "buffer": content}
    )
    page.get_by_label("With reasons").check()
    author.press("Answer the table")
    expect(page.get_by_role("alert")).to_contain_text("new.csv: row 4, column age", timeout=60_000)
    author.check_access()
    page.get_by_label("Skip bad rows").check()
    author.press("Read it again")
    verdicts = space.open_base().run(Upload("new.csv", content), skip_bad=True)["heart_disease_verdict"]
    expect(page.get_by_text(f"{(verdicts != 'concluded').sum()} of 8 cases need")).to_be_visible(timeout=60_000)
    expect(page.locator(".counts tr").first).to_contain_text("Invalid")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the answers").click()
    assert download.value.suggested_filename == "new - heart draft - answers.xlsx"
    (cells,) = api.open_table(Upload("answers.xlsx", download.value.path().read_bytes())).batches(())
    assert "heart_disease_reason_3" in cells.headings
    assert list(cells.columns[cells.headings.index("heart_disease_verdict")]) == list(verdicts)

    space.file.overwrite("RULE", "ann", "Broken")  # The reports are of the rules that answered.
    author.press("Write a report for each case")
    with page.expect_download(timeout=60_000) as download:
        page.get_by_role("link", name="Download the reports").click(timeout=60_000)
    assert ZipFile(download.value.path()).namelist() == [
        *(f"case-{n}.html" for n in range(1, 9) if n != 3),
        "index.html",
    ]
    author.check_access()
    assert space.tables.in_use is None
    assert find_cases(space)
    author.press("Delete the answers")
    assert not find_cases(space)
    assert not list(space.folder.glob("tasks/*/*"))


def test_the_version_in_use_answers_even_if_the_draft_is_broken(space, client, heart_cases):
    space.book.bases.release("heart", "ann")
    space.file.overwrite("RULE", "ann", "Broken")
    refused = client.post(AT, data={"draft": "true"}, files={"file": ("kept.csv", heart_cases.read_bytes())})
    assert refused.status_code == 422
    assert "selected>kept.csv, uploaded here" in refused.text
    client.post(AT, data={"format": "csv"}, files={"file": ("a;b='ü'<i>.csv", heart_cases.read_bytes()[:-1])})
    assert space.tasks.wait("answer").state == "done"
    page = client.get(AT).text
    assert "&lt;i&gt;.csv, answered with <b>version 1</b>" in page
    assert "kept.csv" not in page
    reply = client.get(unescape(re.search(r'href="([^"]*/download[^"]*)"', page)[1]))
    name = re.fullmatch(r"attachment; filename\*=UTF-8''([\w%.-]+)", reply.headers["content-disposition"])[1]
    assert unquote(name) == "a;b='ü'<i> - heart version 1 - answers.csv"
    expected = io.BytesIO()
    api.run(space.book.bases.in_use("heart").base, heart_cases, expected)
    assert reply.content == expected.getvalue()


def test_too_many_cases_for_reports_are_told_beforehand(space, client, monkeypatch):
    monkeypatch.setattr(answering, "MOST_REPORTS", 300)
    client.post(AT, data={"table": space.tables.in_use.key, "format": "csv"})
    task, page = space.tasks.wait("answer"), client.get(AT).text
    assert "too many cases for reports" in page
    with pytest.raises(SettingError, match="at most 300"):
        answering.start_reports(space, "ann", task.started)
    with pytest.raises(NotFoundError, match="others have taken their place"):
        answering.find_download(space, "earlier", reports=False)


def test_a_form_without_a_table_is_refused(client):
    reply = client.post(AT, data={"format": "csv"})
    assert (reply.status_code, "Choose a file to upload" in reply.text) == (422, True)


def test_urgent_cases_need_a_person_though_they_are_concluded():
    base, cases = api.load(KNOWLEDGE / "embolism" / "embolism.rules"), KNOWLEDGE / "embolism" / "cases.csv"
    rows = list(csv.DictReader(cases.read_text(encoding="utf-8").splitlines()))
    explained = [api.explain(base, cases, number=at + 1)["action"] for at in range(len(rows))]
    summary = api.run(base, cases, io.BytesIO())
    assert summary.urgent == {"action": sum(each.urgent for each in explained)} != {"action": 0}
    assert summary.waiting == sum(each.urgent or each.verdict != "concluded" for each in explained)


def test_no_copy_of_the_recorded_cases_is_made_that_would_outlast_erasing_one(client, space):
    assert client.post("/api/bases/heart/cases", json={"id": "1", "case": {"age": 50}}).is_success
    assert "The recorded cases" in client.get("/workbench/heart/refine").text
    assert "The recorded cases" not in client.get("/workbench/heart/answer").text
    assert not client.post("/workbench/heart/answer", data={"table": "recorded"}).is_success
