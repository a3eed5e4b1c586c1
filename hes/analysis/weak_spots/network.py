"""A network that is missing, damaged or older than its rules."""

from collections.abc import Iterator

from hes.analysis.weak_spots.finding import Finding, place_of
from hes.errors import NetworkError
from hes.files import PathLike
from hes.language.tree import NetworkLink, RuleBase
from hes.network.glance import has_current_network


def network_findings(base: RuleBase, path: PathLike) -> Iterator[Finding]:
    for link in base.every(NetworkLink):
        try:
            if not has_current_network(base, path):
                message = "The network is stale: the rules have changed since it was trained, so they answer alone."
                remedy = "Run hes train to fit a new one."
                yield Finding("stale network", "warning", link.file, place_of(link), message, remedy)
        except NetworkError as error:
            yield Finding("bad network", "error", link.file, place_of(link), str(error).removeprefix(f"{path}: "), "")
