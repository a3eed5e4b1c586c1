import csv
import html
import random
import re
import shutil

import pytest
from playwright.sync_api import expect

import hes
from hes import api
from hes.api.reviewed import find_review
from hes.api.workbench import adoption, review
from hes.api.workbench.held_out import find_held_out
from hes.api.workbench.proposals import start_search
from hes.api.workbench.workspace import Workbench
from hes.files import Upload
from hes.language.meaning import fingerprint

AT = "/workbench/heart/refine"
CALCIFICATION = "vessels_coloured >= 1 THEN heart_disease IS present WITH 0.7"
RULES = f"""
RULE risk_factors: IF AT LEAST 2 OF (age IS older, resting_bp IS high, cholesterol IS high) THEN risk_profile
RULE effort_angina: IF exercise_angina THEN ischaemia WITH 0.8
RULE calcification: IF {CALCIFICATION}
RULE perfusion: IF thallium_scan IS NOT normal THEN heart_disease IS present WITH 0.7
RULE exercise_test: IF ischaemia THEN heart_disease IS present WITH 0.7
RULE background: IF risk_profile THEN heart_disease IS present WITH 0.3
# The cases speak against this.
RULE classic_pain: IF chest_pain IS atypical_ang THEN heart_disease IS present WITH 0.8
DEFAULT heart_disease IS absent WITH 0.9
"""


@pytest.fixture(scope="module")
def searched(tmp_path_factory, heart_rules, heart_cases):
    """A folder in which an earlier server has refined those rules."""
    folder = tmp_path_factory.mktemp("searched")
    (folder / "heart.rules").write_text(heart_rules.read_text().partition("\nRULE")[0] + RULES)
    with api.open_casebook(folder) as book:
        space = Workbench(book).open("heart")
        start_search(space, "ann", space.tables.add(Upload("cases.csv", heart_cases.read_bytes())), {})
        assert space.tasks.wait("refine").state == "done"
    return folder


@pytest.fixture
def proposed(searched, folder, service):
    shutil.copy(searched / "heart.rules", folder)
    shutil.copytree(searched / ".workbench", folder / ".workbench")
    return service.app.state.workbench.open("heart")


def edit(space, old, new):
    text = space.file.read().text
    assert old in text
    space.file.save(text.replace(old, new, 1), text, "ann")


def post(client, space, path="review", **fields):
    return client.post(f"{AT}/{path}", data={"key": review.find_proposal(space).key, **fields})


def list_items(space):
    with review.open_review(space) as opened:
        return {each.words.change.subject: each for each in opened.items}


def accept_all(client, space):
    post(client, space, do="accept-rest")
    return post(client, space, do="accept", change=list_items(space)["classic_pain"].number)


def words(reply):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", reply.text)).split())


def test_a_review_by_keyboard_ends_in_the_file(author, proposed, folder):
    def press(key):
        with page.expect_navigation():
            page.keyboard.press(key)

    page, text = author.open("heart/refine"), proposed.file.read().text
    (estimate,) = review.find_proposal(proposed).offer["figures"]
    expect(page.locator(".lead")).to_contain_text(f"{estimate['after']} of cases, against {estimate['before']}")
    author.check_access()
    author.press("Review")
    expect(page.locator(".change")).to_contain_text("The cases contradict you here")
    expect(page.locator(".change td a").first).to_have_attribute("href", re.compile(r"/case/\w+/\d+$"))
    figures = page.locator("aside table").inner_text()
    press("r")
    assert page.locator("aside table").inner_text() != figures
    press("u")
    assert page.locator("aside table").inner_text() == figures
    press("j")
    page.keyboard.press("e")
    page.locator("textarea").fill(mine := "RULE calcification: IF vessel >= 2 THEN heart_disease IS present WITH 0.6")
    press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("vessel is not declared")
    expect(page.locator("textarea")).to_have_value(mine)
    author.check_access()
    page.locator("textarea").fill(mine := mine.replace("vessel", "vessels_coloured"))
    press("Control+Enter")
    author.press("Accept the rest")
    expect(page.locator(".change h2")).to_contain_text("Classic pain")
    press("r")
    assert proposed.file.read().text == text
    expect(page.get_by_role("button", name="Finish the review")).to_be_focused()
    press("Enter")
    expect(page.get_by_text("The new rules are in the file")).to_be_visible(timeout=60_000)
    base, text = proposed.open_base(), proposed.file.read().text
    assert base.network and not base.notes
    assert mine in text and "# The cases speak against this.\nRULE classic_pain" in text
    assert base.rules.rules["classic_pain"].conclusions[0].weight == 0.8
    decided = {each["subject"]: each["decision"] for each in find_review(folder, base.rules)}
    assert [decided[name] for name in ("classic_pain", "calcification", "perfusion")] == [
        "rejected",
        "edited",
        "accepted",
    ]
    assert not find_held_out(proposed, base.rules).is_as_proposed
    assert [each.name for each in folder.glob("*.rules")] == ["heart.rules"]


def test_learning_is_cancelled_started_again_and_taken_in_one_click(author, service):
    chance = random.Random(0)
    rows = [(chance.randrange(100), chance.randrange(100)) for _ in range(60)]
    table = Upload(
        "loans.csv", "\n".join(["debt,age,risk", *(f"{a},{b},{'bad' if a > 55 else 'good'}" for a, b in rows)]).encode()
    )
    text = api.init(table, "risk").text.replace("INPUT age", "# In years.\nINPUT age") + '  LABEL "credit risk"\n'
    space = service.app.state.workbench.create("loans", text, "ann", "Drafted")
    space.tables.add(table)
    page = author.open("loans/refine")
    author.check_access()
    author.press("Learn rules")
    author.press("Cancel")
    expect(page.get_by_role("status")).to_contain_text("was cancelled")
    author.press("Start again")
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_text("Rules were learned")).to_be_visible(timeout=60_000)
    author.press("Take these rules")
    expect(page.get_by_text("The new rules are in the file")).to_be_visible(timeout=60_000)
    base, by_command = space.open_base(), hes.learn(table, "risk")
    assert fingerprint(base.rules) == fingerprint(by_command.base.rules)
    assert base.network and base.rules.outputs["risk"].label == "credit risk"
    assert "# In years.\nINPUT age" in space.file.read().text
    kept = find_held_out(space, base.rules)
    assert kept.is_as_proposed and kept.figures[0]["after"] == f"{by_command.estimate.outputs['risk'].after:.1%}"
    edit(space, "\nRULE", "\nRULE old: IF age > 90 THEN risk IS bad\nRULE")
    assert find_held_out(space, space.open_base().rules) is None


def test_another_size_needs_no_new_fit_and_keeps_its_own_decisions(client, proposed, heart_cases):
    first = review.find_proposal(proposed)
    post(client, proposed, do="reject-rest")
    post(client, proposed, "proposal", do="longer")
    longer = review.find_proposal(proposed)
    by_command = hes.refine(proposed.open_base(), heart_cases, size="longer", estimate=False).base.rules
    assert (fingerprint(hes.parse(longer.offer["text"]).rules), longer.steps) == (fingerprint(by_command), [])
    assert client.post(f"{AT}/review", data={"key": first.key, "do": "accept", "change": 1}).status_code == 409
    assert "Bring it back" in post(client, proposed, "proposal", do="discard").text
    client.post(f"{AT}/proposal", data={"do": "back"})
    post(client, proposed, "proposal", do="default")
    assert "You rejected them all" in client.get(f"{AT}/review").text
    post(client, proposed, "finish")
    assert (review.find_proposal(proposed), proposed.file.read().text) == (None, first.task.text)


def test_progress_tells_of_each_generation(heart_rules, heart_cases):
    stages = []
    hes.refine(
        hes.load(heart_rules), heart_cases, generations=2, estimate=False, progress=lambda x, *_: stages.append(x)
    )
    assert [each[-12:] for each in stages if "generation" in each] == ["generation 1", "generation 2"]


def test_a_second_click_does_nothing(client, proposed):
    for number in (1, 2, 2):
        post(client, proposed, do="reject", change=number)
    for _ in range(2):
        post(client, proposed, do="undo", steps=2)
    assert [each.number for each in list_items(proposed).values() if each.decision] == [1]
    assert post(client, proposed, "finish").status_code == 409
    assert post(client, proposed, do="accept", change=99).status_code == 404


def test_edits_since_the_search_are_kept_and_a_clash_is_put_to_the_author(client, proposed):
    edit(proposed, "RULE perfusion", "# Ask radiology.\nRULE perfusion")
    edit(proposed, "\nDEFAULT", "\nRULE very_old: IF age > 75 THEN heart_disease IS present WITH 0.1\nDEFAULT")
    edit(
        proposed,
        "\nRULE risk_factors",
        "\nTEST mine: GIVEN sex = male EXPECT heart_disease IS absent\nRULE risk_factors",
    )
    assert "Nothing clashes" in accept_all(client, proposed).text
    seen = proposed.file.read().revision
    edit(proposed, CALCIFICATION, f"{CALCIFICATION}5")
    refused = post(client, proposed, "finish", choice="review", revision=seen)
    assert refused.status_code == 409
    assert "You and the review have both changed calcification" in words(refused)
    post(client, proposed, "finish", choice="mine", revision=proposed.file.read().revision)
    edit(proposed, "TITLE", "# Typed while it trains.\nTITLE")
    assert proposed.tasks.wait("review").state == "done"
    base, text = proposed.open_base(), proposed.file.read().text
    assert base.network and not base.notes
    assert all(
        each in text
        for each in (
            "# Ask radiology.\nRULE perfusion",
            "RULE very_old",
            f"{CALCIFICATION}5",
            "# Typed while",
            "TEST mine",
        )
    )
    assert "atypical_ang THEN heart_disease IS present WITH 0.8" not in text
    assert not find_held_out(proposed, base.rules) and "left those edits out" in client.get(AT).text


def test_a_rule_that_is_changed_while_the_review_finishes_is_not_overwritten(client, proposed):
    accept_all(client, proposed)
    post(client, proposed, "finish")
    edit(proposed, "IF exercise_angina THEN ischaemia WITH 0.8", "IF exercise_angina THEN ischaemia WITH 0.75")
    assert proposed.tasks.wait("review").state == "failed"
    assert "edited meanwhile" in client.get(AT).text
    client.post("/workbench/heart/tasks/review/again", data={"page": "refine"})
    assert proposed.tasks.wait("review").state == "done"
    assert "ischaemia WITH 0.75" in proposed.file.read().text
    assert adoption.find_adopted(proposed).result["kept_edits"] == 1


def test_an_input_that_was_protected_since_is_not_used_without_a_word(client, proposed):
    assert "You have protected" not in accept_all(client, proposed).text
    edit(proposed, "\nINPUT resting_bp", "\n  PROTECTED\nINPUT resting_bp")
    assert "You have protected chest pain" in post(client, proposed, "proposal", do="take").text
    assert proposed.tasks.find("review") is None


def test_a_review_outlasts_a_broken_file_and_a_removed_table(client, proposed, heart_cases):
    accept_all(client, proposed)
    edit(proposed, "RULE perfusion", "RULE perfusion oops")
    assert "The rules have errors" in client.get(f"{AT}/review").text
    assert "The rules have errors" in post(client, proposed, "finish").text
    edit(proposed, " oops", "")
    proposed.tables.remove(proposed.tables.in_use.key)
    assert "Upload it again" in client.get(f"{AT}/review").text
    proposed.tables.add(Upload("again.csv", heart_cases.read_bytes()))
    assert "Every change is decided" in client.get(f"{AT}/review").text


def test_the_recorded_cases_are_pruned_on_and_a_broken_test_is_named(client, service, book, heart_cases):
    space = service.app.state.workbench.open("heart")
    more = "RULE idle: IF sex IS male THEN heart_disease IS present WITH 0.001\n"
    more += "TEST well: GIVEN sex = female EXPECT heart_disease IS absent\n"
    space.file.overwrite(space.file.read().text.partition("\nRULE")[0] + RULES + more, "ann", "Edited")
    rows = list(csv.DictReader(heart_cases.read_text().splitlines()))[:60]
    for number, row in enumerate(rows):
        book.record("heart", f"P{number}", {key: x for key, x in row.items() if x and key != "heart_disease"}, "bob")
    assert "No true outcomes yet" in client.get(AT).text
    outcomes = [{"id": f"P{number}", "heart_disease": row["heart_disease"]} for number, row in enumerate(rows)]
    book.tables.enter_outcomes("heart", outcomes, "bob")
    client.post(AT, data={"table": "recorded", "prune": "yes"})
    assert space.tasks.wait("refine").state == "done"
    assert "The recorded cases: 60 cases" in (page := words(client.get(AT)))
    assert "flatter" in page and "unseen" not in page
    number = next(each.number for each in list_items(space).values() if each.words.change.kind == "rule removed")
    added = "\nDECISIVE RULE odd: IF sex IS female THEN heart_disease IS present"
    with review.open_review(space) as opened:
        texts = {str(at): each for at, each in opened.show(number)["texts"].items()}
    texts[next(at for at, each in texts.items() if each.startswith("RULE"))] += added
    assert "Tests that break: well" in post(client, space, do="edit", change=number, **texts).text


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"max_rules": "a few"}, "“Most rules” takes a whole number"),
        ({"max_error": "150 %"}, "“Highest error” takes a percentage"),
        ({"seed": "-1"}, "“Seed” takes a whole number"),
        ({"max_rules": "3", "weights_only": "on"}, "leave “Most rules” empty"),
    ],
)
def test_a_refused_option_comes_back_as_it_was_typed(client, space, typed, said):
    reply = client.post(AT, data={"table": space.tables.in_use.key, **typed})
    assert (reply.status_code, space.tasks.find("refine")) == (422, None)
    assert said in reply.text
    assert f'value="{next(iter(typed.values()))}"' in reply.text


def test_the_page_says_what_is_missing(client, service):
    space = service.app.state.workbench.open("heart")
    assert "No cases yet" in client.get(AT).text
    assert client.get(f"{AT}/review").url.path == AT
    space.tables.add(Upload("bad.csv", b"age,heart_disease\nancient,present\n"))
    assert "The table cannot be read" in client.get(AT).text
    edit(space, "RULE perfusion", "RULE perfusion oops")
    assert "The rules have errors" in client.get(AT).text
    space.file.overwrite("INPUT x: number\nOUTPUT y: number 0 .. 9\n  low = falling(1, 8)\n", "ann", "Edited")
    assert "Write the rules first" in client.get(AT).text


def test_the_end_of_a_review_shows_the_cutoff_that_it_will_write(client, proposed):
    shown = re.search(r"Was .*?: 0.9\)\. Now .*?: ([\d.]+)\)", words(accept_all(client, proposed)))
    post(client, proposed, "finish")
    assert proposed.tasks.wait("review").state == "done"
    assert [each.conclusion.weight for each in proposed.open_base().rules.defaults] == [float(shown[1])]


def test_a_numeric_output_is_refined_reviewed_and_evaluated(author, service):
    text = "INPUT x: number\n  low = falling(0, 10)\n  high = rising(0, 10)\nOUTPUT y: number\n  a = 10\n  b = 20\n"
    text += "RULE a: IF x IS low THEN y IS a\nRULE b: IF x IS high THEN y IS b\n"
    space = service.app.state.workbench.create("dose", text, "ann", "Typed")
    space.tables.add(Upload("d.csv", ("x,y\n" + "".join(f"{n / 10},{5 + 0.3 * n}\n" for n in range(101))).encode()))
    page = author.open("dose/refine")
    page.get_by_role("button", name="Refine").click()
    page.get_by_role("link", name=re.compile(r"Review \d")).click(timeout=120_000)
    author.press("Accept the rest")
    author.press("Finish the review")
    page.get_by_role("link", name="Evaluate them").click(timeout=120_000)
    expect(page.locator(".lead")).to_contain_text("On unseen cases, the rules are off by")
    assert space.open_base().run([{"x": 10}])["y_rules"][0] == pytest.approx(35, abs=1)


def test_a_network_is_not_replaced_by_one_from_a_few_cases(client, space, heart_refined, heart_cases):
    space.file.replace(heart_refined.base, "ann", "Refined")
    few = space.tables.add(Upload("few.csv", b"".join(heart_cases.read_bytes().splitlines(keepends=True)[:6])))
    assert "knows only these 5" in hes.train(heart_refined.base, space.tables.as_upload(few.key)).notes[-1]
    refused = client.post("/workbench/heart/train", data={"table": few.key, "page": "refine"})
    assert refused.status_code == 409 and "learned from 303 cases" in words(refused)
    client.post(AT, data={"table": few.key})
    assert space.tasks.wait("refine").state == "done"
    said = words(client.get(AT))
    assert "knows only these 5" in said and "Keep the network" not in said
