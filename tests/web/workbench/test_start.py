import io
import re
from pathlib import Path

import pytest
import xlsxwriter
from bs4 import BeautifulSoup

from hes import api
from hes.files import KNOWLEDGE
from hes.web import guard

HEART = KNOWLEDGE / "heart"
VISITS = "id,result,age,town\n" + "".join(f"{n},{'ab'[n % 2]},{20 + n * 7 % 45},{'xyz'[n % 3]}\n" for n in range(40))
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.querySelector("h1").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def upload(client, name, content, **options):
    return client.post("/workbench", files={"file": (name, content)}, **options)


def text_of(reply):
    return " ".join(BeautifulSoup(reply.text, "html.parser").main.get_text(" ").split())


def choose_file(page, name, content):
    with page.expect_navigation():
        page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def test_a_dropped_spreadsheet_outlasts_a_restart_and_becomes_a_base(open_author, start_service, book, folder):
    (folder / "heart.rules").unlink()
    author = open_author(first := start_service(book))
    assert author.page.url.endswith("/workbench")
    author.check_access()
    with author.page.expect_navigation():
        author.page.evaluate(DROP, ["Ward (2026).csv", VISITS])
    first.stop()

    author = open_author(start_service(book))
    author.press("Ward (2026).csv")
    assert author.page.input_value("#outcome") == "result"
    author.check_access()
    author.page.fill("#name", "a/b")
    author.page.select_option("#outcome", "town")
    author.press("Make the base")
    assert "letters, digits" in author.page.inner_text("[role=alert]")
    assert (author.page.input_value("#name"), author.page.input_value("#outcome")) == ("a/b", "town")
    author.page.fill("#name", "ward")
    author.press("Make the base")
    assert re.search("40 cases.*Write rules.*Have them learned.*identifier", author.page.inner_text("main"), re.S)
    rules = api.load(folder / "ward.rules").rules
    assert (list(rules.inputs), list(rules.outputs)) == (["result", "age"], ["town"])
    assert "waiting" not in author.open().inner_text("main")


def test_a_bad_upload_gets_the_readers_message_and_a_way_on(author):
    page = author.open()
    choose_file(page, "v.csv", (VISITS + "1,a,30,x,9\n").encode())
    assert "v.csv: row 42" in page.inner_text("[role=alert]") and "--" not in page.inner_text("main")
    author.check_access()
    page.get_by_label("Skip bad rows").check()
    author.press("Read it again")
    assert "The first of 40 cases" in page.inner_text("main")

    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        for name, size in (("Spring", 11), ("Autumn", 21)):
            sheet = workbook.add_worksheet(name)
            for at, row in enumerate(VISITS.split()[:size]):
                sheet.write_row(at, 0, row.split(","))
    choose_file(page, "v.xlsx", content.getvalue())
    page.select_option("[name=sheet]", "Autumn")
    author.press("Read it again")
    author.press("Make the base")
    assert "20 cases" in page.inner_text("main") and "v.csv" not in author.open().inner_text("main")


def test_a_second_click_leads_to_the_same_base(client, folder):
    path = upload(client, "v.csv", VISITS).url.path
    for _ in range(2):
        assert client.post(path, data={"name": "v", "outcome": "result"}).url.path == "/workbench/v/data"
        client.post("/workbench/.bundled", data={"name": "machine"})
    assert sorted(each.stem for each in folder.glob("*.rules")) == ["heart", "machine", "v"]


def test_a_bundled_base_brings_its_cases_and_overwrites_nothing(author, folder):
    (folder / "heart.rules").write_text("# Mine\n")
    author.open().click("text=Start from an example")
    author.press("Add heart")
    assert "303 cases" in author.open("heart_2/data").inner_text("main")
    assert (folder / "heart.rules").read_text() == "# Mine\n"


def test_a_quantity_becomes_a_numeric_output(client, folder):
    reply = client.post(upload(client, "v.csv", VISITS).url.path, data={"name": "v", "outcome": "age"})
    assert "cannot be learned" in text_of(reply) and "Have them learned" not in text_of(reply)
    with_rule = (folder / "v.rules").read_text() + "RULE r: IF town IS z THEN age IS high"
    assert api.parse(with_rule).run([{"result": "b", "town": "z"}])["age_rules"][0] > 55


@pytest.mark.parametrize("suffix", ["fcl", "fll", "fis", "FCL.txt"])
def test_another_programs_file_is_converted(client, folder, tmp_path, suffix):
    (source := tmp_path / "tip.rules").write_text(
        "INPUT x: number 0 .. 9\n  high = rising(0, 9)\nOUTPUT y: number 0 .. 9\n  big = triangle(0, 5, 9)\n"
        "RULE r: IF x IS high THEN y IS big\n"
    )
    upload(client, f"C:\\mine\\tip.{suffix}", api.convert(source, f"t.{suffix[:3]}").text)
    assert len(api.load(folder / "tip.rules").rules.rules) == 1


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.fcl", "FUNCTION_BLOCK a\nnonsense", "a.fcl:2"),
        ("a.rules", b"PK\3\4\0\0", "not plain text"),
        ("a.1f.network.json", "{}", "trained network"),
        ("a.csv", "", "is empty"),
    ],
)
def test_a_file_that_is_refused_makes_no_base(client, folder, name, content, said):
    reply = upload(client, name, content)
    assert reply.status_code == 422 and said in text_of(reply)
    assert not (folder / "a.rules").exists()


def test_uploaded_rules_are_kept_as_they_are_but_for_a_network_that_is_not_there(client, folder):
    upload(client, "broken.rules", "# Größe\nRULE r: IF fever".encode("cp1252"))
    assert (folder / "broken.rules").read_text("utf-8") == "# Größe\nRULE r: IF fever"
    refined = Path(__file__).parents[2] / "fixtures" / "version_1" / "refined.rules"
    upload(client, "refined.rules", refined.read_bytes())
    assert api.load(folder / "refined.rules").rules.rules == api.load(refined).rules.rules


def test_a_blank_base_loads_with_and_without_its_examples(client, folder):
    assert client.post("/workbench/.blank", data={"name": "HEART"}).status_code == 409
    client.post("/workbench/.blank", data={"name": "new"})
    text = (folder / "new.rules").read_text("utf-8")
    assert not api.parse(text).rules.rules
    assert api.parse(re.sub(r"# (?=INPUT|RULE|  )", "", text)).rules.rules


def test_the_list_tells_how_each_base_stands(client, book, folder):
    book.bases.release("heart", "ann")
    assert "version 1 in use" in text_of(client.get("/workbench")) and "edited" not in client.get("/workbench").text
    (folder / "heart.rules").write_text((HEART / "heart.rules").read_text() + "# More\n")
    (folder / "part.rules").write_text("INPUT x: number\n")
    (folder / "whole.rules").write_text('INCLUDE "part.rules"\nOUTPUT y: a, b\n')
    (folder / "broken.rules").write_text("RULE")
    said = text_of(client.get("/workbench"))
    assert re.search(r"broken.rules:1.*has errors.*edited since.*no rules yet draft.*Included by whole a part", said)
    assert str(folder) not in said and "/workbench/broken/rules" in client.get("/").text

    (folder / "heart.rules").unlink()
    assert "Restore the file" in text_of(client.get("/workbench"))
    client.post("/workbench/.restore", data={"name": "heart"})
    assert api.load(folder / "heart.rules").rules == api.load(HEART / "heart.rules").rules


def test_a_base_is_deleted_with_all_that_is_kept_of_it(author, space, folder, heart_refined):
    space.file.replace(heart_refined.base, "ann", "Refined")
    page = author.open("heart/history")
    page.get_by_text("Download or delete").click()
    author.check_access()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download heart.rules").click()
    assert download.value.path().read_bytes() == space.file.path.read_bytes()
    page.once("dialog", lambda question: question.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("button", name="Delete heart").click()
    assert space.file.path.exists()
    page.once("dialog", lambda question: question.accept())
    author.press("Delete heart")
    assert not [each for each in folder.rglob("*") if "heart" in str(each.relative_to(folder))]


def test_a_base_that_something_rests_on_is_not_deleted(client, book, folder):
    (folder / "part.rules").write_text("INPUT x: number\n")
    (folder / "whole.rules").write_text('INCLUDE "part.rules"\nOUTPUT y: a, b\n')
    assert client.post("/api/bases/whole/cases", json={"id": "1", "case": {"x": 1}}).is_success
    book.bases.release("heart", "ann")
    for name, reason in {"part": "included by whole", "whole": "recorded", "heart": "released"}.items():
        reply = client.post("/workbench/.delete", data={"name": name})
        assert reply.status_code == 409 and reason in text_of(reply)
        assert (folder / f"{name}.rules").exists()


def test_a_new_base_never_gets_the_cases_of_one_whose_file_was_deleted(client, folder):
    client.post(upload(client, "v.csv", VISITS).url.path, data={"name": "v", "outcome": "result"})
    text = (folder / "v.rules").read_text()
    (folder / "v.rules").unlink()
    assert client.post("/workbench/.blank", data={"name": "v"}).status_code == 409
    client.post("/workbench/.restore", data={"name": "v"})
    assert (folder / "v.rules").read_text() == text and "40 cases" in client.get("/workbench/v/data").text
    (folder / "v.rules").unlink()
    assert "Delete the rest" in client.get("/workbench").text
    client.post("/workbench/.delete", data={"name": "v"})
    client.post("/workbench/.blank", data={"name": "v"})
    assert "no cases yet" in client.get("/workbench/v/data").text


def test_only_an_authors_upload_may_be_large(client, stranger, book, monkeypatch):
    monkeypatch.setattr(guard, "MOST_BYTES", 2**10)
    monkeypatch.setattr(guard, "MOST_BYTES_OF_TABLE", 2**13)
    table = VISITS + VISITS.partition("\n")[2] * 3
    assert upload(client, "v.csv", table).status_code == 200
    assert upload(client, "v.csv", table * 9).status_code == 413
    assert client.post("/workbench/.blank", data={"name": table}).status_code == 413
    book.accounts.add("bob", "user", None)
    stranger.headers["Authorization"] = f"Bearer {book.accounts.issue_token('bob')}"
    assert upload(stranger, "v.csv", table).status_code == 413
    assert upload(stranger, "v.csv", VISITS).status_code == 403
