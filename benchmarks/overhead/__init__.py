"""Orchestrator's overhead beside its peers', on one workload. docs/overhead.md gives the method."""
