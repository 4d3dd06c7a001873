"""The set-up that the scripts share: a virtual environment that holds the pinned packages."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (python3 may be any version)
    sys.exit(f"This needs Python 3.11 or newer, and python3 is {sys.version.split()[0]}.")

import tomllib

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = ROOT / "examples" / "fastapi_notes"
VENV = Path(os.environ.get("HERMETIC_VENV") or ROOT / ".venv").absolute()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def read_pins(prefix: str = "") -> dict[str, str]:
    """The versions on those lines of pins.txt that begin with `prefix`, by package."""
    content = (ROOT / "pins.txt").read_text(encoding="utf-8")
    return dict(re.findall(rf"^{prefix}([\w.-]+)==(\S+)", content, re.M))


PINS = read_pins()


def run(*command: object, cwd: Path = ROOT, **variables: str) -> None:
    """A command that fails ends the script, with its status."""
    words = [str(word) for word in command]
    try:
        status = subprocess.call(words, cwd=cwd, env=os.environ | variables)
    except KeyboardInterrupt:
        sys.exit(130)
    if status:
        print(f"failed: {shlex.join(words)}", file=sys.stderr)
        sys.exit(status)


class Environment:
    """Each step of the set-up runs again only when the pins or pyproject.toml have changed."""

    def __init__(
        self, folder: Path = VENV, pins: Mapping[str, str] = PINS, python: object = sys.executable
    ) -> None:
        self.folder, self.python = folder, folder / "bin" / "python"
        self._pins = "\n".join(f"{name}=={version}" for name, version in pins.items())
        if not (self.python.exists() and self.program("pip").exists()):
            run(python, "-m", "venv", folder)

    def program(self, name: str) -> Path:
        return self.folder / "bin" / name

    def install(self, *groups: str) -> None:
        """This checkout, editable, and these dependency groups of pyproject.toml."""
        wanted = [name for group in groups for name in PROJECT["dependency-groups"][group]]
        uv = shutil.which("uv")  # It takes seconds where pip takes a minute.
        install = (uv, "pip", "install", "--python", self.python) if uv else self._pip("install")
        if self._once("+".join(groups), *install, "--editable", f"{ROOT}[all]", *wanted) and uv:
            # Some packages hold files for other versions of Python, so the status says nothing.
            subprocess.call([self.python, "-m", "compileall", "-qq", "-j0", self.folder / "lib"])
        # As pip does for a wheel. Under PYTHONDONTWRITEBYTECODE each process would compile it anew.
        run(self.python, "-m", "compileall", "-q", ROOT / "src")

    def compile_plugins(self) -> None:
        """pytest rewrites each plugin's asserts at every start, unless it may keep the result."""
        late = ("xdist.dsession", "xdist.remote", "anyio._backends._asyncio")
        command = [self.program("pytest"), "--help", *(f"-p{name}" for name in late)]
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        # Away from our pyproject.toml, which turns some of them off.
        subprocess.run(command, cwd="/", env=variables, capture_output=True, check=True)

    def fill_wheelhouse(self) -> None:
        """What it takes to build and install hermetic with no network."""
        wanted = PROJECT["project"]["dependencies"] + PROJECT["build-system"]["requires"]
        wheelhouse = self.folder / "wheelhouse"
        self._once("wheelhouse", *self._pip("wheel"), "--wheel-dir", wheelhouse, *wanted)

    def _pip(self, verb: str) -> tuple[object, ...]:
        return self.python, "-m", "pip", "--disable-pip-version-check", verb

    def _once(self, step: str, *command: object) -> bool:
        stamp = self.folder / f"{step}.done"
        state = repr((self._pins, PROJECT, str(ROOT)))
        if stamp.exists() and stamp.read_text(encoding="utf-8") == state:
            return False
        print(f"== setting up {self.folder.name}: {step}", flush=True)
        pins = self.folder / "pins.txt"
        pins.write_text(self._pins)
        # Unlike --constraint, the variables also reach the environment that builds our wheel.
        names = ("PIP_CONSTRAINT", "UV_CONSTRAINT", "UV_BUILD_CONSTRAINT")
        run(*command, "--quiet", **dict.fromkeys(names, pins.as_uri()))
        stamp.write_text(state, encoding="utf-8")
        return True
