"""A schema with no foreign key at all."""

SCHEMA = """
create table organizations (
    id uuid primary key default gen_random_uuid(), slug text not null unique, user_id int not null);
create table users (id serial primary key, org_id uuid not null);
create table notes (id serial primary key, "tenantId" text not null, note_id int, theme_id int);
create table comments (id serial primary key, note_id bigint not null, user_id int, plan_id int);
create table messages (id serial primary key, organization_slug text not null);
create table bounces (message_id text not null, note_id int, note_type text);
create table plans (id serial primary key, org boolean);
create table themes (id serial primary key, org_id uuid);
create table tags (id int primary key, holder int, plan int);
create table leads (org text not null);
create table imports (org_id int not null);
"""
SUITE = """
    import pytest
    from hermetic import Exercise, Off, assert_error, sandbox
    from hermetic.exercise import loose_keys, tenancy, world
    from hermetic.factories import source

    def keys(**declared):
        catalog = loose_keys.followed(source.of("db").catalog, Exercise(**declared), ["mess*"])
        return {k.name: (k.target.name, k.pairs[0][1]) for t in catalog.tables.values() for k in t.parents}

    def test_names_are_followed_and_the_rows_agree(db):
        with world.open(sandbox.active(), 2) as opened:
            tables = opened.catalog.tables.values()
            assert {key.name for table in tables for key in table.parents} == {
                "organizations.user_id", "users.org_id", "notes.tenantId", "comments.note_id",
                "comments.user_id", "messages.organization_slug",
            }
            assert {each.meta["key"] for each in tenancy.of_schema(opened)} == {"leads", "imports"}
            assert db.value('''
                select count(distinct o.id) * count(*) from comments c
                join notes n on n.id = c.note_id join users u on u.id = c.user_id
                join organizations o on o.id = u.org_id and o.id::text = n."tenantId"
            ''') == 2 * db.value("select count(*) from comments") > 0

    def test_factories_keep_to_the_schema(factory, db):
        factory.create("comments")
        assert db.value("select count(*) from notes") == 0

    def test_declared_keys_win():
        found = keys(
            tenants="organizations",
            keys={
                "leads.org": "organizations.slug", "public.bounces.note_id": "notes",
                "comments.user_id": Off("it is the forum's"),
            },
        )
        assert found["leads.org"] == ("organizations", "slug")
        assert found["bounces.note_id"] == ("notes", "id")
        assert found.keys().isdisjoint(["comments.user_id", "messages.organization_slug"])
        assert keys() == {}

    def test_a_model_is_believed():
        from sqlalchemy import Column, ForeignKey, Integer, orm

        class Tag(orm.declarative_base()):
            __tablename__ = "tags"
            id = Column(Integer, primary_key=True)
            holder, plan = Column(ForeignKey("users.id")), Column(ForeignKey("plans.id"))

        found = keys(tenants="organizations")
        assert (found["tags.holder"], "tags.plan" in found) == (("users", "id"), False)

    @pytest.mark.parametrize(("given", "fix"), [
        ({"lead.org": "organizations"}, "leads.org"),
        ({"leads.org": "organisations"}, "organizations"),
        ({"leads.org": "organizations.slog"}, "organizations.slug"),
    ])
    def test_a_wrong_name(given, fix):
        with assert_error(code="X_DECLARATION_UNKNOWN", fix=fix):
            keys(keys=given)
"""


def test_columns_are_followed_by_name_or_as_declared(project):
    project.schema(SCHEMA)
    project.write(
        "exercise.py",
        """
        import hermetic
        exercise = hermetic.Exercise(tenants="organizations", actors="users", shared={"themes": "all"})
        """,
    )
    project.write("test_it.py", SUITE)
    project.pytest("--tb=short").expect(passed=7)
