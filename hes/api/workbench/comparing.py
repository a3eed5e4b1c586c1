"""The task that cross-validates the methods on one table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hes import api
from hes.api.workbench.results import encode_blocks
from hes.language.meaning import fingerprint
from hes.render.evaluation_page import tabulate_methods

if TYPE_CHECKING:
    from hes.api.workbench.worker import Work


def compare(work: Work) -> dict[str, Any]:
    result = api.compare(work.cases, work.base, **work.task.settings, **work.options)
    return {
        "fingerprint": fingerprint(work.base.rules),
        "brief": encode_blocks(tabulate_methods(result.details, work.base.rules)),
        "details": encode_blocks(result.summary()),
    }
