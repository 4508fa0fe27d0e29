"""Submitting, answering, cancelling, forking, driving and reading runs. `runner.py` is the way in."""
