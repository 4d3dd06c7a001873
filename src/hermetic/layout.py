"""Where a project keeps its code and its Django settings, as pytest and manage.py would find them."""

import configparser
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermetic import config
from hermetic.errors import blaming

DJANGO_SETTINGS = "DJANGO_SETTINGS_MODULE"
DJANGO_CONFIGURATION = "DJANGO_CONFIGURATION"
NO_MIGRATIONS = "DJANGO_TEST_NO_MIGRATIONS"

_INI_FILES = {
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_IN_TOX = re.compile(rf"{DJANGO_SETTINGS} *= *([\w.]+)")
_IN_MANAGE = re.compile(rf"""{DJANGO_SETTINGS}["']\s*,\s*["']([\w.]+)""")


def pytest_tables(root: Path) -> list[Any]:
    """pytest's settings in each file that has a place for them, in its order of preference."""
    tables = []
    for name in ("pytest.toml", ".pytest.toml", "pyproject.toml"):
        if (root / name).is_file():
            document = config.read_pyproject(root / name)
            if (table := document.get("tool", document).get("pytest")) is not None:
                tables.append(table.get("ini_options", table))
    for name, section in _INI_FILES.items():
        with suppress(configparser.Error, KeyError, UnicodeError):
            parser = configparser.ConfigParser(interpolation=None)
            parser.read(root / name, encoding="utf-8-sig")
            tables.insert(0 if "pytest" in name else len(tables), parser[section])
    return tables


def pytest_words(root: Path, key: str) -> list[str]:
    """The value of one of pytest's settings, split as a shell would."""
    found: str | list[object] = next((t[key] for t in pytest_tables(root) if key in t), [])
    with suppress(ValueError):
        return shlex.split(found) if isinstance(found, str) else list(map(str, found))
    return []


def walk(top: Path, skipped: re.Pattern[str]) -> Iterator[Path]:
    """In order, without virtual environments and the folders whose names are `skipped`."""
    for folder, inner, names in os.walk(top):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in inner
        inner[:] = [] if is_environment else sorted(n for n in inner if not skipped.fullmatch(n))
        yield from () if is_environment else (Path(folder, name) for name in sorted(names))


def manage_py(root: Path) -> Path | None:
    return next(iter(sorted(root.glob("manage.py")) or sorted(root.glob("[!.]*/manage.py"))), None)


def import_paths(root: Path) -> list[str]:
    folders = [root / name for name in pytest_words(root, "pythonpath")]
    if (manage := manage_py(root)) and not (manage.parent / "__init__.py").exists():
        folders.append(manage.parent)
    existing = (folder for folder in (*folders, root, root / "src") if folder.is_dir())
    return list(dict.fromkeys(map(os.path.normpath, existing)))


def django_variables(root: Path) -> dict[str, str]:
    """Those that the tests' configuration gives, or else manage.py."""
    manage = manage_py(root)
    found = (tests_variables(manage.parent) if manage else {}) | tests_variables(root)
    if DJANGO_SETTINGS not in found:
        for path, pattern in ((root / "tox.ini", _IN_TOX), (manage, _IN_MANAGE)):
            if (
                path
                and path.is_file()
                and (name := pattern.search(path.read_text(errors="replace")))
            ):
                return found | {DJANGO_SETTINGS: name[1]}
    return found


def tests_variables(folder: Path) -> dict[str, str]:
    """Those that pytest-django or pytest-env would take from this folder's configuration."""
    options, by_env = (" ".join(pytest_words(folder, key)) for key in ("addopts", "env"))
    found = {}
    for name, option in ((DJANGO_SETTINGS, "ds"), (DJANGO_CONFIGURATION, "dc")):
        if given := (
            re.findall(rf"--{option}[= ](\S+)", options)
            or re.findall(rf"{name} *= *(\S+)", by_env)
            or pytest_words(folder, name)
        ):
            found[name] = given[-1]
    return found


def django_environment(project: config.Config) -> dict[str, str | None]:
    """What to set for a project that Django migrates."""
    primary = project.databases.get(config.PRIMARY)
    if not (primary and primary.migrate and primary.migrate.kind == "django"):
        return {}
    found = django_variables(project.root) | dict(
        zip([DJANGO_SETTINGS], primary.migrate.source, strict=False)
    )
    return {name: os.environ.get(name) or content for name, content in found.items()}


def load(root: Path, target: str, key: str) -> Any:
    """The object that a key of [tool.hermetic] names, as "module:name" or "module:factory()"."""
    __tracebackhide__ = True
    from pkgutil import resolve_name

    added = [folder for folder in import_paths(root) if folder not in sys.path]
    sys.path.extend(added)
    fix = f"correct `{key}` under [tool.hermetic], or set what it lacks under [tool.hermetic.env]"
    try:
        with blaming("X_CONFIG_INVALID", f'{key} = "{target}" cannot be loaded:', fix):
            found = resolve_name(target.removesuffix("()"))
            return found() if target.endswith("()") else found
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]
