"""Everything that a template's content depends on, and why a cached one no longer fits."""

import glob
import hashlib
import json
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hermetic import cache
from hermetic.config import Config, DatabaseConfig
from hermetic.errors import HermeticError
from hermetic.postgres import environment

_INCLUDE = re.compile(
    rb"\\(i|ir|include|include_relative|copy\b.*?\bfrom)[ \t]+(?:'([^'\r\n]+)'|([^\s;]+))",
    re.I,
)
_NOT_INPUTS = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/")
_ABSENT = "absent"
# These are ours to set, or differ between two runs that are the same to a migration.
_NOT_A_SETTING = re.compile(
    r"(HERMETIC_|PYTEST_|PYTHON|PG|LC_|XDG_).*|(TEST_)?DATABASE_URL|PATH|(OLD)?PWD|TZ|LANG(UAGE)?"
    r"|TERM|COLUMNS|LINES|TMPDIR"
)
_CONTROLLERS = "HERMETIC_MIGRATED_WITH"


class Recipe:
    """Inputs are the declared files, plus whatever a Python migration was seen to read."""

    def __init__(self, config: Config, database: DatabaseConfig, tooling: dict[str, str]) -> None:
        self.config, self.database, self.root = config, database, config.root
        migrate = database.migrate
        self.settings = {
            **tooling,
            "`migrate`": repr(migrate),
            "`role`": database.role,
            "`collation`": repr(database.collation),
        }
        if migrate and migrate.kind != "sql":
            self.settings["[tool.hermetic.env]"] = cache.digest(sorted(config.env.items()))
            self.settings["the Python environment"] = cache.digest(sys.prefix, sys.version)
        self._declared = self._survey()
        shared = environment.in_worker() and os.environ.get(f"{_CONTROLLERS}_{database.name}")
        self._controllers: dict[str, str] = json.loads(shared or "{}")

    def _survey(self) -> dict[str, str]:
        """Find the declared files as they are now, and return their contents' digests."""
        migrate = self.database.migrate
        is_sql = migrate and migrate.kind == "sql"
        self.sql_files = self._matches(migrate.source, "sql") if migrate and is_sql else []
        copied: list[Path] = []
        self.scripts = list(self._with_includes(self.sql_files, set(), copied))
        inputs = self._matches(migrate.inputs, "inputs") if migrate else []
        return {self._name(path): _content(path) for path in (*self.scripts, *copied, *inputs)}

    def manifest(self, reads: bytes, started_ns: int) -> dict[str, Any]:
        """`reads` is the log of hermetic.boot.reads, for a migration begun at `started_ns`.

        Of an input that was edited meanwhile, the template may hold either version. It gets a
        digest that nothing matches.
        """
        before, after = self._declared, self._survey()
        declared = {n: after[n] if before.get(n) == after.get(n) else "" for n in before | after}
        entries = [(line[:1], os.fsdecode(line[1:])) for line in reads.split(b"\0") if line]
        asked = {name for kind, name in entries if kind == b"e"}
        if (migrate := self.database.migrate) and migrate.kind == "command":
            asked.update(re.findall(r"\$\{?([A-Za-z_]\w*)", migrate.source[0]))
        variables = {
            name: self._variable(name)
            for name in sorted(asked - self.config.env.keys())
            if not _NOT_A_SETTING.fullmatch(name)
        }
        written = {path for kind, path in entries if kind == b"w"}
        ignored = {path for kind, path in entries if kind == b"i"}
        seen: dict[str, list[object]] = {}
        for kind, name in entries:
            # A folder that is opened has not been listed.
            opened_folder = kind == b"r" and os.path.isdir(name)  # noqa: PTH112 (never raises)
            if (
                kind == b"e"
                or name in written
                or name in ignored
                or opened_folder
                or not self._is_input(name)
            ):
                continue
            path, stamp = Path(name), _stamp(name)
            edited = stamp and stamp[0] > started_ns
            if edited and not any(own.startswith(name + os.sep) for own in written):
                seen[self._name(path)] = [None, ""]
            else:
                seen[self._name(path)] = [stamp, _content(path)]
        return {"settings": self.settings, "declared": declared, "seen": seen, "env": variables}

    def _variable(self, name: str) -> str:
        return self._controllers.get(name) or cache.digest(name, os.environ.get(name))

    def share(self, manifest: dict[str, Any]) -> None:
        """Have workers take this template, whatever our conftest then does to the environment."""
        if manifest["env"] and not environment.in_worker():
            os.environ[f"{_CONTROLLERS}_{self.database.name}"] = json.dumps(manifest["env"])

    def why_stale(self, manifest: dict[str, Any]) -> str | None:
        for name in {**self.settings, **manifest["settings"]}:
            if self.settings.get(name) != manifest["settings"].get(name):
                return f"{name} changed"
        before = manifest["declared"]
        for name in {**self._declared, **before}:
            if self._declared.get(name) != before.get(name):
                how = "changed" if name in self._declared else "is gone"
                return f"{name} {how if name in before else 'is new'}"
        root = f"{self.root}{os.sep}"
        for name, (stamp, content) in manifest["seen"].items():
            path = name if name.startswith(os.sep) else root + name
            if (stamp is None or _stamp(path) != stamp) and _content(Path(path)) != content:
                return f"{name} changed"
        for name, content in manifest["env"].items():
            if self._variable(name) != content:
                return f"${name} changed"
        return None

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def _is_input(self, name: str) -> bool:
        if name == str(self.root) or name.startswith(str(Path(__file__).parents[1]) + os.sep):
            return False
        if name.startswith(f"{self.root}{os.sep}"):
            return True
        standard = name.startswith(sysconfig.get_path("stdlib")) and "-packages" not in name
        return not standard and not name.startswith(_NOT_INPUTS)

    def _matches(self, patterns: Iterable[str], key: str) -> list[Path]:
        """Each pattern's files in natural order, so V2 comes before V10. A folder is its files."""
        found: list[Path] = []
        for pattern in patterns:
            inside = "*.sql" if key == "sql" else "**/*"
            named = self.root / pattern
            whole = glob.escape(pattern) if os.path.exists(named) else pattern  # noqa: PTH110
            if os.path.isdir(named):  # noqa: PTH112 (never raises)
                whole += f"/{inside}"
            any_case = re.sub(r"\.sql$", ".[sS][qQ][lL]", whole, flags=re.I)
            names = glob.glob(any_case, root_dir=self.root, recursive=True)  # noqa: PTH207
            paths = [self.root / name for name in sorted(names, key=_natural)]
            files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
            if not files:
                raise HermeticError(
                    "X_CONFIG_INVALID",
                    f'{self.database.table} migrate.{key}: no file matches "{pattern}"',
                    f"give a path or pattern relative to {self.root}",
                    at=str(self.root / "pyproject.toml"),
                )
            found += files
        return list(dict.fromkeys(found))

    def _with_includes(
        self, files: Iterable[Path], seen: set[Path], copied: list[Path]
    ) -> Iterator[Path]:
        """The files, and those that they pull in with \\i and \\ir. \\copy's go to `copied`."""
        for path in files:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            yield path
            for command, quoted, bare in _INCLUDE.findall(read(path)):
                base = path.parent if command in (b"ir", b"include_relative") else self.root
                named = base / os.fsdecode(quoted or bare)
                if not os.path.isfile(named):  # noqa: PTH113 (it may be any text in a COPY block)
                    continue
                if command.lower().startswith(b"copy"):
                    copied.append(named)
                else:
                    yield from self._with_includes([named], seen, copied)


def read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        cause = f"a migration file cannot be read: {error.strerror}"
        raise HermeticError(
            "X_MIGRATION_FAILED", cause, "check its permissions", at=str(path)
        ) from None


def _natural(name: str) -> list[object]:
    """Numbers joined by dots or underscores are one version, so V1 comes before V1.1."""
    parts: list[Any] = re.split(r"([0-9]+(?:[._][0-9]+)*)", name.lower())
    parts[1::2] = ([int(number) for number in re.split("[._]", part)] for part in parts[1::2])
    return [parts, name]


def _stamp(path: Path | str) -> list[int] | None:
    """Equal stamps spare reading a file again. No tool can set the change time back."""
    try:
        found = os.stat(path)  # noqa: PTH116 (a thousand of these run at each start)
    except OSError:
        return None
    return [found.st_ctime_ns, found.st_size, found.st_ino]


def _content(path: Path) -> str:
    try:
        if path.is_dir():
            names = (child.name for child in path.iterdir())
            return cache.digest(sorted(n for n in names if n[0] != "." and n != "__pycache__"))
        if not path.is_file():
            return _ABSENT
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError:
        return _ABSENT
