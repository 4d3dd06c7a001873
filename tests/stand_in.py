"""Someone else's Postgres server: TCP and a unix socket, SCRAM on both, and a log to judge by."""

import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import quote

import pg8000.native

from hermetic.postgres import binaries

HOST = "127.0.0.1"
SUPERUSER = "boss"
HBA = f"local all all scram-sha-256\nhost all all {HOST}/32 scram-sha-256\n"
SETTINGS = {
    "listen_addresses": HOST,
    "fsync": "off",
    "shared_buffers": "16MB",
    "max_connections": "40",
    "autovacuum_naptime": "1s",
    "autovacuum": "on",
    "log_connections": "on",
    "log_statement": "all",
    "log_line_prefix": "%p %d ",
}


def wait_for(condition):
    """Poll for something that another process will do, and return it."""
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def running(major=None):
    # Not under pytest's folder, which is closed to `nobody` and too long for a socket.
    folder = Path(tempfile.mkdtemp(prefix="StandIn-", dir="/tmp"))
    try:
        with closing(StandIn(folder, binaries.for_server(major and int(major), ()))) as server:
            server.wait()
            yield server
    finally:
        shutil.rmtree(folder)


class StandIn:
    def __init__(self, folder, programs):
        self.folder, self.programs = folder, programs
        self.password = secrets.token_hex(8)
        self._log, self._read, self._admin = folder / "log", 0, None
        with socket.socket() as probe:
            probe.bind((HOST, 0))
            self.port = probe.getsockname()[1]
        options = {"cwd": folder, "env": {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        (folder / "password").write_text(self.password)
        if account := binaries.server_account():
            options |= {"user": account[0], "group": account[1], "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, *account)
        initdb = [programs.program("initdb"), "-D", "data", "-U", SUPERUSER, "--pwfile=password"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run(initdb, stdout=subprocess.DEVNULL, check=True, **options)
        (folder / "data/pg_hba.conf").write_text(HBA)
        command = [programs.program("postgres"), "-D", "data", "-p", str(self.port), "-k", folder]
        command += [f"--{name}={to}" for name, to in SETTINGS.items()]
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, **options)

    def wait(self):
        def ready():
            assert self._process.poll() is None, self._log.read_text()
            return "ready to accept connections" in self._log.read_text()

        wait_for(ready)
        self._admin = self.connect()

    def close(self):
        if self._admin:
            self._admin.close()
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def url(self, name="postgres", user=SUPERUSER, password=None, *, unix=False):
        login = f"{user}:{quote(password or self.password, safe='')}"
        if unix:
            return f"postgresql://{login}@/{name}?host={self.folder}&port={self.port}"
        return f"postgresql://{login}@{HOST}:{self.port}/{name}"

    def connect(self, name="postgres"):
        return pg8000.native.Connection(
            SUPERUSER, host=HOST, port=self.port, database=name, password=self.password
        )

    def sql(self, statement, **params):
        return self._admin.run(statement, **params)

    def column(self, statement, **params):
        return [row[0] for row in self.sql(statement, **params)]

    def databases(self, prefix=""):
        made = self.column("select datname from pg_database where oid >= 16384 order by oid")
        return [name for name in made if name.startswith(prefix)]

    def roles(self, where="true"):
        return self.column(f"select rolname from pg_roles where oid >= 16384 and {where}")

    def add_role(self, name, options="", password=None):
        """Returns a URL for it."""
        secret = pg8000.native.literal(password or self.password)
        self.sql(f"create role {name} login password {secret} {options}")
        return self.url(user=name, password=password)

    @contextmanager
    def authenticating(self, rules):
        def load(content):
            before = self.sql("select pg_conf_load_time()")
            (self.folder / "data/pg_hba.conf").write_text(content)
            self.sql("select pg_reload_conf()")
            wait_for(lambda: self.sql("select pg_conf_load_time()") != before)

        load(rules)
        try:
            yield
        finally:
            load(HBA)

    def forget(self):
        """Start what `log`, `visits` and `statements` cover from here."""
        self._read = self._log.stat().st_size

    def log(self):
        return self._log.read_bytes()[self._read :].decode(errors="replace")

    def visits(self):
        return self.log().count("connection received")

    def statements(self, name):
        return re.findall(rf"^\d+ {name} LOG:  (?:statement|execute).*", self.log(), re.M)

    def wipe(self):
        for name in self.databases():
            self.sql(f'drop database "{name}" with (force)')
        for name in self.roles():
            self.sql(f'drop role "{name}"')
        self.forget()
