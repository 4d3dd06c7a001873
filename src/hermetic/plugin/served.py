"""The app on a real server: the `deploy` fixture."""
