"""Which output of a base a classifier is to answer."""

from hes.errors import SettingError, did_you_mean
from hes.language.source import fold
from hes.language.tree import Output, RuleBase


def chosen_output(base: RuleBase, target: str | None) -> Output:
    """The output that has this name or heading, or else the only one."""
    outputs = list(base.outputs.values())
    if target is not None:
        outputs = [each for each in outputs if fold(target) in (fold(each.name), fold(each.column or each.name))]
        if not outputs:
            raise SettingError(f"The rules have no output {target!r}.{did_you_mean(target, base.outputs)}")
    if len(outputs) > 1:
        raise SettingError(f"The rules have several outputs: {', '.join(base.outputs)}. Name one as the target.")
    if outputs[0].kind != "category":
        raise SettingError(f"{outputs[0].name} is a number, but this needs an output with classes.")
    return outputs[0]
