"""Bases and summaries as JSON, for the result of a task."""

import json
from typing import Any

from hes.api.knowledge_base import KnowledgeBase
from hes.language.tree import RuleBase
from hes.network.file import decode_network
from hes.render.text import Blocks


def encode_base(base: KnowledgeBase) -> dict[str, Any]:
    """`space.file.parse` reads its "text"."""
    network = base.network_bytes()
    return {"text": str(base), "network": network and json.loads(network)}


def pair_with_network(rules: RuleBase, encoded: dict[str, Any]) -> KnowledgeBase:
    """For rules that mean the same as those that were encoded."""
    if not encoded["network"]:
        return KnowledgeBase(rules)
    return KnowledgeBase.of(decode_network(rules, encoded["network"], "The network"))


def encode_blocks(blocks: Blocks) -> list[Any]:
    """A page shows them as it does the blocks themselves."""
    return [each if isinstance(each, str) else vars(each) for each in blocks]
