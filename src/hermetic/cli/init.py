"""hermetic init"""

import argparse
import json
import re
import tomllib
from pathlib import Path

from hermetic import config
from hermetic.cli.result import Result
from hermetic.errors import HermeticError

_SQL_FOLDERS = (
    *("migrations", "db/migrations", "db/migration", "sql/migrations", "supabase/migrations"),
    *("prisma/migrations", "db", "sql", "schema"),
)
_SQL_PATTERNS = ("*.up.sql", "*/up.sql", "*/migration.sql", "*.sql")
# psql would run a migration's way back right after it, and leave an empty schema.
_UNDO_NAME = re.compile(r"[._](down|undo|rollback)\.sql$|^U\d.*__", re.I)
_UNDO_SECTION = re.compile(rb"^-- *(migrate:down|\+goose down|\+migrate down)", re.I | re.M)
_BY_COMMAND = 'migrate = { command = "...", inputs = ["..."] }'


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> Result:
    path = config.find_pyproject(Path.cwd()) or Path.cwd() / "pyproject.toml"
    if config.load(path.parent):
        data = {"path": str(path), "written": False}
        return Result(data=data, lines=[f"{path} already has [tool.hermetic]; nothing changed."])
    tools = config.read_pyproject(path).get("tool", {}) if path.is_file() else {}
    migrate, reason = _migration(path.parent, has_alembic="alembic" in tools)
    table = "[tool.hermetic.database]\n" + (f"migrate = {migrate}\n" if migrate else "")
    _append(path, table)
    return Result(
        data={"path": str(path), "written": True, "table": table},
        lines=[f"Added to {path}:", "", table, reason, "Check it with: hermetic doctor"],
    )


def _migration(root: Path, *, has_alembic: bool) -> tuple[str | None, str]:
    if has_alembic or (root / "alembic.ini").is_file():
        return '"alembic"', "Found Alembic."
    for ini in sorted(root.glob("[!.]*/alembic.ini")):
        name = json.dumps(ini.relative_to(root).as_posix(), ensure_ascii=False)
        return f"{{ alembic = {name} }}", "Found Alembic."
    patterns = [f"{folder}/{names}" for folder in _SQL_FOLDERS for names in _SQL_PATTERNS]
    for pattern in (*patterns, "schema.sql"):
        any_case = pattern.removesuffix("sql") + "[sS][qQ][lL]"
        files = [path for path in root.glob(any_case) if path.is_file()]
        if any(map(_undoes, files)):
            return None, f"{pattern} also holds down migrations, so add your tool: {_BY_COMMAND}"
        if files:
            return f'{{ sql = "{pattern}" }}', f"Found {pattern}."
    return None, f"Found no migrations, so tests start on an empty database. Or add: {_BY_COMMAND}"


def _undoes(path: Path) -> bool:
    from hermetic.postgres.recipe import read

    return bool(_UNDO_NAME.search(path.name) or _UNDO_SECTION.search(read(path)))


def _append(path: Path, table: str) -> None:
    """Add to the file's bytes, so that its comments, layout and line endings stay."""
    try:
        before = path.read_bytes() if path.exists() else b""
        newline = "\r\n" if b"\r\n" in before else "\n"
        gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
        added = (gap + table).replace("\n", newline).encode()
        tomllib.loads((before + added).decode())
        with path.open("ab") as file:
            file.write(added)
    except (OSError, ValueError) as error:
        cause = f"the table cannot be added to {path.name}: {error}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"add it yourself:\n{table}") from None
