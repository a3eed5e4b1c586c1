"""What the fuzzer has found."""

import pytest

import hes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("factor", [1e300, -1e300, 1e99])
def test_a_huge_estimate_is_not_rounded_to_infinity(factor):
    base = hes.parse(f"""
        INPUT x: number
        OUTPUT y: number USUALLY 0 .. 1
          scaled = {factor} * x
        RULE always: IF x > 0 THEN y IS scaled
    """)
    assert base.run([{"x": 2}])["y_rules"][0] == pytest.approx(2 * factor)
