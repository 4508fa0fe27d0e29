"""The user's files: finding them, and reading them as text."""
