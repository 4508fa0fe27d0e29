"""Orchestrator as a team uses it: the HTTP API, the console, and the ways in from other tools."""
