"""Cases with known answers: reading them, scoring runs against them, and comparing results."""
