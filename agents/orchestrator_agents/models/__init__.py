"""The model boundary: clients, provider profiles and reply reading."""
