"""Have every TLS client trust the mock server, and spare it the bundle of real authorities.

Loading that bundle takes 20 ms, and some clients do it for each request. It is put off until the
context meets a host that is not mocked.
"""

import _socket
import os
import threading
from typing import Any

from hermetic.hooks import around
from hermetic.network import seal, sockets
from hermetic.network.policy import numeric

# A client sends no name for an address, and the server could not tell which certificate it wants.
ANY_ADDRESS = "address.hermetic.test"

_BUNDLE_BYTES = 50_000
_PUT_OFF, _TRUSTED = "_hermetic_put_off", "_hermetic_trusted"
_lock = threading.RLock()


def ssl(module: Any) -> None:
    context = module.SSLContext
    load = context.load_verify_locations

    def catch_up(self: Any) -> None:
        with _lock:
            for locations in vars(self).pop(_PUT_OFF, ()):
                load(self, *locations)

    @around(context, "load_verify_locations")
    def _(_: Any, self: Any, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if seal.link and cadata is None and _is_bundle(cafile):
            vars(self).setdefault(_PUT_OFF, {})[os.path.abspath(cafile), capath] = None  # noqa: PTH100
        else:
            load(self, cafile, capath, cadata)

    @around(context, "set_default_verify_paths")
    def _(load_defaults: Any, self: Any) -> None:
        paths = module.get_default_verify_paths()
        if _is_bundle(paths.cafile):
            self.load_verify_locations(paths.cafile, paths.capath)
        else:
            load_defaults(self)

    for name in ("get_ca_certs", "cert_store_stats"):

        @around(context, name)
        def _(read: Any, self: Any, *args: Any, **keywords: Any) -> Any:
            catch_up(self)
            return read(self, *args, **keywords)

    def prepare(self: Any, keywords: dict[str, Any], *, to_a_mock: bool) -> None:
        is_client = self.protocol != module.PROTOCOL_TLS_SERVER
        if is_client and seal.link and (authority := seal.link.certificate()):
            with _lock:
                if vars(self).get(_TRUSTED) != authority:
                    load(self, cadata=authority)
                    vars(self)[_TRUSTED] = authority
        if not to_a_mock:
            catch_up(self)
        elif isinstance(host := keywords.get("server_hostname"), str) and numeric(host):
            keywords["server_hostname"] = ANY_ADDRESS

    @around(context, "wrap_socket")
    def _(wrap: Any, self: Any, sock: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        prepare(self, keywords, to_a_mock=_leads_to_a_mock(sock))
        return wrap(self, sock, *args, **keywords)

    @around(context, "wrap_bio")
    def _(wrap: Any, self: Any, *args: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        wanted = seal.intent.get()
        keywords |= dict(zip(("server_side", "server_hostname", "session"), args[2:], strict=False))
        prepare(self, keywords, to_a_mock=bool(wanted and wanted.redirected))
        return wrap(self, *args[:2], **keywords)


def _leads_to_a_mock(sock: Any) -> bool:
    try:
        peer = _socket.socket.getpeername(sock)
    except (OSError, TypeError):
        return False
    mail = (seal.link and seal.link.policy.mail) or ()
    return bool(sockets.mocked_port(peer)) or (isinstance(peer, tuple) and peer[1] in mail)


def _is_bundle(path: Any) -> bool:
    try:
        return isinstance(path, str | os.PathLike) and os.stat(path).st_size > _BUNDLE_BYTES  # noqa: PTH116
    except (OSError, ValueError):
        return False
