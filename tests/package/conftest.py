import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def pip(environment):
    """Run pip for an interpreter, with the wheelhouse as its only source."""
    wheelhouse = Path(sys.prefix, "wheelhouse")
    assert wheelhouse.is_dir(), "run scripts/test once: it downloads the wheels that this installs"
    variables = {name: to for name, to in environment.items() if not name.startswith("PIP_")}
    variables |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheelhouse.as_uri()}

    def run(python, *arguments):
        command = [sys.executable, "-m", "pip", "--python", python, "--no-cache-dir", *arguments]
        subprocess.run(command, env=variables, check=True)

    return run


@pytest.fixture
def repository(tmp_path):
    """The checkout's files as they stand, committed to a repository of their own."""
    folder = tmp_path / "repository"
    shutil.copytree(CHECKOUT / "src", folder / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.test"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        subprocess.run([*git, *arguments], check=True)
    return folder
