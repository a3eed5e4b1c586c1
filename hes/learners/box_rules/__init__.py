"""Readable rules from the boxes of min-max networks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hes.arrays import Flags, Floats, Ints
from hes.counting import counted
from hes.engine.cases import Cases
from hes.engine.program import Program
from hes.errors import SettingError, check_count
from hes.evaluation.scoring import Truth
from hes.language.conditions import Condition
from hes.language.lexer import tidy_name
from hes.language.meaning import canonical
from hes.language.tree import Conclusion, Default, Input, LogicChoice, NetworkLink, Output, Rule, RuleBase
from hes.learners.box_rules.edges import (
    USUAL_CUTS,
    Degrees,
    Split,
    Wording,
    edge_at,
    edge_degrees,
    possible_cuts,
    with_terms,
)
from hes.learners.box_rules.votes import CandidateBoxes, GreedySelection, WeightFit
from hes.learners.checks import check_two_classes, labelled_cases, sole_output
from hes.learners.minmax.classifier import BoxSettings, MinMaxNetwork
from hes.learners.space import MOST_VALUES, Space, spread

_SAMPLES = (30, 60, 120, 240, 480, 960)  # A network learns from each. Few cases give broad boxes, many give exact ones.
_MOST_JUDGED = 2000  # Further cases that show what a box holds.
_MOST_BOXES = 90
_HELD = 0.7  # The share of a box's cases that an edge must hold, as a few strays widen every box.
_MOST_CASES = 20_000  # More would not change a page of rules.
_MOST_CELLS = 8_000_000  # Of cuts × cases.
_USUAL_PLACES = 19  # At which a number may be cut.


def network_boxes(points: Floats, labels: Ints, settings: BoxSettings, random: np.random.Generator) -> Iterator[Ints]:
    """For each box of several networks, the cases of its class that belong to it more than to any other of them."""
    for size in _SAMPLES:
        # Each class has an equal say, so that a rare one gets boxes too.
        chances = 1 / np.bincount(labels)[labels]
        sample = random.choice(len(labels), min(size, len(labels)), replace=False, p=chances / chances.sum())
        network = MinMaxNetwork(points.shape[1], labels.max() + 1, settings)
        network.learn(points[sample], labels[sample])
        judged = np.union1d(sample, random.permutation(len(labels))[:_MOST_JUDGED])
        nearest = network.nearest_boxes(points[judged], labels[judged])
        yield from (judged[nearest == box] for box in np.unique(nearest[nearest >= 0]))


def candidates_from(boxes: Sequence[Ints], labels: Ints, degrees: Degrees) -> CandidateBoxes:
    """Each class's fullest boxes, twice: free to begin with any edge, and held to the one that best sets it apart."""
    classes = np.unique(labels).tolist()
    fullest = sorted(boxes, key=len, reverse=True)
    share = max(3, _MOST_BOXES // len(classes))
    kept = [box for label in classes for box in [each for each in fullest if labels[each[0]] == label][:share]]
    within = np.array([degrees[:, box].mean(axis=1) for box in kept])
    opposites = np.arange(len(degrees)).reshape(-1, 2)[:, ::-1].ravel()  # The two edges of a cut are neighbours.
    known = within + within[:, opposites]
    allowed = within > _HELD * known
    owners = labels[[box[0] for box in kept]]
    rivals = {label: degrees[:, labels != label].mean(axis=1) for label in classes}
    telling = np.where(allowed, within - [rivals[label] for label in owners], -1).argmax(axis=1)
    return CandidateBoxes(
        np.tile(owners, 2), np.tile(allowed, (2, 1)), np.concatenate([np.full(len(kept), -1), telling])
    )


# Rules from the boxes of min-max networks.
# A network's own boxes are many, and have two exact edges for every input. So the boxes serve as candidates: a few are
# chosen, each keeps only the edges that matter, moved to round numbers, and the rules' weights are fitted together.


def learn_boxes(
    base: RuleBase, cases: Cases, *, seed: int = 0, max_rules: int | None = None, settings: BoxSettings | None = None
) -> RuleBase:
    """Add terms and rules to declarations with one output. Without `max_rules`, up to 20, or two for each class."""
    output = sole_output(base)
    check_count("seed", seed, least=0)
    if max_rules is None:
        max_rules = max(20, 2 * len(output.values))
    check_count("max_rules", max_rules)
    base = _declarations(base, cases)
    cases, labels = labelled_cases(output, cases)
    check_two_classes(output, labels)
    random = np.random.default_rng(seed)
    sample = _sample(base, labels, random)
    cases, labels = cases.take(sample), labels[sample]

    space = Space(base, cases)
    points = spread(space.points(cases), space.categories)
    boxes = list(network_boxes(points, labels, settings or BoxSettings(), random))
    truth = Truth(output, cases)
    targets = np.asfortranarray(truth.one_hot * truth.costs)  # The layout fixes the order of every sum.

    def learned(most_cuts: int) -> RuleBase:
        cuts = _cuts(base, cases, space.names, most_cuts)
        degrees = edge_degrees(base, cuts, cases)
        election = GreedySelection(cuts, degrees, targets * len(cases) / targets.sum(), most_cuts)
        tally = (
            election.hold(candidates_from(boxes, labels, degrees), max_rules) if cuts and boxes else election.weigh(())
        )
        return _written(base, output, cuts, election, tally, labels)

    def classes_answered(rules: RuleBase) -> int:
        return len(np.unique(Program(rules).run(cases)[output.name].answer))

    usual, classes = learned(USUAL_CUTS), len(np.unique(labels))
    if classes <= USUAL_CUTS or classes_answered(usual) == classes:
        return usual
    return max(usual, learned(2 * classes), key=classes_answered)  # Many classes may lie along one number.


def _cuts(base: RuleBase, cases: Cases, names: Sequence[str], most_used: int) -> list[Split]:
    """Those to choose from."""
    count = int(np.clip(_MOST_CELLS // (len(cases) * len(names)), 3, max(_USUAL_PLACES, 2 * most_used - 1)))
    return [cut for name in names for cut in possible_cuts(base.inputs[name], cases.column(name), count, most_used)]


def _declarations(base: RuleBase, cases: Cases) -> RuleBase:
    """The base in additive logic, and without its terms unless something may refer to them."""
    if base.rules or base.defaults:
        raise SettingError("Boxes are learned from declarations alone, but this base already has rules.")
    statements = [each for each in base.statements if not isinstance(each, LogicChoice | NetworkLink)]
    if base.tests or base.derived or cases.highs is not None or any(each.only_if for each in base.inputs.values()):
        return base.with_statements(statements)
    return base.with_statements(_without_terms(each) if isinstance(each, Input) else each for each in statements)


def _without_terms(variable: Input) -> Input:
    return replace(variable, terms=tuple(term for term in variable.terms if term.name in variable.stand_ins))


def _sample(base: RuleBase, labels: Ints, random: np.random.Generator) -> Ints:
    """All the cases, or as many as there is room for, with the first few of each class always among them."""
    cuts = sum(min(len(each.values), MOST_VALUES) or 4 for each in base.inputs.values())
    room = min(_MOST_CASES, max(_MOST_CELLS // max(cuts, 1), 500))
    firsts = [np.flatnonzero(labels == label)[:10] for label in np.unique(labels)]
    return np.union1d(random.permutation(len(labels))[:room], np.concatenate(firsts))


class _Pool(NamedTuple):
    condition: Condition
    fits: Flags  # The cases that meet it.
    weights: Floats  # One for each class.


def _written(
    base: RuleBase, output: Output, cuts: Sequence[Split], election: GreedySelection, tally: WeightFit, labels: Ints
) -> RuleBase:
    """The votes as rules, by class and then by weight, which is scaled to at most 1."""
    seen = np.unique(labels)
    defaults = tally.defaults[seen] - tally.defaults[seen].min()
    wording = Wording(base, (edge_at(cuts, row) for vote in tally.votes for row in vote.edges))
    pooled: dict[str, _Pool] = {}  # Votes with one condition make one rule.
    for vote, weight in zip(tally.votes, tally.weights, strict=True):
        condition = wording.condition([edge_at(cuts, row) for row in vote.edges])
        empty = _Pool(condition, election.cover(vote) >= 0.5, np.zeros(len(output.values)))
        pooled.setdefault(canonical(condition), empty).weights[vote.label] += weight
    top = max([defaults.max(), *(each.weights.max() for each in pooled.values())]) or 1
    rules: list[Rule] = []
    for condition, fits, weights in sorted(
        pooled.values(), key=lambda each: (each.weights.argmax(), -each.weights.max())
    ):
        shares = [(output.values[at], round(float(weights[at] / top), 2)) for at in np.argsort(-weights, kind="stable")]
        if votes := tuple(Conclusion(output.name, value, share) for value, share in shares if share):
            value = shares[0][0]
            number = 1 + sum(rule.conclusions[0].value == value for rule in rules)
            name = tidy_name(f"{value} {number}", [*base.variables, *(rule.name for rule in rules)])
            rules.append(Rule(name, condition, votes, because=_record(fits, labels == weights.argmax(), value)))
    fallbacks = [
        Default(Conclusion(output.name, output.values[label], weight))
        for label, default in zip(seen.tolist(), defaults.tolist(), strict=True)
        if (weight := round(float(default / top), 2))
    ]
    return base.with_statements((*with_terms(base, wording.terms()).statements, *rules, *fallbacks))


def _record(fits: Flags, in_class: Flags, value: str) -> str:
    inside = f"{value} in {in_class[fits].sum():,} of the {counted(int(fits.sum()), 'training case')} that fit"
    return f"The class is {inside}, and in {in_class[~fits].sum():,} of the other {(~fits).sum():,}."
