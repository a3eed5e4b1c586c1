"""Whatever is typed into the pages' forms, on every bundled base."""

import random
import shutil

import pytest
from bs4 import BeautifulSoup

from hes import api
from hes.files import KNOWLEDGE

ODD = ["", " ", "0", "1", "-1", "1,5", "1e999", "nan", "<", "<30", ">= 40", "?", "none", "unknown", "today", "..."]
ODD += ["2020-02-30", "2020-02-03", "60", "a;b", "\0", "\u202e", "<b>", "{{ 1 }}", "9" * 5000, "é"]


def as_sent(page):
    """What a browser sends of the page's form, if nothing is touched."""
    sent = {}
    for each in BeautifulSoup(page, "html.parser").select(".field input, .field option[selected]"):
        if each.get("type") not in ("radio", "checkbox") or each.has_attr("checked"):
            sent.setdefault(each.get("name") or each.parent["name"], []).append(each["value"])
    return sent


@pytest.mark.parametrize("name", ["embolism", "heart", "machine", "seizures"])
def test_a_form_shows_each_answer_so_that_it_reads_back_the_same(client, book, folder, name):
    shutil.copy(KNOWLEDGE / name / f"{name}.rules", folder)
    chance, key = random.Random(1), book.consultations.start(name, "owner", "P-1").key
    path = f"/consultations/{key}/form"
    for _ in range(8):
        fields = api.Form(book.consultations.open(key, "owner").session).fields
        sent = as_sent(client.get(path).text)
        for each in chance.sample(list(fields.values()), 8):
            texts = [choice.text for choice in each.choices] * 5 + ODD
            sent[f"is:{each.name}"] = chance.sample(texts, chance.choice([1, 1, 1, 2]))
        assert client.post(path, data=sent).status_code in (200, 422)

        # Without the answers that it showed, a form that misreads one is told that it crosses them.
        before = book.consultations.open(key, "owner").session.answers
        again = {key: [""] if key.startswith("was:") else x for key, x in as_sent(client.get(path).text).items()}
        assert {key[3:] for key, texts in again.items() if key.startswith("is:") and any(texts)} == set(before)
        assert client.post(path, data=again).status_code == 200
        assert book.consultations.open(key, "owner").session.answers == before
    assert len(before) > 5
    record = book.consultations.record(key, "owner")
    assert record.case == before
    assert client.get(f"/records/{record.number}").status_code == 200


def test_odd_text_is_taken_or_refused_in_words(client, book):
    here = f"/records/{book.record('heart', 'P-1', {'age': 60}, 'ann').number}"
    for text in ODD:
        revision = book.records.get("heart", "P-1").revision
        entry = {"revision": revision, "was:heart_disease": "", "is:heart_disease": text, "reason": text}
        replies = [
            client.post("/bases/heart/consult", data={"case_id": text}),
            client.post("/bases/heart/cases", data={"text": text, "show": text}),
            client.get("/bases/heart/cases", params={"after": text, "search": text, "notes": text}),
            client.get("/bases/heart/trends", params={"by": text}),
            client.post(
                "/bases/heart/outcomes", data={"sheet": text, "id_column": text}, files={"table": ("a.csv", text)}
            ),
            client.post(f"{here}/decision", data=entry),
            client.post(f"{here}/outcome", data=entry),
            client.post(f"{here}/correction", data=entry | {"was:age": "60", "is:age": text}),
        ]
        assert {each.status_code for each in replies} <= {200, 409, 422}, ascii(text[:20])


def test_a_base_may_have_any_file_name(client, folder):
    (folder / "heart.rules").rename(folder / "Herz & Co #2 100%.rules")
    links = [each["href"] for each in BeautifulSoup(client.get("/").text, "html.parser").select(".card a")]
    assert [client.get(each).status_code for each in (*links, "/cases")] == [200] * 3
    assert "/questions/1" in client.post(links[0], data={"case_id": "P-1"}).url.path


def test_a_reason_keeps_its_lines_and_can_be_reworded(client, book):
    here = f"/records/{book.record('heart', 'P-1', {'age': 60}, 'ann').number}"

    def decide(revision, was, reason):
        sent = {"revision": revision, "was:heart_disease": was, "is:heart_disease": "present", "reason": reason}
        page = client.post(f"{here}/decision", data=sent)
        assert page.status_code == 200 and "\ufffd" not in page.text + client.get(f"{here}/report").text
        return book.records.get("heart", "P-1")

    assert decide(1, "", "Frail,\r\nand alone").decisions["heart_disease"]["reason"] == "Frail,\nand alone"
    book.records.sign("heart", "P-1", "ann", 2)
    for _ in range(2):  # A double click.
        record = decide(3, "present", "A new\r\nECG")
        assert (record.decisions["heart_disease"]["reason"], record.revision) == ("A new\nECG", 4)
    assert record.signed_by is None
    assert book.records.history(record)[-1].after == {"heart_disease": "present"}


def test_a_broken_draft_is_named_without_its_folder(client, book, folder):
    (folder / "heart.rules").write_text("RULE oops", "utf-8")
    assert client.get("/api/bases").json()["bases"][0]["error"].startswith("heart.rules:1:")
    assert client.post("/api/bases/heart/run", json={"cases": []}).json()["detail"].startswith("heart.rules:1:")
    page = client.get("/bases/heart/consult").text
    assert "heart.rules:1:" in page and str(book.folder) not in page


def test_a_proposal_is_not_offered_for_consultations(client, folder):
    api.mark_proposal(folder / "heart.rules")
    home = client.get("/").text
    assert "/bases/heart/consult" not in home
    assert "until they are released: heart." in home
    assert client.get("/bases/heart/consult").status_code == 404
    assert client.post("/bases/heart/consult", data={"case_id": "P-1"}).status_code == 404
