"""An explanation as lines of text, which `str()` joins and the terminal colours and wraps."""
