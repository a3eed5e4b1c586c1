"""The AND/OR graph of a rule base, the program compiled from it, and the verdicts that it reaches."""
