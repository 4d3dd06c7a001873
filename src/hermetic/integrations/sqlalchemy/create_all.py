"""A script: create the tables of SQLAlchemy models.

Its arguments are each "module:name", joined by commas, and then folders to import from.
"""

import os
import sys
from pkgutil import resolve_name
from typing import Any


def main(targets: list[str]) -> None:
    import sqlalchemy

    collections = []
    for target in targets:
        found: Any = resolve_name(target)
        metadata = getattr(found, "metadatas", {}).get(None) or getattr(found, "metadata", found)
        if not isinstance(metadata, sqlalchemy.MetaData):
            sys.exit(f"{target} is not a MetaData, a declarative base or a Flask-SQLAlchemy object")
        collections.append(metadata)
    # The app's own driver may be async, and ours is always there.
    url = sqlalchemy.make_url(os.environ["DATABASE_URL"]).set(
        drivername="postgresql+pg8000", query={}
    )
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        for metadata in dict.fromkeys(collections):
            for schema in sorted(
                {table.schema for table in metadata.tables.values() if table.schema}
            ):
                connection.execute(sqlalchemy.schema.CreateSchema(schema, if_not_exists=True))
            metadata.create_all(connection)


if __name__ == "__main__":
    sys.path[:0] = sys.argv[2:]
    main(sys.argv[1].split(","))
