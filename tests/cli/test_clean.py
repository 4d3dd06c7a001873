import pytest
from projects import Project

SCHEMA = "create table notes ();"


@pytest.fixture
def cache(project, tmp_path):
    """An empty cache for this test alone, since cleaning the shared one would disturb others."""
    project.environment["HERMETIC_CACHE_DIR"] = str(tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def borrowed_binaries(cache, environment):
    """Never use `clean --all` with these: it would follow the link."""
    cache.mkdir()
    (cache / "postgres").symlink_to(f"{environment['HERMETIC_CACHE_DIR']}/postgres")


def template(project):
    return project.hermetic("doctor", "--json").json["data"]["databases"][0]["template"]


@pytest.mark.usefixtures("borrowed_binaries")
def test_clean_removes_this_projects_templates_only(project, as_json, tmp_path):
    other = Project(tmp_path / "other", project.environment)
    for each in (project, other):
        each.schema(SCHEMA)
        assert "built" in template(each)
    assert as_json("clean")["data"]["removed"]["templates"] == 1
    assert "templates: 0" in project.hermetic("clean").stdout
    assert "reused" in template(other)
    assert "built" in template(project)


@pytest.mark.usefixtures("borrowed_binaries")
def test_clean_leaves_a_live_run_alone(project):
    project.schema(SCHEMA)
    project.write(
        "test_a.py",
        """
        import subprocess, sys

        def test_clean(db):
            assert subprocess.call([sys.executable, "-m", "hermetic", "clean"]) == 0
            db.sql("drop table notes")

        def test_after(db):
            assert db.sql("table notes") == []
        """,
    )
    project.pytest().expect(passed=2)
    assert "reused" in template(project)


def test_clean_all_takes_what_is_ours_and_nothing_else(as_json, cache, tmp_path):
    ours = ["postgres/18/conda-meta/a", "postgres/downloads/index/a", f"projects/{'0' * 16}/kept/a"]
    theirs = ["postgres/18-data/PG_VERSION", "projects/shop/main.py"]
    for name in ours + theirs:
        (cache / name).parent.mkdir(parents=True)
        (cache / name).touch()
    document = as_json("clean", "--all", HERMETIC_SCRATCH_DIR=str(tmp_path))
    assert document["data"]["removed"]["binaries"] == 1
    assert [name for name in ours + theirs if (cache / name).exists()] == theirs


def test_clean_needs_no_project_and_creates_no_cache(as_json, cache):
    assert as_json("clean")["data"]["removed"]["templates"] == 0
    assert not cache.exists()
