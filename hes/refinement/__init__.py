"""Better rules from cases: the teaching network, the genetic search, and the translation back to rules."""
