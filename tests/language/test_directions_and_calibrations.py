"""`RAISES`, `LOWERS` and `CALIBRATION`: reading, printing, differences, and when a calibration is stale."""

import shutil
from pathlib import Path

import pytest

import hes
from hes.api.authoring import convert
from hes.api.editing import Document
from hes.cases.values import cases_from_values
from hes.engine.program import Program
from hes.language.diff import apply_differences, find_differences
from hes.language.diff_groups import group_differences
from hes.language.edits import remove_statements
from hes.language.faults import RulesError
from hes.language.meaning import fingerprint, stamp_calibrations
from hes.language.parser import parse_rules
from hes.language.printer import print_rules
from hes.language.tree import Direction

UNSTAMPED = """\
INPUT age: number 0 .. 120
  RAISES y IS ill
  old = rising(50, 70)
INPUT fit: yes/no
  LOWERS y IS ill
INPUT other: yes/no
CONCEPT frail
OUTPUT y: well, ill
  CALIBRATION 2.5 SHIFT ill -1.2
OUTPUT z: no, yes
RULE a: IF age IS old AND NOT fit THEN frail
RULE b: IF frail THEN y IS ill WITH 0.7
RULE c: IF other THEN z IS yes
DEFAULT y IS well WITH 0.2
"""
TEXT = print_rules(stamp_calibrations(parse_rules(UNSTAMPED), are_current=True))


def edited(before, after, text=TEXT):
    assert before in text
    return parse_rules(text.replace(before, after))


def test_the_clauses_are_read_and_printed():
    base = parse_rules(UNSTAMPED)
    assert base.inputs["age"].directions == (Direction("y", "ill", True),)
    assert base.inputs["fit"].directions == (Direction("y", "ill", False),)
    assert [base.outputs["y"].shift(each) for each in ("well", "ill")] == [0, -1.2]
    assert print_rules(base) == UNSTAMPED
    assert print_rules(parse_rules(TEXT)) == TEXT


def test_many_shifts_wrap():
    classes = [f"class_{n}" for n in range(30)]
    shifts = " ".join(f"SHIFT {each} -0.25" for each in classes)
    base = parse_rules(f'OUTPUT y: {", ".join(classes)} CALIBRATION 2 {shifts} FOR "x"')
    assert max(map(len, print_rules(base).splitlines())) <= 100
    assert parse_rules(print_rules(base)) == base


@pytest.mark.parametrize("word", ["raises", "lowers", "shift", "for", "seldom", "method", "height"])
def test_no_word_is_reserved(word):
    base = parse_rules(f"""
        INPUT x: number 0 .. 9 RAISES {word} IS {word}
          {word} = rising(1, 2)
        DERIVED d: number = x + 1 lowers {word} is {word}
          low = falling(1, 2)
        INPUT c: {word}, b BLANK {word} ONLY IF x IS {word} ELSE {word}
        OUTPUT {word}: b, {word} COST b 2 COST {word} 3 ADVICE {word} "Go" CALIBRATION 2 shift {word} 1 SHIFT b -1
        OUTPUT n: number 0 .. 1 {word} = 1
        RULE {word}: IF x IS {word} THEN {word} IS {word}
    """)
    assert base.inputs["x"].directions == (Direction(word, word, True),)
    assert base.outputs[word].shifts == ((word, 1), ("b", -1))
    assert parse_rules(print_rules(base)) == base


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("INPUT n: number RAISES yy IS a", "Did you mean y?"),
        ("INPUT n: number RAISES y IS c", "c is not a class of y"),
        ("INPUT n: number RAISES f IS yes", "RAISES is for outputs"),
        ("INPUT n: number LOWERS dose IS low", "dose is a number, and LOWERS is for outputs with classes"),
        ("INPUT n: p, q RAISES y IS a", "under a number or a yes/no fact, but n is a category"),
        ("OUTPUT n: p, q RAISES y IS a", "but n is an output"),
        ("INPUT n: number RAISES y IS a LOWERS y IS a", "both raise and lower y IS a"),
        ("INPUT n: number RAISES y IS a RAISES y IS a", "repeated"),
        ("INPUT n: number RAISES y IS a RAISES y IS b", "every class of y"),
        ("DERIVED n: number = [y IS a] RAISES y IS a", "n depends on y"),
        ("INPUT n: number\n  RAISES y", "like RAISES risk IS high"),
        ("INPUT n: number\n  RAISES y = a", "like RAISES risk IS high"),
        ("RULE r: IF f THEN y IS a\nRAISES y IS a", "directly under the INPUT"),
        ("OUTPUT n: p, q CALIBRATION 2 SHIFT r 1", "r is not a class of n"),
        ("OUTPUT n: p, q CALIBRATION 2 SHIFT p 1 SHIFT P 2", "SHIFT is repeated for p"),
        ("OUTPUT n: p, q MARGIN 2 SHIFT p 1", "like CALIBRATION 2.5 SHIFT"),
        ('OUTPUT n: p, q CALIBRATION 2 FOR ""', "cannot be empty"),
    ],
)
def test_faults(text, words):
    with pytest.raises(RulesError) as caught:
        parse_rules(f"INPUT f: yes/no OUTPUT y: a, b OUTPUT dose: number low = 1\n{text}")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("before", "after", "is_stale"),
    [
        ("WITH 0.7", "WITH 0.8", True),
        ("WITH 0.2", "WITH 0.3", True),
        ("rising(50, 70)", "rising(50, 75)", True),
        ("AND NOT fit", "AND fit", True),
        ("CONCEPT", "LOGIC minmax CONCEPT", True),
        ("RULE c:", "RULE d: IF other THEN frail RULE c:", True),
        ("RULE b:", "LOCKED RULE renamed:", False),
        ("z IS yes", "z IS no", False),
        ("well, ill", "well, ill COST ill 5 MARGIN 0.1", False),
        ("RAISES y IS ill", 'COLUMN "Age (years)"', False),
        ("age IS old AND NOT fit", "NOT fit AND AGE is OLD", False),
    ],
)
def test_a_calibration_is_stale_once_its_scores_may_differ(before, after, is_stale):
    assert edited(before, after).outputs["y"].is_stale == is_stale


def test_an_edit_in_memory_keeps_no_probability():
    base = parse_rules(TEXT)
    case = cases_from_values(base, [{"age": 80.0, "fit": 0.0}])
    cut = remove_statements(base, base.defaults)
    assert Program(base).run(case)["y"].probabilities() is not None
    assert Program(cut).run(case)["y"].probabilities() is None
    assert hes.KnowledgeBase(cut).rules.outputs["y"].is_stale
    assert parse_rules(print_rules(cut, keep_layout=True)).outputs["y"].is_stale


def test_without_a_stamp_a_stale_network_tells_of_the_edit(tmp_path):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "version_1", tmp_path, dirs_exist_ok=True)
    path = tmp_path / "refined.rules"
    (output,) = hes.load(path).rules.outputs.values()
    assert output.calibration and not output.is_stale
    path.write_text(f"{path.read_text()}\nDEFAULT {output.name} IS NOT {output.values[0]} WITH 0.1\n")
    with pytest.warns(UserWarning, match="hes train"):
        hes.load(path).save(saved := tmp_path / "saved.rules")
    assert parse_rules(saved.read_text()).outputs[output.name].is_stale


def test_differences():
    base = parse_rules(TEXT)
    (turned,) = find_differences(base, other := edited("RAISES", "LOWERS"))
    assert (turned.kind, turned.summary) == ("direction changed", "drops RAISES y IS ill; adds LOWERS y IS ill")
    assert fingerprint(other) == fingerprint(base)  # The network stays current.
    (shifted,) = find_differences(base, edited("-1.2", "-1"))
    assert shifted.summary == "calibration 2.5 SHIFT ill -1.2 → 2.5 SHIFT ill -1"
    assert not find_differences(parse_rules(UNSTAMPED), base)


def test_a_part_of_the_changes_does_not_keep_the_calibration_of_all():
    old = parse_rules(TEXT)
    text = UNSTAMPED.replace("0.7", "0.9").replace("0.2", "0.1").replace("2.5", "3")
    new = stamp_calibrations(parse_rules(text), are_current=True)
    calibration, weight, _ = find_differences(old, new)
    assert apply_differences(old, new, [calibration, weight]).outputs["y"].is_stale


def test_an_output_is_removed_together_with_its_directions():
    old = edited("INPUT other: yes/no", "INPUT other: yes/no RAISES z IS yes")
    new = remove_statements(parse_rules(TEXT), [old.outputs["z"], old.rules["c"]])
    assert len(group_differences(old, new, find_differences(old, new))) == 1


@pytest.mark.parametrize(("line", "column"), [(1, 8), (2, 10), (2, 16), (3, 4)])
def test_renaming_keeps_directions_and_calibration(line, column):
    document = Document(TEXT)
    base = parse_rules(document.apply(document.rename(document.occurrence_at(line, column), "new_name")))
    output = next(iter(base.outputs.values()))
    assert output.fitted_to and not output.is_stale
    assert next(iter(base.inputs.values())).directions[0] == Direction(output.name, output.values[1], True)


def test_completion():
    def offers(text):
        return [each.text for each in Document(TEXT + text).complete(TEXT.count("\n") + 1, len(text) + 1)[1]]

    assert "RAISES" in offers("INPUT n: yes/no RA")
    assert offers("INPUT n: yes/no RAISES ") == ["y", "z"]
    assert offers("INPUT n: yes/no RAISES y IS ") == ["well", "ill"]


def test_an_export_says_what_it_drops(tmp_path):
    (source := tmp_path / "a.rules").write_text(TEXT)
    assert any("RAISES, LOWERS or CALIBRATION" in note for note in convert(source, "a.fll").notes)
