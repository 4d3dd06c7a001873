"""The `api` fixture."""
