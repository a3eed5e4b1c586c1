"""From the teaching network back to rules. `translation` leads: it edits a `draft` for as long as edits pay."""
