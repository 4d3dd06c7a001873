"""Turn a survey of a project into its first [tool.hermetic] table."""

import json
import re
import shlex
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path

from hermetic import layout
from hermetic.adoption import variables
from hermetic.adoption.survey import Survey, ignored_runner
from hermetic.postgres.recipe import read

_SQL_FOLDERS = (
    *("migrations", "db/migrations", "db/migration", "sql/migrations", "supabase/migrations"),
    *("prisma/migrations", "db", "sql", "schema"),
)
_SQL_PATTERNS = ("*.up.sql", "*/up.sql", "*/migration.sql", "*.sql")
# psql would run a migration's way back right after it, and leave an empty schema.
_UNDO_NAME = re.compile(r"[._](down|undo|rollback)\.sql$|^U\d.*__", re.I)
_UNDO_SECTION = re.compile(rb"^-- *(migrate:down|\+goose down|\+migrate down)", re.I | re.M)
_CREATES = re.compile(rb"create\s+(\w+\s+)?table", re.I)
_OTHER_TEST_FILES = ("test.py", "tests.py", "tests_*.py", "*_tests.py")
FIRST_DEADLINE = 600
"""For a suite that has not been timed yet."""
_BY_COMMAND = 'migrate = { command = "...", inputs = ["..."] }'


def table(root: Path, survey: Survey, *, has_alembic: bool) -> tuple[str, list[str]]:
    """Its text, and a sentence for each choice."""
    django = _django(root, survey)
    migrate, reason = django or _migration(root, survey, has_alembic=has_alembic)
    top: dict[str, str | int] = {}
    reasons = [reason]
    for key, found, what in (("app", survey.apps, "app"), ("jobs", survey.queues, "queue")):
        if found:
            top[key] = found[0]
            reasons.append(f"Found the {what} {found[0]}.")
    if not survey.queues and (
        libraries := survey.imports & {"celery", "dramatiq", "rq", "procrastinate"}
    ):
        reasons.append(f"Found {', '.join(sorted(libraries))}, but no app object for `jobs`.")
    if survey.test_files:
        top["clock"] = "ticking"
        reasons.append("It has tests, which may expect time to pass, so the clock ticks.")
        top["deadline"] = FIRST_DEADLINE
        reasons.append(f"They have not been timed, so each may take {FIRST_DEADLINE} s.")
    env, redis = variables.for_database(survey, django=bool(django)), variables.for_redis(survey)
    if env:
        reasons.append(f"It reads its database from {', '.join(env)}.")
    if redis is not None:
        reasons.append("It uses Redis, so each worker gets a private one.")
    if django and survey.test_runner:
        reasons.append(f"Note: {ignored_runner(survey.test_runner).cause}.")
    sections = [
        _section("", top),
        "[tool.hermetic.database]\n" + (f"migrate = {migrate}\n" if migrate else ""),
        "" if redis is None else "[tool.hermetic.redis]\n",
        _section(".env", env | (redis or {})),
    ]
    if setting := _python_files(root, survey):
        if layout.pytest_tables(root):
            reasons.append(f"Note: pytest misses some test files. Add to its settings: {setting}")
        else:
            reasons.append("pytest would miss some test files, so it is told their names.")
            sections.append(f"[tool.pytest.ini_options]\n{setting}\n")
    return "\n".join(filter(None, sections)), reasons


def _python_files(root: Path, survey: Survey) -> str | None:
    """unittest and Django also run a `tests.py`, which pytest passes over without a word."""
    if layout.pytest_words(root, "python_files"):
        return None
    usual = ["test_*.py", "*_test.py"]
    names = {path.name for path in survey.test_files}
    missed = {name for name in names if not any(fnmatch(name, pattern) for pattern in usual)}
    more = [p for p in _OTHER_TEST_FILES if any(fnmatch(name, p) for name in missed)]
    return f"python_files = {json.dumps(usual + more)}" if more else None


def _section(suffix: str, entries: Mapping[str, str | int]) -> str:
    lines = "".join(
        f"{key} = {_quoted(to)}\n" for key, to in entries.items() if re.fullmatch(r"\w+", key, re.A)
    )
    return lines and f"[tool.hermetic{suffix}]\n{lines}"


def _quoted(text: str | int) -> str:
    return json.dumps(text, ensure_ascii=False)


def _django(root: Path, survey: Survey) -> tuple[str | None, str] | None:
    if survey.django_settings and layout.DJANGO_SETTINGS not in layout.tests_variables(root):
        name = survey.django_settings
        return f"{{ django = {_quoted(name)} }}", f"Found Django, with the settings {name}."
    if name := layout.django_variables(root).get(layout.DJANGO_SETTINGS, ""):
        return '"django"', f"Found Django, with the settings {name}."
    return None


def _migration(root: Path, survey: Survey, *, has_alembic: bool) -> tuple[str | None, str]:
    if "flask_migrate" in survey.imports and (root / "migrations/env.py").is_file():
        app = [word for name in survey.apps[:1] for word in ("--app", name)]
        command = _quoted(shlex.join(["flask", *app, "db", "upgrade"]))
        return f'{{ command = {command}, inputs = ["migrations"] }}', "Found Flask-Migrate."
    if has_alembic or (root / "alembic.ini").is_file():
        return '"alembic"', "Found Alembic."
    for ini in sorted(root.glob("[!.]*/alembic.ini")):
        name = _quoted(ini.relative_to(root).as_posix())
        return f"{{ alembic = {name} }}", "Found Alembic."
    patterns = [f"{folder}/{names}" for folder in _SQL_FOLDERS for names in _SQL_PATTERNS]
    for pattern in (*patterns, "schema.sql"):
        any_case = pattern.removesuffix("sql") + "[sS][qQ][lL]"
        files = [path for path in root.glob(any_case) if path.is_file()]
        if any(map(_undoes, files)):
            return None, f"{pattern} also holds down migrations, so add your tool: {_BY_COMMAND}"
        if files and (not survey.models or any(_CREATES.search(read(path)) for path in files)):
            return f'{{ sql = "{pattern}" }}', f"Found {pattern}."
    if survey.tests_create_tables:
        return None, "Its tests create their own tables, so they start on an empty database."
    if targets := list({name.partition(":")[0]: name for name in survey.models}.values()):
        listed = json.dumps(targets if targets[1:] else targets[0], ensure_ascii=False)
        return (
            f"{{ metadata = {listed} }}",
            f"Found no migrations, but models: {', '.join(targets)}.",
        )
    return None, f"Found no migrations, so tests start on an empty database. Or add: {_BY_COMMAND}"


def _undoes(path: Path) -> bool:
    return bool(_UNDO_NAME.search(path.name) or _UNDO_SECTION.search(read(path)))
