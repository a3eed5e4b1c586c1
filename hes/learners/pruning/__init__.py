"""Making a rule base smaller, without making it worse on the cases."""
