"""The `subscribe` fixture."""
