"""What a specialist is, which ones a run may use, and the built-in ones."""
