"""The time zone, locale, hash seed and secret key that tests run with, whatever the machine's."""

import locale
import os
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from hermetic.config import Config
from hermetic.errors import HermeticError, nearest

ZONE = "UTC"
LOCALE = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"

# Public, and shaped so that Fernet takes it too.
_THROWAWAY_KEY = "hermetic-throwaway-key-for-tests-0123456780="
_DEFINES_KEY = re.compile(
    rb"^(?:\xef\xbb\xbf)?\s*(?:export\s+)?SECRET_KEY\s*=[ \t]*\S", re.M | re.I
)
_DOTENV_FILES = (".env", ".env.test", ".env.local", ".flaskenv")


def variables(config: Config) -> dict[str, str | None]:
    """The variables to set, and with None those to remove."""
    changes: dict[str, str | None] = {
        name: None for name in os.environ if name.startswith("LC_") or name == "LANGUAGE"
    }
    changes |= {"TZ": ZONE, "LANG": LOCALE, "PYTHONHASHSEED": hash_seed(config)}
    if "SECRET_KEY" not in os.environ and not _has_key_in_a_file(config.root):
        changes["SECRET_KEY"] = _THROWAWAY_KEY
    return changes


def hash_seed(config: Config) -> str:
    given = os.environ.get("PYTHONHASHSEED", "")
    return given if given.isdigit() else str(config.seed % 2**32)


def _has_key_in_a_file(root: Path) -> bool:
    """Loaders of .env files give way to the environment, so ours would hide the app's own."""
    for path in (folder / name for folder in (root, root.parent) for name in _DOTENV_FILES):
        with suppress(OSError):
            if path.is_file() and _DEFINES_KEY.search(path.read_bytes()):
                return True
    return False


def heed_variables() -> None:
    """Bring this process to where a new one would start, with the environment as it now is."""
    time.tzset()
    with suppress(locale.Error):
        locale.setlocale(locale.LC_CTYPE, "")


def check_zone(name: object) -> str:
    import zoneinfo

    if isinstance(name, str):
        with suppress(ValueError, OSError, zoneinfo.ZoneInfoNotFoundError):
            return zoneinfo.ZoneInfo(name).key
    meant = nearest(str(name), zoneinfo.available_timezones() or [ZONE])
    raise HermeticError("X_CLOCK_INVALID", f"{name!r} is no time zone", f'did you mean "{meant}"?')


def check_locale(name: object) -> str:
    before = locale.setlocale(locale.LC_ALL)
    try:
        if isinstance(name, str) and name:
            with suppress(locale.Error, ValueError):
                locale.setlocale(locale.LC_ALL, name)
                return name
    finally:
        locale.setlocale(locale.LC_ALL, before)
    raise HermeticError(
        "X_TEST_FIXTURE_UNAVAILABLE",
        f"the locale {name!r} is not installed",
        "choose one that `locale -a` lists, or install it (on Debian: apt install locales-all)",
    )


class Declared:
    """A marker's time zone and locale, in force over whatever the app has set."""

    def __init__(self) -> None:
        self.current: tuple[str | None, str | None] = (None, None)
        self._variables: dict[str, str | None] = {}
        self._locale = ""

    def use(self, zone: str | None, name: str | None) -> None:
        if (zone, name) == self.current:
            return
        put(self._variables)
        if self.current[1]:
            locale.setlocale(locale.LC_ALL, self._locale)
        self.current = zone, name
        self._variables = put({key: to for key, to in (("TZ", zone), ("LANG", name)) if to})
        time.tzset()
        if name:
            self._locale = locale.setlocale(locale.LC_ALL)
            locale.setlocale(locale.LC_ALL, name)


def put(changes: dict[str, str | None]) -> dict[str, str | None]:
    """Set variables, or with None remove them. Returns the changes that would undo that."""
    before = {name: os.environ.get(name) for name in changes}
    for name, content in changes.items():
        if content is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = content
    return before
