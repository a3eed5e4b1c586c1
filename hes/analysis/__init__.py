"""Judging a rule base: its own tests, its record on cases, and its weak spots."""
