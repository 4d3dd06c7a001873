"""The whole pass on a generated app at three sizes, and one operation beside the app's import."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = [int(size) for size in os.environ.get("SIZES", "40 80 160").split()]
TABLES = 10
PROJECT = """
[tool.hermetic]
app = "service:app"
database.migrate = { sql = "schema.sql" }
"""
DECLARATION = """
import hermetic

exercise = hermetic.Exercise(
    tenants="orgs", actors="users", sign_in=lambda user: {"x-org": str(user.org_id)}
)
"""
SCHEMA = """
create table orgs (id serial primary key, name text not null);
create table users (id serial primary key, org_id int not null references orgs);
"""
TABLE = """
create table things{n} (id serial primary key, org_id int not null references orgs, title text);
create index on things{n} (org_id);
"""
SERVICE = """
import functools, os
from typing import Annotated

import psycopg
from fastapi import Body, Depends, FastAPI, HTTPException, Path, Request

app = FastAPI()
connection = functools.cache(lambda: psycopg.connect(os.environ["DATABASE_URL"], autocommit=True))


def signed_in(request: Request):
    if "x-org" not in request.headers:
        raise HTTPException(401)
    return int(request.headers["x-org"])


Org, Id = Annotated[int, Depends(signed_in)], Annotated[int, Path(ge=1, le=10**9)]
Title = Annotated[str, Body(embed=True, pattern="^[a-z ]+$")]


def sql(query, *values):
    if rows := connection().execute(query, values).fetchall():
        return rows
    raise HTTPException(404)


def add(version, table):
    path = f"/v{version}/{table}"

    @app.get(path)
    def every(org: Org):
        return sql(f"select id, title from {table} where org_id = %s", org)

    @app.post(path)
    def create(org: Org, title: Title):
        return sql(f"insert into {table} values (default, %s, %s) returning id", org, title)

    @app.get(path + "/{id}")
    def read(org: Org, id: Id):
        return sql(f"select title from {table} where id = %s and org_id = %s", id, org)

    @app.delete(path + "/{id}")
    def delete(org: Org, id: Id):
        return sql(f"delete from {table} where id = %s and org_id = %s returning id", id, org)


for number in range(int(os.environ["OPERATIONS"]) // 4):
    add(number, f"things{number % int(os.environ['TABLES'])}")
"""


def timed(folder, size, *arguments):
    variables = os.environ | {"OPERATIONS": str(size), "TABLES": str(TABLES)}
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[:3000] + done.stderr
    return time.perf_counter() - started, done.stdout


def main():
    command = ("-m", "hermetic", "exercise", "--json")
    one = "GET /v0/things0/{id}"
    with tempfile.TemporaryDirectory() as folder:
        schema = SCHEMA + "".join(TABLE.format(n=n) for n in range(TABLES))
        files = {"pyproject.toml": PROJECT, "exercise.py": DECLARATION, "service.py": SERVICE}
        for name, content in (files | {"schema.sql": schema}).items():
            Path(folder, name).write_text(content)
        timed(folder, 4, *command, one)  # The template is built once.
        for size in SIZES:
            seconds, output = timed(folder, size, *command)
            data = json.loads(output)["data"]
            assert data["counts"]["reached"] == size
            each = sum(record["ms"] for record in data["records"]) / size
            print(
                f"{size:4} operations: {seconds:5.1f} s on {data['workers']} workers,"
                f" {each:.0f} ms of a worker for each"
            )
        imported = min(timed(folder, SIZES[-1], "-c", "import service")[0] for _ in range(3))
        alone = min(timed(folder, SIZES[-1], *command, one)[0] for _ in range(3))
        print(f"one of {SIZES[-1]}: {alone - imported:.2f} s beyond the import's {imported:.2f} s")


if __name__ == "__main__":
    main()
