"""The pass as a whole: its workers, its reports and its step of the gate."""

import os
import pty
import shlex
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from exercise.pages import Parsed

from hermetic.errors import HermeticError
from hermetic.exercise import baseline, dealer

SCHEMA = """
create table orgs (id serial primary key, name text not null);
create table users (id serial primary key, org_id int not null references orgs, name text not null);
create table notes (id serial primary key, org_id int not null references orgs, title text not null);
create index on notes (org_id);
"""
DECLARATION = """
import hermetic

exercise = hermetic.Exercise(
    tenants="orgs",
    actors="users",
    sign_in=lambda user: {"x-org": str(user.org_id)},
    overrides={"GET /off": hermetic.Off("needs the search cluster")},
)
"""
BASE = """
import os, subprocess, sys, threading, time, urllib.request
import psycopg
from fastapi import Depends, FastAPI, HTTPException, Request

app = FastAPI()
print('{"loaded": true}')


def sql(query, *values):
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        return connection.execute(query, values).fetchall()


def org(request: Request):
    if "x-org" not in request.headers:
        raise HTTPException(401)
    return int(request.headers["x-org"])


@app.get("/off")
def off():
    os._exit(9)


@app.get("/sound")
def sound(org=Depends(org)):
    os.write(1, b"noise\\n")
    return sql("select title from notes where org_id = %s", org)
"""
FAULTS = """
def broken():
    raise RuntimeError(f"<script>alert(1)</script> \\x1b[2J {os.environ['VENDOR_TOKEN']}")


@app.get("/crash/one")
def one(org=Depends(org)):
    broken()


@app.get("/crash/two")
def two(org=Depends(org)):
    broken()


@app.get("/notes/{note_id}")
def leak(note_id: int, org=Depends(org)):
    return sql("select title from notes where id = %s::bigint", note_id % 2**31)


@app.get("/each")
def each(org=Depends(org)):
    ids = sql("select id from notes where org_id = %s", org)
    return [sql("select title from notes where id = %s", id) for (id,) in ids]


@app.get("/people")
def people(org=Depends(org)):
    return sql("select name from users where org_id = %s", org)


@app.get("/never")
def never():
    raise HTTPException(404)


@app.get("/outward")
def outward(org=Depends(org)):
    urllib.request.urlopen(os.environ["OUTSIDE"], timeout=1)


@app.get("/time")
def now():
    return {"frozen": time.time() == time.time() or 1 / 0}
"""
TRAPS = """
def linger():
    for leaves_the_group in (False, True):
        child = subprocess.Popen(["sleep", "600"], start_new_session=leaves_the_group)
        with open("children", "a") as file:
            print(child.pid, file=file)


@app.get("/trap/hang")
def hang():
    linger()
    threading.Event().wait()  # stuck here


@app.get("/trap/exit")
def leave():
    linger()
    print("last words")
    os._exit(0)


@app.get("/trap/none")
def after_both():
    return sql("select 1")
"""
FILES = """
import pathlib, shutil, tempfile

WAYS = {
    "remove": lambda: os.remove("uploads/kept"),
    "write": lambda: open("uploads/kept", "w"),
    "link": lambda: pathlib.Path("shortcut").write_text(""),
    "truncate": lambda: os.truncate("uploads/kept", 0),
    "tree": lambda: shutil.rmtree("uploads", ignore_errors=True),
    "move": lambda: os.rename("uploads", "elsewhere"),
    "replace": lambda: os.replace(tempfile.mkstemp(dir=".")[1], "uploads/kept"),
}
for name, way in WAYS.items():
    app.get(f"/trap/z/{name}")(lambda way=Depends((lambda way: lambda: way)(way)): way() and None)


@app.get("/trap/z/own")
def own():
    os.makedirs("uploads/new/deeper", exist_ok=True)
    pathlib.Path("uploads/new/deeper/one").write_text("made")
    pathlib.Path("uploads/two").write_text("made")
    os.replace("uploads/two", "uploads/three")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["touch", f"{folder}/by-a-child"], check=True)
"""
AT_IMPORT = """
try:
    urllib.request.urlopen(f"http://127.0.0.1:{os.environ['PORT']}/", timeout=1)
except Exception:
    pass
"""
SECRET = "sk-live-0123456789abcdef"
FEW = ("--runs", "2")


def serve(project, routes="", top=""):
    project.schema(SCHEMA, 'reset = "never"', top=f'app = "service:app"\n{top}')
    project.write("service.py", BASE + routes)
    project.write("exercise.py", DECLARATION)


def by_name(run):
    assert "records" in run.json["data"], run.output
    return {record["name"]: record for record in run.json["data"]["records"]}


def codes(record):
    return {finding["code"] for finding in record["findings"]}


def steady(record):
    found = [{**finding, "known": None} for finding in record["findings"]]
    return {**record, "ms": 0, "phases": list(record["phases"]), "findings": found}


def test_a_faulty_app_is_reported_accepted_and_gated(project):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        place = f"127.0.0.1:{outside.getsockname()[1]}"
        serve(project, FAULTS, f'clock = "real"\nallow = ["{place}"]')
        project.environment |= {"OUTSIDE": f"http://{place}/", "VENDOR_TOKEN": SECRET}
        developers = f"postgresql://me@{place}/mine"
        run = project.hermetic(
            "exercise", "--json", HERMETIC_ALLOW_NET="1", DATABASE_URL=developers
        )
        outside.setblocking(False)
        with pytest.raises(BlockingIOError):
            outside.accept()
        records, data = by_name(run), run.json["data"]
        assert (run.status, run.stderr, data["workers"], data["seed"]) == (1, "", 1, 0)
        wide = project.hermetic("exercise", "--json", "--workers", "2", "--accept", "from before")
        check_the_verdicts(records, data)
        check_the_findings(run)
        assert (wide.status, wide.json["findings"], wide.json["data"]["workers"]) == (0, [], 2)
        assert list(map(steady, by_name(wide).values())) == list(map(steady, records.values()))
        html = (project.root / ".hermetic/exercise.html").read_text()
        path = project.root / baseline.FILE
        assert SECRET not in run.stdout + html + path.read_text()
        assert "<script>alert(1)" in Parsed(html).text
        assert len(Parsed(html).values("data-name")) == len(records)

        entries = path.read_text().split("\n\n")
        entries = [e.replace("from before", " ") if "GET /people" in e else e for e in entries]
        entries = [e.replace("X_TENANT_LEAK", "X_TENANT_WRITE_CROSSED") for e in entries]
        path.write_text("\n\n".join(entries), newline="\r\n")
        gate = project.hermetic("verify", "--only", "exercise", "--json").json
    assert sorted({finding["code"] for finding in gate["findings"]}) == [
        *("X_BASELINE_INVALID", "X_BASELINE_STALE", "X_QUERY_UNINDEXED", "X_TENANT_LEAK")
    ]
    [step] = gate["data"]["steps"]
    assert (step["status"], step["anonymous"]) == ("failed", ["GET /time"])


def check_the_verdicts(records, data):
    words = ("outcome", "contract", "tenant", "crash", "scale", "plans")
    sound = ["reached", "held", "proven", None, "flat", "indexed"]
    assert [records["GET /sound"][word] for word in words] == sound
    assert (records["GET /sound"]["statements"], records["GET /sound"]["findings"]) == (1, [])
    assert records["GET /off"]["notes"] == {"reach": "needs the search cluster"}
    assert records["GET /notes/{note_id}"]["tenant"] == "crossed"
    assert records["GET /each"]["scale"] == "grows"
    assert records["GET /people"]["plans"] == "unindexed"
    assert records["GET /crash/one"]["outcome"] == "defect"
    assert records["GET /time"]["outcome"] == "reached"
    assert records["GET /never"]["outcome"] == records["GET /outward"]["outcome"] == "unreached"
    assert (data["counts"]["operations"], data["counts"]["off"]) == (10, 1)
    assert [each["ms"] for each in data["slowest"]] == sorted(
        (record["ms"] for record in records.values()), reverse=True
    )[:5]
    assert {"load", "seed", "reach", "tenant", "scale", "plans"} <= data["phases"].keys()


def check_the_findings(run):
    findings = run.json["findings"]
    assert findings[0]["code"] == "X_TENANT_LEAK"
    assert "hermetic exercise 'GET /notes/{note_id}'" in findings[0]["fix"]
    [crash] = [finding for finding in findings if finding["code"] == "X_CONTRACT_DEFECT"]
    assert "also on GET /crash/two" in crash["cause"]
    assert "\x1b" not in crash["cause"]
    assert crash["at"].startswith("service.py:")
    [never] = [finding for finding in findings if "GET /never" in finding["cause"]]
    assert '"GET /never": hermetic.' in never["fix"]


def test_a_hang_or_an_exit_is_one_finding_and_no_process_is_left_or_file_lost(project):
    serve(project, TRAPS + FILES, "deadline = 5")
    kept = project.write("uploads/kept", "the developer's")
    (project.root / "shortcut").symlink_to(kept)
    run = project.hermetic("exercise", "GET /trap/*", "--json", *FEW)
    hang, leave, rest, *harmful, harmless = by_name(run).values()
    assert (kept.read_text(), list(kept.parent.iterdir())) == ("the developer's", [kept])
    assert not list(project.root.glob("tmp*"))
    assert (harmless["outcome"], codes(harmless)) == ("reached", set())
    assert ["X_EXERCISE_FILE_KEPT" in codes(record) for record in harmful] == [True] * 7, run.output
    assert (codes(hang), codes(leave)) == ({"X_EXERCISE_HUNG"}, {"X_EXERCISE_WORKER_DIED"})
    assert (rest["outcome"], rest["scale"], codes(rest)) == ("reached", "flat", set())
    line = (BASE + TRAPS).split("# stuck here")[0].count("\n") + 1
    assert hang["findings"][0]["at"] == f"service.py:{line}"
    assert "exited with 0" in leave["findings"][0]["cause"]
    assert "last words" in leave["findings"][0]["cause"]
    assert hang["replay"] == "hermetic exercise 'GET /trap/hang' --runs 2"
    children = [int(pid) for pid in (project.root / "children").read_text().split()]
    assert len(children) == 4
    for pid in children:
        with suppress(psutil.NoSuchProcess):
            assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_what_is_wrong_with_the_whole_app_is_named_once(project):
    serve(project, AT_IMPORT)
    project.write("exercise.py", DECLARATION.replace("x-org", "x-other"))
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = str(outside.getsockname()[1])
        run = project.hermetic("exercise", "--json", *FEW, PORT=port)
    assert by_name(run)["GET /sound"]["outcome"] == "refused"
    sealed, sign_in = run.json["data"]["app"]["findings"]
    assert f'refuse = ["127.0.0.1:{port}"]' in sealed["fix"]
    assert sign_in["code"] == "X_EXERCISE_SIGN_IN_FAILED"


def test_at_a_terminal_djangos_files_and_mail_stay_in_the_sandbox(project):
    project.configure("""
        [tool.hermetic]
        app = "site_:app"
        database.migrate = { django = "settings" }
    """)
    project.write(
        "settings.py",
        """
        import os
        SECRET_KEY, ROOT_URLCONF, MEDIA_ROOT = "x", "site_", "media"
        DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
        STORAGES = {"default": {"BACKEND": "buckets.Bucket"}}
        """,
    )
    project.write(
        "site_.py",
        """
        from django.conf import settings
        from django.core.files.base import ContentFile
        from django.core.files.storage import FileSystemStorage, default_storage
        from django.core.mail import send_mail
        from django.core.wsgi import get_wsgi_application
        from django.http import HttpResponse
        from django.urls import path
        from django.views.decorators.http import require_GET

        @require_GET
        def upload(request):
            open(f"{settings.MEDIA_ROOT}/direct", "w").close()
            own = FileSystemStorage("media")
            own.delete("kept")
            for storage in (own, default_storage):
                assert storage.save("new", ContentFile(b"x")) == "new"
            send_mail("Saved", "", "a@shop.test", ["b@shop.test"])
            return HttpResponse()

        urlpatterns = [path("upload", upload)]
        app = get_wsgi_application()
        """,
    )
    kept = project.write("media/kept", "the developer's")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "hermetic", "exercise", "--seed", "7", *FEW]
    variables = project.environment | {"TERM": "xterm"}
    with subprocess.Popen(
        command, cwd=project.root, env=variables, stdout=subprocess.PIPE, stderr=theirs, text=True
    ) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
        text = process.stdout.read()
    assert process.returncode == 0, text
    assert b"100%" in shown
    assert "GET /upload: reached, contract held" in text
    assert "seed 7" in text
    assert list(kept.parent.iterdir()) == [kept]
    report = Parsed((project.root / ".hermetic/exercise.html").read_text()).text
    assert "1 \N{MULTIPLICATION SIGN} mail" in report
    assert "hermetic exercise 'GET /upload' --seed 7 --runs 2" in report


def test_what_keeps_the_pass_from_starting_is_one_coded_error(project):
    project.configure("[tool.hermetic]")
    project.hermetic("exercise").refused("X_EXERCISE_NOTHING")
    project.hermetic("exercise", "--accept", " ").refused("X_USAGE")
    [step] = project.hermetic("verify", "--only", "exercise", "--json").json["data"]["steps"]
    assert step["status"] == "skipped"
    project.configure('[tool.hermetic]\napp = "service:app"')
    project.write("service.py", "raise SystemExit('no configuration')")
    assert (
        "no configuration" in project.hermetic("exercise").refused("X_EXERCISE_WORKER_DIED").output
    )
    project.write("service.py", "def app(environ, start): ...")
    [step] = project.hermetic("verify", "--only", "exercise", "--json").json["data"]["steps"]
    assert (step["status"], step["note"]) == ("skipped", "the app has no operation and no job")
    project.write("service.py", "import no_such_module")
    assert "no_such_module" in project.hermetic("exercise").refused("X_CONFIG_INVALID").output


def test_a_name_is_exact_or_has_stars_and_a_misspelt_one_names_the_nearest():
    names = ["GET /a/{id}", "GET /a/[x]?", "POST /a", "GET /*", "job:send"]
    assert dealer.choose(None, names) == names
    assert dealer.choose("GET /*", names) == ["GET /*"]
    assert dealer.choose("* /a*", names) == names[:3]
    assert dealer.choose("*[x]?", names) == ["GET /a/[x]?"]
    with pytest.raises(HermeticError, match="X_USAGE") as refused:
        dealer.choose("get /a/{pk}", names)
    assert shlex.split(refused.value.fix) == ["hermetic", "exercise", "GET /a/{id}"]
    with pytest.raises(HermeticError, match="X_EXERCISE_NOTHING"):
        dealer.choose(None, [])
