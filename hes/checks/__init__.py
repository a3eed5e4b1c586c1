"""Weak spots in a rule base, and its own tests."""
