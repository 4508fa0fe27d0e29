"""Words, sentences and search."""
