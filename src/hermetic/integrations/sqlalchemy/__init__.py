"""SQLAlchemy, and what is built on it."""
