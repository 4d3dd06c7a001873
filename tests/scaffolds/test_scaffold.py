"""One project is scaffolded by every kind, and then what was written is run, whole and broken."""

import re
import shutil
import sys
from pathlib import Path

import pytest
from projects import Project

SCHEMA = """
create table plans (code text primary key);
insert into plans values ('free');
create table orgs (
    id serial primary key, name text not null unique, plan_id text not null references plans);
create table users (id serial primary key, email text unique);
create table members (
    org_id int not null references orgs, user_id int not null references users,
    role text not null default 'member' check (role in ('member', 'admin')),
    primary key (org_id, user_id));
create table notes (
    id serial primary key, org_id int not null references orgs, title text not null,
    body text not null, sent timestamptz, reads int not null default 0 check (reads >= 0));
create table "it's ""odd"" %s" (
    "class" serial primary key, "a {b}" text not null unique, low int not null, high int not null,
    constraint ordered check (low < high), constraint idle check (low = low));
"""
SETTINGS = """
[tool.hermetic.components]
folders = ["templates/parts"]

[tool.ruff]
line-length = 100
lint.select = ["E", "F", "W", "I", "B", "UP", "SIM", "RUF", "PT", "PTH"]
"""
EXERCISE = """\
import hermetic

exercise = hermetic.Exercise(
    tenants="orgs",  # Who owns what.
    actors="users",
    sign_in=lambda user: {"X-User": str(user.id)},
    setup=lambda network: network.mock("http://courier.test/*", hermetic.Response(200)),
    public={"GET /orgs": "a directory"},
    overrides={"GET /signed": hermetic.Override(headers={"X-Signature": "signed"})},
)
"""
FILES = {
    "exercise.py": EXERCISE,
    "prompts/triage.md": "Sort each {question} by its urgency.\n",
    "prompts/unused.md": "Nothing reads this.\n",
    "templates/page.html": '<html lang="en"><title>{{ note.title }} | Desk</title><h1>{{ note.title }}</h1>',
    "templates/parts/card.html": """{# {{ hidden }} #}{% set mark = "!" %}
        <h2>{{ note.title|trim }}{{ mark }}</h2>{% if note.is_new %}<b>{{ note.count }}</b>{% endif %}
        {% for tag in note.tags %}<i>{{ tag.name }} {{ tag.slug }}</i>{% endfor %}
        {{ owner.email }} {{ made_at.year is defined }}""",
    "templates/parts/rule.html": "<p>The end</p>",
    "templates/parts/rule.states.toml": 'version = 1\n[[states]]\nslug = "plain"\n',
    "templates/parts/wrong.html": "{{ 1 // 0 }}",
    "tests/conftest.py": 'import pytest\n\n\n@pytest.fixture(autouse=True)\ndef db():\n    return "ours"\n',
    "tests/test_model_users.py": "# Mine.\n",
}
KINDS = {
    "operation": "*",
    "page": "/pages/{note_id}",
    "job": "*",
    "model": "*s",
    "component": "*",
    "prompt": "*",
}
MORE = ["job", "sned", "page", "/orgs"]


def furnish(project):
    project.schema(SCHEMA, SETTINGS, top='app = "desk:app"\njobs = "desk:queue"')
    shutil.copy(Path(__file__).with_name("desk.py"), project.root)
    for name, content in FILES.items():
        project.write(name, content)
    return project


@pytest.fixture(scope="module")
def desk(tmp_path_factory, environment):
    project = furnish(Project(tmp_path_factory.mktemp("desk"), environment))
    words = [word for wish in KINDS.items() for word in wish]
    said = project.hermetic("scaffold", *words, *MORE, "--json", "--no-run").json
    project.findings, project.said = said["findings"], said["data"]
    return project


def failures(run):
    return set(re.findall(r"^(?:FAILED|ERROR) tests/test_(\w+)\.py::test_(\w+)", run.stdout, re.M))


PLANTED = {
    ("get_faults_leak_note_id", "another_tenant_is_denied"),
    ("get_faults_loop", "more_rows_take_no_more_statements"),
    ("get_faults_open", "it_refuses_a_caller_who_has_not_signed_in"),
    ("job_count", "its_worker_may_die"),
}


def test_what_is_written_is_red_for_the_planted_faults_alone(desk):
    run = desk.pytest("--tb=line", "-m", "not e2e and not eval")
    assert failures(run) == PLANTED, run.output
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) > 60


def test_each_fault_is_reported(desk):
    assert sorted(finding["code"] for finding in desk.findings) == [
        "X_CONTRACT_DEFECT",
        "X_CONTRACT_DEFECT",
        "X_CONTRACT_EXERCISE_UNREACHED",
        "X_JOB_CRASH_DIVERGED",
        "X_QUERY_SCALES_WITH_ROWS",
        "X_SCAFFOLD_NOT_WRITTEN",
        "X_SCAFFOLD_UNKNOWN",
        "X_SCAFFOLD_UNKNOWN",
        "X_SCAFFOLD_UNREPEATABLE",
        "X_TEMPLATE_FAILED",
        "X_TENANT_LEAK",
    ], desk.findings
    assert "hermetic scaffold job send" in [finding["fix"] for finding in desk.findings]


def test_a_name_needs_its_kind(project):
    project.hermetic("scaffold", "operation", "GET", "/notes").refused("X_USAGE")


def test_it_goes_red_when_a_handler_breaks(desk):
    run = desk.pytest("tests/test_get_notes_note_id.py", DESK_BROKEN="1")
    assert {name for _, name in failures(run)} == {
        "it_answers",
        "it_refuses_an_unknown_note_id",
        "another_tenant_is_denied",
    }


def test_it_passes_the_projects_lint(desk):
    for command in (["check"], ["format", "--check"]):
        run = desk.run([sys.executable, "-m", "ruff", *command, "tests", "exercise.py"])
        assert run.status == 0, run.output


def test_an_operation_gets_each_test_and_a_crash_gets_none(desk):
    assert desk.said["written"]["tests/test_delete_notes_note_id.py"] == [
        "test_it_answers",
        "test_it_refuses_a_caller_who_has_not_signed_in",
        "test_it_refuses_an_unknown_note_id",
        "test_another_tenant_is_denied",
        "test_more_rows_take_no_more_statements",
    ]
    written = (desk.root / "tests/test_delete_notes_note_id.py").read_text()
    assert written.count('role="admin"') == 2, "the stranger has the actor's role"
    assert 'assert not database.sql("select * from notes where id = %s", note.id)' in written
    assert not (desk.root / "tests/test_get_faults_crash.py").exists()
    assert (
        '{"name": org.name} in response.json()'
        in (desk.root / "tests/test_get_orgs.py").read_text()
    )
    assert '"signed"' not in (desk.root / "tests/test_get_signed.py").read_text()


def test_exercise_py_gets_the_entries_that_are_needed(desk):
    mock, override = desk.said["edited"]
    assert "http://rates.test/*" in mock
    assert '"voucher": ...' in override
    edited = (desk.root / "exercise.py").read_text()
    assert all(kept in edited for kept in ("# Who owns what.", "courier.test", "rates.test"))
    assert "tests/test_get_rates.py" in desk.said["written"]


def test_a_page_has_its_heading_metadata_and_visit(desk):
    written = (desk.root / "tests/test_page_pages_note_id.py").read_text()
    assert 'assert shown.one("h1").text == note.title' in written
    assert 'assert shown.meta.title == f"{note.title} | Desk"' in written
    assert 'page.goto(f"/pages/{note.id}")' in written


def test_a_job_has_its_run_retry_and_crash_proof(desk):
    assert desk.said["written"]["tests/test_job_send.py"] == [
        "test_it_runs",
        "test_it_is_tried_again_after_a_failed_request",
        "test_its_worker_may_die",
    ]
    assert "assert trace.result == note.id" in (desk.root / "tests/test_job_send.py").read_text()


def test_a_model_has_its_constraints_and_nothing_is_overwritten(desk):
    assert desk.said["written"]["tests/test_model_it_s_odd_s.py"] == [
        "test_a_row_is_stored",
        "test_a_required_column_refuses_null",
        "test_a_b_is_unique",
        "test_it_holds_to_ordered",
    ]
    assert "test_it_names_itself" in desk.said["written"]["tests/test_model_org.py"]
    assert any("no test of idle" in note for note in desk.said["notes"])
    assert (desk.root / "tests/test_model_users.py").read_text() == "# Mine.\n"


def test_a_component_has_two_states_unless_it_cannot_render(desk):
    states = (desk.root / "templates/parts/card.states.toml").read_text()
    assert re.findall(r'title = "(.*?)"', states) == [
        "Sample title",
        " ".join(["Sample title"] * 3),
    ]
    assert "hidden" not in states
    assert "mark" not in states
    assert not (desk.root / "templates/parts/wrong.states.toml").exists()


def test_a_prompt_has_an_eval_of_the_function_that_sends_it(desk):
    written = (desk.root / "tests/test_prompt_triage.py").read_text()
    assert "hermetic.Eval(\n    triage," in written
    assert '"by its urgency." in llm.seen[0].system' in written


def test_the_command_runs_what_it_wrote(project):
    project.configure("[tool.hermetic]")
    project.write("prompts/triage.md", FILES["prompts/triage.md"])
    source = Path(__file__).with_name("desk.py").read_text()
    head = "import httpx2\nSYSTEM = __loader__.get_data('prompts/triage.md').decode()\nasync "
    project.write("desk.py", head + source[source.index("def triage") :])
    project.write("conftest.py", "import desk\ndesk.SYSTEM = 'Another prompt.'")
    run = project.hermetic("scaffold", "prompt", "triage").refused("X_SCAFFOLD_RED")
    assert "wrote tests/test_prompt_triage.py\n  test_it_reaches_the_model" in run.stdout
    assert "1 failed, 1 deselected" in run.stdout


def test_an_app_that_ends_its_process(project):
    project.configure('[tool.hermetic]\napp = "gone:app"\ndeadline = 0.01')  # A test's, not ours.
    project.write("gone.py", "import os\nprint('no key', flush=True)\nos._exit(3)")
    run = project.hermetic("scaffold", "page", "/").refused("X_SCAFFOLD_UNREPEATABLE")
    assert "ended with status 3\n    no key" in run.stderr


@pytest.mark.in_full
def test_the_visits_and_mounts_pass(desk):
    desk.pytest("-m", "e2e").expect(passed=4)


@pytest.mark.in_full
@pytest.mark.parametrize("example", ["fastapi_notes", "django_shop"])
def test_the_examples(project, example):
    shutil.copytree(
        Path(__file__).parents[2] / "examples" / example, project.root, dirs_exist_ok=True
    )
    project.plugins(*["django"] * (example == "django_shop"))
    for kind in ("operation", "job", "model", *["page", "component"] * (example == "django_shop")):
        run = project.hermetic("scaffold", kind, "*")
        assert run.status == 0, run.output
        assert " passed in " in run.stdout
