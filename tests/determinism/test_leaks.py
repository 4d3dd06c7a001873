"""The leak guard, and log lines."""

import re

import pytest

APP = """
    import os, hermetic

    HANDLERS = hermetic.watch_registry("handlers", {"a": len})
    HOOKS = hermetic.watch_registry("hooks", [len, abs, min])
    FLAGS = hermetic.watch_registry("flags", {"on"})

    def lazily():
        os.environ.setdefault("APP_DEFAULT", "1")
"""
CONFTEST = """
    import os, sys, time
    from unittest import mock
    import pytest, app

    os.environ["KEPT"] = "1"

    def state():
        variables = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
        return (variables, os.getcwd(), sys.path[:], app.lazily, dict(app.HANDLERS), app.HOOKS[:],
            set(app.FLAGS), sys.modules.get("stripe"), sys.modules["json"], time.time())

    @pytest.fixture
    def clean(states=[]):
        states.append(state())
        assert states[-1] == states[0]
"""
LEAKS = {
    "os.environ['NEW'] = 'hunter2'": "added os.environ['NEW']",
    "os.environ.update(KEPT='2')": "changed os.environ['KEPT']",
    "os.environ.pop('KEPT')": "removed os.environ['KEPT']",
    "os.environ.setdefault('NEW', '')": "added os.environ['NEW']",
    "os.chdir('/')": "changed the working directory to /",
    "sys.path.insert(0, '/nowhere')": "added the sys.path entry '/nowhere'",
    "sys.path.pop(1)": "removed the sys.path entry",
    "mock.patch('app.lazily').start(); mock.patch('app.lazily').start()": "patch of app.lazily",
    "mock.patch.dict(os.environ, NEW='').start()": "never stopped its patch of mock.patch.dict",
    "sys.modules['stripe'] = mock.Mock(); import billing": "a fake in sys.modules['stripe']",
    "sys.modules['json'] = type(sys)('json')": "a fake in sys.modules['json']",
    "app.HANDLERS['b'] = abs": "added 'b' in the registry handlers",
    "app.HOOKS.remove(abs)": "removed abs in the registry hooks",
    "app.HOOKS.append(len)": "added len in the registry hooks",
    "app.FLAGS.clear()": "removed 'on' in the registry flags",
    "os.environ = dict(os.environ, NEW='1')": "replaced os.environ",
    "freezegun.freeze_time('2001-01-01').start()": "never stopped a freeze_time",
    "time_machine.travel(0).start()": "never stopped a time_machine.travel",
}


@pytest.fixture
def app(plain):
    plain.write("app.py", APP)
    plain.write("billing.py", "from stripe import Charge")
    plain.write("conftest.py", CONFTEST)
    return plain


def test_each_leak_fails_its_test_and_is_put_back(app):
    tests = "".join(f"def test_{n:02}(clean): {leak}\n" for n, leak in enumerate(LEAKS))
    imports = "import os, sys, app, freezegun, time_machine\nfrom unittest import mock\n"
    app.write(
        "test_it.py", f"{imports}{tests}def test_z(clean): assert 'billing' not in sys.modules"
    )
    run = app.pytest("-rN").expect(passed=len(LEAKS) + 1, errors=len(LEAKS))
    reports = re.split(r"_ ERROR at teardown of test_\d+ _", run.stdout)[1:]
    for report, words in zip(reports, LEAKS.values(), strict=True):
        assert "X_TEST_REGISTRY_LEAK" in report
        assert words in report
    assert "monkeypatch.setenv('NEW', ...)" in reports[0]
    assert "test_it.py:3" in reports[0]
    assert "hunter2" not in run.output
    alone = app.pytest("-rN", "-k", "test_09").expect(passed=1, errors=1)
    assert reports[9].strip("_\n").splitlines()[0] in alone.stdout


def test_what_is_no_leak(app):
    app.write(
        "settings.py",
        """
        import os, sys, types, app
        os.environ["BY_IMPORT"] = "1"
        sys.path.append("/vendored")
        sys.modules["settings.virtual"] = types.ModuleType("virtual")
        app.HOOKS.append(max)
        """,
    )
    app.write("optional.py", "import os; os.environ['WITHIN_A_PATCH'] = '1'")
    app.write(
        "test_it.py",
        """
        import os, sys, app, pytest
        from unittest import mock

        def test_undone(monkeypatch, tmp_path):
            monkeypatch.setenv("NEW", "1"), monkeypatch.chdir(tmp_path)
            monkeypatch.syspath_prepend(tmp_path), monkeypatch.setitem(sys.modules, "stripe", None)

        def test_first_imports():
            import settings, xml.parsers.expat
            app.lazily()

        def test_an_import_within_a_patch():
            with mock.patch.dict(os.environ):
                import optional

        def test_they_stay():
            assert os.environ["BY_IMPORT"] == os.environ["APP_DEFAULT"]
            assert "/vendored" in sys.path and max in app.HOOKS

        @pytest.fixture(scope="session")
        def never_tidied():
            os.environ["WIDE"] = "1"
            mock.patch("app.lazily").start()

        @pytest.fixture(scope="module", params=["a", "b"])
        def tidy(request):
            with mock.patch.dict(os.environ, MODULE=request.param):
                yield request.param

        @pytest.mark.parametrize("again", range(2))
        def test_wider_fixtures(never_tidied, tidy, again):
            assert (os.environ["WIDE"], os.environ["MODULE"]) == ("1", tidy)
        """,
    )
    app.pytest().expect(passed=8)


def test_fixtures_failed_tests_and_tolerated_names(app):
    app.configure('[tool.hermetic]\ntolerate_leaks = ["SHARED_*"]')
    app.write(
        "test_it.py",
        """
        import os, pytest

        class TestFixture:
            @pytest.fixture(scope="class")
            @staticmethod
            def untidy():
                os.environ["CLASS"] = "1"

            def test_changes_the_fixtures_variable(self, untidy):
                del os.environ["CLASS"]

            def test_has_it_back(self, untidy):
                assert os.environ["CLASS"]

        def test_fails_first():
            os.environ["NEW"] = os.environ["SHARED_ID"] = "1"
            assert False

        def test_after():
            assert {"CLASS", "NEW", "SHARED_ID"} & set(os.environ) == {"SHARED_ID"}
        """,
    )
    run = app.pytest().expect(passed=3, failed=1, errors=2)
    assert "fixtures_variable removed os.environ['CLASS']" in run.stdout
    assert "the class fixture \"untidy\" added os.environ['CLASS']" in run.stdout


@pytest.mark.parametrize(
    ("level", "shown"), [("", []), ("debug", ["DEBUG", "WARNING"]), ("ERROR", [])]
)
def test_log_level_shows_lines_and_leaves_caplog_alone(plain, level, shown):
    plain.write(
        "test_it.py",
        """
        import logging

        def test_it(caplog):
            logging.getLogger("shop").debug("one")
            logging.getLogger("shop").warning("password=%s", "hunter2")
            assert caplog.messages == ["password=hunter2"]
        """,
    )
    run = plain.pytest(LOG_LEVEL=level).expect(passed=1)
    assert re.findall(r"(\w+) shop: ", run.output) == shown
    assert "hunter2" not in run.output
