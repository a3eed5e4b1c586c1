"""The promise that at most some share of an output's conclusions are wrong: which to make, and how each stands."""

from collections.abc import Iterator, Mapping

from hes.counting import listed
from hes.errors import SettingError, check_max_error
from hes.network.network import Hybrid
from hes.network.record import word_promise


def choose_promises(base: Hybrid, outputs: list[str], max_error: float | None) -> Mapping[str, float]:
    """Those of the base, with a new one for these of its outputs if one is given. An error of 1 lifts them all."""
    if max_error is None:
        return base.max_errors
    check_max_error(max_error)
    if max_error == 1:
        return {}
    if not (names := [name for name in outputs if base.rules.outputs[name].values]):
        raise SettingError("--max-error is for an output with classes, and the cases have true outcomes for none.")
    return {**base.max_errors, **dict.fromkeys(names, float(max_error))}


def describe_promises(base: Hybrid) -> Iterator[str]:
    """Those that can be kept. `warn_of_promises` has the others."""
    for name, max_error in base.max_errors.items():
        if (bar := base.find_bar(name)) and bar.clarity is not None:
            text = f"{name}: to keep {word_promise(max_error)}, "
            if bar.clarity > 0 and bar.share < 1:
                text += f"about {bar.share:.0%} of new cases like these will be concluded."
            else:
                text += "no conclusion needs to be held back."
            if silenced := [base.rules.outputs[name].values[each] for each in bar.silenced]:
                text += f" Expect no conclusion of {listed(silenced, 'or')}: none was clear enough."
            yield text
    lacking = [name for name, each in base.rules.outputs.items() if each.values and name not in base.max_errors]
    if base.max_errors and lacking:
        yield f"No promise is made for {listed(lacking)}, for want of true outcomes."


def warn_of_promises(base: Hybrid) -> Iterator[str]:
    """Those for which nothing is concluded."""
    for name, max_error in base.max_errors.items():
        bar, promise = base.find_bar(name), word_promise(max_error)
        is_decided = any(rule.standing == "decisive" for rule, _ in base.rules.concluding[name])
        nothing = f"Nothing is concluded for {name}{' but by decisive rules' * is_decided}"
        if bar is None:
            yield (
                f"{nothing}: {promise} was set for other rules or another cut-off. "
                "Run hes train to set it again, or add --max-error 1 to lift it."
            )
        elif bar.clarity is None:
            remedy = f"--max-error {bar.keepable:g} could be kept" if bar.keepable else "More cases may help"
            yield f"{nothing}: the cases do not show that {promise} can be kept. {remedy}."
