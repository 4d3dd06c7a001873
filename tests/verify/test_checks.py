"""The static steps together, and those that run tools and guards."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from verify import checking
from verify.checking import ABOUT, ERRORS, GERMAN, LAYERS, PO, ROADMAP, SAVED, STATIC

from hermetic.errors import HermeticError
from hermetic.verify.step import Context

shop = checking.shop


@pytest.fixture
def only_stand_ins(shop, monkeypatch):
    """For tools that are not among our dependencies, and for ways in which a tool breaks."""
    found = lambda _, name: str(p) if (p := shop.root / ".bin" / name).exists() else None  # noqa: E731
    monkeypatch.setattr(Context, "program", found)


def follow(shop, finding):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert shop.run(["sh", "-c", finding.fix], PATH=path).status == 0


def test_each_fault_turns_its_own_step_red_until_it_is_fixed(shop):
    verify = 'roadmap = "ROADMAP.md"\nerrors = { base = "shop.errors:ShopError" }'
    shop.setup(verify, f'{ABOUT}{LAYERS}[tool.mypy]\n[tool.ruff]\nlint.select = ["F"]\n')
    gone = '\n\nclass Gone(ShopError):\n    code = "E_GONE"\n'
    clean = {
        "README.md": "# Shop\n",
        "ROADMAP.md": f"{ROADMAP}| Views | shipped | `shop/views.py` |\n",
        "docs/errors.md": "## E_GONE\n",
        "shop/__init__.py": "",
        "shop/errors.py": f'{ERRORS}{gone}    fix = "Order it again"\n',
        "shop/views.py": "",
        GERMAN: PO,
    }
    for name, content in clean.items():
        shop.write(name, content)
    upward = (
        "from shop import views as views\n\n\n" + clean["shop/errors.py"] + "\n\nprint(views)\n"
    )
    faults = [
        ("typecheck", "shop/views.py", 'print(1 + "1")\n', "X_TYPECHECK shop/views.py:1"),
        ("lint", "shop/views.py", "import os\n", "X_LINT shop/views.py:1"),
        ("boundaries", "shop/errors.py", upward, "X_IMPORT_BOUNDARY shop/errors.py:1"),
        ("filesize", "shop/views.py", "# line\n" * 501, "X_FILE_TOO_LONG shop/views.py:501"),
        ("package-shape", "README.md", "\n", "X_PACKAGE_SHAPE pyproject.toml:9"),
        ("errors", "shop/errors.py", ERRORS + gone, "X_ERROR_CODE shop/errors.py:7"),
        ("i18n", GERMAN, PO.replace("Körbchen", ""), f"X_I18N_MISSING {GERMAN}:6"),
        ("roadmap", "ROADMAP.md", f"{ROADMAP}| Views | |\n", "X_ROADMAP ROADMAP.md:3"),
    ]
    for step, name, content, place in faults:
        shop.write(name, content)
        assert {each: found for each in STATIC if (found := shop.places(each))} == {step: [place]}
        shop.write(name, clean[name])
    run = shop.hermetic("verify", "--only", ",".join(STATIC), "--json")
    assert [step["status"] for step in run.json["data"]["steps"]] == ["passed"] * 8, run.output


def test_a_step_with_nothing_to_check_says_why(shop):
    for name in STATIC:
        outcome = shop.step(name)
        assert (bool(outcome.skipped), outcome.findings) == (True, []), name


@pytest.mark.parametrize(
    ("step", "verify"),
    [
        ("filesize", "filesize = { lines = 0 }"),
        ("filesize", 'filesize = { exempt = { "a.py" = "" } }'),
        ("boundaries", 'guards = { use = ["naive"] }'),
        ("errors", 'errors = { docs = "a.md" }'),
        ("errors", 'errors = { base = "a:ShopError", codes = "nowhere:CODES" }'),
        ("errors", 'errors = { base = "a:ShopError", codes = "os:sep" }'),
        ("roadmap", 'roadmap = "gone.md"'),
        ("i18n", 'i18n = { locale = ["de"] }'),
    ],
)
def test_bad_settings_are_refused(shop, step, verify):
    shop.setup(verify)
    shop.write("a.py", ERRORS)
    with pytest.raises(HermeticError, match="X_CONFIG_INVALID"):
        shop.step(step)


def test_ruff_changes_no_file_and_its_fixes_run(shop):
    shop.write("ruff.toml", 'fix = true\nfix-only = true\nlint.select = ["F"]\n')
    assert shop.step("lint").findings[0].cause == "ruff checked no file"
    file = shop.write("a b.py", "import os\nx=1\n")
    findings = shop.step("lint").findings
    assert ([f.code for f in findings], file.read_text()) == (
        ["X_LINT", "X_FORMAT"],
        "import os\nx=1\n",
    )
    for finding in findings:
        follow(shop, finding)
    assert shop.places("lint") == []
    shop.write("a b.py", "def f(:\n    pass\n")
    (shop.root / "old.py").write_bytes(b"x = '\xe9'\n")
    assert set(shop.places("lint")) == {"X_LINT a b.py:1", "X_LINT old.py:1"}
    shop.write("ruff.toml", "nonsense = 1\n")
    assert set(shop.places("lint")) == {"X_TOOL_FAILED None"}


def test_mypy_keeps_to_its_own_files_and_reports_syntax(shop):
    shop.write("setup.cfg", "[mypy]\nfiles = app\n")
    shop.write("app/notes.txt", "")
    shop.write("other.py", "def (\n")
    assert shop.places("typecheck") == ["X_TOOL_FAILED None"]
    shop.write("app/a.py", "x = 1\ny = = 2\n")
    assert set(shop.places("typecheck")) == {"X_TYPECHECK app/a.py:2"}
    shop.write("mypy.ini", "[mypy]\nstrcit = true\n")
    assert "strcit" in shop.step("typecheck").findings[0].cause


def test_pyright_reports_errors_and_never_passes_on_no_file(shop):
    shop.write("pyrightconfig.json", "{}")
    assert [f.cause for f in shop.step("typecheck").findings] == ["pyright checked no file"]
    shop.write("a.py", 'x = 1\ny: int = "a"\n')
    assert shop.places("typecheck") == ["X_TYPECHECK a.py:2"]


WARNED = {"summary": {"filesAnalyzed": 1}}
WARNED["generalDiagnostics"] = [{"file": "a.py", "severity": "warning", "message": "Unused"}]
CRASHED = "X_TOOL_FAILED None"


@pytest.mark.parametrize(
    ("step", "tool", "status", "said", "place"),
    [
        ("typecheck", "mypy", 1, "", CRASHED),
        ("typecheck", "mypy", 1, "{cut", CRASHED),
        ("typecheck", "pyright", 0, "", CRASHED),
        ("typecheck", "basedpyright", 1, json.dumps(WARNED), "X_TYPECHECK a.py:1"),
        ("typecheck", "ty", 1, "a.py:2:7: error[invalid-assignment] No", "X_TYPECHECK a.py:2"),
        ("typecheck", "ty", 0, "WARN No python files found under the given path(s)", CRASHED),
        ("lint", "flake8", 1, "./a.py:1:1: F401 unused\n./.env/b.py:1:1: E1 x", "X_LINT a.py:1"),
        ("lint", "flake8", 0, "0          total files processed", CRASHED),
        ("lint", "black", 1, "would reformat a.py", "X_FORMAT a.py:1"),
        ("lint", "black", 0, "No Python files are present to be formatted.", CRASHED),
        ("lint", "black", 123, "error: cannot format a.py", CRASHED),
        ("package-shape", "uv", 1, "`uv.lock` needs to be updated", "X_LOCK_STALE uv.lock:1"),
        ("package-shape", "uv", 2, "error: Failed to parse `uv.lock`", CRASHED),
        ("package-shape", "poetry", 1, "changed significantly", "X_LOCK_STALE poetry.lock:1"),
        ("package-shape", "pdm", 1, "Lockfile doesn't satisfy", "X_LOCK_STALE pdm.lock:1"),
    ],
)
@pytest.mark.usefixtures("only_stand_ins")
def test_a_tool_that_is_missing_broken_or_unhappy_is_red(shop, step, tool, status, said, place):
    shop.write("a.py", "")
    if step == "package-shape":
        shop.write(f"{tool}.lock", "")
    else:
        shop.setup(rest=f"[tool.{tool}]")
    [missing] = shop.step(step).findings
    assert (missing.code, missing.fix) == ("X_TOOL_MISSING", f"python -m pip install {tool}")
    shop.write(f".bin/{tool}", "#!/gone/python\n").chmod(0o755)
    assert "--force-reinstall" in shop.step(step).findings[0].fix
    shop.stand_in(tool, status, said)
    assert shop.places(step) == [place]


def test_import_linter_without_contracts_or_with_unlisted_layers_is_red(shop):
    for name in ("__init__", "views", "errors", "extra"):
        shop.write(f"shop/{name}.py", "")
    for settings, said in [
        (f"{LAYERS}exhaustive = true", "shop.extra"),
        (LAYERS.partition("[[")[0] + "contracts = []", "No contracts"),
        (LAYERS.replace('"shop"', '"gone"'), "gone"),
    ]:
        shop.setup(rest=settings)
        [finding] = shop.step("boundaries").findings
        assert said in finding.cause


@pytest.mark.usefixtures("only_stand_ins")
def test_an_import_linter_that_accepts_no_contracts_is_not_believed(shop):
    shop.setup(rest=LAYERS)
    shop.stand_in("lint-imports", 0, "Contracts: 0 kept, 0 broken.")
    assert shop.places("boundaries") == [CRASHED]


GUARDED = """\
# coding: UTF-8, as in café
import datetime as dt
from datetime import UTC, datetime
datetime.now()  # naive-datetime
dt.datetime.now(tz=None)  # naive-datetime
dt.datetime(2020, 1, 1)  # naive-datetime
datetime.fromtimestamp(1)  # naive-datetime
column(default=datetime.utcnow)  # naive-datetime
column(default=datetime.now)  # naive-datetime
datetime.now(UTC), datetime(2020, 1, 1, tzinfo=UTC), datetime(*parts), clock.now(), dt.date.today()
datetime.now().astimezone(), datetime(1, 1, 1).replace(tzinfo=UTC), make_aware(datetime(1, 1, 1))
datetime.now()  # hermetic: allow naive-datetime: the wall clock
# hermetic: allow naive-datetime: the wall clock
datetime.now()
datetime.now()  # hermetic: allow naive-datetime:  # naive-datetime
datetime.now(), "# hermetic: allow naive-datetime: only text"  # naive-datetime
raise Exception("no")  # hermetic: allow naive-datetime: another guard  # bare-exception
try: raise ValueError
except (KeyError, Exception): pass  # bare-exception
except Exception: log()
except: log()  # bare-exception
try: pass
except: raise
"""


@pytest.mark.parametrize("saved", SAVED)
def test_shipped_guards_are_off_until_named_and_take_reasons(shop, saved):
    (shop.root / "a.py").write_bytes(SAVED[saved](GUARDED))
    shop.write("plain.py", "datetime.now()")
    shop.write("old/b.py", "def (\n")
    assert shop.step("boundaries").skipped
    use = 'guards.use = ["naive-datetime", "bare-exception"]\n'
    shop.setup(use + 'guards.exempt = { old = "on its way out" }')
    found = {(f.at, f.cause.partition(":")[0]) for f in shop.step("boundaries").findings}
    marks = enumerate((line.rpartition("# ")[2] for line in GUARDED.splitlines()), 1)
    assert found == {(f"a.py:{n}", mark) for n, mark in marks if re.fullmatch(r"\w+-\w+", mark)}
    shop.setup(use + 'guards.exempt = { "[ap]*" = "tested above" }')
    assert shop.places("boundaries") == ["X_SOURCE_UNREADABLE old/b.py:1"]
    shop.setup(use + 'guards.exempt = { "*" = "all" }')
    assert shop.step("boundaries").skipped


def test_own_guards_report_and_a_broken_one_is_red(shop):
    shop.write("guards/_shared.py", "")
    shop.write("guards/top.py", "def check(path, tree):\n    yield tree.body[0], path.name, 'Go'\n")
    shop.write("guards/raises.py", "def check(path, tree):\n    yield 1 / 0\n")
    shop.write("guards/typo.py", "def chekc(path, tree): ...\n")
    shop.setup('guards.exempt = { guards = "helpers" }')
    shop.write("a.py", "\nx = 1\n")
    shop.write("b.py", "x = 1  # hermetic: allow top: it is fine\n")
    shop.write("c.py", "#" * 2**23 + "\n")
    assert shop.places("boundaries") == [
        "X_GUARD_BROKEN guards/typo.py:1",
        "X_GUARD_BROKEN guards/raises.py:2",
        "X_GUARD a.py:2",
        "X_SOURCE_UNREADABLE c.py:1",
    ]
    shop.write("guards/__init__.py", "")
    assert "X_GUARD_BROKEN guards/typo.py:1" not in shop.places("boundaries")


def test_filesize_counts_what_people_wrote(shop):
    settings = 'filesize.lines = 3\nfilesize.include = ["*.py", "*.lock"]\n'
    shop.setup(settings)
    for name, saved in SAVED.items():
        (shop.root / f"{name}.py").write_bytes(saved("# é\n" * 3))
        (shop.root / f"m_{name}.py").write_bytes(saved("# Generated by Django 5.2\n\n\n\n"))
    shop.write("versions/a.py", '"""Add"""\n\n\ndown_revision = None\n')
    shop.write("uv.lock", "\n" * 9)
    shop.write("[long].py", "# DO NOT EDIT the next line\n2\n3\n4")
    [finding] = shop.step("filesize").findings
    assert finding.at == "[long].py:4"
    line, table = re.search(r"add (.*) under (.*)", finding.fix).groups()
    shop.setup(settings, f"{table}\n{line}")
    assert shop.places("filesize") == []


def test_package_shape_checks_metadata_and_its_claims(shop):
    shop.write("src/shop/__init__.py", "")
    shop.write("vendor/py.typed", "")
    shop.write("Readme.rst", "Shop\n")
    for more, said in [
        ('dependencies = ["a b"]', "dependencies"),
        ('readme = {file = "X.md", content-type = "text/markdown"}', "X.md"),
    ]:
        shop.setup(rest=ABOUT + more)
        [finding] = shop.step("package-shape").findings
        assert said in finding.cause
        line = int(finding.at.partition(":")[2])
        assert (shop.root / "pyproject.toml").read_text().splitlines()[line - 1] == more
    shop.setup(rest=ABOUT + 'classifiers = ["Typing :: Typed"]')
    [finding] = shop.step("package-shape").findings
    follow(shop, finding)
    assert shop.places("package-shape") == []
