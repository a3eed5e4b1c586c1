"""Fuzzy min-max networks, which cover each class with boxes."""
