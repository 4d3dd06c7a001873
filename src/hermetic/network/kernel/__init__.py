"""The seal's Linux layer, which also stops native code and child processes."""
