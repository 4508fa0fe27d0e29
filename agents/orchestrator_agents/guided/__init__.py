"""Prompts that suit a small model, and checks on what it writes. The prompts' text is in `prompts/guided`."""
