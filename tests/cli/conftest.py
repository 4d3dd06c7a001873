import pytest


@pytest.fixture
def project(project):
    project.own_templates()
    return project


@pytest.fixture
def as_json(project):
    """Run a command with --json, and check what every command's document promises."""

    def run(*arguments, status=0, **variables):
        done = project.hermetic("--json", *arguments, **variables)
        assert done.status == status, done.output
        assert "Traceback (most recent call last)" not in done.stderr
        document = done.json
        assert list(document) == ["ok", "findings", "data"]
        assert document["ok"] is (status == 0) is (document["findings"] == [])
        for finding in document["findings"]:
            assert list(finding) == ["code", "cause", "fix", "at"]
            assert all(finding[part] for part in ("code", "cause", "fix"))
        return document

    return run
