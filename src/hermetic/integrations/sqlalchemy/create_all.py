"""A script: create the tables of a MetaData. Its arguments are "module:name" and folders to import from."""

import os
import sys
from pkgutil import resolve_name
from typing import Any


def main(target: str) -> None:
    import sqlalchemy

    found: Any = resolve_name(target)
    collections = getattr(found, "metadatas", {}).get(None) or getattr(found, "metadata", found)
    if not isinstance(collections, sqlalchemy.MetaData):
        sys.exit(f"{target} is not a MetaData, a declarative base or a Flask-SQLAlchemy object")
    # The app's own driver may be async, and ours is always there.
    url = sqlalchemy.make_url(os.environ["DATABASE_URL"]).set(
        drivername="postgresql+pg8000", query={}
    )
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        for schema in sorted(
            {table.schema for table in collections.tables.values() if table.schema}
        ):
            connection.execute(sqlalchemy.schema.CreateSchema(schema, if_not_exists=True))
        collections.create_all(connection)


if __name__ == "__main__":
    sys.path[:0] = sys.argv[2:]
    main(sys.argv[1])
