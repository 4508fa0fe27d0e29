"""A model that runs on this machine. `client`, `host` and `activity` are the parent's; the rest is its child's."""
