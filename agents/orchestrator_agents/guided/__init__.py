"""The help that small models get: short prompts, few choices, and no model call where code can decide."""
