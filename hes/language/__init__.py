"""The `.rules` language: its syntax tree, parser, checks and printer."""
