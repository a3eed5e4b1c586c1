"""The learners beside the main one, pruning, and a comparison of them all."""
