import os

from sqlalchemy import MetaData, create_engine, make_url

engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))
metadata = MetaData()
metadata.reflect(engine, only=lambda name, _: not name.startswith("procrastinate"))
orgs, users, folders, notes, comments, devices, invitations, themes, charges, events, alerts = (
    metadata.tables[name]
    for name in (
        *("orgs", "users", "folders", "notes", "comments", "devices", "invitations", "themes"),
        *("charges", "events", "alerts"),
    )
)
calls, exports, sheets, pins = map(metadata.tables.get, ("calls", "exports", "sheets", "pins"))


def run(statement):
    with engine.begin() as connection:
        result = connection.execute(statement)
        return [dict(row) for row in result.mappings()] if result.returns_rows else []
