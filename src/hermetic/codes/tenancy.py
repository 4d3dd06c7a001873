"""The codes of the tenant proof."""

CODES = {
    "X_ENTITY_TENANT_UNDECLARED": (
        "A table has a column named for the tenant, but no key of it leads to one, "
        "so its rows belong to nobody and a leak of them cannot be seen.",
        "Add the foreign key, or in exercise.py name the column under `keys` or the table under `shared`.",
    ),
    "X_TENANT_LEAK": (
        "One tenant's call showed, sent or copied what only another tenant's rows hold.",
        "Add the caller's tenant to the statement or cache key. If it is meant, put the statement "
        "within hermetic.cross_tenant(why).",
    ),
    "X_TENANT_WRITE_CROSSED": (
        "One tenant's call changed another tenant's row, or made a row that points at one.",
        "Look each id of the input up within the caller's tenant. If it is meant, put the "
        "statement within hermetic.cross_tenant(why).",
    ),
}
