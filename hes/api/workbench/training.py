"""The task that fits a network and calibration to the rules as they stand."""

from dataclasses import replace
from typing import Any

from hes import api
from hes.api.fitting import warn_of_few_cases
from hes.api.knowledge_base import KnowledgeBase
from hes.api.workbench.results import encode_base, pair_with_network
from hes.api.workbench.tables import Table
from hes.api.workbench.tasks import Task
from hes.api.workbench.worker import Work
from hes.api.workbench.workspace import Workspace
from hes.errors import ConflictError, StaleError
from hes.language.meaning import fingerprint
from hes.language.source import fold
from hes.language.tree import Output


def start_training(space: Workspace, who: str, table: Table) -> None:
    if (base := space.open_base()).network:
        cases = space.tables.read(table, base.rules).cases
        if caution := warn_of_few_cases(base, max(int(cases.labelled(name).sum()) for name in base.rules.outputs)):
            raise ConflictError(f"The network stays as it is. {caution}")
    space.tasks.start("train", who, table)


def train(work: Work) -> dict[str, Any]:
    trained = api.train(work.base, work.cases, **work.task.settings, **work.options)
    said = [str(each) for each in trained.summary()][1:-1]
    return {"base": encode_base(trained.base), "notes": [*said, *trained.notes]}


def save(space: Workspace, task: Task) -> None:
    """Into the file as it stands now, so that comments and wording that were typed meanwhile stay."""
    encoded = task.result["base"]
    fitted = {fold(name): each for name, each in space.file.parse(encoded["text"]).outputs.items()}

    def calibrate(output: Output) -> Output:
        new = fitted[fold(output.name)]
        return replace(output, calibration=new.calibration, shifts=new.shifts, fitted_to=new.fitted_to)

    def make_base(text: str) -> KnowledgeBase:
        rules = space.file.parse(text)
        if fingerprint(rules) != fingerprint(space.file.parse(task.text)):
            raise StaleError("The rules were changed meanwhile, so this network would not fit them.")
        return pair_with_network(rules.with_each(Output, calibrate), encoded)

    space.file.rework(make_base, task.who, "Trained the network")
