import pytest

from hes.render.without_terminal import reword


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("Run hes train to fit a new one.", "Use “Train the network” to fit a new one."),
        ("--max-error 0.08 could be kept.", "A “Highest error” of 8 could be kept."),
        ("Or add --max-error 1 to lift it.", "Or refine with a “Highest error” of 100 to lift it."),
        ("It has no sheets. Leave out --sheet.", "It has no sheets. Leave “Sheet” empty."),
        ("And 3 more. --json lists them all.", "And 3 more."),
        ("The column a--time is empty.", "The column a--time is empty."),
    ],
)
def test_a_message_names_the_control_and_its_unit(message, reworded):
    assert reword(message) == reworded
