"""Tables as users save them, read into typed columns."""
