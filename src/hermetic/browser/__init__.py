"""The app on a real server, and a real browser on it."""
