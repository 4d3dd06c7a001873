"""The `mount` fixture, and tests over a component's states."""
