"""Putting a question to a model, constraining its reply, and checking it."""
