"""What the scheduler takes from xdist, execnet and pytest that they do not promise."""

import inspect
import stat
from unittest.mock import Mock

import execnet
from xdist.dsession import DSession


def test_xdist_clones_workers_counts_restarts_and_keeps_its_session():
    config = Mock()
    config.option.maxworkerrestart = "7"
    run = DSession(config)
    assert (run._max_worker_restart, run._session, run.shuttingdown) == (7, None, False)
    assert list(inspect.signature(run._clone_node).parameters) == ["node"]

    run._clone_node, run.sched, run.terminal = Mock(), Mock(remove_node=lambda _: None), None
    run._active_nodes.add(node := Mock())
    run.worker_errordown(node, "died")
    run._clone_node.assert_called_once_with(node)


def test_execnet_shows_a_worker_its_pipe_to_the_controller():
    def far(channel):
        import os

        channel.send(os.fstat(channel.gateway._io.outfile.fileno()).st_mode)

    group = execnet.Group()
    try:
        assert stat.S_ISFIFO(group.makegateway("popen").remote_exec(far).receive(60))
    finally:
        group.terminate(60)


def test_pytest_lists_the_scopes_of_a_tests_fixtures(request, tmp_path_factory):
    [fixture] = request.node._fixtureinfo.name2fixturedefs["tmp_path_factory"]
    assert fixture.scope == "session"
