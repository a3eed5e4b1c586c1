import pytest

from hes.language.faults import RulesError
from hes.language.merge import find_clashes, merge_bases
from hes.language.parser import parse_rules
from hes.language.printer import print_rules

TEXT = """INPUT x: number
  low = falling(1, 2)
  high = rising(1, 2)
INPUT f: yes/no
OUTPUT y: a, b
RULE one: IF x IS low THEN y IS a WITH 0.5
RULE two: IF f THEN y IS b WITH 0.5
"""
ONE, TWO = TEXT.splitlines()[-2:]


def merge(current, incoming, wins=False):
    bases = [parse_rules(each) for each in (TEXT, TEXT.replace(*current), TEXT.replace(*incoming))]
    clashes = [each.current.subject for each in find_clashes(*bases)]
    return clashes, print_rules(merge_bases(*bases, incoming_wins=wins), keep_layout=True)


def test_two_terms_of_one_input_do_not_clash():
    clashes, text = merge(("falling(1, 2)", "falling(0, 2)"), ("rising(1, 2)", "rising(1, 3)"))
    assert (clashes, "falling(0, 2)" in text, "rising(1, 3)" in text) == ([], True, True)


def test_comments_stay_on_a_rule_that_is_replaced():
    clashes, text = merge((ONE, f"# Above.\n{ONE}  # Beside."), ("a WITH 0.5", "a WITH 0.9"))
    assert not clashes
    assert "# Above.\nRULE one: IF x IS low THEN y IS a WITH 0.9  # Beside.\n" in text


def test_the_same_change_on_both_sides_is_no_clash():
    assert merge(*[("a WITH 0.5", "a WITH 0.9")] * 2)[0] == []


@pytest.mark.parametrize("mine", [ONE.replace("0.5", "0.1"), ONE.replace("one", "first"), "# Gone."])
def test_either_side_of_a_clash_can_stand(mine):
    theirs = ONE.replace("0.5", "0.9")
    for wins, stands, goes in ((False, mine, theirs), (True, theirs, mine)):
        clashes, text = merge((ONE, mine), (ONE, theirs), wins)
        assert len(clashes) == 1
        assert stands in text
        assert goes not in text or goes.startswith("#")


def test_a_term_that_has_found_a_use_is_not_removed():
    assert "high = rising" in merge(("IF f", "IF x IS high"), ("  high = rising(1, 2)\n", ""))[1]


def test_a_new_rule_cannot_use_a_term_that_is_gone():
    with pytest.raises(RulesError, match="high"):
        merge(("  high = rising(1, 2)\n", ""), ("IF f", "IF x IS high"))
