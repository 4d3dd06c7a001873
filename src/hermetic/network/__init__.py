"""The seal, and the mocks behind it."""
