"""The neuro-fuzzy network that is built from a base's graph: its training and its file."""
