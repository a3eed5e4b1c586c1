import asyncio
import re

import httpx2
import pytest
from fastapi.responses import HTMLResponse

from hes.errors import LoginError
from hes.web import throttle
from hes.web.access import Author

PASSWORD = "a long password"


def log_in(browser, name="bob", password=PASSWORD, **more):
    return browser.post("/login", data={"name": name, "password": password, **more})


def manage(client, action, name, **more):
    return client.post("/accounts", data={"action": action, "name": name, **more})


@pytest.fixture
def bob(client, stranger):
    assert manage(client, "add", "bob", role="user", password=PASSWORD).status_code == 200
    assert log_in(stranger).status_code == 303
    return stranger


def test_the_link_logs_the_owner_in_and_leaves_the_address(service, stranger):
    reply = stranger.get(service.login_url)
    assert (reply.status_code, reply.headers["location"]) == (303, "/")
    assert re.fullmatch(r"hes-\d+=[\w-]{43}; HttpOnly; Path=/; SameSite=lax", reply.headers["set-cookie"])
    assert "Add an account" in stranger.get("/account").text


def test_a_link_that_works_once_is_then_refused(service, stranger):
    link = service.app.state.logins.make_link(once=True)
    assert "set-cookie" in stranger.get(link).headers
    assert stranger.get(link).headers["location"] == "/"  # This browser is logged in.
    stranger.cookies.clear()
    assert stranger.get(link).status_code == 401
    assert stranger.get("/login?token=é").status_code == 401
    assert not stranger.cookies


def test_a_login_outlives_a_restart_and_ends_at_logout(bob, service, start_service, book):
    service.stop()
    start_service(book, port=httpx2.URL(service.url).port)
    assert "You are bob" in bob.get("/account").text
    assert "Log out" in bob.get("/logout").text
    kept = dict(bob.cookies)
    assert bob.post("/logout").headers["location"] == "/login"
    assert not bob.cookies
    bob.cookies.update(kept)
    assert bob.get("/api/bases").status_code == 401


@pytest.mark.parametrize("path", ["/cases", "//other.example", "/\\other.example", "https://other.example", "/\t/a"])
def test_a_login_leads_only_to_our_own_pages(bob, path):
    assert log_in(bob, next=path).headers["location"] == (path if path == "/cases" else "/")


def test_only_authors_change_rules_and_only_the_owner_accounts(bob, client, service):
    def change_rules(user: Author):
        return user.name

    service.app.add_api_route("/rules", change_rules, methods=["POST"])
    assert bob.post("/rules").status_code == 403
    manage(client, "role", "bob", role="author")
    assert bob.post("/rules").json() == "bob"
    assert manage(bob, "token", "owner").status_code == 403
    assert manage(client, "remove", "owner").status_code == manage(client, "remove", "OWNER").status_code == 422
    manage(client, "remove", "bob")
    assert bob.post("/rules").headers["location"] == "/login?unsent=1"


def test_a_password_is_changed_only_with_the_old_one(bob):
    assert bob.post("/account", data={"old": "wrong", "password": "another password"}).status_code == 401
    assert "from 10" in bob.post("/account", data={"old": PASSWORD, "password": "short"}).text
    assert bob.post("/account", data={"old": PASSWORD, "password": "another password"}).status_code == 200
    assert bob.get("/account").status_code == 200
    assert log_in(bob).status_code == 401
    assert log_in(bob, password="another password").status_code == 303


def test_the_owner_has_no_password_until_setting_one(stranger, service):
    assert log_in(stranger, "owner", "").status_code == 401
    stranger.get(service.login_url)
    manage(stranger, "password", "owner", password=PASSWORD)
    assert stranger.get("/account").status_code == 200
    assert log_in(stranger, "owner").status_code == 303


def test_a_program_has_a_token_until_it_is_ended(client, stranger, book):
    manage(client, "add", "<lab>", role="user")
    page = manage(client, "token", "<lab>").text
    assert "<lab>" not in page
    stranger.headers["Authorization"] = "Bearer " + re.search(r'id="token">(.+?)<', page)[1]
    assert stranger.post("/api/bases/heart/cases", json={"id": "1", "case": {}}).json()["who"] == "<lab>"
    manage(client, "revoke", book.accounts.list_tokens()[0].id)
    assert stranger.get("/api/bases").status_code == 401


@pytest.fixture
def long_pauses(monkeypatch):
    monkeypatch.setattr(throttle, "_FIRST_PAUSE", 60)


def test_failed_logins_are_slowed_whatever_the_names(stranger, long_pauses):
    replies = [log_in(stranger, f"name {number}") for number in range(throttle.FREE_TRIES + 1)]
    assert [each.status_code for each in replies] == [401] * throttle.FREE_TRIES + [429]
    assert int(replies[-1].headers["retry-after"]) > 1


def test_bad_tokens_are_slowed_but_a_working_program_goes_on(client, stranger, long_pauses):
    assert client.get("/api/bases").status_code == 200
    stranger.headers["Authorization"] = "Bearer wrong"
    statuses = [stranger.get("/api/bases").status_code for _ in range(throttle.FREE_TRIES + 1)]
    assert statuses == [401] * throttle.FREE_TRIES + [429]
    assert client.get("/api/bases").status_code == 200


def test_patience_gains_about_one_try_a_minute(monkeypatch):
    clock, tries, slowed = [1000.0], 0, throttle.Throttle()

    async def sleep(seconds):
        clock[0] += seconds + 1e-6

    monkeypatch.setattr(throttle, "monotonic", lambda: clock[0])
    monkeypatch.setattr(throttle.asyncio, "sleep", sleep)
    while clock[0] < 1000 + 3600:
        try:
            asyncio.run(slowed.admit("one"))
            tries += 1
        except LoginError as error:
            clock[0] += error.wait
    assert 60 <= tries <= 80


def test_in_a_browser_the_token_is_not_kept_and_another_port_cannot_post(browser, service, start_service, book):
    other = start_service(book)  # Cookies and SameSite do not tell ports apart.

    def show_form():
        fields = '<input name="action" value="add"><input name="name" value="eve"><input name="role" value="author">'
        form = f'<form method="post" action="{service.url}/accounts">{fields}<button>Send</button></form>'
        return HTMLResponse(form, headers={"content-security-policy": "form-action *"})

    other.app.add_api_route("/form", show_form)
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(service.login_url)
        assert page.url == f"{service.url}/"
        page.go_back()
        assert page.url == "about:blank"
        page.goto(other.login_url)
        page.goto(f"{other.url}/form")
        page.click("button")
        page.wait_for_selector("text=came from another site")
        page.goto(f"{service.url}/account")
        page.fill("#name", "bob")
        page.fill("#password", PASSWORD)
        page.click("button[value=add]")
        page.click("text=Log out")
        page.fill("#name", "Bob")
        page.fill("#password", PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{service.url}/")
    assert [each.name for each in book.accounts.list_all()] == ["bob", "owner"]
