"""Tables whose rows look like a tenant's, though nothing says which tenant's."""

from typing import TYPE_CHECKING

from hermetic.errors import HermeticError
from hermetic.exercise import loose_keys

if TYPE_CHECKING:
    from hermetic.exercise.world import World


def of_schema(world: "World") -> list[HermeticError]:
    """A child with a key needs no column for the tenant, since the proof follows the key."""
    if (tenants := world.cast.tenants) is None:
        return []
    seeded = [world.catalog.tables[name] for name in world.graph.order]
    return [
        HermeticError(
            "X_ENTITY_TENANT_UNDECLARED",
            f"{table.name}.{column.name} looks like a key into {tenants.name}, but nothing says "
            "which column it holds, so a leak of its rows cannot be seen",
            f'in exercise.py, add keys={{"{table.name}.{column.name}": "{tenants.name}.COLUMN"}}\n'
            f'or, if any tenant may read it: shared={{"{table.name}": "why"}}',
            meta={"key": table.name},
        )
        for table, column in loose_keys.unfollowed(world.catalog, world.exercise, seeded)
    ]
