"""Say what to give each environment variable that an app reads its database or Redis from."""

import re
from importlib.util import find_spec

from hermetic.adoption.survey import Survey

_DATABASE = r"(?:\w+_)?(?:DATABASE|DB|POSTGRES(?:QL)?|PG|RDS|SQL(?:ALCHEMY)?)"
_URL = re.compile(rf"{_DATABASE}(?:_\w+)?_(?:URL|URI|DSN)|DSN")
_PART = re.compile(
    rf"{_DATABASE}_(HOST|HOSTNAME|SERVER|PORT|USER|USERNAME|PASSWORD|PASS|NAME|DB|DATABASE|ENGINE)"
)
_PARTS = {
    "HOSTNAME": "host",
    "SERVER": "host",
    "USERNAME": "user",
    "PASS": "password",
    "DB": "name",
    "DATABASE": "name",
}
_REDIS = re.compile(r"(?:\w+_)?(?:REDIS|VALKEY)_(?:\w+_)?(URL|URI|DSN|HOST|PORT)")
_ANOTHER_STORE = re.compile(
    r"REDIS|VALKEY|MONGO|MYSQL|MARIA|ORACLE|MSSQL|CLICKHOUSE|INFLUX|DYNAMO|ELASTIC|NEO4J|SENTRY|GEOIP|VECTOR"
)
_AFTER_THE_SCHEME = "://{db.user}:{db.password}@{db.host}:{db.port}/{db.name}"
_DRIVERS = ("psycopg", "psycopg2", "asyncpg")


def for_database(survey: Survey, *, django: bool) -> dict[str, str]:
    found = {}
    for name, default in sorted(survey.variables.items()):
        if _ANOTHER_STORE.search(name) or name == "TEST_DATABASE_URL":
            continue
        if name in survey.switches and not _names_a_part(name):
            found[name] = survey.switches[name]
        elif _URL.fullmatch(name) and re.match(r"$|postgres|sqlite", default):
            scheme = "postgresql" if django else _scheme(survey, name, default)
            if (name, scheme) != ("DATABASE_URL", "postgresql"):
                found[name] = "{db.url}" if scheme == "postgresql" else scheme + _AFTER_THE_SCHEME
        elif part := _names_a_part(name):
            found[name] = f"{{db.{_PARTS.get(part, part.lower())}}}"
        elif _PART.fullmatch(name) and django and "postg" not in default:
            found[name] = "django.db.backends.postgresql"
    return found


def _names_a_part(name: str) -> str | None:
    """Which part of the address the variable holds."""
    part = _PART.fullmatch(name)
    return part[1] if part and part[1] != "ENGINE" else None


def _scheme(survey: Survey, name: str, default: str) -> str:
    """SQLAlchemy takes its driver from the URL."""
    if given := re.match(r"postgres(?:ql)?(\+\w+)?:", default):
        return f"postgresql{given[1] or ''}"
    installed = [driver for driver in _DRIVERS if find_spec(driver)]
    only_async = "create_async_engine" in survey.calls and "create_engine" not in survey.calls
    if only_async or "ASYNC" in name or "aiosqlite" in default:
        return (
            "postgresql+psycopg"
            if "asyncpg" not in installed and "psycopg" in installed
            else "postgresql+asyncpg"
        )
    if default.startswith("sqlite") and installed:
        return f"postgresql+{installed[0]}"
    return "postgresql"


def for_redis(survey: Survey) -> dict[str, str] | None:
    """None if the app uses none."""
    found = {}
    for name, default in sorted(survey.variables.items()):
        if url := re.fullmatch(r"rediss?://[^/]*(/\d+)?.*", default):
            found[name] = "{redis.url}" + (url[1] or "")
        elif part := _REDIS.fullmatch(name):
            found[name] = f"{{redis.{part[1].lower() if part[1] in ('HOST', 'PORT') else 'url'}}}"
    if not found and not survey.imports & {"redis", "valkey", "django_redis"}:
        return None
    return {name: to for name, to in found.items() if (name, to) != ("REDIS_URL", "{redis.url}")}
