"""The language server. Only `server` knows pygls: the other modules answer questions about a text."""
