"""Readable rules from the boxes of min-max networks."""

from hes.learners.box_rules.learning import learn_boxes

__all__ = ["learn_boxes"]
