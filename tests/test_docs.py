"""Each page's examples are one project, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import pytest
from network.namespace import in_the_world

from hermetic import config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


@pages_with("python")
def test_the_examples_pass(project, page):
    for block in blocks(page, "python|sql|toml"):
        name = re.match(r"(?:#|--) ([\w./]+\.\w+)\n", block)
        assert name or block.startswith("[tool."), f"this block names no file:\n{block}"
        if name:
            project.write(name[1], block)
    for name, block in re.findall(r"^```\w+ (\S+)\n(.*?)^```", page.read_text(), re.M | re.S):
        project.write(name, block)
    tests = sum(block.count("def test_") for block in blocks(page, "python"))
    command = project.pytest_command("-W", "error", "--strict-markers")
    run = project.run(in_the_world(project.root.with_name("arrivals.log"), command))
    assert run.status == 0, run.output
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= tests > 0
    for block in blocks(page, "console") if page.name == "README.md" else ():
        # The server's version, and whether its template is built, go by the machine.
        shown = [line.split("  ")[0] for line in block.splitlines()[1:] if "Postgres" not in line]
        assert [line for line in shown if line not in run.stdout] == []


@pages_with("toml")
def test_the_configuration_is_valid(tmp_path, page):
    for block in blocks(page, "toml"):
        (tmp_path / "pyproject.toml").write_text(block)
        assert config.load(tmp_path)


def test_links_lead_to_a_file_and_a_heading():
    for page in PAGES:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for name, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


@pytest.mark.parametrize("name", ["errors_page.py", "chart.py"])
def test_what_is_generated_is_up_to_date(name):
    script = runpy.run_path(str(ROOT / "scripts" / name))
    assert script["PAGE"].read_text() == script["page"](), f"run scripts/{name}"


def test_the_internals_name_files_that_exist():
    root = Path(__file__).parents[1]
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (root / "docs/internals.md").read_text())
    assert len(paths) > 50
    assert [
        p for p in paths if not ((root / "src/hermetic" / p).exists() or (root / p).exists())
    ] == []
