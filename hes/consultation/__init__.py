"""A case that is given an answer at a time."""
