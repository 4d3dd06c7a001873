"""Collect each hermetic.Eval as a test, and report its scores."""
