"""The agent that performs one task: decide, call, observe."""
