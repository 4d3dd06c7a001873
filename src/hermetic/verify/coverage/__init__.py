"""The coverage floor: what to measure, how it is recorded, and the verdict."""
