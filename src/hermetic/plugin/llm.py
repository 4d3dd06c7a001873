"""The `llm` fixture."""
