"""Stand-ins for outside services, which speak their real protocols."""
