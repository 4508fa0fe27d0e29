"""Orchestrator's overhead beside its peers', on one workload. docs/benchmarks.md gives the method."""
