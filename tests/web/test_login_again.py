"""A form that is sent after its login has ended, in a browser."""

from datetime import timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hes.casebook import accounts

PASSWORD, ANN = "a long password", "Ann O'Neil & <Co>"


@pytest.fixture
def wait(monkeypatch):
    """Let hours pass for the logins."""

    def move_on(hours):
        before = accounts.now
        monkeypatch.setattr(accounts, "now", lambda: before() + timedelta(hours=hours))

    return move_on


@pytest.fixture
def record(book):
    return book.record("heart", "P-1", {"age": 60}, "somebody")


@pytest.fixture
def page(browser, service, book):
    """Ann is logged in."""
    for name in (ANN, "Bob"):
        book.accounts.add(name, "user", PASSWORD)
    with browser.new_context(base_url=service.url, viewport={"width": 390, "height": 780}) as context:
        context.set_default_timeout(15_000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        log_in(page, ANN)
        yield page
    assert errors == []


def log_in(page, name):
    page.goto("/login")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        press(page, "Log in")


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def send(page, password=PASSWORD):
    page.get_by_role("dialog").get_by_label("Password").fill(password)
    press(page.get_by_role("dialog"), "Send")


def open_record(page):
    page.goto("/bases/heart/cases")
    with page.expect_navigation():
        page.get_by_role("link", name="P-1").click()


def test_a_chosen_file_is_sent_after_a_new_login(page, book, record, wait):
    page.goto("/bases/heart/outcomes")
    table = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"id,heart_disease\nP-1,present\n"}
    page.get_by_label("An Excel or CSV file").set_input_files(table)
    wait(13)
    press(page, "Enter the outcomes")
    expect(page.get_by_text("Your login has ended")).to_be_visible()
    assert Axe().run(page).violations_count == 0
    send(page, "a wrong password")
    expect(page.get_by_role("dialog")).to_contain_text("The name or the password is wrong.")
    assert book.records.get("heart", "P-1").outcomes == {}
    with page.expect_navigation():
        send(page)
    assert book.records.get("heart", "P-1").outcomes == {"heart_disease": "present"}


def test_typed_text_and_the_pressed_button_outlast_the_dialog(page, wait):
    page.goto("/bases/heart/consult")
    page.get_by_label("ID").fill("P-2")
    wait(13)
    press(page, "one question")
    press(page, "Not now")
    expect(page.get_by_label("ID")).to_have_value("P-2")
    press(page, "whole form")
    with page.expect_navigation():
        send(page)
    assert page.url.endswith("/form")
    expect(page.locator("main")).to_contain_text("P-2")


def test_an_answer_that_saves_itself_waits_for_the_login(page, wait):
    page.goto("/bases/heart/consult")
    page.get_by_label("ID").fill("P-2")
    with page.expect_navigation():
        press(page, "whole form")
    wait(13)
    page.get_by_label("female").check()
    send(page)
    expect(page.locator("[data-unsaved]")).to_have_count(0)
    page.reload()
    expect(page.get_by_label("female")).to_be_checked()


def test_a_form_that_a_script_sends_waits_too(page, book, record, wait):
    open_record(page)
    wait(13)
    page.evaluate("void document.querySelector('[action$=sign]').submit()")
    expect(page.get_by_text("Your login has ended")).to_be_visible()
    with page.expect_navigation():
        send(page)
    assert book.records.get("heart", "P-1").signed_by == ANN


def test_nobody_signs_on_a_page_that_another_opened(page, book, record):
    open_record(page)
    log_in(page.context.new_page(), "Bob")
    press(page, "Sign")
    expect(page.get_by_text("Bob is now logged in here")).to_be_visible()
    send(page, "")
    expect(page.get_by_role("dialog")).to_contain_text(f"{ANN} is not logged in yet.")
    assert book.records.get("heart", "P-1").signed_by is None
    with page.expect_navigation():
        send(page)
    assert book.records.get("heart", "P-1").signed_by == ANN


def test_the_owner_logs_in_again_by_the_printed_address(page, service, book, record, wait):
    page.goto(service.login_url)
    open_record(page)
    wait(13)
    press(page, "Sign")
    expect(page.get_by_text("If you have no password")).to_be_visible()
    page.context.new_page().goto(service.login_url)
    with page.expect_navigation():
        send(page, "")
    assert book.records.get("heart", "P-1").signed_by == "owner"


def test_a_form_waits_for_a_service_that_does_not_answer(page, book, record):
    open_record(page)
    page.context.set_offline(True)
    press(page, "Sign")
    expect(page.get_by_text("hes does not answer")).to_be_visible()
    page.context.set_offline(False)
    with page.expect_navigation():
        press(page, "Send")
    assert book.records.get("heart", "P-1").signed_by == ANN


def test_logging_out_needs_no_login(page, wait):
    wait(13)
    with page.expect_navigation():
        press(page, "Log out")
    assert page.url.endswith("/login")


def test_a_login_ends_only_after_a_pause(stranger, service, wait):
    stranger.get(service.login_url)
    for hours, status in [(1, 200), (10.5, 200), (1.9, 200), (1.9, 200), (2.1, 401)]:
        wait(hours)
        assert stranger.post("/login/check", headers={"accept": "application/json"}).status_code == status


def test_without_a_script_the_login_page_says_that_nothing_was_stored(stranger):
    assert "was not stored" in stranger.post("/bases/heart/consult", data={"id": "P-2"}, follow_redirects=True).text
