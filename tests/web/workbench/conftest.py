import pytest
from axe_playwright_python.sync_playwright import Axe

from hes.files import KNOWLEDGE, Upload


class Author:
    """The owner, in a browser on a laptop. A script's error, or a refusal by the page's policy, fails the test."""

    def __init__(self, context, service):
        self.service, self.errors, self.page = service, [], context.new_page()
        self.page.set_default_timeout(30_000)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", lambda said: "Content Security Policy" in said.text and self.errors.append(said.text))
        self.page.goto(service.login_url)

    def open(self, path=""):
        self.page.goto(f"{self.service.url}/workbench/{path}".removesuffix("/"))
        return self.page

    def press(self, name):
        """A button or a link, and wait for the page that follows."""
        page = self.page
        with page.expect_navigation():
            page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()

    def check_access(self):
        found = Axe().run(self.page)
        assert not found.violations_count, found.generate_report()


@pytest.fixture
def open_author(browser):
    """Each call opens another tab."""
    context, authors = browser.new_context(viewport={"width": 1366, "height": 768}), []

    def open_tab(service):
        authors.append(Author(context, service))
        return authors[-1]

    yield open_tab
    context.close()
    assert not [error for each in authors for error in each.errors]


@pytest.fixture
def author(open_author, service):
    return open_author(service)


@pytest.fixture
def space(service):
    """The heart base, with its cases as the table in use."""
    opened = service.app.state.workbench.open("heart")
    opened.tables.add(Upload("cases.csv", (KNOWLEDGE / "heart" / "cases.csv").read_bytes()))
    return opened
