"""The author's jobs in a served folder. Each takes a `Workspace`: one base with its tables and its earlier texts."""
