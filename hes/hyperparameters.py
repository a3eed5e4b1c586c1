"""The tuning values of the network and of refinement, by stage. A change to any of them changes what a seed gives.

Losses are negative log-likelihoods, summed over the cases. An L2 penalty draws a parameter back to where it started.
A complexity penalty is the loss that a change to the rules must save. Numerical tolerances stand where they are used.
"""

from typing import NamedTuple


class Regularisation(NamedTuple):
    """How far a network starts from its rules, and how closely its training holds it there."""

    importance: float  # At first, of each operand of an AND. Below 1, a rule that narrowly misses still has a gradient.
    importance_penalty: float
    weight_penalty: float
    term_penalty: float
    unit_penalty: float  # On the direct votes of concepts and of their rules,
    direct_penalty: float  # and of single tests.
    steps: int  # Of L-BFGS.


# Hand-set weights are a first guess. Calibrated ones were fitted to cases, so the network stays nearer to them.
HAND_SET = Regularisation(0.4, 0.2, 0.4, term_penalty=10.0, unit_penalty=2.0, direct_penalty=10.0, steps=80)
FITTED = Regularisation(0.97, 1.0, 20.0, term_penalty=200.0, unit_penalty=80.0, direct_penalty=80.0, steps=25)


class Pipeline:
    """What a refinement attempts, and on how many cases."""

    folds = 5  # Of the estimate of accuracy,
    least_for_estimate = 10  # and the cases that it needs.
    least_cases = 6  # To refine a class output at all,
    least_for_concepts = 40  # to search for concepts,
    least_for_redundancy = 100  # and to show that a concept makes no difference.
    most_cases = 6000  # More would hardly change a page of rules.
    least_open = 20  # Cases that decisive rules leave open. With fewer, those that they settle are fitted too.
    tried_share, tried_cases = 0.05, (3, 10)  # A rule is tried if it holds in this share of the cases, within these.
    most_rules = 80  # That one run reworks for an output. Weighing an edit costs their number squared.
    attempts = 3  # At a translation that breaks no test.
    tolerated_harm = 0.01  # The share of its cases that an output may lose when one that it tests is refined.


class Units:
    """The units that the AND/OR graph and the new tests become."""

    # The gain on the degree of a rule or concept of the expert's, a concept from the genetic search, a single test,
    rule, concept, test = 1.0, 4.0, 1.0
    slope, bend = 1.0, 0.5  # a ramp over a number's whole spread, one over a part of it,
    twin = 1.5  # and the twin of a long AND.
    least_spread = 0.2  # Without it, a unit that hardly varies would be the one least penalised.
    long, seldom = 3, 0.15  # An AND of so many parts that holds in less than this share of the cases gets a twin,
    importance = 0.4  # in which a part that fails takes only this share of the degree.
    most_curved = 40  # Numbers that get bends.


class Familiar:
    """Telling a case that is unlike all the training cases."""

    stopped_by_numbers, stopped_by_categories = 0.004, 0.006  # The shares of ordinary cases that may be stopped.
    least_cases = 15  # That give an input, to say anything about it.
    least_differing = 8  # Values of a number that differ from its median, to show its tails.
    few_cases = 60  # With so many, a fence keeps twice its usual distance from the last value seen.
    # 0 is familiar without having been seen: with fewer cases than this, for a whole number that has been this low,
    cases_for_zero, count = 60, 3
    near_zero = 0.01  # and for any number whose fence would be below this share of its median.
    least_in_part, most_parts = 5, 10  # The cases behind a usual value, and the most such values.
    least_say = 0.03  # In log-odds: what hiding an input must change on average, for it to matter to the network.
    tried_cases = 40  # On which that is measured.


class Record:
    """Counting how verdicts went on unseen cases, and setting a promise from that."""

    band_edges = (0.99, 0.97, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.0)  # Of clarity.
    least_in_band, least_disputes = 20, 5
    confidence = 0.8  # That the error of a promise's conclusions is within it.
    least_concluded = 0.1  # A smaller share of the cases that keeps a promise is too often a lucky few.
    offered_errors = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)  # In the place of one that cannot be promised.


class Compacting:
    """Leaving out hidden units."""

    error = 0.1  # In log-odds, as a root mean square,
    cases, blended = 1000, 0.5  # on so many cases, of whose inputs up to this share are another's or unknown.


class Backprop:
    """Training the network."""

    most_cases = 20_000  # Of more, a sample is taken.
    hidden_units = 16  # Of each member of the committee.
    folds = 5
    penalties = (0.3, 2.0, 12.0)  # L2,
    direct_factor = 3.0  # and the factor on it for connections that skip the hidden layer.
    tolerance = 0.3  # A penalty's share falls by e for this much more loss, times the root of the number of cases,
    least_share = 0.05  # and below this share of the best it is left out.
    steps, many_cases = 150, 1000  # With more cases than this there are twice as many steps.
    batch, rate = 256, 0.05
    hidden_inputs = 0.1  # The share that a case in a batch has to do without.
    first_review, review_every = 20, 10  # The steps at which each input's penalty is set by how much it is used,
    least_use = 0.1  # which counts as at least this share of the mean.
    usual_scale = 2.5  # Log-odds for a score of 1, where the rules have no calibration.
    trusted_cases = 300  # With so many cases, the network starts from half the rules' votes.
    scales = (0.3, 2.5)  # The least and greatest factor on its log-odds that unseen cases may call for,
    prior_cases = 20  # and the imagined cases that speak for a factor of 1.
    least_or_importance = 0.9
    most_concept_weight = 0.98
    faint = 0.02
    reach = 0.45  # The share of the way to its neighbour that a breakpoint may move.
    cases_per_penalty = 50  # So many cases curve the loss about as much as an L2 penalty of 1.


class NewTests:
    """The single tests that a network may newly connect."""

    parts = (8, 24)  # Into which a number's spread is cut: at least the first, and more for many classes.
    outliers = 0.01  # The share of the cases at each end that the terms need not reach.
    roundness = 4.0  # A breakpoint is a multiple of a round step, at most a tenth of this times the gap to the next.
    least_window = 10  # Cases on each side of a threshold, in which the classes must differ
    sharpness = 4.0  # by this much loss more than chance would give.
    most_values, least_value_cases = 300, 3  # Of a category: the commonest, if so many cases have them.
    least_blanks = 8  # Cases that must lack an input for that to be a test.
    most_inputs = 120  # Beyond these, the inputs that say least about the outcome on their own are left out.
    bins = 6  # In which that association is measured.
    long_ramp, most_bins = 3, 6


class Teaching:
    """The network that the rules are translated from."""

    penalties = (2.0, 3.0, 12.0, 12.0)  # The first L2 penalties on used tests, other tests, bends and spare units.
    few_cases = 80  # With fewer, those are stronger in proportion.
    prior_weights = 8.0  # How many well-determined weights those first penalties are worth.
    concept_penalty = 0.2  # On the votes of invented concepts.
    rounds = (15, 15, 15, 35)  # Steps of L-BFGS. Between rounds the penalties are set anew from the evidence,
    spectrum_cases = 1000  # as so many cases show it.
    spare_units = 200  # Random conjunctions,
    unit_cases = 2000  # drawn from so many cases,
    units_per_case = 3  # and at most so many for each.
    least_variance = 0.05  # Without it, a test that hardly ever holds would seem the most telling.


class Validation:
    """The cross-validation that decides whether that network beats the rules."""

    steps = 22  # Of L-BFGS, in each fold.
    few_cases = 400  # Up to so many there are five folds, and then three.
    many_cases = 1500  # Of more than this, holding out one fold is enough.
    least_margin = 0.4  # The standard errors by which the network must win: with many cases,
    most_margin = 1.4  # and with few.
    unit_margin_cases = 160  # So many cases need a margin of 1.
    scales = (0.5, 1, 2, 3, 5, 8, 15)  # The calibrations that are tried for the rules,
    sharpnesses = (1.1, 1.25, 1.5, 2.0, 2.5)  # and the factors on the network's logits.


class Genetic:
    """The search for hidden concepts."""

    population = 48  # Genomes.
    tournament = 3  # Of so many, the best becomes a parent.
    crossover = 0.3  # Its probability. Other children are mutations.
    # A roll from 0 to 1 picks the first mutation that it is below. Above them all, a member is added.
    new_gene, drop_gene, recount, drop_member, exchange_member = 0.2, 0.25, 0.35, 0.5, 0.7
    noise = 0.7  # Of a guided choice, in standard errors,
    noise_factors = (0.3, 1.0, 3.0)  # times one of these.
    unchanged_founders = 0.5  # The share, of those that start with some of the expert's concepts.
    patience = 15  # The generations over which progress is judged,
    most_generations = 120  # unless the user gives their number.
    most_cases = 2000  # Of more, a sample is taken.
    most_genes = 5  # In a genome.
    most_members = 8  # Tests in a gene,
    most_first_members = 4  # and in a new one.
    most_cells = 128  # Combinations of the genes' truths.
    prior = 0.3  # Imagined cases of each class in each cell.
    member_penalty = 0.8  # Times the logarithm of the number of tests.


class Distillation:
    """The cases that the network labels for the translation."""

    rows = 1500  # Synthetic cases make the real ones up to so many.
    truth = 0.2  # In a real case's target, the share of its true outcome. The rest is the network's opinion.
    mixture = 0.3  # The share of its inputs that a synthetic case takes from a second case,
    stray = 0.2  # and from any case at all.
    synthetic_weight = 0.7  # Beside 1 for a real case.
    test_weight = 5.0  # Of the case of a TEST,
    test_boost = 8  # and the factor on it each time that the new rules break the test.


class Complexity:
    """The penalties on the size of translated rules, and on their distance from the expert's."""

    rule, condition, negation, vote, term = 0.1, 0.4, 0.05, 0.2, 0.1  # For each new one.
    edit = 1.5  # For changing what one of the expert's rules says,
    removal = 1.5  # and for removing it.
    growth = 1.5  # Past this many times the expert's conditions,
    surcharge = 5.0  # each costs this much more.
    doubling_cases = 3000.0  # Penalties rise with the cases, or a large table would pay for any rules.
    worth = 0.0006  # The share of the distillation set that a new condition must put right,
    learned_worth = 0.0001  # or one where there were no rules to keep,
    expert_worth = 0.003  # and a change to one of the expert's rules.
    undo_slack = 1  # Taking a change back may raise the penalty a little, but never past a limit.
    redundant = 0.002  # The share of the set that may change its answer when a redundant concept goes.


class Editing:
    """The translation's greedy search over single edits."""

    most_rounds = 40  # In each, a rule is edited at most once.
    weighed = 40  # Edits that stay in the running within a round.
    misses = 4  # A round ends after so many edits have fallen short of their forecast,
    last_misses = 16  # or so many if none has paid, since there is then no further round.
    forecast_slack = 0.1  # An edit is tried even if its forecast falls short of its cost by this share.
    left_behind = 2  # In units of penalty. An edit that is so far from paying is not forecast again.
    touch = 0.05  # A rule with no higher degree on any case has not been tried,
    well_tried = 20  # and one that so many cases touch is well tried.
    most_wholes = 500  # Ready-made conditions for a new rule.
    longest = 4  # Parts of a new conjunction.
    widest = 24  # A longer list of parts is left as it is,
    few_values = 6  # and so is the test of a category with more values.
    shortlist = 40  # Grown conjunctions that are weighed in a round,
    per_stem, per_bare_stem = 2, 6  # and the most that one stem puts up.
    deepest = 4  # Concepts further than this from the output are taken as they are.
    expert_penalty = 1.0  # The L2 penalty on a weight in logits: toward the expert's,
    new_penalty = 0.1  # or toward 0 for a new vote,
    scale_penalty = 0.05  # and on the logits for a weight of 1,
    least_scale = 0.5  # which are at least so many.
    largest_new_weight = 4.0  # In logits. Further out, a forecast is no guide.
    least_factor, largest_factor = 0.2, 3.0  # On the weights of a rule that is reworded.


class Polish:
    """The last fit of a class output's weights and breakpoints."""

    weight_change = 0.5  # The loss that a change must save: to one of the expert's weights,
    term_change = 2.0  # to the terms of one number,
    finer_rounding = 0.3  # and from the coarse step of the weights
    coarse, fine = 0.05, 0.01  # to the fine one.
    expert_term_penalty, new_term_penalty = 10.0, 3.0  # L2, on breakpoints,
    vote_penalty = 0.1  # on votes,
    concept_penalty, scale_penalty = 3.0, 1.0  # on a concept's weights, and on the logarithm of the calibration.
    first_scale = 4.0  # Where the fit starts for an output with no calibration.
    breakpoint_spread = 3  # A breakpoint is rounded as if its number spread over this many of its gaps.
    most_refits = 25  # To make up for putting back one of the expert's numbers.
    hopeless = 12  # No refit makes up for a loss of so many times the penalty.
    audits = 3  # Rounds of taking back what breaks more real cases than it fixes.


class Numeric:
    """Tuning a numeric output. Its loss is twice the negative log-likelihood."""

    least_cases, most_cases = 15, 3000  # More would hardly change a page of numbers.
    most_parameters = 1500  # That are tuned at once.
    folds = 4  # On their unseen cases, tuned rules must do better by so many standard errors:
    over_rules, over_constant = 2.0, 1.5  # than the old ones, and than a constant guess.
    decisive_margin = 3.5  # Past this on both counts, no further fold is needed.
    least_gap = 0.2  # The share that must remain of the distance between neighbouring breakpoints.
    stretch = 3  # The most that a width or steepness is multiplied or divided by.
    least_weight, weight_unit = 0.1, 0.15  # Of a rule.
    most_evidence = 400  # More cases count as this many, so that a change has to matter, and not only be measurable.
    close_enough = 0.01  # An error of this share of the outcomes' spread is as good as none.
    prior_error = 0.03  # A squared error that is added to those of the cases.
    steps, dampings = 12, 5  # Of Levenberg-Marquardt, and the dampings that it tries in each.
    least_gain = 1.0  # A step that saves less loss than this is the last.
    strides = (0.8, 0.3, 0.1)  # In units: the first of each pass of the coordinate search.
    rounds = 4  # Of letting rules conclude other terms, and fitting again.
    switch_penalties = (6.0, 20.0)  # The loss that another term must save: with many rules, and with few.
    change_penalty = 8.0  # That a change to a weight, a formula or one number's terms must save,
    digit_penalty = 0.7  # and that a finer number must.
    rounding_scales = (4.0, 2.0, 0.8, 0.4, 0.08, 0.04)  # In units. A round step is at most a tenth of the scale.
    attempts = 5  # At a fit that breaks no test and opens no gap.
    firmness = 300.0  # At first, the weight of an estimate's distance from an interval that it must stay in.
    range_margin = 0.01  # Of the range: how far inside it a weighted estimate is kept,
    most_watched = 250  # at so many cases.
    closest_test = 0.002  # Of the outcomes' spread. Rounding alone would break a test that allows less.
    most_probes = 3000  # Synthetic cases at which the tuned base is compared with the expert's.
    few_inputs = 3  # Of more, most combinations never occur, so only real cases need an estimate in range.


class Cutoff:
    """How likely a class must be to become the answer, where no `COST` says."""

    rare_default = 0.5  # A default's class is no fall-back with fewer cases than this share of an even split.
    rare = 0.3  # A class with fewer than this share of an even split is answered at least as often as it occurs,
    least_answered = 0.5  # and any other at least this share as often,
    ranking_errors = 2.5  # if it is ranked better than by chance, by so many standard errors,
    enough_found = 0.5  # and unless this share of it is found anyway.
    spare_errors = 0.5  # By which a rare class's share found must exceed what the given rules found.
    close_odds = 1.5  # A call within these odds of the cut-off is not concluded,
    most_held = 0.09  # up to this share of the training cases, which leaves room for a tenth of new ones.
