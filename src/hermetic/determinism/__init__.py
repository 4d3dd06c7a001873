"""The clock, randomness and the leak guard."""
