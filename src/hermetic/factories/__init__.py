"""Rows for any schema: derived factories, declared ones, named seeds and the seed graph."""
