"""Drivers that are not as hermetic knows them, and the import hook that patches them."""

import sys

import pytest

IMPORT = """
    import sys, hermetic
    try:
        driver = __import__(sys.argv[1])
        getattr(driver, "use", lambda: None)()
    except hermetic.HermeticError as error:
        print(error)
"""
MOVED = {
    "psycopg": "class Connection: connect = staticmethod(print)",
    "psycopg2": "connect = extensions = print",
    "asyncpg": "connect_utils = None",
    "pg8000": "core = None",
}
RESHAPED = {
    "asyncpg": """
        class connect_utils:
            _parse_connect_arguments = lambda: [[], object(), None]

        def use():
            connect_utils._parse_connect_arguments()
    """,
    "pg8000": """
        class core:
            class CoreConnection:
                def __init__(self, address=None): ...

        use = core.CoreConnection
    """,
}


def guarded(project, script, *arguments):
    project.write("script.py", script)
    run = project.run(
        [sys.executable, "script.py", *arguments], HERMETIC_DATABASES="[]", HERMETIC_SANDBOX=""
    )
    assert (run.status, run.stderr) == (0, "")
    return run.stdout


@pytest.mark.parametrize(("name", "source"), [*MOVED.items(), *RESHAPED.items()])
def test_a_moved_seam_is_a_coded_error(project, name, source):
    project.write(f"{name}.py", source)
    said = guarded(project, IMPORT, name)
    assert said.startswith(f"X_INVARIANT: {name} ")
    assert "fix: pip install" in said


@pytest.mark.parametrize("name", MOVED)
def test_the_installed_drivers_have_their_seams(project, name):
    assert guarded(project, IMPORT, name) == ""


def test_the_import_hook_leaves_imports_as_they_were(project):
    (project.root / "just_a_folder").mkdir()
    project.write("library/__init__.py", "")
    script = """
        import importlib.util, importlib.resources, sys, warnings
        from hermetic.patching import when_imported

        warnings.simplefilter("ignore", ImportWarning)
        class Legacy:
            def find_module(self, name, path): ...
        sys.meta_path.insert(1, Legacy())
        sys.modules["blocked"] = None
        for name in ("blocked", "just_a_folder", "absent", "library"):
            when_imported(name, lambda module: print(module.__name__))

        assert importlib.util.find_spec("absent") is None
        import just_a_folder, library
        assert (importlib.resources.files(library) / "__init__.py").is_file()
        assert type(library.__loader__).__name__ == "SourceFileLoader"
        when_imported("library", lambda module: print("late"))
        importlib.reload(library)
    """
    assert guarded(project, script).split() == ["library", "late", "library", "late"]
