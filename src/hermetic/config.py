"""Read and validate [tool.hermetic]."""

import codecs
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermetic import instants
from hermetic.errors import HermeticError, nearest, unparsed
from hermetic.tables import OBJECT, Table

PRIMARY = "db"
TRIAL = "HERMETIC_TRIAL"
TEST_TYPES = ("contract", "live", "job", "e2e", "eval")
POSTGRES_MAJORS = range(14, 19)
CLOCKS = ("frozen", "ticking", "real")
DEFAULT_NOW = instants.instant("2030-01-07T09:00:00Z")
ADDRESS_PARTS = ("url", "host", "port", "name", "user", "password")
PLACEHOLDER = re.compile(r"(?<!\{)\{(\w+)\.(\w+)\}|\{(\{\w+\.\w+\})\}")

_TOP_KEYS = (
    *("database", "databases", "env", "clock", "now", "seed", "tolerate_leaks"),
    *("allow", "refuse", "kernel_seal", "app", "jobs", "redis"),
    *("keep_rollback", "keep_rows", "real_clock", "allow_sqlite"),
    *("sandbox", "deadline", "verify", "exercise", "openapi"),
    *("components", "evals"),
)
_DATABASE_KEYS = ("migrate", "postgres", "packages", "reset", "role", "isolation", "collation")
_SAVE_AS = "save it as UTF-8, without a byte-order mark"
_TABLE_NAME = re.compile(r"(pytest[-_])?hermetic", re.I)


@dataclass(frozen=True)
class Migration:
    kind: str
    """One of "sql", "command", "alembic", "django" and "metadata"."""
    source: tuple[str, ...]
    """What its key holds: patterns, a command, a file, a module or an object."""
    inputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class DatabaseConfig:
    name: str = PRIMARY
    migrate: Migration | None = None
    postgres: int | None = None
    packages: tuple[str, ...] = ()
    reset: str = "test"
    role: str = "owner"
    isolation: str = "journal"
    collation: str | None = None

    @property
    def table(self) -> str:
        suffix = "database" if self.name == PRIMARY else f"databases.{self.name}"
        return f"[tool.hermetic.{suffix}]"


@dataclass(frozen=True)
class Config:
    root: Path
    databases: Mapping[str, DatabaseConfig] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    clock: str = "frozen"
    now: int = DEFAULT_NOW
    """Microseconds since 1970."""
    seed: int = 0
    tolerate_leaks: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    refuse: tuple[str, ...] = ()
    kernel_seal: bool = True
    app: str | None = None
    jobs: str | None = None
    exercise: str | None = None
    openapi: str | None = None
    """The committed OpenAPI document. For an app that makes none, operations come from it."""
    redis: bool = False
    keep_rollback: tuple[str, ...] = ()
    keep_rows: tuple[str, ...] = ()
    real_clock: tuple[str, ...] = ()
    allow_sqlite: bool = False
    sandbox: bool = True
    deadline: float | None = None
    """Seconds for each test, as written. 0 is no deadline, and None the paced default."""
    top: Table = field(default_factory=lambda: Table(Path(), "", {}), repr=False, compare=False)
    """For the features that read a table of their own."""


def find_pyproject(start: Path) -> Path | None:
    paths = (folder / "pyproject.toml" for folder in (start, *start.parents))
    return next((path for path in paths if path.is_file()), None)


def read_pyproject(path: Path) -> dict[str, Any]:
    try:
        content = path.read_text(encoding="utf-8")
        if not content.startswith("\ufeff"):
            return tomllib.loads(content)
        problem = "starts with a byte-order mark, which pytest and pip do not accept"
        fix = _SAVE_AS
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        wide = error.object.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        problem, fix = "is UTF-16" if wide else f"is not UTF-8 at line {line}", _SAVE_AS
    except OSError as error:
        problem, fix = f"cannot be read: {error.strerror}", "check its permissions"
    except (ValueError, RecursionError) as error:
        problem = f"is not valid TOML: {unparsed(path, error)}"
        fix = "correct it there, and save it as UTF-8"
    raise HermeticError("X_CONFIG_INVALID", f"{path.name} {problem}", fix, at=str(path))


def load(start: Path) -> Config | None:
    """The configuration of the project around `start`, or None if it does not use hermetic."""
    path = find_pyproject(start)
    if path is None:
        return None
    document = Table(path, "", read_pyproject(path))
    _refuse_misnamed_table(document)
    tools = document.table("tool")
    if "hermetic" not in tools.content:
        return None
    top = tools.table("hermetic")
    top.content.update(merged(top.content, trial().get("settings", {})))
    more = top.table("databases")
    for table in (top, more):
        for key in table.content:
            if key in _DATABASE_KEYS:
                fix = "move it under [tool.hermetic.database]"
                raise table.invalid(key, "is in the wrong table", fix)
    top.only(*_TOP_KEYS)
    databases = {}
    if "database" in top.content:
        databases[PRIMARY] = _database(PRIMARY, top.table("database"))
    for name in more.content:
        if name in (PRIMARY, "redis") or not re.fullmatch(r"[a-z][a-z0-9_]{0,29}", name):
            fix = f'use up to 30 of a-z, 0-9 and _; "{PRIMARY}" is [tool.hermetic.database]'
            raise more.invalid(name, "cannot name a database", fix)
        databases[name] = _database(name, more.table(name))
    top.table("redis").only()
    redis = "redis" in top.content
    sandbox = top.get("sandbox", bool) is not False
    if not sandbox and (idle := top.content.keys() - {"sandbox", "deadline", "verify"}):
        raise top.invalid(min(idle), "has no effect with sandbox = false", "remove one of the two")
    placeholders = [f"{{{name}.{part}}}" for name in databases for part in ADDRESS_PARTS]
    placeholders += [f"{{redis.{part}}}" for part in ADDRESS_PARTS[:3] if redis]
    return Config(
        path.parent,
        databases,
        _env(top.table("env"), placeholders),
        clock=top.choice("clock", CLOCKS) or "frozen",
        now=_now(top),
        seed=_seed(top),
        tolerate_leaks=top.strings("tolerate_leaks"),
        allow=top.strings("allow"),
        refuse=top.strings("refuse"),
        kernel_seal=top.get("kernel_seal", bool) is not False,
        app=top.target("app"),
        jobs=top.target("jobs"),
        exercise=top.target("exercise"),
        openapi=top.text("openapi"),
        redis=redis,
        keep_rollback=top.strings("keep_rollback"),
        keep_rows=top.strings("keep_rows"),
        real_clock=top.strings("real_clock"),
        allow_sqlite=bool(top.get("allow_sqlite", bool)),
        sandbox=sandbox,
        deadline=top.number("deadline", 0, 86_400),
        top=top,
    )


def trial() -> dict[str, Any]:
    """The `settings` that `hermetic init --try` is trying, and the files to try them on `only`."""
    path = os.environ.get(TRIAL)
    return dict(json.loads(Path(path).read_bytes())) if path else {}


def merged(settings: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    result = dict(settings)
    for key, content in added.items():
        before = result.get(key)
        if isinstance(content, dict) and isinstance(before, dict):
            content = merged(before, content)
        elif isinstance(content, list) and isinstance(before, list):
            content = list(dict.fromkeys([*before, *content]))
        result[key] = content
    return result


def _now(top: Table) -> int:
    now = DEFAULT_NOW
    sources = {f"{top.name}now": top.content.get("now")}
    sources["HERMETIC_NOW"] = os.environ.get("HERMETIC_NOW", "").strip() or None
    for name, given in sources.items():
        try:
            now = now if given is None else instants.instant(given)
        except HermeticError as error:
            raise HermeticError("X_CONFIG_INVALID", f"{name}: {error.cause}", error.fix) from None
    return now


def _seed(top: Table) -> int:
    configured = top.content.get("seed", 0)
    if type(configured) is not int or configured < 0:
        raise top.invalid("seed", "must be a whole number, 0 or more", "write seed = 1")
    return seed("HERMETIC_SEED", os.environ.get("HERMETIC_SEED", "").strip() or str(configured))


def seed(name: str, given: str) -> int:
    if not re.fullmatch(r"[0-9]{1,20}", given):
        cause = f"{name} must be a whole number of up to 20 digits, not {given[:40]!r}"
        raise HermeticError("X_CONFIG_INVALID", cause, f"give {name} a value such as 1")
    return int(given)


def _refuse_misnamed_table(document: Table) -> None:
    """Ignoring it would leave the tests to run on whatever DATABASE_URL holds."""
    for table in (document, *(document.table(k) for k in document.content if k.lower() == "tool")):
        for key in table.content:
            if _TABLE_NAME.fullmatch(key) and table.name + key != "tool.hermetic":
                raise table.invalid(key, "is not the table's name", "write [tool.hermetic]")


def _database(name: str, table: Table) -> DatabaseConfig:
    table.only(*_DATABASE_KEYS)
    major = table.choice("postgres", map(str, POSTGRES_MAJORS))
    database = DatabaseConfig(
        name,
        migrate=_migration(table),
        postgres=int(major) if major else None,
        packages=table.strings("packages"),
        reset=table.choice("reset", ("test", "module", "never")) or "test",
        role=table.text("role") or "owner",
        isolation=table.choice("isolation", ("journal", "clone")) or "journal",
        collation=table.text("collation"),
    )
    for package in database.packages:
        if not re.fullmatch(r"\w[\w.-]*( *[=<>!~]+[\w.*,=<>!]+)?", package):
            raise table.invalid("packages", "holds a bad name", 'write packages = ["pgvector"]')
    return database


def _migration(parent: Table) -> Migration | None:
    given = parent.content.get("migrate")
    if given is None:
        return None
    if given in ("alembic", "django"):
        return Migration(given, ())
    forms = (
        'write migrate = "django", "alembic", { sql = "db/*.sql" }, { metadata = "shop.models:Base" }'
        ' or { command = "...", inputs = [...] }'
    )
    if not isinstance(given, dict):
        raise parent.invalid("migrate", f"cannot be {given!r}", forms)
    table = parent.table("migrate").only(
        "sql", "command", "alembic", "django", "metadata", "inputs"
    )
    kinds = [key for key in given if key != "inputs"]
    if len(kinds) != 1:
        raise parent.invalid("migrate", "needs exactly one way to migrate", forms)
    kind, inputs = kinds[0], table.strings("inputs")
    if kind == "command" and not inputs:
        fix = 'add inputs = ["migrations"], naming the files that the command reads'
        raise parent.invalid("migrate", "has a command but no inputs to cache it by", fix)
    if kind in ("sql", "metadata") and isinstance(given[kind], list) and given[kind]:
        if kind == "metadata" and not all(map(OBJECT.fullmatch, table.strings(kind))):
            raise table.invalid(kind, "must name objects", 'write each as "shop.models:Base"')
        return Migration(kind, table.strings(kind), inputs)
    return Migration(
        kind, ((table.target if kind == "metadata" else table.text)(kind) or "",), inputs
    )


def _env(table: Table, valid: list[str]) -> dict[str, str]:
    for name in table.content:
        content = table.get(name, str) or ""
        if not name or "=" in name or "\0" in name + content:
            raise table.invalid(name, "cannot be an environment variable", "remove = and NUL")
        try:
            os.fsencode(name + content)
        except UnicodeEncodeError as error:
            problem = f"does not fit this locale's encoding, {error.encoding}"
            raise table.invalid(name, problem, "export PYTHONUTF8=1") from None
        for found in PLACEHOLDER.finditer(content):
            if found[1] and found[0] not in valid:
                fix = "add [tool.hermetic.database]"
                if valid:
                    fix = f"write {nearest(found[0], valid)}"
                fix += f", or write {{{found[0]}}} to keep the braces"
                raise table.invalid(name, f"uses the unknown placeholder {found[0]}", fix)
    return dict(table.content)
