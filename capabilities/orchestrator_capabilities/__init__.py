"""What agents can call: the capability type, its registry, and the built-ins."""
