"""Why a case got its answers, what would change them, and what to ask next."""
