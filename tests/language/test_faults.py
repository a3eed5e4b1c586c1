"""Messages for faulty files, and the limits."""

import pickle

import pytest

from hes.errors import HesError
from hes.language.faults import RulesError
from hes.language.meaning import fingerprint
from hes.language.parser import parse_rules, read_rules
from hes.language.printer import print_rules

HEAD = """\
INPUT age: number 0 .. 120 old = rising(50, 70)
INPUT sex: female, male
INPUT f: yes/no
CONCEPT c OUTPUT y: a, b
"""


def error_of(text):
    with pytest.raises(RulesError) as caught:
        parse_rules(text, "x.rules")
    return caught.value


# The ¦ marks where the fault must be shown.
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("RULE r ¦IF f THEN y IS a", "a colon"),
        ("RULE r: IF f ¦y IS a", "THEN"),
        ("RULE r: IF f ¦THNE y IS a", "Did you mean THEN?"),
        ("RULE¦: IF f THEN y IS a", "a name"),
        ("¦IF f THEN y IS a", "starts with its name"),
        ("RULE r: IF f AND ¦THEN y IS a", "but found 'THEN'"),
        ("RULE r: IF age IS ¦> 60 THEN y IS a", "a sign and no IS"),
        ("RULE r: IF age IS over ¦60 THEN y IS a", "a sign and no IS"),
        ("RULE r: IF age ¦BETWEEN 4 AND 6 THEN y IS a", "age >= 40 AND age <= 60"),
        ("RULE r: IF age > 60 ¦years THEN y IS a", "no unit"),
        ("RULE r: IF age ¦/ 2 > 30 THEN y IS a", "DERIVED"),
        ("RULE r: IF sex IS female¦, male THEN y IS a", "ONE OF"),
        ("RULE r: IF sex ¦NOT male THEN y IS a", "Write IS NOT"),
        ("RULE r: IF ¦2 OF (f, f) THEN y IS a", "AT LEAST 2 OF"),
        ("RULE r: IF f¦, THEN y IS a", "Leave out the comma"),
        ("RULE r: IF (f AND f ¦THEN y IS a", "still open"),
        ("RULE r: IF f AND f¦) THEN y IS a", "No parenthesis is open"),
        ("RULE r: IF f THEN y ¦= a", "written with IS"),
        ("RULE r: IF f THEN y IS a ¦0.8", "after WITH"),
        ("DECISIVE ¦LOCKED RULE r: IF f THEN y IS a", "leave out LOCKED"),
        ("¦OTHERWISE y IS a", "write DEFAULT"),
        ('INPUT s: number "mm" ¦0 .. 9', "before the unit"),
        ("INPUT s: number ¦(0, 9)", "0 .. 100"),
        ("INPUT s: number high = rising(1¦-2)", "rising(140, 180)"),
        ("INPUT s: number ¦very high = rising(1, 2)", "very_high"),
        ("DERIVED d ¦= age * 2", "ratio: number = a / b"),
        ("DERIVED d: number = 2 ¦age", "* multiplies"),
        ("DERIVED d: number = ¦age²", "^ 2"),
        ("TEST t: GIVEN age ¦IS 60 EXPECT y IS a", "GIVEN age = 60"),
        ("TEST t: EXPECT y = ¦a", "EXPECT risk IS high"),
        ("RULE r: IF f THEN y IS a ¦ELSE y IS b", "no ELSE"),
        ("RULE r: IF age > 3 AND ¦< 5 THEN y IS a", "starts with a name"),
        ("INPUT s: numbr ¦0 .. 3", "Did you mean number?"),
        ("INPUT s: numeric RULE r: IF s ¦> 3 THEN y IS a", "s: number"),
        ("INPUT s: ¦<50, >50", "double quotes"),
        ("RULE r: IF f THEN y IS¦", "not finished"),
        ("RULE r: IF f AND f ¦OR f THEN y IS a", "parentheses"),
        ("RULE r: IF age ¦== 3 THEN y IS a", "single ="),
        ("RULE r: IF age ¦<> 3 THEN y IS a", "not equal"),
        ("RULE r: IF age > ¦1,5 THEN y IS a", "write 1.5"),
        ("RULE r: IF f THEN y IS a WITH ¦0,8", "write 0.8"),
        ("RULE r: IF f THEN y IS a WITH 80¦%", "0.8"),
        ("RULE r: IF f THEN y IS a ¦AND c", "commas"),
        ("RULE r: IF age > ¦1e999 THEN y IS a", "too large"),
        ("RULE r: IF f ¦ORange THEN y IS a", "found 'ORange'"),
        ("RULE r: IF ¦test IS a THEN y IS a", 'double quotes: "test"'),
        ("INPUT ¦default: yes/no", 'double quotes: "default"'),
        ("INPUT s: good, ¦unknown", 'double quotes: "unknown"'),
        ("INPUT s: number ¦cost = rising(1, 2)", 'double quotes: "cost"'),
        ("INPUT blood ¦pressure: number", "double quotes"),
        ("INPUT s: ¦1st, other", "double quotes"),
        ("INPUT s: ¦1.5, 2", "double quotes"),
        ("INPUT s: number 0 .. 9 ¦mm", "double quotes"),
        ("INPUT s: number 0 ¦- 9", "0 .. 100"),
        ("INPUT s: number\n¦RUEL r: IF f THEN y IS a", "Did you mean RULE?"),
        ('TITLE ¦"open', "closing double quote"),
        ("RULE r: IF ¦agee IS old THEN y IS a", "Did you mean age?"),
        ("RULE r: IF age IS ¦olde THEN y IS a", "Did you mean old?"),
        ("RULE r: IF sex IS male OR ¦female THEN y IS a", "write sex IS female"),
        ("RULE r: IF sex ¦= male THEN y IS a", "sex IS"),
        ("RULE r: IF f ¦> 0 THEN y IS a", "only numbers"),
        ("RULE r: IF sex IS ¦VERY male THEN y IS a", "term of a number"),
        ("RULE r: IF ¦age THEN y IS a", "age IS old"),
        ("RULE r: IF AT LEAST ¦3 OF (f, f) THEN y IS a", "from 1 to 2"),
        ("RULE r: IF f THEN y IS a WITH ¦1.2", "at most 1"),
        ("RULE r: IF f THEN ¦sex IS male", "CONCEPT or an OUTPUT"),
        ("RULE r: IF ¦c THEN y IS a", "no rule concludes it"),
        ("RULE r: IF f THEN c RULE ¦R: IF f THEN c", "repeated"),
        ("RULE r PRIORITY ¦1: IF f THEN y IS a", "Only a DECISIVE"),
        ("DECISIVE RULE r: IF f THEN y IS a WITH ¦1", "no weight"),
        ("DECISIVE RULE r: IF f THEN ¦c", "must decide an output"),
        ("RULE r: IF ¦c THEN c", "cycle"),
        ("RULE r: IF ¦y IS a THEN y IS b", "cycle"),
        ("DERIVED d: number = 1 + ¦d", "cycle"),
        ("INPUT g: yes/no ONLY IF ¦c ELSE no RULE r: IF g THEN c", "cycle"),
        ("DERIVED d: number = 2 * ¦f", "square brackets"),
        ("CONCEPT ¦AGE", "line 1"),
        ("INPUT s: u, ¦U", "repeated"),
        ("INPUT s: number ¦5 .. 1", "smaller"),
        ("INPUT s: number t = ¦triangle(1, 3, 2)", "out of order"),
        ("INPUT s: number t = ¦gaussian(1, 0)", "above 0"),
        ("INPUT s: number t = ¦rising(0,5, 2)", "takes 2 numbers"),
        ("INPUT s: u, v ¦t = rising(1, 2)", "only a number"),
        ("INPUT s: u, v ¦COST u 2", "under an OUTPUT"),
        ("RULE r: IF f THEN y IS a\n  ¦COST a 2", "under the INPUT or OUTPUT"),
        ("INPUT s: u, v BLANK u ¦BLANK v", "repeated"),
        ("INPUT s: u, v CODES 1 = ¦w", "u and v"),
        ("INPUT s: u, v CODES 1 = u, ¦1 = v", "repeated"),
        ("RULE r: IF age > ¦1.5mm THEN y IS a", "no unit"),
        ("OUTPUT ¦z: only_one", "at least two"),
        ("LOGIC minmax ¦LOGIC additive", "repeated"),
        ('TEST "t": GIVEN age = ¦130 EXPECT y IS a', "0 .. 120"),
        ('TEST "t": GIVEN f = ¦2 EXPECT y IS a', "yes, no or a degree"),
    ],
)
def test_one_mistake_gets_one_message_at_its_place(text, words):
    before = (HEAD + text).partition("¦")[0].split("\n")
    (fault,) = error_of(HEAD + text.replace("¦", "")).faults
    assert words in fault.message
    assert fault.place[:2] == (len(before), len(before[-1]) + 1)


def test_faults_are_shown_together_with_their_lines():
    error = error_of(HEAD + "INPUT g yes/no\nRULE r: IF g AND sx IS male THEN y IS a\n")
    assert str(pickle.loads(pickle.dumps(error))).split("\n") == [
        "x.rules:5:9: Expected a colon (:), but found 'yes'.",
        "    INPUT g yes/no",
        "            ^^^",
        "x.rules:6:18: sx is not declared. Did you mean sex?",
        "    RULE r: IF g AND sx IS male THEN y IS a",
        "                     ^^",
    ]
    assert pickle.loads(pickle.dumps(error)).faults == error.faults


def test_faults_are_capped():
    error = error_of(HEAD + "RULE r IF\n" * 500)
    assert len(error.faults) == 25
    assert "There may be more" in str(error)


@pytest.mark.parametrize(("text", "words"), [("", "nothing in this file"), ("INPUT f: yes/no", "no OUTPUT")])
def test_a_file_needs_an_output(text, words):
    assert words in str(error_of(text))


def rule(condition):
    return f"RULE r: IF {condition} THEN y IS a"


def chain(length):
    links = (f"CONCEPT c{n} RULE r{n}: IF {f'c{n - 1}' if n else 'f'} THEN c{n}\n" for n in range(length))
    return "".join(links) + rule(f"c{length - 1}")


@pytest.mark.parametrize(
    ("limit", "make"),
    [
        (100, lambda n: rule("(" * n + "f" + ")" * n)),
        (100, lambda n: rule("NOT " * n + "f")),
        (100, lambda n: rule("f AND (" * n + "f OR sex IS ONE OF (male, female)" + ")" * n)),
        (100, lambda n: rule("AT LEAST 1 OF (" * n + "f" + ")" * n)),
        (100, lambda n: "DERIVED d: number = age" + " + 1" * n),
        (100, lambda n: "DERIVED d: number = " + "abs(" * n + "age" + ")" * n),
        (200, chain),
    ],
)
def test_depth_works_up_to_the_limit_and_is_refused_past_it(limit, make):
    base = parse_rules(HEAD + make(limit))
    assert parse_rules(print_rules(base)) == pickle.loads(pickle.dumps(base))
    assert fingerprint(base) == fingerprint(parse_rules(print_rules(base)))
    for size in (limit + 1, 1500):
        assert f"limit of {limit}" in str(error_of(HEAD + make(size)))


def test_a_rule_may_have_thousands_of_conditions():
    base = parse_rules(HEAD + rule(" AND ".join(["f"] * 3000)))
    assert base.condition_count == 3000
    assert max(map(len, print_rules(base).split("\n"))) <= 100


def test_too_much_is_refused(tmp_path):
    assert "limit of 5,000 inputs" in str(error_of("INPUT x: yes/no\n" * 5001))
    assert "limit of 50,000 rules" in str(error_of("LOCKED RULE r\n" * 50_001))
    assert "limit of 200,000 words" in str(error_of("INPUT x: " + "a," * 100_000))
    assert len(error_of("age,sex\n" + "63,male\n" * 100_000).faults) == 1
    (path := tmp_path / "big.rules").write_bytes(b"#" * (20 * 2**20 + 1))
    with pytest.raises(HesError, match="limit of 20 MB"):
        read_rules(path)
