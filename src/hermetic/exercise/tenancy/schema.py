"""Tables whose rows look like a tenant's, though no foreign key says so."""

from typing import TYPE_CHECKING

from hermetic.errors import HermeticError
from hermetic.exercise.tenancy import holdings

if TYPE_CHECKING:
    from hermetic.exercise.world import World


def of_schema(world: "World") -> list[HermeticError]:
    """A child with a foreign key needs no column for the tenant, since the proof follows the key."""
    if world.tenants < 2:
        return []
    held, tables = holdings.of(world), world.catalog.tables
    targets = {
        key.columns[0]: key
        for table in tables.values()
        for key in table.parents
        if key.target in held.owned
        and len(key.columns) == 1
        and key.relation != key.columns[0]
        and key.relation.replace("_", "")[:-1] in key.target.name.replace("_", "")
    }
    found = []
    for table in map(tables.__getitem__, world.graph.order):
        if table in held.owned or table.name in held.shared:
            continue
        linked = {name for key in table.parents for name in key.columns}
        for name in (n for n in table.columns if n in targets and n not in linked):
            target, [(_, to)] = targets[name].target, targets[name].pairs
            if table.columns[name].type.category == target.columns[to].type.category:
                found.append(
                    HermeticError(
                        "X_ENTITY_TENANT_UNDECLARED",
                        f"{table.name}.{name} looks like a key into {target.name}, but no foreign "
                        "key leads from the table to a tenant, so a leak of its rows cannot be seen",
                        f"alter table {table.name} add foreign key ({name}) references "
                        f"{target.name} ({to});\n"
                        f'or, if any tenant may read it: shared={{"{table.name}": "why"}}',
                        meta={"key": table.name},
                    )
                )
                break
    return found
