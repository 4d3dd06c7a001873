"""What `hermetic init` finds out about a project."""
