"""The certificates of mocked hosts."""

import ssl
import threading
from datetime import UTC, datetime
from typing import Any

import trustme

from hermetic.network.trust import ANY_ADDRESS


class Authority:
    """Its key exists only in this process. OpenSSL checks dates by the real clock, never ours."""

    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="hermetic")
        self.certificate: str = self._authority.cert_pem.bytes().decode()
        self._contexts: dict[str, ssl.SSLContext] = {}
        self._lock = threading.Lock()
        self.context = self._for(ANY_ADDRESS)
        self.context.sni_callback = self._choose

    def _choose(self, connection: Any, name: str | None, _: object) -> None:
        connection.context = self._for(name or ANY_ADDRESS)

    def _for(self, name: str) -> ssl.SSLContext:
        with self._lock:
            if name not in self._contexts:
                self._contexts[name] = context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.num_tickets = 0
                dates = datetime(2000, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)
                issued = self._authority.issue_cert(name, not_before=dates[0], not_after=dates[1])
                issued.configure_cert(context)
            return self._contexts[name]
