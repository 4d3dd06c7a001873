"""Whether a queue library's redis-py client talks to this worker's own Redis."""

import os
from typing import Any

from hermetic.postgres.environment import REDIS_PORT


def is_ours(client: Any) -> bool:
    given = getattr(getattr(client, "connection_pool", None), "connection_kwargs", {})
    here = given.get("host") in ("127.0.0.1", "localhost")
    return here and str(given.get("port")) == os.environ.get(REDIS_PORT) and not is_fake(client)


def is_fake(client: Any) -> bool:
    """One of fakeredis, or a mock."""
    kind = getattr(getattr(client, "connection_pool", None), "connection_class", None)
    return getattr(kind, "__module__", "").startswith(("fakeredis", "unittest"))
