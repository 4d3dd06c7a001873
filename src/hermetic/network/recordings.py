"""A cassette's file."""

import base64
import json
import os
import re
from dataclasses import asdict, dataclass
from pathlib import Path

from hermetic import cache, instants, saving
from hermetic.errors import HermeticError, unparsed
from hermetic.network.messages import Response

FORMAT = 1
FOLDER = "__cassettes__"
LARGEST = 256 << 20

_LONGEST_NAME = 100


@dataclass(frozen=True)
class Entry:
    method: str
    url: str
    body_digest: str | None
    status: int
    headers: dict[str, str]
    text: str | None = None
    base64: str | None = None

    @property
    def body(self) -> bytes:
        return (
            base64.b64decode(self.base64, validate=True)
            if self.base64
            else (self.text or "").encode()
        )

    def response(self) -> Response:
        return Response(self.status, body=self.body, headers=self.headers)


@dataclass(frozen=True)
class Recording:
    recorded_at: str
    entries: list[Entry]

    def encoded(self) -> bytes:
        entries = [
            {k: v for k, v in asdict(e).items() if v is not None or k == "body_digest"}
            for e in self.entries
        ]
        document = {"format": FORMAT, "recorded_at": self.recorded_at, "entries": entries}
        return json.dumps(document, indent=2, sort_keys=True, ensure_ascii=False).encode() + b"\n"


def refuse_in_ci(what: str) -> None:
    __tracebackhide__ = True
    if os.environ.get("CI", "").lower() not in ("", "0", "false"):
        cause = f"{what} in CI, where no one looks at what is saved"
        raise HermeticError("X_CASSETTE_RECORD_REFUSED", cause, "do it on your own machine")


def path_for(test_file: Path, name: str) -> Path:
    """A name that no file system takes as it is gets a digest, so that two never share a file."""
    parts = name.removesuffix(".json").split("/")
    safe = [re.sub(r"[^A-Za-z0-9_.\[\]-]|^\.|^$", "_", part)[:_LONGEST_NAME] for part in parts[:4]]
    if safe != parts:
        safe[-1] += f"-{cache.digest(name)[:8]}"
    return test_file.parent / FOLDER / f"{'/'.join(safe)}.json"


def load(path: Path, record_it: str) -> Recording:
    __tracebackhide__ = True
    try:
        if path.stat().st_size > LARGEST:
            raise ValueError(f"it is larger than {LARGEST >> 20} MB")
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(
                f"its format is {document['format']!r}, and this hermetic reads {FORMAT}"
            )
        recording = Recording(document["recorded_at"], [Entry(**e) for e in document["entries"]])
        instants.instant(recording.recorded_at)
        for entry in recording.entries:
            entry.response()
            if not (entry.method.isalpha() and entry.url.startswith(("http://", "https://"))):
                raise ValueError("an entry has no method or no URL")
    except FileNotFoundError:
        raise HermeticError(
            "X_CASSETTE_MISSING", "this cassette has not been recorded", record_it, at=str(path)
        ) from None
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RecursionError,
        HermeticError,
    ) as error:
        why = (
            f"{error} is missing" if isinstance(error, KeyError) else getattr(error, "cause", error)
        )
        fix = f"restore it from version control, or record it again: {record_it}"
        raise HermeticError(
            "X_CASSETTE_INVALID",
            f"this cassette cannot be read: {unparsed(path, why)}",
            fix,
            at=str(path),
        ) from None
    return recording


def save(path: Path, content: bytes) -> None:
    try:
        saving.replace(path, content)
    except OSError as error:
        cause = f"this cassette cannot be saved: {error.strerror}"
        raise HermeticError("X_CASSETTE_INVALID", cause, "check the folder", at=str(path)) from None
