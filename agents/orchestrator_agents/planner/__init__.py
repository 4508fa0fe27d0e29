"""The agent that turns a request into a task graph."""
