"""How large a rule base may be."""

MAX_MEGABYTES = 20
MAX_RULES = 50_000
MAX_INPUTS = 5_000
MAX_NESTING = 100
MAX_CHAIN = 200
MAX_WORDS = 200_000  # In one statement, signs included.
MAX_FAULTS = 25  # Reading stops here: more would only bury the first.

TOO_DEEP = f"The nesting here is deeper than the limit of {MAX_NESTING}."
