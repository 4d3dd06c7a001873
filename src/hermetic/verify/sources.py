"""Which files are the project's own."""

import hashlib
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_GENERATED = ("__pycache__", "node_modules", "site-packages", "htmlcov", "build", "dist")


def files(root: Path) -> list[str]:
    """Those that git tracks or would track. Outside git, all but the hidden and the generated."""
    tracked = _from_git(root, "--cached")
    others = _from_git(root, "--others", "--exclude-standard") if tracked else list(_walk(root))
    environments = tuple(
        name.removesuffix("pyvenv.cfg") for name in others if name.endswith("/pyvenv.cfg")
    )
    others = [n for n in others if not n.startswith(environments) and "__pycache__/" not in n]
    return sorted(name for name in {*tracked, *others} if (root / name).is_file())


def digest(root: Path) -> str:
    """The same in two checkouts of the same code, whatever reports have been written into them."""
    names = {*_from_git(root, "--cached")}
    names.update(name for name in files(root) if name.endswith((".py", ".toml", ".sql")))
    whole = hashlib.sha256()
    for name in sorted(names):
        with suppress(OSError), (root / name).open("rb") as file:
            whole.update(os.fsencode(name) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:16]


def _from_git(root: Path, *options: str) -> list[str]:
    try:
        listed = subprocess.run(
            ["git", "ls-files", "-z", *options], cwd=root, capture_output=True, check=False
        )
    except OSError:
        return []
    return [os.fsdecode(name) for name in listed.stdout.split(b"\0") if name]


def _walk(root: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        here = Path(folder).relative_to(root)
        if "pyvenv.cfg" in names and here.parts:
            inner.clear()
            continue
        # A package may well have a module named `build`.
        generated = _GENERATED[:1] if "__init__.py" in names else _GENERATED
        inner[:] = [
            name
            for name in inner
            if not (name.startswith(".") or name.endswith(".egg-info") or name in generated)
        ]
        yield from ((here / name).as_posix() for name in names if not name.startswith(".coverage."))


def inner_projects(names: Iterable[str]) -> tuple[str, ...]:
    """Their folders, each with its closing slash."""
    return tuple(n.removesuffix("pyproject.toml") for n in names if n.endswith("/pyproject.toml"))
