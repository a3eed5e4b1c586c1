"""What users see: the terminal, pages and plots."""
