"""What must hold of the editor for any text and any rule base."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hes import api
from hes.api.workbench import rule_form, terms
from hes.api.workbench.editor_text import open_text
from hes.api.workbench.merging import find_clashes, prefer_edits
from hes.api.workbench.workspace import Workbench
from hes.errors import HesError
from hes.language.conditions import leaves
from hes.language.printer import print_rules
from tests.strategies import rule_bases

texts = st.lists(st.text("ab🩺 ", max_size=3), max_size=6).map("\n".join)


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    with api.open_casebook(tmp_path_factory.mktemp("bases")) as book:
        yield Workbench(book).create("any", "", "ann", "Started")


@given(texts, texts)
def test_changes_turn_a_browsers_text_into_the_new_one(space, old, new):
    units = old.encode("utf-16-le")
    for start, end, text in reversed(open_text(space, old).find_changes(new)):
        assert 0 <= start <= end <= len(units) // 2
        units = units[: 2 * start] + text.encode("utf-16-le") + units[2 * end :]
    assert units.decode("utf-16-le") == new


@given(st.data())
def test_a_merge_has_the_edits_of_both_or_is_refused(data):
    lines = [f"line {n}" for n in range(6)]

    def edit(who):
        fates = data.draw(st.lists(st.sampled_from("kkkcra"), min_size=6, max_size=6))
        fate = {"k": lambda x: [x], "c": lambda x: [f"{who} {x}"], "r": lambda x: [], "a": lambda x: [x, f"{who} {x}"]}
        return [new for each, line in zip(fates, lines, strict=True) for new in fate[each](line)] + ["end"]

    ours, theirs = edit("our"), edit("their")
    original = "\n".join([*lines, "end"])
    assert prefer_edits(original, original, "\n".join(ours)) == "\n".join(ours)
    if not find_clashes(original, "\n".join(ours), "\n".join(theirs)):
        merged = prefer_edits(original, "\n".join(ours), "\n".join(theirs))
        kept = (set(ours) & set(theirs)) | ({*ours, *theirs} - set(lines))
        assert sorted(merged.split("\n")) == sorted(kept)


@settings(max_examples=60)
@given(rule_bases(awkward_text=True))
def test_any_rule_opens_in_the_form_and_comes_back_as_it_was(space, base):
    text = open_text(space, print_rules(base))
    for listed in rule_form.list_rules(text.rules):
        form = rule_form.open_form(text.rules, listed.key)
        tests = {each.name: {test.key for test in each.tests} for each in rule_form.list_subjects(text.rules, form)}
        assert all(row.test in tests[row.subject] for row in form.conditions)
        assert {row.target for row in form.conclusions} <= {x.key for x in rule_form.list_targets(text.rules, form)}
        assert text.edit(lambda rules, form=form: rule_form.put_rule(rules, form)) == text.text


@settings(max_examples=25)
@given(rule_bases(awkward_text=True))
def test_every_choice_makes_a_rule_about_what_was_chosen(space, base):
    rules, form = open_text(space, print_rules(base)).rules, rule_form.RuleForm()
    vote = rule_form.ConclusionRow(rule_form.NEW_CONCEPT, name="A step")
    for subject in rule_form.list_subjects(rules, form):
        number = "2024-01-31" if getattr(rules.variables.get(subject.name), "is_date", False) else "1"
        for test in subject.tests:
            row = rule_form.ConditionRow(subject.name, test.key, number, [each.key for each in subject.values])
            edited = rule_form.put_rule(rules, replace(form, conditions=[row], conclusions=[vote]))
            (added,) = set(edited.rules.values()) - set(rules.rules.values())
            assert {getattr(each.name, "owner", each.name) for each in leaves(added.condition)} == {subject.name}


@settings(max_examples=40)
@given(rule_bases(), st.floats(-1000, 1000))
def test_a_dragged_point_leaves_valid_rules_and_moves_nothing_else(space, base, to):
    text = open_text(space, print_rules(base))
    for name in terms.list_numbers(text.rules):
        view = terms.view_terms(space, text.rules, name)
        for term, _, points in view.terms[:1]:
            for at in (at for at, point in enumerate(points) if point.at):
                edited = terms.drag_point(text.rules, name, term.name, at, to, view.step)
                moved = api.parse(print_rules(edited, keep_layout=True)).rules
                others = [x for x in moved.statements if x not in text.rules.statements]
                assert [each.name for each in others] in ([], [name])
                now = moved.variables[name].term(term.name).points
                assert now[:at] + now[at + 1 :] == term.points[:at] + term.points[at + 1 :]


def test_what_is_included_is_left_alone_and_gains_terms_by_extension(space):
    part = "INPUT x: number\n  high = rising(1, 2)\nOUTPUT y: a, b\nRULE r: IF x IS high THEN y IS b\n"
    (space.file.path.parent / "part.rules").write_text(part)
    text = open_text(space, 'INCLUDE "part.rules"\n')
    with pytest.raises(HesError, match="included file"):
        terms.drag_point(text.rules, "x", "high", 0, 0, 1)
    edited = text.edit(lambda rules: terms.add_term(rules, "x", "low", "falling", (0, 4)))
    assert edited == 'INCLUDE "part.rules"\n\nEXTEND x:\n  low = falling(1, 2)\n'
