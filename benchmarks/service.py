"""The service on loopback, and one case through Python beside GoRules ZEN. Names choose among the parts."""

import asyncio
import csv
import json
import multiprocessing
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import numpy as np
from fastapi import Response

import hes
from benchmarks.common import HEART_CASES, HEART_RULES, seconds, show
from hes import api
from hes.api.workbench.workspace import Workbench
from hes.casebook import records, schema
from hes.files import Upload
from hes.web.app import create_app
from hes.web.server import create_server, listen
from hes.web.site import Site

TOKEN, PEOPLE, RECORDS = "the token of this benchmark", 50, 100_000
Row = tuple[str, str, str]


def _serve(folder, listener) -> None:
    site = Site(port=listener.getsockname()[1])
    app = create_app(api.open_casebook(folder), site, TOKEN)

    @app.post("/empty")
    async def empty():
        return Response()

    app.router.routes.insert(0, app.router.routes.pop())  # So that it is the quickest to find.

    @app.get("/usage")
    async def usage():
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return {"seconds": time.process_time(), "megabytes": pages * os.sysconf("SC_PAGE_SIZE") / 2**20}

    create_server(app, site).run([listener])


@contextmanager
def serving(folder: Path) -> Iterator[int]:
    """The port of a server in a process of its own."""
    with listen("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=(folder, listener))
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.kill()


class Client:
    """Just enough HTTP, as a library's client costs more than the server and would be what is measured."""

    def __init__(self, port: int, login: str = f"Authorization: Bearer {TOKEN}") -> None:
        self.port, self.login, self.times, self._streams, self._used = port, login, [], None, 0.0

    async def send(self, path: str, body: str | None = None) -> str:
        """Follows redirects, and notes the time until the last reply."""
        start = time.perf_counter()
        if start - self._used > 4:  # The server closes idle connections.
            self._streams = await asyncio.open_connection("127.0.0.1", self.port)
        reader, writer = self._streams
        while True:
            head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{self.login}\r\n"
            head += f"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {len(body or '')}\r\n\r\n"
            writer.write((head + (body or "")).encode())
            reply = (await reader.readuntil(b"\r\n\r\n")).decode()
            text = (await reader.readexactly(int(re.search(r"content-length: (\d+)", reply)[1]))).decode()
            if reply[9:12] != "303":
                break
            path, body = re.search(r"location: (\S+)", reply)[1], None
        assert reply[9:12] == "200" and not path.startswith("/login"), (path, reply, text)
        self.path, self._used = path, time.perf_counter()
        self.times.append(self._used - start)
        return text

    async def usage(self) -> dict[str, float]:
        return json.loads(await self.send("/usage"))


def _read_heart_cases() -> list[dict[str, str]]:
    with HEART_CASES.open(encoding="utf-8") as file:
        return [{name: cell for name, cell in row.items() if name != "heart_disease"} for row in csv.DictReader(file)]


def _open_heart(folder: Path) -> api.Casebook:
    """The refined heart rules with their network, released."""
    hes.refine(hes.load(HEART_RULES), HEART_CASES, estimate=False).base.save(folder / "heart.rules")
    book = api.open_casebook(folder)
    book.bases.release("heart", "ann")
    return book


def run(folder: Path) -> Iterator[Row]:
    """Both routes get the same body and token, on eight connections. The best of five, by the server's CPU time."""
    numbered = (json.dumps({"cases": [case]}) for case in _read_heart_cases())
    bodies = [re.sub(r'"(\d+(\.\d+)?)"', r"\1", body) for body in numbered]

    async def measure(port: int, path: str, token: str) -> float:
        async def work(client: Client) -> None:
            for body in bodies:
                await client.send(path, body)

        before = await Client(port).usage()
        await asyncio.gather(*(work(Client(port, f"Authorization: Bearer {token}")) for _ in range(8)))
        return 8 * len(bodies) / ((await Client(port).usage())["seconds"] - before["seconds"])

    shutil.copy(HEART_RULES, folder / "plain.rules")
    with _open_heart(folder) as book, serving(folder) as port:
        book.bases.release("plain", "ann")
        book.accounts.add("lab", "user", None)
        for whose, token in {"the owner's": TOKEN, "an account's": book.accounts.issue_token("lab")}.items():
            paths = "/api/bases/plain/run", "/api/bases/heart/run", "/empty"
            turns = [[asyncio.run(measure(port, path, token)) for path in paths] for _ in range(5)]
            *rates, empty = np.max(turns, axis=0)
            for base, ours in zip(("the heart rules", "refined, with a network"), rates, strict=True):
                name = f"one case to /run, {base}, {whose} token"
                yield name, f"{ours:,.0f} a second", f"{ours / empty:.2f} of an empty route's {empty:,.0f}"


def python(_: Path) -> Iterator[Row]:
    """Rules of three comparisons. ZEN collects the rows that match, and hes goes on to a verdict."""
    import zen

    for count, width in [(12, 10), (100, 20), (1000, 40)]:
        chance, names = Random(count), [f"x{number}" for number in range(width)]
        rules = [
            ({name: f"{chance.choice('<>')} {chance.randint(10, 90)}" for name in chance.sample(names, 3)}, answer)
            for answer in chance.choices("ab", k=count)
        ]
        lines = [*(f"INPUT {name}: number 0 .. 100" for name in names), "OUTPUT y: a, b"]
        for number, (tests, answer) in enumerate(rules):
            lines.append(f"RULE r{number}: IF {' AND '.join(map(' '.join, tests.items()))} THEN y IS {answer}")
        base, decision = hes.parse("\n".join(lines)), zen.ZenEngine().create_decision(_as_zen_table(names, rules))
        cases = [{name: round(chance.uniform(0, 100), 2) for name in names} for _ in range(300)]
        for case in cases:  # Both must find the same rules.
            found, scores = [row["y"] for row in decision.evaluate(case)["result"]], base.run([case])
            assert [found.count(each) for each in "ab"] == [round(scores[f"y_score_{each}"][0]) for each in "ab"]
        works = lambda: [base.run([case]) for case in cases], lambda: list(map(decision.evaluate, cases))  # noqa: B023
        ours, theirs = np.min([[seconds(work, 1) for work in works] for _ in range(15)], axis=0) / len(cases) * 1e6
        beside = f"{theirs / ours:.1f} times as fast as ZEN's {theirs:,.0f} µs"
        yield f"one case through Python, {count:,} rules on {width} inputs", f"{ours:,.0f} µs", beside
        explaining = seconds(lambda: list(map(base.explain, cases[:20]))) / 20  # noqa: B023
        yield "  explained, with its counterfactuals", f"{explaining * 1e3:,.1f} ms", ""


def _as_zen_table(names: list[str], rules: list[tuple[dict[str, str], str]]) -> str:
    table = {
        "hitPolicy": "collect",
        "inputs": [{"id": name, "name": name, "field": name} for name in names],
        "outputs": [{"id": "y", "name": "y", "field": "y"}],
        "rules": [
            {"_id": str(number), **dict.fromkeys(names, ""), **tests, "y": f'"{answer}"'}
            for number, (tests, answer) in enumerate(rules)
        ],
    }
    nodes = [{"id": kind, "name": kind, "type": f"{kind}Node"} for kind in ("input", "decisionTable", "output")]
    nodes[1]["content"] = table
    edges = [{"id": a["id"], "sourceId": a["id"], "targetId": b["id"]} for a, b in pairwise(nodes)]
    return json.dumps({"nodes": nodes, "edges": edges})


def _log_in(book: api.Casebook, port: int, name: str) -> Client:
    book.accounts.add(name, "user", None)
    return Client(port, f"Cookie: {Site(port=port).cookie}={book.accounts.issue_token(name, kind='login')}")


def _describe_times(times: list[float]) -> str:
    return f"95% within {np.quantile(times, 0.95) * 1e3:,.0f} ms, half within {np.median(times) * 1e3:,.0f}"


async def _consult(client: Client, cases: list[dict[str, str]], chance: Random, pause: float) -> None:
    """Start a heart case, answer its questions page by page, and record it."""

    async def click(path: str, fields: dict[str, str]) -> str:
        await asyncio.sleep(chance.uniform(0, 2 * pause))
        return await client.send(path, urlencode(fields))

    case = chance.choice(cases)
    page = await click("/bases/heart/consult", {"case_id": f"P-{chance.getrandbits(40)}"})
    here = "/".join(client.path.split("/")[:3])
    while "/questions/" in client.path:
        name = re.search(r'name="was:(\w+)"', page)[1]
        page = await click(f"{here}/answer", {f"was:{name}": "", f"is:{name}": case[name] or "unknown"})
    await click(f"{here}/record", dict(re.findall(r'name="(revision|case_id)"[^>]* value="([^"]*)"', page)))
    assert client.path.startswith("/records/")


def consultations(folder: Path) -> Iterator[Row]:
    consult = partial(_consult, cases=_read_heart_cases(), chance=Random(0))

    async def measure(book: api.Casebook, port: int) -> list[Row]:
        people, rows = [_log_in(book, port, f"person {number}") for number in range(PEOPLE)], []
        await consult(people[0], pause=0)
        for pause in (2, 1, 0, 0, 0):
            for each in people:
                each.times.clear()
            before = await Client(port).usage()
            await asyncio.gather(*(consult(each, pause=pause) for each in people))
            after, times = await Client(port).usage(), [time for each in people for time in each.times]
            cost = f"{(after['seconds'] - before['seconds']) / len(times) * 1e3:.0f} ms of CPU a click"
            name = f"{PEOPLE} consultations at once, {pause} s between clicks"
            rows.append((name, _describe_times(times), f"{cost}; then {after['megabytes']:,.0f} MB"))
        return rows

    with _open_heart(folder) as book, serving(folder) as port:
        yield from asyncio.run(measure(book, port))


def refining(folder: Path) -> Iterator[Row]:
    """Consultations, in turns with and without a refinement of 10,000 cases, whose page asks for its progress."""
    consult, root = partial(_consult, cases=_read_heart_cases(), chance=Random(0)), "/workbench/plain"

    async def keep_refining(author: Client, table: str, stop: asyncio.Event) -> None:
        while not stop.is_set():
            if await author.send(f"{root}/tasks/refine") == "null":
                assert "did not work" not in await author.send(f"{root}/refine")
                await author.send(f"{root}/refine", urlencode({"table": table}))
            await asyncio.sleep(0.4)
        await author.send(f"{root}/tasks/refine/cancel", "page=refine")

    async def measure(book: api.Casebook, port: int, table: str) -> list[Row]:
        people, author = [_log_in(book, port, f"person {number}") for number in range(PEOPLE)], Client(port)
        times: dict[bool, list[float]] = {False: [], True: []}
        await consult(people[0], pause=0)
        for is_refining in (False, True) * 3:
            for each in people:
                each.times.clear()
            stop = asyncio.Event()
            async with asyncio.TaskGroup() as group:
                if is_refining:
                    group.create_task(keep_refining(author, table, stop))
                await asyncio.gather(*(consult(each, pause=1) for each in people))
                stop.set()
            times[is_refining] += (time for each in people for time in each.times)
        name = f"{PEOPLE} consultations at once, 1 s between clicks"
        return [(name, _describe_times(each), "a refinement" if key else "nothing") for key, each in times.items()]

    shutil.copy(HEART_RULES, folder / "plain.rules")
    headings, *rows = HEART_CASES.read_text(encoding="utf-8").splitlines()
    chance = Random(0)  # Other ages make the rows differ, so that none is taken for a copy.
    rows = [f"{chance.uniform(30, 75):.2f},{row.partition(',')[2]}" for row in chance.choices(rows, k=10_000)]
    with _open_heart(folder) as book, serving(folder) as port:
        table = Workbench(book).open("plain").tables.add(Upload("cases.csv", "\n".join([headings, *rows]).encode()))
        yield from asyncio.run(measure(book, port, table.key))


def cases(folder: Path) -> Iterator[Row]:
    """The pages that list and search. The records are the heart cases over and over, under new IDs."""

    async def measure(client: Client, count: int) -> list[Row]:
        rows, chance, root = [], Random(0), "/bases/heart/cases"
        await client.send(root)
        requests = {
            "a list": [(f"{root}?show={each}", None) for each in ("", "waiting", "no-outcome", "disputed")] * 25,
            "a search": [(root, f"text={chance.randrange(RECORDS):06}") for _ in range(100)],
        }
        for name, each in requests.items():
            client.times.clear()
            for path, body in each:
                await client.send(path, body)
            times = _describe_times(client.times)
            rows.append((f"{name} in {count:,} records", times, f"then {(await client.usage())['megabytes']:,.0f} MB"))
        return rows

    with _open_heart(folder) as book, serving(folder) as port:
        made = [book.record("heart", f"first {at}", case, "ann") for at, case in enumerate(_read_heart_cases())]
        for start, count in pairwise([len(made), RECORDS // 10, RECORDS]):
            rows = [records._as_row(replace(made[at % len(made)], id=f"P-{at:06}")) for at in range(start, count)]
            with book._database.write() as connection:
                connection.execute(schema.records.insert(), rows)
            yield from asyncio.run(measure(_log_in(book, port, f"clerk {count}"), count))


def main() -> None:
    parts = {each.__name__: each for each in (run, python, consultations, refining, cases)}
    if unknown := set(sys.argv[1:]) - parts.keys():
        sys.exit(f"There is no part {min(unknown)}. The parts are: {', '.join(parts)}.")
    rows = []
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as folder:
            rows += parts[name](Path(folder))
    show("The service", ["work", "hes", "beside"], rows)
