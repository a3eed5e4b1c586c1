"""The engine's working on a case: what it settles, what it leaves open, and which values are worth trying."""
