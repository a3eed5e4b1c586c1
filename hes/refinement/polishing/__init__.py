"""Fitting the numbers of rules whose structure is settled."""
