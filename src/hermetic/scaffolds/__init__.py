"""Write first tests for code that exists."""
