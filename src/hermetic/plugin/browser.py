"""The browser's fixtures, and the audit of each page."""
