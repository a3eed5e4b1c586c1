"""The part of a base that some outputs need."""

from collections.abc import Container

from hes.language.meaning import only_about
from hes.network.network import Hybrid, Network


def excerpt(hybrid: Hybrid, names: Container[str]) -> Hybrid:
    """Rules and network with all their inputs, but with no other derived numbers, concepts and outputs than these."""
    return Hybrid(only_about(hybrid.rules, names), hybrid.network and Network(only_about(hybrid.network.wiring, names)))
