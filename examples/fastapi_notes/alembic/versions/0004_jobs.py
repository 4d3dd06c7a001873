"""Create Procrastinate's queue, and shares."""

import sqlalchemy as sa
from alembic import op
from procrastinate.schema import SchemaManager

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute(sa.DDL(SchemaManager.get_schema().replace("%", "%%")))
    op.create_table(
        "shares",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column(
            "note_id",
            sa.BigInteger,
            sa.ForeignKey("notes.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("recipient", sa.Text, nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()
        ),
        sa.Column("delivered_at", sa.DateTime(timezone=True)),
    )


def downgrade() -> None:
    op.drop_table("shares")
    op.execute("""
        DROP TABLE procrastinate_events, procrastinate_periodic_defers, procrastinate_jobs,
            procrastinate_workers CASCADE
    """)
    op.execute("""
        DO $$ BEGIN EXECUTE (
            SELECT 'DROP FUNCTION ' || string_agg(CAST(CAST(oid AS regprocedure) AS text), ', ')
            FROM pg_proc WHERE starts_with(proname, 'procrastinate_')
        ); END $$
    """)
    op.execute("""
        DROP TYPE procrastinate_job_to_defer_v1, procrastinate_job_event_type,
            procrastinate_job_status
    """)
