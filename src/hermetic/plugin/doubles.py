"""The `idp`, `passkey` and `push` fixtures."""
