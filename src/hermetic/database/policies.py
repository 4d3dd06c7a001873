"""Row security policies that do not apply to the role that the app connects as."""

from hermetic.database.handle import Database
from hermetic.errors import HermeticError

_EXEMPT = """
    select format('%I.%I', nspname, relname), string_agg(polname, ', ' order by polname),
        current_user::text, r.rolsuper or r.rolbypassrls, relrowsecurity
    from pg_catalog.pg_policy
    join pg_catalog.pg_class c on c.oid = polrelid
    join pg_catalog.pg_namespace n on n.oid = relnamespace
    join pg_catalog.pg_roles r on r.rolname = current_user
    where not pg_catalog.row_security_active(c.oid)
    group by 1, 4, 5 order by 1
"""


def exemptions(database: Database, table: str) -> list[HermeticError]:
    findings = []
    set_role = f'set role = "<the role that production connects as>" under {table}'
    for name, policies, role, bypasses, enabled in database.sql(_EXEMPT):
        if not enabled:
            why, fix = "row security is off there", f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;"
        elif bypasses:
            why, fix = "it bypasses row security", set_role
        else:
            why, fix = (
                "it owns the table",
                f"ALTER TABLE {name} FORCE ROW LEVEL SECURITY;  -- or {set_role}",
            )
        cause = f"{role} is exempt from {policies} on {name}, because {why}"
        findings.append(HermeticError("X_DB_POLICY_EXEMPT", cause, fix, at=name))
    return findings
