"""Read a project's Python files, without running any, for what its configuration must name."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hermetic import layout
from hermetic.adoption.cast import Cast
from hermetic.errors import HermeticError
from hermetic.layout import DJANGO_SETTINGS

MOST_FILES = 20_000
LARGEST_FILE = 1 << 20

_SKIPPED = re.compile(
    r"\..*|node_modules|site-packages|__pycache__|build|dist|docs?|examples?|migrations"
)
_A_TEST = re.compile(r"tests?(_.*)?\.py|.*_tests?\.py")
_DEFINES_A_TEST = re.compile(rb"^\s*(async )?def test", re.M)
_POSTGRES = re.compile(r"(django\.db\.backends\.)?(postgres(ql)?|pg|pgsql|psql)", re.I)
_WORTH_PARSING = re.compile(
    rb"environ|getenv|env\b|config\(|Settings|FastAPI|Flask|Starlette|Litestar|_application|Celery|DBOS"
    rb"|procrastinate|dramatiq|\brq\b|TEST_RUNNER|Base|SQLAlchemy|SQLModel|\.Model|create_all|redis|_engine"
    rb"|token|models\.|AUTH_USER_MODEL|Abstract\w*User"
)
_APPS = (
    "FastAPI",
    "Flask",
    "Starlette",
    "Litestar",
    "Quart",
    "get_wsgi_application",
    "get_asgi_application",
)
_READS_A_VARIABLE = re.compile(r"(os\.)?(getenv|environ\.(get|setdefault))|(env|config)(\.\w+)?")


@dataclass
class Survey:
    test_files: list[Path] = field(default_factory=list)
    tests_create_tables: bool = False
    imports: set[str] = field(default_factory=set)
    calls: set[str] = field(default_factory=set)
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that it reads, each with its default if that is a string."""
    switches: dict[str, str] = field(default_factory=dict)
    """Those that it compares with a name for Postgres, each with that name."""
    apps: list[str] = field(default_factory=list)
    queues: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    """For each table, the "module:Base" that it is defined on."""
    django_settings: str | None = None
    """The one that a conftest chooses."""
    test_runner: str | None = None
    cast: Cast = field(default_factory=Cast)


def take(root: Path) -> Survey:
    survey = Survey()
    for path in _files(root):
        parts = path.relative_to(root).parts
        source = _source(path)
        if _A_TEST.fullmatch(path.name) and _DEFINES_A_TEST.search(source):
            survey.test_files.append(path)
        if tree := _parse(source):
            in_tests = bool(
                _A_TEST.fullmatch(path.name) or {"tests", "test", "conftest.py"} & {*parts}
            )
            _read(survey, tree, path.name, in_tests=in_tests)
            if not in_tests:
                survey.switches |= _switches(tree)
                _find_objects(survey, tree, _module_name(root, path))
                survey.cast.read(tree, _module_name(root, path))
    return survey


def ignored_runner(name: str) -> HermeticError:
    cause = f"the settings name a TEST_RUNNER, {name}, which pytest does not use"
    return HermeticError("X_DJANGO_TEST_RUNNER", cause, "move what it sets up into conftest.py")


def _files(root: Path) -> Iterator[Path]:
    """The shallowest first, as the likeliest to hold the app."""
    found = islice((f for f in layout.walk(root, _SKIPPED) if f.suffix == ".py"), MOST_FILES + 1)
    yield from sorted(found, key=lambda path: (len(path.parts), path.name == "asgi.py", path))


def _source(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() and path.stat().st_size <= LARGEST_FILE else b""
    except OSError:
        return b""


def _parse(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source) if _WORTH_PARSING.search(source) else None
    except (SyntaxError, ValueError, RecursionError):
        return None


def _module_name(root: Path, path: Path) -> str:
    parts, folder = [] if path.name == "__init__.py" else [path.stem], path.parent
    while folder != root and ((folder / "__init__.py").exists() or not _is_a_top(folder)):
        parts.insert(0, folder.name)
        folder = folder.parent
    return ".".join(parts)


def _is_a_top(folder: Path) -> bool:
    return folder.name == "src" or any(
        (folder / name).exists() for name in ("manage.py", "pyproject.toml")
    )


def _name(node: ast.AST | None) -> str:
    """The dotted name that an expression is, or that it calls."""
    if isinstance(node, ast.Call):
        return _name(node.func)
    if isinstance(node, ast.Attribute):
        return f"{_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _text(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _read(survey: Survey, tree: ast.Module, file: str, *, in_tests: bool) -> None:
    def variable(name: str, default: ast.AST | None) -> None:
        if name and not survey.variables.get(name):
            survey.variables[name] = _text(default)

    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            survey.imports.update(name.name.partition(".")[0] for name in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            survey.imports.add(node.module.partition(".")[0])
        elif isinstance(node, ast.Subscript) and _name(node.value).endswith("environ"):
            variable(_text(node.slice), None)
        elif _text(node).endswith(("RedisCache", "ValkeyCache")):
            survey.imports.add("redis")
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript):
            if _text(node.targets[0].slice) == DJANGO_SETTINGS and file == "conftest.py":
                survey.django_settings = _text(node.value) or None
        elif isinstance(node, ast.Assign) and _name(node.targets[0]) == "TEST_RUNNER":
            if not _text(node.value).endswith("django.test.runner.DiscoverRunner"):
                survey.test_runner = _text(node.value) or "a computed one"
        elif isinstance(node, ast.Call):
            survey.calls.add(last := _name(node).rpartition(".")[2])
            survey.tests_create_tables |= in_tests and last == "create_all"
            if _READS_A_VARIABLE.fullmatch(_name(node)) and node.args:
                defaults = [
                    *node.args[1:2],
                    *(k.value for k in node.keywords if k.arg == "default"),
                    None,
                ]
                variable(name := _text(node.args[0]), defaults[0])
                if name == DJANGO_SETTINGS and file == "conftest.py":
                    survey.django_settings = _text(defaults[0]) or None
        elif isinstance(node, ast.ClassDef) and any(
            "Settings" in _name(base) for base in node.bases
        ):
            prefix = re.search(r"env_prefix['\"]?\s*[=:]\s*['\"](\w*)", ast.unparse(node))
            for item in node.body:
                if isinstance(item, ast.AnnAssign):
                    variable(
                        f"{prefix[1] if prefix else ''}{_name(item.target)}".upper(), item.value
                    )


def _switches(tree: ast.Module) -> dict[str, str]:
    """As in `if os.getenv("DB") == "postgres"`, also by way of an assignment."""

    def variable(node: ast.AST) -> str:
        if isinstance(node, ast.Subscript) and _name(node.value).endswith("environ"):
            return _text(node.slice)
        if isinstance(node, ast.Call) and node.args and _READS_A_VARIABLE.fullmatch(_name(node)):
            return _text(node.args[0])
        return ""

    held = {_name(n.targets[0]): variable(n.value) for n in tree.body if isinstance(n, ast.Assign)}
    return {
        name: _text(part)
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare)
        and (name := variable(node.left) or held.get(_name(node.left)))
        for part in ast.walk(node.comparators[0])
        if _POSTGRES.fullmatch(_text(part))
    }


def _find_objects(survey: Survey, tree: ast.Module, module: str) -> None:
    def makes(node: ast.AST | None, kinds: tuple[str, ...]) -> bool:
        return isinstance(node, ast.Call) and _name(node).rpartition(".")[2] in kinds

    factories = {
        node.name: len(node.args.args) == len(node.args.defaults)
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and any(makes(part, _APPS) for part in ast.walk(node))
    }
    apps = []
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            target = f"{module}:{_name(node.targets[0] if isinstance(node, ast.Assign) else node.target)}"
            if makes(node.value, (*_APPS, *factories, "create_app")):
                apps.append(target)
            queue = ("Celery", "DBOS", *(["App"] if "procrastinate" in survey.imports else []))
            survey.queues += [target] if makes(node.value, queue) else []
        elif isinstance(node, ast.ClassDef) and node.bases:
            named = any(
                _name(t) == "__tablename__" for i in node.body for t in getattr(i, "targets", ())
            )
            base = _name(node.bases[0])
            if any(keyword.arg == "table" for keyword in node.keywords):
                survey.models.append(f"{module}:{node.name}")
            elif named or (base.endswith(".Model") and "flask_sqlalchemy" in survey.imports):
                survey.models.append(f"{module}:{base.removesuffix('.Model')}")
    survey.apps += apps or [
        f"{module}:{name}()" for name, bare in sorted(factories.items()) if bare
    ]
