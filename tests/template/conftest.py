import re

import pytest


@pytest.fixture
def project(project):
    project.own_templates()
    return project


@pytest.fixture
def sees(project):
    """Check a query's value in a new run, and return why that run migrated, if it did."""
    project.write(
        "test_value.py",
        """
        import os

        def test_value(db):
            assert str(db.value(os.environ["QUERY"])) == os.environ["EXPECTED"]
        """,
    )

    def sees(expected, *arguments, query="select string_agg(body, ' ') from notes", **variables):
        run = project.pytest(*arguments, QUERY=query, EXPECTED=expected, **variables)
        reasons = re.findall(r"^hermetic: migrating \S+: (.*)", run.expect(passed=1).stderr, re.M)
        assert len(reasons) <= 1, run.output
        return reasons[0] if reasons else None

    return sees
