"""The app's HTTP operations, input for them, and a client that calls them in this process."""
