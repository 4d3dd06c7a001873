"""Keep a child process in the sandbox, even one that is given an environment of its own."""

import os

from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

REDIS = "HERMETIC_REDIS"
SANDBOX = "HERMETIC_SANDBOX"
DATABASES = "HERMETIC_DATABASES"
BOOTSTRAP = os.path.join(os.path.dirname(__file__), "boot", "site")  # noqa: PTH118, PTH120
TOKEN = "information_schema.x_db_foreign__connect_to_database_url"
PGOPTIONS = f"-c default_text_search_config={TOKEN}"

_ENV_POSITION = 10  # Among Popen's arguments.

_carried: dict[str, str] = {}
_installed = False


class Outside(dict[str, str]):
    """The environment of a program of our own, which is left as it is."""


def carry() -> None:
    """From now on, every child gets the variables that tie this process to its sandbox."""
    global _installed
    _carried.clear()
    if SANDBOX in os.environ:
        names = (SANDBOX, DATABASES, "PYTHONHASHSEED")
        _carried.update({name: os.environ[name] for name in names if name in os.environ})
        if PGOPTIONS in os.environ.get("PGOPTIONS", ""):
            _carried["PGOPTIONS"] = PGOPTIONS
    if not _installed:
        _installed = True
        when_imported("subprocess", _patch)


def with_bootstrap(path: str) -> str:
    """A PYTHONPATH by which any interpreter finds the bootstrap."""
    return os.pathsep.join(dict.fromkeys((BOOTSTRAP, *(path.split(os.pathsep) if path else ()))))


def _patch(subprocess: "Any") -> None:
    from functools import wraps

    start = subprocess.Popen.__init__

    @wraps(start)
    def joined(self: object, *args: "Any", **keywords: "Any") -> None:
        __tracebackhide__ = True
        if len(args) > _ENV_POSITION:
            args = (*args[:_ENV_POSITION], _joined(args[_ENV_POSITION]), *args[_ENV_POSITION + 1 :])
        else:
            keywords["env"] = _joined(keywords.get("env"))
        start(self, *args, **keywords)

    subprocess.Popen.__init__ = joined


def _joined(given: "Mapping[Any, Any] | None") -> "Mapping[Any, Any] | None":
    variables = os.environ if given is None else given
    if not _carried or isinstance(given, Outside) or SANDBOX in variables:
        return given
    own = {os.fsdecode(name): os.fsdecode(content) for name, content in variables.items()}
    joined = _carried | own | {"PYTHONPATH": with_bootstrap(own.get("PYTHONPATH", ""))}
    if "PGOPTIONS" in _carried and PGOPTIONS not in joined["PGOPTIONS"]:
        joined["PGOPTIONS"] += f" {PGOPTIONS}"
    return joined
