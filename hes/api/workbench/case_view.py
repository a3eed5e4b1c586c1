"""One case of a table under the rules as they stand: its explanation, its graph, and making it a `TEST`."""

from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from hes.api.job import find_case
from hes.api.reports import find_id_column
from hes.api.workbench.workspace import Workspace
from hes.cases.values import OTHER, given_values
from hes.checks.tests import clear_answer, run_self_tests
from hes.errors import SettingError
from hes.evaluation.scoring import noticeable_change
from hes.explanation.phrases import word_answer
from hes.explanation.structure import Explanation
from hes.explanation.wording import format_estimate, four_digits, word_name
from hes.language.edits import add_statement
from hes.language.printer import print_expectation
from hes.language.source import fold
from hes.language.tree import Expectation, Output, RuleBase, Test
from hes.render.case_page import CasePages
from hes.render.diagram import Diagram, build_diagram
from hes.render.graph import MOST_SVG_BOXES, as_svg


class Offer(NamedTuple):
    """What a test of this case could expect."""

    expectation: Expectation
    words: str
    is_truth: bool  # Or else it is the rules' answer.
    leeway: str = ""  # For a number.

    @property
    def key(self) -> str:
        return print_expectation(self.expectation)


class CaseView:
    def __init__(self, space: Workspace, key: str, number: int) -> None:
        """`number` counts the table's rows from 1."""
        self._space, self.number, self.table, self.base = space, number, space.tables.get(key), space.open_base()
        self._read = space.tables.read(self.table, self.base.rules)
        self._index = find_case(self._read, number)
        self._case = self._read.cases.take(np.array([self._index]))
        self.row = int(self._read.rows[self._index])

    @cached_property
    def id(self) -> str:
        """After its column's heading."""
        position = find_id_column(self._read)
        text = "" if position is None else self._read.row_texts(self.number - 1)[position].strip()
        return text and f"{self._read.headings[position or 0]} {text}"

    @cached_property
    def explanation(self) -> Explanation:
        return self.base.explainer.explain(self._read.cases, self._index)

    def render_details(self) -> Markup:
        return CasePages(self.base, ".html").render_details(self.explanation)

    @property
    def can_draw(self) -> bool:
        return len(self._diagram.boxes) <= MOST_SVG_BOXES

    def draw(self) -> str:
        """The AND/OR graph with this case's degrees, as SVG."""
        return as_svg(self._diagram)

    @cached_property
    def _diagram(self) -> Diagram:
        return build_diagram(self.base, None, self._case)

    def list_offers(self) -> list[Offer]:
        """For each output, its true outcome and, if that is another or unknown, the rules' answer."""
        offers: list[Offer] = []
        for name, answers in self.base.program.run(self._case).items():
            output, truth = answers.output, float(self._case.outcomes(name)[0])
            if output.values:
                values = [None if np.isnan(truth) else output.values[int(truth)], clear_answer(answers, 0)]
                named = (each for each in dict.fromkeys(values) if each is not None)
                offers += (Offer(Expectation(name, x), word_answer(output, x), x == values[0]) for x in named)
            else:
                amounts = (each for each in dict.fromkeys([truth, float(answers.scores[0, 0])]) if not np.isnan(each))
                offers += (self._offer_amount(output, each, is_truth=each == truth) for each in amounts)
        return offers

    def _offer_amount(self, output: Output, amount: float, *, is_truth: bool) -> Offer:
        within = float(f"{5 * noticeable_change(output, self._read.cases.outcomes(output.name)):.1g}")
        words, leeway = f"{word_name(output)} is {format_estimate(output, amount)}", format_estimate(output, within)
        return Offer(Expectation(output.name, amount=four_digits(amount), within=within), words, is_truth, leeway)

    def make_test(self, key: str, who: str) -> str:
        """Add it to the file, unless it is there already. Returns what to tell the author."""
        if not (offer := next((each for each in self.list_offers() if each.key == key), None)):
            raise SettingError("The rules now answer this case otherwise. Reload the page, and choose again.")
        values = self.base.rules.gather_lists(given_values(self.base.rules, self._case, 0))
        texts = self._read.row_texts(self.number - 1)  # An open category's value is only known as another.
        given = tuple(
            (name, texts[self._read.positions[name]].strip() if value == OTHER else value)
            for name, value in values.items()
            if value is not None
        )

        def add(rules: RuleBase) -> RuleBase:
            if any((each.given, each.expectations) == (given, (offer.expectation,)) for each in rules.tests):
                return rules
            names = (f"case {self.number} of {self.table.name}" + f" ({n})" * (n > 1) for n in count(1))
            name = next(each for each in names if fold(each) not in {fold(test.name) for test in rules.tests})
            return add_statement(rules, Test(name, given, (offer.expectation,)), Test)

        self._space.file.change(add, who, f"Made a test of case {self.number}")
        failures = run_self_tests(self._space.open_base().rules).failures
        if any(each.test.given == given and each.expectation == offer.expectation for each in failures):
            return "It is now a test. The rules fail it, and cannot be released until they pass it or you remove it."
        return "It is now a test, and the rules pass it."
