"""A private Redis for each worker."""

import os

import pytest

from hermetic.redis import server

SUITE = """
    import os
    import pytest, redis

    client = redis.Redis.from_url(os.environ["REDIS_URL"])
    other = redis.Redis.from_url(os.environ["CACHE_URL"])
    client.set("at import", 1)
    open(f"port {client.info()['tcp_port']}", "w").close()

    @pytest.fixture(scope="module")
    def wide():
        client.hset("hash", "a", 1), other.set("expiring", 1, ex=1000)

    @pytest.mark.parametrize("ending", ["edit", "flushall", "edit"])
    def test_it(wide, db, ending):
        assert sorted(client.keys()) == [b"at import", b"hash"]
        assert (client.hgetall("hash"), 900 < other.ttl("expiring") <= 1000) == ({b"a": b"1"}, True)
        client.mset({f"key {n}": n for n in range(2000)}), client.hset("hash", "a", 2)
        other.persist("expiring")
        with db.checkpoint():
            client.delete("hash")
        assert client.hget("hash", "a") == b"2"
        if ending == "flushall":
            client.flushall()
"""


@pytest.mark.parametrize("installed", [True, False])
def test_keys_follow_scopes(project, installed):
    project.configure("""
        [tool.hermetic.database]
        [tool.hermetic.redis]
        [tool.hermetic.env]
        CACHE_URL = "{redis.url}/3"
    """)
    project.write("test_a.py", SUITE)
    project.write(
        "test_b.py",
        "from test_a import client\ndef test_it(): assert client.keys() == [b'at import']",
    )
    if installed:
        project.environment["PATH"] += f"{os.pathsep}{server.provisioned() / 'bin'}"
    workers = "-n0" if installed else "-n2"
    project.pytest(workers, "-Wignore::ResourceWarning").expect(passed=4)
    ports = list(project.root.glob("port *"))
    assert len(ports) == (1 if installed else 2)
