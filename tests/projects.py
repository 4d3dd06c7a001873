"""Small projects on disk, run the way a user runs them: by pytest or the CLI, in a new process."""

import json
import os
import re
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from hermetic import cache

TIMEOUT = 180
# pytest rewrites the asserts of any package that has the name given to -p, which takes seconds.
MODULES = {"django": "pytest_django.plugin", "asyncio": "pytest_asyncio.plugin"}

PYTEST_SETTINGS = """
[tool.pytest.ini_options]
pythonpath = ["."]
filterwarnings = ["error"]
addopts = "-p no:cacheprovider -rfE"
"""


def in_full(*cases):
    """More cases of a behaviour that is tested anyway, which only `scripts/test --full` runs."""
    return cases if os.environ.get("HERMETIC_TEST_MAJORS") else ()


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def expect(self, passed=0, failed=0, errors=0):
        """Exactly these outcomes, and the exit status that goes with them."""
        __tracebackhide__ = True
        summaries = re.findall(r"^.* in \d+\.\d+s.*$", self.stdout, re.M)
        assert summaries, self.output
        found = re.findall(r"(\d+) (passed|failed|error|skipped)", summaries[-1])
        wanted = {"passed": passed, "failed": failed, "error": errors}
        counts = {outcome: int(count) for count, outcome in found}
        assert counts == {name: n for name, n in wanted.items() if n}, self.output
        assert bool(self.status) == bool(failed or errors), self.output
        return self

    def refused(self, code):
        """It stopped with this error, once, and hermetic showed no traceback of its own."""
        __tracebackhide__ = True
        assert self.status != 0, self.output
        assert len(re.findall(rf"^(?:ERROR: )?{code}:", self.output, re.M)) == 1, self.output
        assert "fix: " in self.output, self.output
        assert not re.search(r'File ".*/hermetic/.*", line', self.output), self.output
        return self


class Project:
    def __init__(self, root: Path, environment):
        self.root = root
        self.environment = dict(environment)
        self.top = ""
        self._shares = True
        home = Path(environment["HERMETIC_CACHE_DIR"])
        self.cache_folder = home / "projects" / cache.project_folder(root).name
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(content))
        return path

    def configure(self, toml):
        self.write("pyproject.toml", PYTEST_SETTINGS + textwrap.dedent(toml))
        if toml == "[tool.hermetic.database]":
            self.share_templates("no migrations")

    def schema(self, sql, settings="", postgres=None, top=""):
        """One database migrated by this SQL.

        `settings` are more lines of its table, and `top` those of [tool.hermetic].
        """
        self.write("schema.sql", sql)
        version = f'postgres = "{postgres}"\n' if postgres else ""
        table = '[tool.hermetic.database]\nmigrate = { sql = "schema.sql" }\n'
        top = textwrap.dedent(top or self.top)
        top = top and f"[tool.hermetic]\n{top}\n"
        self.configure(top + table + version + textwrap.dedent(settings))
        self.share_templates(sql, postgres)

    def share_templates(self, *likeness):
        """Keep templates with those of like projects, since a build is half of a small run.

        hermetic still decides whether one fits. Tests of that call `own_templates`.
        """
        link = self.cache_folder / "templates"
        if self._shares and (link.is_symlink() or not link.exists()):
            shared = self.cache_folder.parents[1] / "shared" / cache.digest(*map(str, likeness))
            for folder in (shared, self.cache_folder):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(shared)

    def own_templates(self):
        """Start with no template, and touch no other test's."""
        self._shares = False
        (self.cache_folder / "templates").unlink(missing_ok=True)

    def plugins(self, *names):
        """Load these too, by the names of their entry points."""
        self.environment["PYTEST_ADDOPTS"] += "".join(
            f" -p {MODULES.get(name, name)}" for name in names
        )

    def autoload(self):
        """Let pytest find whatever is installed, as it does for users."""
        del self.environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
        self.environment["PYTEST_ADDOPTS"] = "-p no:asyncio"  # It warns until it is configured.

    def pytest_command(self, *arguments):
        return [sys.executable, "-m", "pytest", *arguments]

    def pytest(self, *arguments, **variables):
        return self.run(self.pytest_command(*arguments), **variables)

    def hermetic(self, *arguments, **variables):
        return self.run([sys.executable, "-m", "hermetic", *arguments], **variables)

    def run(self, command, **variables):
        done = subprocess.run(
            command,
            cwd=self.root,
            env=self.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT,
            check=False,
        )
        return Run(done.returncode, done.stdout, done.stderr)
