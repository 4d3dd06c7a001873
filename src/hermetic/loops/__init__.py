"""Statements by shape, and the loops among them."""
