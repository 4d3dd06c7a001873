"""Run every operation and job on seeded rows, and prove what can be proved of each."""
