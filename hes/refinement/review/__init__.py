"""An expert's review of proposed changes."""
