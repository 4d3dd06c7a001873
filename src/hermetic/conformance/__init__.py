"""Suites that check an implementation of one of our ports. They need pytest to run."""
