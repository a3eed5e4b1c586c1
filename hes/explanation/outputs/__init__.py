"""The explanation of one output in one case: its chain, its votes and its sentences."""
