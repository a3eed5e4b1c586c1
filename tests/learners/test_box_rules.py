from dataclasses import replace

import numpy as np
import pytest

import hes
from hes.cases.drafting import draft_base
from hes.cases.reader import read_cases
from hes.checks.check import find_weak_spots
from hes.engine.program import Program
from hes.language.conditions import names_in
from hes.language.parser import parse_rules, read_rules
from hes.language.printer import print_condition, print_rules
from hes.learners.box_rules import learn_boxes


def drafted(source, target="y"):
    base = draft_base(source, target).base
    return base, read_cases(source, base, labels=True).cases


def saved_accuracy(rules, cases):
    saved = parse_rules(print_rules(rules))
    assert saved == rules
    ((output, labels),) = cases.labels.items()
    return np.mean(Program(saved).run(cases)[output].answer == labels)


def test_a_box_among_noise_becomes_one_plain_rule():
    random = np.random.default_rng(0)
    dose, ward = random.uniform(0, 100, 900), random.choice(["north", "south", "east"], 900)
    ill = (dose > 30) & (dose < 70) & (ward == "south")
    noise = np.where(random.random(900) < 0.3, np.nan, random.normal(size=900))
    base, cases = drafted({"dose": dose, "ward": ward, "noise": noise, "y": np.where(ill, "ill", "well")})
    rules = learn_boxes(base, cases.take(slice(600)), max_rules=1)
    (rule,) = rules.rules.values()
    assert set(print_condition(rule.condition).split(" AND ")) == {"ward IS south", "dose IS medium"}
    assert all(point == round(point) for point in rules.inputs["dose"].term("medium").points)
    assert saved_accuracy(rules, cases.take(slice(600, None))) > 0.95


def test_classes_that_no_single_input_parts():
    X = np.random.default_rng(1).normal(size=(6, 800))
    base, cases = drafted({f"x{at}": row for at, row in enumerate(X)} | {"y": np.where(X[0] * X[1] > 0, "a", "b")})
    assert saved_accuracy(learn_boxes(base, cases.take(slice(500))), cases.take(slice(500, None))) > 0.9


def test_real_cases_give_a_short_repeatable_base(heart_cases):
    base, cases = drafted(heart_cases, "heart_disease")
    rules = learn_boxes(base, cases.take(slice(0, None, 2)))
    assert rules == learn_boxes(base, cases.take(slice(0, None, 2)))
    assert saved_accuracy(rules, cases.take(slice(1, None, 2))) > 0.72
    assert len(rules.rules) <= 12


def test_protected_inputs_are_not_used_and_costs_count():
    random = np.random.default_rng(2)
    y = random.random(300) < 0.3
    table = {"x": y + random.normal(size=300), "secret": y, "y": np.where(y, "ill", "well")}
    found = []
    for cost in 1, 10:
        base = parse_rules(f"INPUT x: number INPUT secret: yes/no PROTECTED OUTPUT y: well, ill COST ill {cost}")
        cases = read_cases(table, base).cases
        rules = learn_boxes(base, cases)
        assert {name for rule in rules.rules.values() for name in names_in(rule.condition)} == {"x"}
        found.append(Program(rules).run(cases)["y"].answer[y].mean())
    assert found[1] > found[0] + 0.2


@pytest.mark.parametrize("x", [[1] * 9, [1, 2, 3] * 3])
def test_inputs_that_tell_nothing_leave_only_a_default(x):
    base = parse_rules("INPUT x: number OUTPUT y: never, a, b")
    rules = learn_boxes(base, read_cases({"x": x, "y": list("aaabbbbbb")}, base).cases)
    assert not rules.rules
    assert [each.conclusion.value for each in rules.defaults] == ["b"]


@pytest.mark.parametrize("seed", range(12))
def test_any_small_table_gives_rules_that_load(seed):
    random = np.random.default_rng(seed)
    base = parse_rules("INPUT x: number INPUT c: p, q, r, ... INPUT f: yes/no OUTPUT y: 1, 2, 3")
    count = int(random.integers(3, 80))
    y = np.arange(count) % 3
    x, c = (y + random.normal(size=count)) * 10.0 ** random.integers(-12, 12), random.choice(list("pqrs"), count)
    table = {"x": np.where(random.random(count) < 0.2, np.nan, x), "c": c, "f": y + random.random(count) > 1.5}
    cases = read_cases(table | {"y": y + 1}, base).cases
    assert saved_accuracy(learn_boxes(base, cases, seed=seed), cases) >= 1 / 3


@pytest.mark.parametrize(("classes", "least"), [(2, 0.95), (3, 0.95), (4, 0.95), (10, 0.9)])
def test_classes_along_one_number_are_parted_by_rules_without_a_weak_spot(classes, least):
    x = np.random.default_rng(classes).uniform(-50, 50, 1000)
    base, cases = drafted({"x": x, "y": [f"c{int((each + 50) * classes / 100)}" for each in x]})
    rules = learn_boxes(base, cases.take(slice(600)))
    assert saved_accuracy(rules, cases.take(slice(600, None))) > least
    assert [each.message for each in find_weak_spots(rules) if each.severity == "warning"] == []


def test_faults(heart_rules, heart_cases):
    base, cases = drafted(heart_cases, "heart_disease")
    for arguments, options, message in [
        ((base, cases), {"max_rules": 0}, "max_rules must be"),
        ((base, cases.take(slice(0))), {}, "no cases"),
        ((base, replace(cases, labels={"heart_disease": np.zeros(len(cases))})), {}, "only one class"),
        ((read_rules(heart_rules), cases), {}, "already has rules"),
    ]:
        with pytest.raises(hes.HesError, match=message):
            learn_boxes(*arguments, **options)
