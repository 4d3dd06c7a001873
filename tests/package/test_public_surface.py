import re
import sys
from pathlib import Path

import pytest

import hermetic
from hermetic.codes import CODES

PUBLIC = """
Api ApiResponse Budget Case Change Clock CrashProof Database Deploy Eval EvalRun Exercise Factories
Factory Graph HermeticError Idp Job Jobs Llm Mail Mount Mounted Network Off Override Passkey Patch
Push QueryLoopASGI QueryLoopWSGI Request Response Row Seed SharedExamples SignIn State Statements
Subscribe Subscription Trace assert_accepts assert_denied assert_deterministic assert_error
assert_idempotent assert_matches_openapi assert_mcp_tool assert_rejects assert_row_equal
assert_within_budget auth_request cross_tenant expected_query_loop expected_seq_scan job_context
job_recovery lint_factories scorers seed wait_for_service_worker watch_registry
"""
SOURCE = Path(hermetic.__file__).parent


def modules_loaded_by(project, code):
    probe = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    run = project.run([sys.executable, "-c", probe])
    assert run.status == 0, run.output
    return set(run.stdout.split())


def test_importing_hermetic_loads_nothing_else(project):
    assert modules_loaded_by(project, "import hermetic") == {"hermetic"}


def test_the_public_names_load_neither_pytest_nor_the_apps_libraries(project):
    packages = {n.partition(".")[0] for n in modules_loaded_by(project, "from hermetic import *")}
    assert not packages & {"pytest", "_pytest", "psycopg", "psycopg2", "asyncpg", "sqlalchemy"}


def test_the_public_names():
    assert dir(hermetic) == hermetic.__all__ == PUBLIC.split()
    assert [getattr(hermetic, name).__name__ for name in hermetic.__all__] == hermetic.__all__
    with pytest.raises(AttributeError, match="Databse"):
        _ = hermetic.Databse


def test_every_code_in_use_is_explained_and_every_explained_code_is_in_use():
    files = {*SOURCE.rglob("*.py"), *SOURCE.rglob("*.sql")} - {*SOURCE.glob("codes/*")}
    source = "\n".join(path.read_text(encoding="utf-8") for path in files)
    assert set(re.findall(r"\bX_(?!OK\b)[A-Z0-9_]+\b", source)) == set(CODES)
