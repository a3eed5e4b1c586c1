"""The smallest changes to a case that give another answer."""
