"""The packages that a plain install leaves out, and the error for one that is missing."""

from importlib.util import find_spec

from hermetic.errors import HermeticError

_PACKAGES = {"jsonschema_rs": "jsonschema-rs", "yaml": "pyyaml"}
API = ("httpx2", "jsonschema_rs", "yaml")
"""What it takes to call an app."""


def require(extra: str, purpose: str, *modules: str) -> None:
    """Imports none of them."""
    __tracebackhide__ = True
    if missing := [_PACKAGES.get(m, m) for m in modules if not find_spec(m)]:
        cause = f"{purpose} needs {', '.join(missing)}"
        fix = f'pip install "pytest-hermetic[{extra}]"'
        raise HermeticError("X_TEST_FIXTURE_UNAVAILABLE", cause, fix)
