"""The record: one append-only, hash-chained sequence of messages for each run."""
