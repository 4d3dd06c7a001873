"""Find or provision binaries, run servers, and keep templates and their clones."""
