import pytest


@pytest.fixture
def project(project):
    """These tests start many processes, and finding other plugins would be half of each start."""
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "-p hermetic -p xdist"}
    project.environment |= plugins
    return project
