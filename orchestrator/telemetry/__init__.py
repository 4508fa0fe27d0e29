"""The log, traces and metrics, each made from stored messages."""
