"""How rules fare on cases, and what each change to them does."""
