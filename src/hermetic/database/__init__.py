"""The change journal, and the scopes, locks and schema changes around it."""
