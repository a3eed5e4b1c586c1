import hes
from hes.cases.reader import read_cases
from hes.refinement.naming import with_named_rules, with_named_terms


def names_for(*ramps):
    declared = "OUTPUT y: a, b INPUT x: number low = falling(0, 5) "
    added = " ".join(f"new{number} = {ramp}" for number, ramp in enumerate(ramps))
    named = with_named_terms(hes.parse(declared + added).rules, hes.parse(declared).rules)
    return [term.name for term in named.inputs["x"].terms[1:]]


def test_a_new_term_is_named_after_where_it_is_half_true():
    assert names_for("falling(-3, -1)", "rising(0, 14)") == ["below_minus_2", "above_7"]


def test_terms_that_are_half_true_at_one_place_are_named_after_their_ends():
    assert names_for("rising(0, 15)", "rising(4, 13)") == ["rising_0_to_15", "rising_4_to_13"]


def test_a_rule_whose_own_counts_do_not_support_it_says_what_it_corrects():
    old = "INPUT fever: yes/no INPUT sun: yes/no OUTPUT flu: no, yes RULE hot: IF fever THEN flu IS yes WITH 0.5 "
    before, after = hes.parse(old).rules, hes.parse(old + "RULE new: IF fever AND sun THEN flu IS no").rules
    rows = 3 * ["yes yes no"] + ["yes yes yes", "yes no yes"] + 5 * ["no no no"]
    cases = read_cases([dict(zip(["fever", "sun", "flu"], row.split(), strict=True)) for row in rows], after).cases
    assert with_named_rules(after, before, cases).rules["fever_sun"].because == (
        "Learned from cases: 3 of the 4 where it holds were no, against 8 of all 10. "
        "It corrects the other rules, which alone say no in 0 of the 4."
    )
