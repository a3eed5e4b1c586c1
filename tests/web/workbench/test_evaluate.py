import re
from html import unescape
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from hes import api
from hes.api.reviewed import save_review
from hes.api.workbench.evaluating import Trial
from hes.api.workbench.held_out import keep_held_out
from hes.errors import HesError, SettingError, StaleError
from hes.files import KNOWLEDGE, Upload
from hes.render.before_after import compare_held_out, describe_method

NUMERIC = """INPUT x: number 0 .. 10
  low = falling(0, 10)
  high = rising(0, 10)
OUTPUT y: number 0 .. 100 "kg"
  little = triangle(0, 20, 40)
  much = triangle(60, 80, 100)
RULE a: IF x IS low THEN y IS little
RULE b: IF x IS high THEN y IS much
"""


def read(client, path="heart/evaluate", **query):
    reply = client.get(f"/workbench/{path}", params=query)
    assert reply.status_code == 200
    words = " ".join(unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())
    assert not re.search(r"--[a-z]{3}", words)
    return words


def find_next_stop(trial):
    return next(at for at, each in enumerate(trial.stops) if each.row.lead < 0)


def count_confusion(base, cases):
    return api.evaluate(base, cases).outputs["heart_disease"].confusion


def test_a_cutoff_is_slid_and_set_and_does_what_the_slider_showed(author, space, heart_refined, heart_cases):
    space.file.replace(heart_refined.base, "ann", "Refined")
    page = author.open("heart/evaluate")
    expect(page.get_by_text("flatter the rules")).to_be_visible()
    author.check_access()
    cells, place = page.locator("[data-shows^=cell]"), page.locator("#point").get_attribute("cy")
    before = cells.all_inner_texts()
    for _ in range(12):
        page.get_by_role("slider").press("ArrowRight")
    promised = [int(each) for each in cells.all_inner_texts()]
    assert promised[3] > int(before[3])
    assert page.locator("#point").get_attribute("cy") != place
    author.press("truly present, with the answer absent")
    assert page.locator("#cases a[href*='/case/']").count() == promised[2]
    author.check_access()
    author.press("Set this cut-off")
    expect(page.get_by_role("status")).to_contain_text("The cut-off for present moves")
    base = api.load(space.file.path)
    assert base.network
    assert [count for row in count_confusion(base, heart_cases) for count in row[:2]] == promised
    assert [int(each) for each in cells.all_inner_texts()] == promised


def test_methods_are_compared_and_the_result_stays(author, space, heart_cases):
    few = space.tables.add(Upload("few.csv", b"".join(heart_cases.read_bytes().splitlines(True)[:31])))
    page = author.open("heart/evaluate")
    page.get_by_label("Table", exact=False).first.select_option(few.key)
    author.press("Show")
    author.press("Compare the methods")
    expect(page.get_by_role("cell", name="NEFCLASS's rules")).to_be_visible(timeout=120_000)
    assert space.tables.in_use.name == "cases.csv"
    expect(page.get_by_text("changed since this comparison")).to_have_count(0)
    space.file.overwrite(space.file.read().text.replace("WITH 0.9", "WITH 0.5"), "ann", "Edited")
    author.open("heart/evaluate")
    expect(page.get_by_text("changed since this comparison")).to_be_visible()
    author.check_access()


def test_a_cell_lists_the_cases_by_their_numbers_in_the_table(space, heart_cases):
    lines = heart_cases.read_bytes().splitlines(True)
    table = space.tables.add(Upload("bad.csv", b"".join([lines[0], b"x" + lines[1], *lines[2:]])), skip_bad=True)
    answers, truths = space.open_base().run(heart_cases)["heart_disease_rules"], [x.split(b",")[-1] for x in lines[1:]]
    missed = [at + 1 for at in range(1, len(truths)) if (truths[at].strip(), answers[at]) == (b"present", "absent")]
    count, cases = Trial(space, table).list_cell(3, -1)
    assert (count, [each.number for each in cases]) == (len(missed), missed[:50])


def test_each_stop_of_an_output_with_three_classes_keeps_its_promise(service):
    text = (KNOWLEDGE / "machine" / "machine.rules").read_text(encoding="utf-8")
    space = service.app.state.workbench.create("machine", text[: text.index("\nTEST")], "ann", "Copied")
    table = space.tables.add(Upload("cases.csv", (KNOWLEDGE / "machine" / "cases.csv").read_bytes()))
    start, trial = space.file.read().text, Trial(space, table, "action", 1)
    near = [at for at, each in enumerate(trial.stops) if 0 < abs(each.row.lead) < 0.7]
    assert len(near) > 2
    for at in near:
        trial.set_cutoff(at, trial.stamp, "ann")
        assert Trial(space, table).evaluate().outputs["action"].confusion == trial.stops[at].confusion.tolist()
        space.file.overwrite(start, "ann", "Went back")


def test_a_cutoff_is_refused_if_the_rules_have_changed_or_a_test_would_break(space):
    table, text = space.tables.in_use, space.file.read().text
    stamp = Trial(space, table).stamp
    test = 'TEST "well": GIVEN vessels_coloured = 1, thallium_scan = normal, chest_pain = asymptomatic\n'
    space.file.overwrite(text := f"{text}{test}  EXPECT heart_disease IS absent\n".replace("= 1,", "= 0,"), "ann", "")
    trial = Trial(space, table)
    with pytest.raises(StaleError):
        trial.set_cutoff(0, stamp, "ann")
    with pytest.raises(SettingError, match="would break 1 test"):
        trial.set_cutoff(len(trial.stops) - 1, trial.stamp, "ann")
    assert space.file.read().text == text


def test_a_cutoff_does_not_hide_that_the_network_is_stale(space, heart_refined):
    space.file.replace(heart_refined.base, "ann", "Refined")
    space.file.overwrite(space.file.read().text + "RULE x: IF age > 70 THEN heart_disease IS present\n", "ann", "")
    trial, text = Trial(space, space.tables.in_use), space.file.read().text
    trial.set_cutoff(find_next_stop(trial), trial.stamp, "ann")
    assert space.file.read().text != text
    assert space.open_base().is_stale


def test_a_reviews_decisions_reach_the_release_after_a_cutoff(space):
    trial, changes = Trial(space, space.tables.in_use), [{"subject": "perfusion", "decision": "accepted"}]
    save_review(space.file.path, trial.base.rules, changes)
    trial.set_cutoff(find_next_stop(trial), trial.stamp, "ann")
    assert api.diff(trial.base, space.file.path).changes
    assert space.book.bases.release("heart", "ann").review == changes


def test_a_figure_on_unseen_cases_leads(space, client, heart_refined, heart_cases):
    space.file.replace(heart_refined.base, "ann", "Refined")
    rules, estimate = heart_refined.base.rules, heart_refined.estimate
    found = {"method": describe_method(estimate)}
    offer, task = (
        {"figures": compare_held_out(rules, estimate), "changes": 1},
        SimpleNamespace(table=space.tables.in_use),
    )
    keep_held_out(space, SimpleNamespace(found=found, offer=offer, task=task, job="refine"), rules, is_as_proposed=True)
    words, share = read(client), estimate.outputs["heart_disease"].measures["after"].accuracy
    assert words.index(f"On unseen cases, the rules are right in {share:.1%}") < words.index("of the 303 cases")
    more = heart_cases.read_bytes() + b"".join(b"30" + x[2:] for x in heart_cases.read_bytes().splitlines(True)[1:21])
    words = read(client, table=space.tables.add(Upload("more.csv", more)).key)
    assert words.index("of the 20 cases that they have not seen") < words.index("of the 323 cases")


def test_a_numeric_output_has_its_errors(service, client):
    space = service.app.state.workbench.create("dose", NUMERIC, "ann", "Typed")
    space.tables.add(Upload("doses.csv", b"x,y\n0,23\n10,71\n5,\n"))
    words = read(client, "dose/evaluate")
    assert "off by 6.00 kg on average, in the 2 cases" in words
    assert words.index("Case 2") < words.index("Case 1")


def test_many_classes_with_hostile_names_have_their_mistakes_listed(service, client):
    names = [f"<b>{at}'" for at in range(15)]
    rules = [f'RULE r{at}: IF x = {at} THEN y IS "{name}"' for at, name in enumerate(names)]
    classes = ", ".join(f'"{name}"' for name in names)
    space = service.app.state.workbench.create(
        "many", "\n".join(["INPUT x: number", f"OUTPUT y: {classes}", *rules]), "ann", ""
    )
    rows = "".join(f"{at},{name}\n" for at, name in enumerate(names))
    space.tables.add(Upload("many.csv", f"x,y\n{rows}3,{names[4]}\n".encode()))
    assert "Truly <b>4', answered <b>3'" in read(client, "many/evaluate")
    assert "<b>4" not in client.get("/workbench/many/evaluate").text


def test_each_odd_state_says_what_to_do(service, client, heart_cases):
    space, lines = service.app.state.workbench.open("heart"), heart_cases.read_bytes().splitlines()

    def read_with(*rows, **query):
        return read(client, table=space.tables.add(Upload("odd.csv", b"\n".join(rows))).key, **query)

    assert "Upload a table under Data" in read(client)
    assert "has no true outcomes" in read_with(*(each.rpartition(b",")[0] for each in lines))
    assert "has no true outcomes" in read_with(lines[0])
    assert "row 2, column heart_disease" in read_with(lines[0], lines[1] + b"ish", *lines[2:])
    assert "needs cases both of that class and of another" in read_with(*lines[:2])
    assert "By sex" in read_with(*lines, by="sex", cell=999, stop=999, sought=9, output="none")
    assert 'no column "none"' in read_with(*lines, by="none")
    text = space.file.read().text
    space.file.overwrite(text[: text.index("CONCEPT")] + "OUTPUT heart_disease: absent, present\n", "ann", "")
    assert "no rules to evaluate yet" in read_with(*lines)
    space.file.overwrite(text + "RULE", "ann", "")
    assert "The rules have errors" in read_with(*lines)


def test_the_slider_says_beforehand_which_cutoffs_no_default_can_give(space):
    trial = Trial(space, space.tables.in_use)
    obstacles = [each["texts"]["obstacle"] for each in trial.lay_out(trial.evaluate().details).stops]
    assert not obstacles[find_next_stop(trial)]
    blocked = next(at for at, each in enumerate(obstacles) if each)
    with pytest.raises(HesError) as refusal:
        trial.set_cutoff(blocked, trial.stamp, "ann")
    assert str(refusal.value) == obstacles[blocked]
