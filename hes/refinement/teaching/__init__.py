"""The teaching network, the proof that it beats the rules, and the lessons that it sets for new ones."""
