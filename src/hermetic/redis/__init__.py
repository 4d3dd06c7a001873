"""A private Redis or Valkey, restored like the rows."""
