"""From a key in the workbench's editor until its error or its effect is drawn, in Chromium."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright

import hes
from benchmarks.authoring import generated
from benchmarks.common import show
from hes import api
from hes.api.workbench.workspace import Workbench

SIZES = (100, 10_000), (1000, 10_000), (100, 100_000)
_WATCH = """([part, wanted]) => {
  window.took = new Promise((resolve, reject) => addEventListener("keydown", ({ timeStamp }) => {
    setTimeout(() => reject(new Error(`${part} never showed ${wanted}`)), 20000);
    const watcher = new MutationObserver(() => {
      if (!document.querySelector(part)?.textContent.includes(wanted)) return;
      watcher.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - timeStamp)));
    });
    watcher.observe(document.body, { childList: true, subtree: true });
  }, { once: true, capture: true }));
}"""


def _make_table(text: str, count: int) -> bytes:
    """Its outcomes are the rules' answers, with a fifth of them drawn at random."""
    random, base, columns = np.random.default_rng(0), hes.parse(text), {}
    for name, each in base.rules.inputs.items():
        numbers = random.uniform(0, 100, count).round(1)
        columns[name] = numbers if each.kind == "number" else random.choice(each.values or ("yes", "no"), count)
    answers = base.run(columns)["y_rules"].astype(str)
    columns["y"] = np.where(random.random(count) < 0.2, random.choice(list("abc"), count), answers)
    return pl.DataFrame(columns).write_csv().encode()


@contextmanager
def _serving(folder: str) -> Iterator[str]:
    """The address that logs the owner in."""
    command = [sys.executable, "-m", "hes", "serve", folder, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def _time_keys(page: Page, line: int, back: int, keys: str, part: str, wanted: str) -> str:
    """Each key replaces one character, so many from the line's end."""
    times = []
    for key in keys:
        page.locator("#effects a[href^='#line']").first.evaluate(
            f"link => {{ link.hash = 'line-{line}'; link.click() }}"
        )
        for move in ("End", *["ArrowLeft"] * back, "Shift+ArrowLeft"):
            page.keyboard.press(move)
        page.evaluate(_WATCH, [part, wanted.format(key)])
        page.keyboard.press(key)
        times.append(page.evaluate("took"))
        page.wait_for_timeout(2000)  # As while the effect is read.
    return f"{np.median(times):.0f} ({max(times):.0f})"


def _measure(page: Page) -> Iterator[tuple[object, ...]]:
    for rules, cases in SIZES:
        text = generated(rules) + "\nRULE last: IF f1 THEN y IS a WITH 0.51\nRULE other: IF f2 THEN y IS b\n"
        last = text.count("\n")
        with TemporaryDirectory() as folder:
            with api.open_casebook(folder) as book:
                space = Workbench(book).create("base", text, "owner", "Generated")
                space.tables.add(hes.Upload("cases.csv", _make_table(text, cases)))
            with _serving(folder) as link:
                page.goto(link)
                page.goto(f"{link.partition('/login')[0]}/workbench/base/rules")
                page.wait_for_selector("#records")
                weight = _time_keys(page, last - 1, 0, "23456789", "#last-edit", "→ 0.5{}")
                term = _time_keys(page, 3, 1, "12345678", "#last-edit", "→ rising(50, 8{})")
                error = _time_keys(page, last, 0, "defghijk", "#problems", "{} is not")
                page.goto("about:blank")
        yield f"{rules:,}", f"{cases:,}", error, weight, term


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1920, "height": 1080})  # No line wraps, so End finds its end.
        rows = list(_measure(page))
    show(
        "Milliseconds: median (longest) of 8",
        ["rules", "cases", "an error", "a weight's effect", "a term's effect"],
        rows,
    )
