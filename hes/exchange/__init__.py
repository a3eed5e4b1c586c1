"""Rule bases to and from the files of other fuzzy tools: FCL, FLL and FIS."""
