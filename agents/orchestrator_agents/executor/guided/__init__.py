"""An executor's prompt and checks for small models."""
