"""hermetic init"""

import argparse
import json
import tomllib
from pathlib import Path

from hermetic import config
from hermetic.cli.result import Result
from hermetic.errors import HermeticError

_SQL_FOLDERS = ("migrations", "db/migrations", "sql/migrations", "db", "sql", "schema")


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def run(options: argparse.Namespace) -> Result:
    path = config.find_pyproject(Path.cwd()) or Path.cwd() / "pyproject.toml"
    existing = config.read_pyproject(path) if path.exists() else {}
    if config.load(path.parent):
        data = {"path": str(path), "written": False}
        return Result(data=data, lines=[f"{path} already has [tool.hermetic]; nothing changed."])
    migrate, reason = _migration(path.parent, has_alembic="alembic" in existing.get("tool", {}))
    table = "[tool.hermetic.database]\n" + (f"migrate = {migrate}\n" if migrate else "")
    _append(path, table)
    return Result(
        data={"path": str(path), "written": True, "table": table},
        lines=[f"Added to {path}, {reason}:", "", table, "Check it with: hermetic doctor"],
    )


def _migration(root: Path, *, has_alembic: bool) -> tuple[str | None, str]:
    if has_alembic or (root / "alembic.ini").is_file():
        return '"alembic"', "having found Alembic"
    for ini in sorted(root.glob("[!.]*/alembic.ini")):
        return f"{{ alembic = {_quoted(ini.relative_to(root))} }}", "having found Alembic"
    for folder in _SQL_FOLDERS:
        names = [path.name.lower() for path in (root / folder).glob("*")]
        if any(name.endswith(".sql") for name in names):
            pattern = "*.up.sql" if any(name.endswith(".up.sql") for name in names) else "*.sql"
            return f'{{ sql = "{folder}/{pattern}" }}', f"having found SQL files in {folder}"
    if (root / "schema.sql").is_file():
        return '{ sql = "schema.sql" }', "having found schema.sql"
    return None, "with no migrations found, so tests start on an empty database"


def _quoted(path: Path) -> str:
    return json.dumps(path.as_posix(), ensure_ascii=False)


def _append(path: Path, table: str) -> None:
    """Add to the file's bytes, so that its comments, layout and line endings stay."""
    before = path.read_bytes() if path.exists() else b""
    newline = "\r\n" if b"\r\n" in before else "\n"
    gap = "" if not before else "\n" if before.endswith(b"\n") else "\n\n"
    added = (gap + table).replace("\n", newline).encode()
    try:
        tomllib.loads((before + added).decode("utf-8-sig"))
        with path.open("ab") as file:
            file.write(added)
    except (OSError, tomllib.TOMLDecodeError) as error:
        cause = f"the table cannot be added to {path.name}: {error}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"add it yourself:\n{table}") from None
