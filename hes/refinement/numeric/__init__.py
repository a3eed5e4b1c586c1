"""Refining a numeric output: its rules keep their conditions, and their numbers are fitted to cases."""
