"""Runs and messages as text for a person."""
