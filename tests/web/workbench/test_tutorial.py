"""The tutorial's steps in a browser, from an empty folder, with the figures that it quotes."""

import csv
import re

import pytest
from playwright.sync_api import expect

from hes import api


@pytest.fixture
def folder(tmp_path):
    (served := tmp_path / "clinic").mkdir()
    return served


def add_rule(page, name, weight, *conditions):
    page.get_by_role("button", name="Add a rule").click()
    for at, (subject, test, *number) in enumerate(conditions):
        if at:
            page.get_by_role("button", name="Add a condition").click()
        page.get_by_label("Finding").nth(at).select_option(label=subject)
        page.get_by_label("What must be so").nth(at).select_option(label=test)
        for each in number:
            page.locator("#conditions [name=number]").nth(at).fill(each)
    page.get_by_label("Conclusion").select_option(label="heart disease is present")
    page.fill("#rule-form [name=weight]", weight)
    page.fill("#rule-form [name=title]", name)
    page.get_by_role("button", name="Add it").click()
    expect(page.locator("#records")).to_contain_text(name)


def write_rules(author):
    page, last_edit = author.page, author.page.locator("#last-edit")
    author.press("Rules")
    page.get_by_role("button", name="Add a default").click()
    page.get_by_label("Conclusion").select_option(label="heart disease is absent")
    page.get_by_role("button", name="Add it").click()
    expect(last_edit).to_contain_text("default added")
    add_rule(page, "calcification", "0.7", ("vessels coloured", "is at least …", "1"))
    expect(last_edit).to_contain_text("fixes 92 and breaks 31")
    add_rule(page, "exercise test", "0.7", ("ST depression", "is high"), ("max heart rate", "is low"))
    add_rule(page, "classic pain", "0.8", ("chest pain", "is typical ang"))
    expect(last_edit).to_contain_text("fixes 4 and breaks 11")
    expect(page.locator("#problems")).to_contain_text("classic_pain is mostly wrong")
    page.get_by_role("tab", name="Terms").click()
    page.get_by_label("Terms of").select_option(label="max heart rate")
    expect(end := page.get_by_role("group", name="low").get_by_label("end")).to_have_value("155")
    end.fill("170")
    end.press("Enter")
    expect(last_edit).to_contain_text("fixes 1 and breaks 0")


def test_from_a_spreadsheet_to_a_signed_case_and_answers(author, folder, book, heart_cases):
    page = author.page
    with page.expect_navigation():
        page.set_input_files("input[type=file]", heart_cases)
    page.get_by_label("Name of the base").fill("clinic")
    author.press("Make the base")
    author.press("Correct st_depression")
    for label, text in {"Label": "ST depression", "Lowest": "0", "Highest": "8", "Unit": "mm"}.items():
        page.get_by_label(label).fill(text)
    author.press("Save")

    write_rules(author)
    author.press("Case 114")
    author.press("heart disease is present as in truth")

    author.press("Refine")
    page.get_by_role("button", name="Refine").click()
    page.get_by_role("link", name=re.compile(r"Review \d+ changes")).click(timeout=120_000)
    expect(page.get_by_text("The cases contradict you here")).to_be_visible()
    expect(page.get_by_text("The rule “classic pain” votes for present")).to_be_visible()
    for step in (re.compile("^Accept$"), "Accept the rest", "Finish the review"):
        author.press(step)
    page.get_by_role("link", name="Evaluate them").click(timeout=120_000)
    expect(page.get_by_text("flatter the rules")).to_be_visible()
    author.press("Release")
    page.get_by_label("Note").fill("Refined on 303 patients.")
    author.press("Release as version 1")
    base = api.load(folder / "clinic.rules")
    assert base.network and base.test() and book.bases.in_use("clinic").base.version == base.version

    author.press("Consult")
    author.press("Start a consultation")
    page.get_by_label("ID").fill("P-1")
    author.press("one question")
    while page.get_by_role("button", name="Next").count():
        page.get_by_label(re.compile("Don.t know")).check()
        author.press("Next")
    author.press("Record this case")
    author.press("Sign")
    expect(page.locator("main")).to_contain_text("Signed by owner")

    author.open("clinic/answer")
    page.get_by_label("this table").select_option(label="cases.csv")
    page.get_by_label("As CSV").check()
    author.press("Answer the table")
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("link", name="Download the answers").click(timeout=120_000)
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert [each["heart_disease_rules"] for each in rows] == list(base.run(heart_cases)["heart_disease_rules"])
