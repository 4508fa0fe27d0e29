"""What a run works with: the configuration, the models, the secrets, the files and what users add."""
