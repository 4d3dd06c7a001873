"""Installing Postgres, from a local conda channel whose programs lead to real ones."""

import io
import json
import os
import shlex
import tarfile
from pathlib import Path

import pytest
from server.machines import ORDINARY_USER, with_tmpfs

from hermetic.postgres import binaries


@pytest.fixture
def channel(notes, tmp_path):
    real = binaries.provisioned(18, ())
    index = {"name": "postgresql", "version": "18.0", "build": "0", "build_number": 0}
    index |= {"depends": [], "subdir": "noarch", "noarch": "generic"}
    files = {
        f"bin/{name}": f'#!/bin/sh\nexec {shlex.quote(real.program(name))} "$@"\n'
        for name in ("postgres", "initdb", "psql", "pg_dump")
    }
    files |= {"info/files": "\n".join(files), "info/index.json": json.dumps(index)}
    folder = tmp_path / "channel" / "noarch"
    folder.mkdir(parents=True)
    with tarfile.open(folder / "postgresql-18.0-0.tar.bz2", "w:bz2") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755
            archive.addfile(member, io.BytesIO(content.encode()))
    (folder / "repodata.json").write_text(
        json.dumps({"packages": {"postgresql-18.0-0.tar.bz2": index}})
    )
    notes.environment["HERMETIC_CONDA_CHANNEL"] = folder.parent.as_uri()


def without_postgres(project, **variables):
    hidden = {found.folder: "1m" for found in binaries._installed()}
    command = with_tmpfs(hidden, [*ORDINARY_USER, *project.pytest_command()])
    return project.run(command, **variables)


def test_with_none_installed_it_is_provisioned_once_over_a_broken_attempt(notes, channel, tmp_path):
    home = tmp_path / "a new cache"
    (home / "postgres/18/bin").mkdir(parents=True)
    (home / "postgres/18/bin/postgres").write_text("cut short")
    (clients := tmp_path / "only clients").mkdir()
    for name in ("psql", "pg_dump", "pg_config"):
        (clients / name).symlink_to(binaries.provisioned(18, ()).program(name))
    notes.environment["PATH"] = f"{clients}{os.pathsep}{os.environ['PATH']}"
    first, second = (without_postgres(notes, HERMETIC_CACHE_DIR=str(home)) for _ in range(2))
    assert "installing postgresql 18" in first.expect(passed=1).stderr
    assert second.expect(passed=1).stderr == ""


def test_a_cache_path_too_long_for_conda(notes, channel, tmp_path):
    long = str(tmp_path / ("long " * 50))
    without_postgres(notes, HERMETIC_CACHE_DIR=long, XDG_CACHE_HOME=long).refused(
        "X_CACHE_UNUSABLE"
    )
    without_postgres(notes, HERMETIC_CACHE_DIR=long, XDG_CACHE_HOME=str(tmp_path)).expect(passed=1)
    assert (tmp_path / "hermetic/postgres/18/bin/postgres").exists()


def test_an_unknown_package(notes, channel, tmp_path):
    notes.schema("select", 'packages = ["pgvectr"]')
    run = notes.pytest(HERMETIC_CACHE_DIR=str(tmp_path / "new"))
    assert "pgvectr" in run.refused("X_POSTGRES_PROVISION_FAILED").output.partition("installed:")[2]
    assert [path.name for path in tmp_path.glob("new/postgres/18*")] == []


def test_programs_on_path_are_used_before_any_is_installed(notes, channel, tmp_path):
    notes.schema(Path(notes.root, "schema.sql").read_text(), postgres=18)
    path = f"{binaries.provisioned(18, ()).folder}{os.pathsep}{os.environ['PATH']}"
    run = notes.pytest(HERMETIC_CACHE_DIR=str(tmp_path / "new"), PATH=path).expect(passed=1)
    assert "installing" not in run.output
