"""The `render` fixture."""
