"""Keep every version of a note's text, by trigger."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "note_revisions",
        sa.Column(
            "note_id",
            sa.BigInteger,
            sa.ForeignKey("notes.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()
        ),
    )
    # max() + 1 cannot race: the write that fires the trigger holds the note's row lock.
    op.execute("""
        CREATE FUNCTION record_note_revision() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF TG_OP = 'INSERT' OR (NEW.title, NEW.body) <> (OLD.title, OLD.body) THEN
                INSERT INTO note_revisions (note_id, number, title, body)
                SELECT NEW.id, coalesce(max(number), 0) + 1, NEW.title, NEW.body
                FROM note_revisions WHERE note_id = NEW.id;
            END IF;
            RETURN NULL;
        END $$
    """)
    op.execute("""
        CREATE TRIGGER record_revision AFTER INSERT OR UPDATE OF title, body ON notes
        FOR EACH ROW EXECUTE FUNCTION record_note_revision()
    """)
    op.execute("""
        INSERT INTO note_revisions (note_id, number, title, body, created_at)
        SELECT id, 1, title, body, updated_at FROM notes
    """)


def downgrade() -> None:
    op.execute("DROP TRIGGER record_revision ON notes")
    op.execute("DROP FUNCTION record_note_revision()")
    op.drop_table("note_revisions")
