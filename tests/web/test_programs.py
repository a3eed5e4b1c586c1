import csv
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from fastapi.openapi.models import OpenAPI
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hes import api
from tests.casebook.conftest import database, postgresql  # noqa: F401

ROOT = "/api/bases/heart"
CLINIC = """\
TITLE "Clinic"
INPUT fever: number 30 .. 45 high = rising(37, 39)
INPUT visits: whole number 0 .. 50
INPUT seen: date
INPUT smoker: yes/no
INPUT signs: any of cough, rash
INPUT ward: east, west
OUTPUT y: ill, well
RULE hot: IF fever IS high OR signs HAS rash THEN y IS ill
RULE cool: IF NOT fever IS high THEN y IS well
"""


@pytest.fixture
def cases(heart_cases):
    with heart_cases.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def clinic(folder):
    (folder / "clinic é.rules").write_text(CLINIC, encoding="utf-8")
    return "/api/bases/clinic é"


def test_run_gives_the_columns_of_the_command(client, cli, folder, heart_refined, cases, heart_cases):
    heart_refined.base.save(folder / "heart.rules")
    printed = list(csv.DictReader(cli("run", folder / "heart.rules", heart_cases, "--reasons", 2).stdout.splitlines()))
    reply = client.post(f"{ROOT}/run", json={"cases": cases, "reasons": 2}).json()
    assert reply["version"].startswith("draft-")
    for answer, row in zip(reply["answers"], printed, strict=True):
        assert list(answer) == [heading for heading in row if heading not in cases[0]]
        for heading, cell in answer.items():
            if isinstance(cell, float):
                assert cell == pytest.approx(float(row[heading]), abs=1e-3)
            else:
                assert (cell or "") == row[heading]
    assert client.post(f"{ROOT}/run", json={"cases": []}).json()["answers"] == []


def test_explain_gives_what_the_command_prints(client, cli, heart_rules):
    printed = cli("explain", heart_rules, "--set", "age=63", "--json").stdout
    assert client.post(f"{ROOT}/explain", json={"case": {"age": 63}}).json()["result"] == json.loads(printed)


def test_a_bad_value_gets_the_message_of_the_command(client, cli, heart_rules, book):
    message = cli("explain", heart_rules, "--set", "age=630", status=1).stderr.strip()
    for path, body in {"explain": {}, "cases": {"id": "1"}}.items():
        reply = client.post(f"{ROOT}/{path}", json=body | {"case": {"age": "630"}})
        assert (reply.status_code, reply.json()["detail"]) == (422, message)
    reply = client.post(f"{ROOT}/run", json={"cases": [{"age": 63}, {"age": 630}]})
    assert reply.status_code == 422
    assert "row 2" in reply.json()["detail"]
    assert message.split(" ", 2)[2] in reply.json()["detail"]
    assert book.records.count("heart")["records"] == 0


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b"{", 400, "line 1, column 2"),
        (b"", 400, "not JSON"),
        (b'{"cases": "\xff"}', 400, "not UTF-8"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (b"[]", 422, "JSON object"),
        (b'{"case": {}}', 422, 'must have "cases"'),
        (b'{"cases": [], "reason": 1}', 422, 'may have "reasons"'),
        (b'{"cases": [{"age": 1, "age": 2}]}', 422, "'age' twice"),
        (b'{"cases": [{"agee": 63, "sex": "male"}]}', 422, "Is it"),
        (b'{"cases": [1]}', 422, "row 1"),
        (json.dumps({"cases": [{}] * 10_001}).encode(), 422, "limit is 10,000"),
        (json.dumps({"cases": [{str(n): 1} for n in range(2000)]}).encode(), 422, "limit is 2,000,000"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(client, body, status, words):
    reply = client.post(f"{ROOT}/run", content=body)
    assert reply.status_code == status
    assert words in reply.json()["detail"]


def test_no_request_names_a_file(client, folder, heart_rules, heart_cases):
    shutil.copy(heart_rules, folder.parent / "outside.rules")
    assert client.post(f"{ROOT}/run", json={"cases": str(heart_cases)}).json()["detail"].startswith("The cases must be")
    assert client.post(f"{ROOT}/explain", json={"case": str(heart_cases)}).status_code == 422
    for name in ("..%2Foutside", "..%5Coutside", "missing"):
        assert client.post(f"/api/bases/{name}/run", json={"cases": []}).status_code == 404


_CELLS = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters(), max_size=8)
    | st.sampled_from([10**400, "rash", "\ud800", "\0", "2024-02-30"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)  # fmt: skip
_NAMES = st.sampled_from(["fever", "visits", "seen", "smoker", "signs", "ward", "y", "", "\ud800"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(case=st.dictionaries(_NAMES, _CELLS, max_size=2), other=_CELLS)
def test_any_json_is_answered_or_refused(client, clinic, case, other):
    client.post(f"{clinic}/cases", json={"id": "1", "case": {}})
    for method, path, body in [
        ("POST", "run", {"cases": [case]}),
        ("POST", "run", {"cases": [case, {"fever": 38}] * 40}),
        ("POST", "run", {"cases": [{}], "reasons": other}),
        ("POST", "explain", {"case": case}),
        ("POST", "explain", {"case": other, "why_not": other}),
        ("POST", "cases", {"id": other, "case": {}}),
        ("POST", "cases", {"id": ascii(case)[:150], "case": case}),
        ("PUT", "cases/1/outcome", {"y": other}),
    ]:
        assert client.request(method, f"{clinic}/{path}", content=json.dumps(body)).status_code in (200, 409, 422), body


def test_a_case_is_recorded_once(client, book):
    body = {"id": "2024/17 é", "case": {"age": 63}}
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: client.post(f"{ROOT}/cases", json=body).json(), range(4)))
    record = client.get(f"{ROOT}/cases/2024/17 é").json()
    assert replies == [record] * 4
    assert (record["who"], record["case"], len(record["history"])) == ("owner", {"age": 63}, 1)
    assert record["answer"] == client.post(f"{ROOT}/run", json={"cases": [{"age": 63}]}).json()["answers"][0]
    assert client.post(f"{ROOT}/cases", json=body | {"case": {"age": 64}}).status_code == 409
    assert book.records.count("heart")["records"] == 1
    assert client.get(f"{ROOT}/cases/2024%2F17 é").json() == record
    assert client.get(f"{ROOT}/cases/2").status_code == 404


def test_an_outcome_replaces_that_of_another_only_knowingly(client, book):
    client.post(f"{ROOT}/cases", json={"id": "a/1", "case": {"age": 63}})
    path = f"{ROOT}/cases/a/1/outcome"
    assert client.put(path, json={"heart_disease": "maybe"}).status_code == 422
    assert client.put(path, json={"heart_disease": "present"}).json()["outcomes"] == {"heart_disease": "present"}
    book.accounts.add("lab", "user", None)
    other = {
        "headers": {"Authorization": f"Bearer {book.accounts.issue_token('lab')}"},
        "json": {"heart_disease": "absent"},
    }
    assert client.put(path, **other).status_code == 409
    assert client.put(f"{path}?revision=1", **other).status_code == 409
    assert client.put(f"{path}?revision=2", **other).json()["history"][-1]["who"] == "lab"


def test_each_request_uses_the_version_that_is_then_in_use(client, book, folder, clinic):
    def answer():
        reply, again = (
            client.post(f"{clinic}/run", json={"cases": [{"fever": 38.5, "signs": []}]}).json() for _ in "12"
        )
        assert reply == again  # The second finds the version open.
        return reply["version"][:5], reply["answers"][0]["y_conclusion"]

    def edit(text):
        (folder / "clinic é.rules").write_text(text, encoding="utf-8")

    assert answer() == ("draft", "ill")
    edit(CLINIC.replace("37, 39", "40, 41.0"))
    assert answer() == ("draft", "well")
    book.bases.release("clinic é", "ann")
    edit(CLINIC)
    assert answer() == ("1", "well")
    book.bases.release("clinic é", "ann")
    assert answer() == ("2", "ill")
    book.bases.go_back("clinic é", "ann")
    assert answer() == ("1", "well")


def test_either_database_serves(folder, database, start_service):  # noqa: F811
    with api.open_casebook(folder, database) as book:
        book.bases.release("heart", "ann")
        book.accounts.add("lab", "user", None)
        service, headers = start_service(book), {"Authorization": f"Bearer {book.accounts.issue_token('lab')}"}
        with httpx2.Client(base_url=service.url + ROOT, headers=headers, trust_env=False, timeout=60) as client:
            assert [client.post("/run", json={"cases": [{}]}).json()["version"] for _ in "12"] == ["1", "1"]
            client.post("/cases", json={"id": "1", "case": {"age": 63}})
            assert client.put("/cases/1/outcome", json={"heart_disease": "absent"}).json()["revision"] == 2


def test_bases_are_listed_with_those_that_are_broken(client, folder):
    (folder / "broken.rules").write_text("RULE")
    broken, heart = client.get("/api/bases").json()["bases"]
    assert (heart["name"], heart["draft"], heart["error"]) == ("heart", True, None)
    assert "broken.rules" in broken["error"]
    assert client.post("/api/bases/broken/run", json={"cases": []}).json()["detail"] == broken["error"]


def test_the_description_gives_the_inputs_of_each_base(client, stranger, clinic):
    assert stranger.get("/openapi.json").status_code == 401
    description = client.get("/openapi.json").json()
    OpenAPI.model_validate(description)
    body = description["paths"]["/api/bases/clinic%20%C3%A9/run"]["post"]["requestBody"]["content"]["application/json"]
    key = body["schema"]["properties"]["cases"]["items"]["$ref"].rpartition("/")[2]
    inputs = description["components"]["schemas"][key]["properties"]
    assert list(inputs) == ["fever", "visits", "seen", "smoker", "signs", "ward"]
    assert inputs["fever"]["anyOf"] == [
        {"type": ["number", "null"], "minimum": 30, "maximum": 45},
        {"type": "string", "enum": ["high"]},
    ]
    assert inputs["visits"]["type"] == ["integer", "null"]
    assert inputs["seen"]["format"] == "date"
    assert inputs["signs"]["items"]["enum"] == ["cough", "rash"]
    assert inputs["ward"]["enum"] == ["east", "west", None]
    case = {"fever": "high", "visits": 2, "seen": "2024-01-31", "smoker": True, "signs": ["rash"], "ward": None}
    assert client.post(f"{clinic}/run", json={"cases": [case]}).json()["answers"][0]["y_conclusion"] == "ill"


@pytest.mark.parametrize("case_id", [".", "..", "a/../b", "x/outcome", "a&b=c#d %2F+"])
def test_a_record_with_any_id_can_be_fetched_and_completed(client, case_id):
    client.post(f"{ROOT}/cases", json={"id": case_id, "case": {"age": 60}})
    client.put(f"{ROOT}/outcome", params={"id": case_id}, json={"heart_disease": "present"})
    record = client.get(f"{ROOT}/cases", params={"id": case_id}).json()
    assert (record["id"], record["outcomes"]) == (case_id, {"heart_disease": "present"})
