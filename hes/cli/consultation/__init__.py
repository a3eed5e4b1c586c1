"""The dialogue of `hes consult`, and the three ways to hold it: in a terminal, through a pipe, and in JSON."""
