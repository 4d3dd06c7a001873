import re
import shlex
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SCHEMA = """
create table orders (id int primary key, total int not null, paid bool not null);
insert into orders values (1, 10, false);
create table notes (id serial primary key, body text unique, at timestamptz default now());
create table plans (id int primary key, seats int, note text, ends timestamptz);
"""


@pytest.fixture
def shop(project):
    settings = '[tool.hermetic.redis]\n[tool.hermetic.env]\nREDIS_URL = "{redis.url}"'
    project.schema(SCHEMA, settings, top='jobs = "little_queue:Adapter"\ndeadline = 120')
    for name in ("little_queue.py", "core_suite.py", "effects_suite.py"):
        project.write(name, (HERE / name).read_text())
    return project


def test_running_proving_and_simulating(shop):
    shop.pytest("core_suite.py", "effects_suite.py", "--tb=short").expect(passed=36)


def test_an_unread_proof_fails_and_a_simulation_replays(shop):
    shop.write(
        "test_it.py",
        """
        import uuid
        from core_suite import *
        for name in [name for name in dir() if name.startswith("test_")]:
            del globals()[name]

        def test_unread(jobs):
            jobs.crash_proof(fragile)

        def test_read(jobs):
            jobs.run(failing)
            assert jobs.crash_proof(charge, "requests", None).verdict == "held"

        @pytest.mark.job
        def test_race(jobs, db):
            print("drew", uuid.uuid4())
            race(jobs, db, "", workers=2)
        """,
    )
    output = shop.pytest("--tb=short").expect(failed=3).stdout
    for expected in ("X_JOB_CRASH_LOST", "X_JOB_CRASH_DIVERGED", "failing retried at"):
        assert expected in output
    command = shlex.split(re.search(r"replay: hermetic (test job --seed .*)", output)[1])
    replayed = shop.hermetic(*command, "--tb=short").stdout

    def story(text):
        return re.search(r"X_JOB_SIM_INVARIANT: .*?fix:.*?drew [\w-]{36}", text, re.S)[0]

    assert story(replayed) == story(output)


def test_a_jobs_object_that_does_not_load(shop):
    shop.schema(SCHEMA, top='jobs = "little_queue:app"')
    shop.write("test_it.py", "def test_it(jobs): pass")
    assert "X_CONFIG_INVALID" in shop.pytest().expect(errors=1).stdout
