"""Workers on another machine, which here is another network namespace at the end of a cable."""

import os
import sys

FAR = "10.77.0.2"

# Runs in the near namespace. Both namespaces and the cable end with their processes.
WIRING = f"""
set -e
ip link set lo up
mkfifo unshared wired listening
unshare --net sh -ec '
    echo > unshared; read _ < wired
    ip link set lo up; ip address add {FAR}/24 dev far; ip link set far up
    "$0" server.py 8801 & "$0" server.py 8802 & wait' "$0" > far.txt 2>&1 &
read _ < unshared
ip link add near type veth peer name far netns $!
ip address add 10.77.0.1/24 dev near; ip link set near up
exec 3<> listening
echo > wired; read _ <&3; read _ <&3
exec "$0" -m pytest "$@"
"""

SERVER = """
import signal, sys

from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
listener = socketserver.bind_and_listen(f"0.0.0.0:{sys.argv[1]}", socketserver.execmodel)
signal.alarm(170)
with open("listening", "w") as pipe:
    print(file=pipe)
socketserver.exec_from_one_connection(listener)
"""


def test_remote_workers_each_start_a_postgres_and_a_death_there_is_named(project):
    project.schema("create table notes (id int primary key)")
    project.write("server.py", SERVER)
    project.write(
        "test_it.py",
        """
        import os, socket

        import pytest

        @pytest.mark.parametrize("n", range(12))
        def test_it(db, n):
            assert "far" in dict(socket.if_nameindex()).values()
            db.sql("insert into notes values (1)")
            with open("servers.txt", "a") as file:
                print(os.environ["DATABASE_URL"], file=file)

        def test_dies():
            os._exit(1)
        """,
    )
    # An ordinary user borrows the right to wire namespaces.
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    there = f"chdir={project.root}"
    run = project.run(
        [
            *("unshare", "--net", *user, "sh", "-c", WIRING, sys.executable, "-d"),
            f"--tx=socket={FAR}:8801//{there}",
            f"--px=id=far//socket={FAR}:8802",
            f"--tx=popen//via=far//{there}",
        ],
        PATH=f"{project.environment['PATH']}:/usr/sbin",
    )
    run.expect(passed=12, failed=1).refused("X_WORKER_DIED")
    assert len(set((project.root / "servers.txt").read_text().split())) >= 2
