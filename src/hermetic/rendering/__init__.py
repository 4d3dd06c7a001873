"""Pages and templates, rendered in this process."""
