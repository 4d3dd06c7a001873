"""pytest removes `tmp_path`. A test that needs a folder elsewhere removes it itself."""

import ast
from pathlib import Path


def untidy(source):
    for function in ast.walk(ast.parse(source)):
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            names = {getattr(n, "attr", getattr(n, "id", "")) for n in ast.walk(function)}
            if "mkdtemp" in names and "rmtree" not in names:
                yield function.name


def test_whoever_makes_a_temporary_folder_removes_it():
    assert list(untidy("def leaves(): tempfile.mkdtemp()")) == ["leaves"]
    sources = {path: path.read_text() for path in Path(__file__).parent.rglob("*.py")}
    found = [(p, name) for p, text in sources.items() if "mkdtemp" in text for name in untidy(text)]
    assert found == []
