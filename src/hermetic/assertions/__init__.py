"""Assertion helpers and shared examples. None imports pytest."""
