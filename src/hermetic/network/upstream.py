"""Pass a request that came to the mock server on to its real host."""

import http.client
import ssl
import zlib
from contextlib import closing
from urllib.parse import urlsplit

from hermetic.network import seal
from hermetic.network.messages import Request, Response

TIMEOUT = 120

_OF_ONE_HOP = (
    "connection",
    "keep-alive",
    "transfer-encoding",
    "expect",
    "upgrade",
    "content-length",
)
_GZIP_OR_ZLIB = 47


def forward(request: Request) -> Response:
    """The answer is read whole, and decoded if it is compressed. Raises OSError."""
    parts = urlsplit(request.url)
    headers = {name: to for name, to in request.headers.items() if name not in _OF_ONE_HOP}
    if "accept-encoding" in headers:
        headers["accept-encoding"] = "gzip"  # The one kind that we can read.
    token = seal.direct.set(True)
    try:
        connection = http.client.HTTPConnection(parts.netloc, timeout=TIMEOUT)
        if parts.scheme == "https":
            context = ssl.create_default_context()
            connection = http.client.HTTPSConnection(parts.netloc, timeout=TIMEOUT, context=context)
        with closing(connection):
            target = parts.path + (f"?{parts.query}" if parts.query else "")
            connection.request(request.method, target, request.body or None, headers)
            answer = connection.getresponse()
            body = answer.read()
        dropped = _OF_ONE_HOP[: -1 if request.method == "HEAD" else None]
        if body and answer.getheader("content-encoding", "").lower() in ("gzip", "deflate"):
            body, dropped = zlib.decompress(body, _GZIP_OR_ZLIB), (*dropped, "content-encoding")
    except (http.client.HTTPException, zlib.error) as error:
        raise ConnectionResetError(f"its answer could not be read: {error!r}") from None
    finally:
        seal.direct.reset(token)
    kept = [
        (name, " ".join(to.split()))
        for name, to in answer.getheaders()
        if name.lower() not in dropped
    ]
    return Response(answer.status, body=body, headers=kept)
