"""The layer of the seal that works on any system: hooks in each library that the app loads.

Children import this at start-up. It loads the rest only when they load one of those libraries.
"""

from importlib import import_module

from hermetic.patching import when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from hermetic.network.seal import Link

# For each library, the function of this package that hooks it.
_HOOKS = {
    "socket": "sockets.socket_module",
    "ssl": "trust.ssl",
    "asyncio.base_events": "loops.asyncio",
    "uvloop": "loops.uvloop",
    "aiodns": "loops.aiodns",
    "urllib.request": "clients.urllib",
    "http.client": "clients.http_client",
    "urllib3": "clients.urllib3",
    "httpx": "clients.httpx",
    "httpx2": "clients.httpx",
    "aiohttp": "clients.aiohttp",
    "smtplib": "clients.smtplib",
    "aiosmtplib": "clients.aiosmtplib",
    "openai._base_client": "backoff.stainless",
    "anthropic._base_client": "backoff.stainless",
    "stripe._http_client": "backoff.stripe",
    "botocore.retryhandler": "backoff.botocore_legacy",
    "botocore.retries.standard": "backoff.botocore",
    "urllib3.util.retry": "backoff.urllib3",
}

_installed = False
_parents_folder: str | None = None


def install(link: "Link") -> None:
    global _parents_folder
    from hermetic.network import seal

    seal.link, _parents_folder = link, None
    _watch()


def join(folder: str) -> None:
    """As a child process of that folder's sandbox."""
    global _parents_folder
    _parents_folder = folder
    _watch()


def _watch() -> None:
    global _installed
    if not _installed:
        _installed = True
        for name in _HOOKS:
            when_imported(name, _hook)


def _hook(library: "Any") -> None:
    global _parents_folder
    if folder := _parents_folder:
        _parents_folder = None
        from hermetic import ledger
        from hermetic.network import seal

        if (link := seal.ChildLink(folder)).sealed:
            ledger.forward_to(folder)
            seal.link = link
    module, _, name = _HOOKS[library.__name__].partition(".")
    hook = getattr(import_module(f"hermetic.network.{module}"), name)
    try:
        hook(library)
    except AttributeError:
        return  # The project's own module of that name. A real one's sockets are sealed regardless.
