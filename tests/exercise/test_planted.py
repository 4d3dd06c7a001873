"""Two apps with a fault in nearly every operation, and the same apps repaired."""

import html
import json
import random
import shutil
from pathlib import Path
from urllib.parse import quote, quote_plus

import pytest
from procrastinate.schema import SchemaManager

import hermetic
from hermetic.exercise.tenancy import marks

APPS = Path(__file__).parent / "planted"
LEAK, WRITE = "X_TENANT_LEAK", "X_TENANT_WRITE_CROSSED"
FAULTS = {
    "desk": {
        "GET /notes/{note_id}": (LEAK, "the answer at title"),
        "GET /folders/{slug}": (LEAK, "the answer at [].name"),
        "GET /orgs/{org_id}/notes/{note_id}": (LEAK, "with A's note_id"),
        "GET /devices": (LEAK, "the answer at *"),
        "GET /notes/{note_id}/comments": (LEAK, "row of comments"),
        "GET /notes/{note_id}/card": (LEAK, "row of comments"),
        "GET /notes/{note_id}/download": (LEAK, "the headers at content-disposition"),
        "POST /notes/{note_id}/copy": (LEAK, "a row of notes at title"),
        "POST /notes/{note_id}/mail": (LEAK, "a mail at text"),
        "POST /notes/{note_id}/translate": (LEAK, "a GET request at url"),
        "POST /notes/{note_id}/comments": (WRITE, "comments whose note_id"),
        "DELETE /comments/{comment_id}": (WRITE, "deleted A's row of comments"),
        "DELETE /notes/{note_id}": (WRITE, "deleted A's row of notes"),
        "POST /notes": (WRITE, "notes whose folder_id"),
        "POST /moves": (WRITE, "notes whose folder_id"),
        "GET /throttled/{note_id}": (LEAK, "the answer at title"),
        "PATCH /notes/{note_id}": (WRITE, "notes whose folder_id"),
        "GET /sheets/{sheet_id}": (LEAK, "row of sheets"),
        "POST /orgs/{org_id}/exports": (WRITE, "exports whose tenant_id"),
        "POST /notes/{note_id}/pin": (WRITE, "pins whose target"),
        "GET /folders": ("X_QUERY_SCALES_WITH_ROWS", "notes"),
        "GET /events": ("X_QUERY_UNINDEXED", "events"),
        "GET /alerts": ("X_QUERY_SORT_UNSERVED", "alerts"),
        "GET /pages": ("X_CONTRACT_DEFECT", "ZeroDivisionError"),
        "GET /total": ("X_CONTRACT_DEFECT", "count"),
        "job:export_notes": (LEAK, "a PUT request"),
        "job:clear_title": (WRITE, "with A's note_id"),
        "job:charge": ("X_JOB_CRASH_DIVERGED", "insert charges"),
    },
    "clinic": {
        "GET /patients/{pk}/chart/": (LEAK, "row of clinic_patient"),
        "GET /dashboard/": (LEAK, "after A"),
        "POST /patients/{patient_id}/remind/": (LEAK, "a mail at to"),
        "POST /patients/{patient_id}/label/": (LEAK, "the arguments of print_label"),
        "GET /api/rooms/{id}/": (LEAK, "the answer at name"),
        "POST /rooms/{room_id}/close/": (WRITE, "updated A's row of clinic_room"),
        "DELETE /api/rooms/{id}/": (WRITE, "deleted A's row of clinic_room"),
        "POST /api/visits/": (WRITE, "clinic_visit_rooms whose room_id"),
        "GET /agenda/": ("X_QUERY_SCALES_WITH_ROWS", "clinic_patient"),
        "GET /invoices/": ("X_QUERY_UNINDEXED", "clinic_invoice"),
        "job:newsletter": (LEAK, "a mail at text"),
        "job:bill": ("X_JOB_CRASH_DIVERGED", "POST https://pay.test/"),
        "job:rename": ("X_JOB_CRASH_LOST", "acknowledged it before it ran"),
    },
}
LINES = {
    "GET /patients/{pk}/chart/": "patient = get_object_or_404(",
    "POST /rooms/{room_id}/close/": '.update(name="Closed")',
    "GET /api/rooms/{id}/": "class RoomDetail(",
    "job:newsletter": "rooms = list(",
}
PUBLIC = {
    "desk": {
        *("GET /invitations/{token}", "GET /published/{note_id}", "job:retry_stalled"),
        *("GET /notes/{note_id}/preview", "GET /notes/{note_id}/card", "POST /recover/{email}"),
    },
    "clinic": {"job:newsletter", "job:print_label"},
}
UNPROVEN = {
    "desk": {"GET /pages", "GET /total", "GET /themes/{theme_id}", "POST /notes/{note_id}/index"},
    "clinic": set(),
}
SETTINGS = {
    "desk": ('app = "main:app"\njobs = "jobs:app"', '{ sql = "db/*.sql" }'),
    "clinic": ('app = "wsgi:application"\njobs = "clinic.tasks:app"', '"django"'),
}


def exercise(project, app, *, faulty):
    shutil.copytree(APPS / app, project.root, dirs_exist_ok=True)
    top, migrate = SETTINGS[app]
    project.configure(f"[tool.hermetic]\n{top}\n[tool.hermetic.database]\nmigrate = {migrate}")
    project.write("switch.py", f"FAULTY = {faulty}")
    if app == "desk":
        project.write("db/0_queue.sql", SchemaManager.get_schema())
        if faulty:
            (project.root / "db/2_repairs.sql").unlink()
    return project.hermetic("exercise", "--json", "--workers", "1", "--runs", "4")


def verdicts(run, status):
    return {record["name"] for record in run.json["data"]["records"] if record["tenant"] == status}


@pytest.mark.parametrize("app", FAULTS)
def test_each_fault_is_found_on_its_own_operation_and_nothing_else(project, app):
    run = exercise(project, app, faulty=True)
    assert run.status == 1, run.output
    data = run.json["data"]
    found = {record["name"]: record["findings"] for record in data["records"] if record["findings"]}
    codes = {name: [each["code"] for each in findings] for name, findings in found.items()}
    assert codes == {name: [code] for name, (code, _) in FAULTS[app].items()}
    for name, (_, words) in FAULTS[app].items():
        assert words in found[name][0]["cause"], found[name]
    crossed = {name for name, (code, _) in FAULTS[app].items() if code in (LEAK, WRITE)}
    assert verdicts(run, "crossed") == crossed
    assert "canary" not in str([found[name] for name in crossed]).lower()

    of_schema = [(each["code"], each["key"]) for each in data["app"]["findings"]]
    if app == "desk":
        assert of_schema == [("X_ENTITY_TENANT_UNDECLARED", "leads")]
        assert "limit notes to the caller's tenant" in found["DELETE /notes/{note_id}"][0]["fix"]
        assert 'hermetic.Override(may_repeat={"insert charges"' in found["job:charge"][0]["fix"]
    else:
        assert not of_schema
        assert "a cache" in found["GET /dashboard/"][0]["fix"]
        for name, source in LINES.items():
            file, _, line = found[name][0]["at"].rpartition(":")
            assert source in (project.root / file).read_text().splitlines()[int(line) - 1]


@pytest.mark.parametrize("app", FAULTS)
def test_the_repaired_app_has_no_finding(project, app):
    run = exercise(project, app, faulty=False)
    assert (run.status, run.json["findings"]) == (0, []), run.output
    assert {record["outcome"] for record in run.json["data"]["records"]} == {"reached"}
    assert verdicts(run, "public") == PUBLIC[app]
    assert verdicts(run, "unproven") == UNPROVEN[app]


def test_cross_tenant_needs_a_reason_and_does_nothing_outside_the_pass():
    with pytest.raises(hermetic.HermeticError, match="cross_tenant needs a reason"):
        hermetic.cross_tenant(" ")
    assert hermetic.cross_tenant("anyone may count")(len)("abc") == 3


@pytest.mark.parametrize(
    "escape",
    [
        str,
        str.upper,
        quote,
        quote_plus,
        html.escape,
        json.dumps,
        lambda text: json.dumps(quote(text)),
    ],
)
def test_a_key_is_found_however_it_is_escaped_but_not_within_a_longer_one(escape):
    draw = random.Random(0)
    for _ in range(50):
        key = "k" + "".join(draw.choices("ab1é&/<' ", k=8)) + "z"
        known = [marks.Mark(key, "notes", "notes")]
        page = f"<p>{escape(key)}</p>".encode()
        assert list(marks.find(known, [("the page", page)])) == [("the page", *known)]
        assert not list(marks.find(known, [("the page", escape(key + "0"))]))
        assert not marks.unsent(known, {"query": {"q": escape(key)}})
