"""Pydantic models of all that crosses a boundary, and the pure checks on them. No I/O."""
