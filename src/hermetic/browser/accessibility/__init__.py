"""The audit of every page that a test opens, from the browser's own accessibility tree."""
