"""The codes of the gate's `drift` step."""

CODES = {
    "X_DB_DRIFT": (
        "The models describe a schema that the migrations do not build.",
        "Write the missing migration with makemigrations or `alembic revision --autogenerate`.",
    ),
    "X_MIGRATION_HEADS": (
        "Two migrations each follow the same one, usually after a merge, so their order is unknown.",
        "Join them with `makemigrations --merge` or `alembic merge`.",
    ),
    "X_MIGRATION_IRREVERSIBLE": (
        "A migration has no way down, fails on it, does not put the schema back, or cannot be "
        "applied again afterwards.",
        "Complete its way down, or give a reason in `irreversible` under "
        "[tool.hermetic.verify.drift].",
    ),
    "X_MIGRATION_MARK_STALE": (
        "`irreversible` names a migration that is gone, or that goes down and up cleanly.",
        "Remove or correct the entry under [tool.hermetic.verify.drift].",
    ),
}
