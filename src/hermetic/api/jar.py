"""The cookies of one client of one app."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from math import inf
from typing import Any

from hermetic.api import wire


def parse(header: str) -> dict[str, str]:
    parts = (part.partition("=") for part in header.split(";") if part.strip())
    return {name.strip(): content.strip() for name, _, content in parts}


def encoded(cookies: Mapping[str, Any]) -> dict[str, str]:
    return {wire.header(name, ";="): wire.header(to, ";") for name, to in cookies.items()}


def joined(cookies: Mapping[str, str]) -> str:
    return "; ".join(f"{name}={content}" for name, content in cookies.items())


class Jar(dict[str, str]):
    """One value for a name. A cookie keeps to its path, and expires by the test's clock."""

    def __init__(self) -> None:
        super().__init__()
        self._limits: dict[tuple[str, str], tuple[str, float]] = {}

    def take(self, headers: Iterable[str], path: str) -> None:
        for header in headers:
            first, _, rest = header.partition(";")
            attributes = {name.lower(): content for name, content in parse(rest).items()}
            end = inf
            with suppress(KeyError, ValueError):
                end = parsedate_to_datetime(attributes["expires"]).timestamp()
            with suppress(KeyError, ValueError):
                end = time.time() + int(attributes["max-age"])
            under = attributes.get("path") or path.rpartition("/")[0]
            for name, content in parse(first).items():
                self[name], self._limits[name, content] = content, (under.rstrip("/") + "/", end)
                if end <= time.time():
                    del self[name]

    def for_path(self, path: str) -> dict[str, str]:
        sent = {}
        for name, content in self.items():
            under, end = self._limits.get((name, content), ("", inf))
            if f"{path}/".startswith(under) and time.time() < end:
                sent[name] = content
        return encoded(sent)
