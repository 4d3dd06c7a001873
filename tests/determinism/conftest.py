import pytest


@pytest.fixture
def plain(project):
    """No database."""
    project.configure("[tool.hermetic]")
    return project
