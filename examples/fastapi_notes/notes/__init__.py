"""A multi-tenant notes API."""
