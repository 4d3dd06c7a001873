import shutil
from pathlib import Path

import pytest

SHOP = Path(__file__).parents[2] / "examples" / "django_shop"


@pytest.fixture
def shop(project):
    """The Django example with no tests. `shop.settings(...)` adds lines to its settings."""
    unwanted = shutil.ignore_patterns(".*", "tests", "pyproject.toml", "__pycache__")
    shutil.copytree(SHOP, project.root, dirs_exist_ok=True, ignore=unwanted)
    project.write(
        "pytest.ini", "[pytest]\nfilterwarnings = error\naddopts = -p no:cacheprovider -rfE"
    )
    project.write("pyproject.toml", '[tool.hermetic.database]\nmigrate = "django"')
    project.share_templates("shop")

    def append(name, lines):
        with (project.root / name).open("a") as file:
            file.write(lines + "\n")

    project.append = append
    project.settings = lambda lines: append("config/settings.py", lines)
    return project
