import hes
from hes.refinement.naming import with_named_terms


def names_for(*ramps):
    declared = "OUTPUT y: a, b INPUT x: number low = falling(0, 5) "
    added = " ".join(f"new{number} = {ramp}" for number, ramp in enumerate(ramps))
    named = with_named_terms(hes.parse(declared + added).rules, hes.parse(declared).rules)
    return [term.name for term in named.inputs["x"].terms[1:]]


def test_a_new_term_is_named_after_where_it_is_half_true():
    assert names_for("falling(-3, -1)", "rising(0, 14)") == ["below_minus_2", "above_7"]


def test_terms_that_are_half_true_at_one_place_are_named_after_their_ends():
    assert names_for("rising(0, 15)", "rising(4, 13)") == ["rising_0_to_15", "rising_4_to_13"]
