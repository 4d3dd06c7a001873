"""Runs migrations against the database that the app is configured for."""

from alembic import context
from sqlalchemy import NullPool, create_engine

from notes.database import url
from notes.models import Base


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """Procrastinate's tables have no models."""
    return not (kind == "table" and str(name).startswith("procrastinate_"))


if context.is_offline_mode():
    context.configure(url=url, target_metadata=Base.metadata, literal_binds=True)
    with context.begin_transaction():
        context.run_migrations()
else:
    with create_engine(url, poolclass=NullPool).connect() as connection:
        context.configure(
            connection,
            target_metadata=Base.metadata,
            compare_server_default=True,
            include_name=is_ours,
        )
        with context.begin_transaction():
            context.run_migrations()
