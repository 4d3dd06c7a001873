from pathlib import Path


def test_dramatiq(project):
    project.configure("[tool.hermetic.redis]")
    project.write("suite.py", Path(__file__).with_name("dramatiq_suite.py").read_text())
    project.pytest("suite.py", "--tb=short").expect(passed=25)


def test_a_moved_seam(project):
    project.configure("[tool.hermetic]")
    project.write(
        "test_it.py",
        """
        from hermetic.patching import when_imported
        when_imported("dramatiq.worker", lambda it: delattr(it.WorkerThread, "process_message"))
        import dramatiq

        def test_with(jobs): pass
        def test_without(): pass
        """,
    )
    assert "X_JOB_LIBRARY_UNSUPPORTED" in project.pytest().expect(passed=1, errors=1).stdout
