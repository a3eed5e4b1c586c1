"""Fuzzy k nearest neighbours."""

from hes.learners.neighbours.classifier import FuzzyNeighbours, NeighbourSettings

__all__ = ["FuzzyNeighbours", "NeighbourSettings"]
