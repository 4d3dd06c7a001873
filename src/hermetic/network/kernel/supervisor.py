"""The process that answers for a sealed tree until the last of it has exited.

It cannot be a thread, since some clients hold the GIL while they connect. Its arguments are a
socket to the process that it will seal, that process's id, and "parent" if it is that one's parent.
"""

import _socket
import errno
import os
import select
import sys

from hermetic.network.kernel import seccomp
from hermetic.network.kernel.judge import Judge

_PR_SET_CHILD_SUBREAPER = 36


def _check() -> str:
    """Seal a child of our own first, since a filter that no one answers cannot be taken off."""
    ours, theirs = _socket.socketpair()
    if not (child := os.fork()):
        try:
            hand_over(theirs)
            probe = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
            os._exit(
                0
                if probe.connect_ex(("127.0.0.1", 53)) == 0 and probe.getpeername()[1] != 53
                else errno.EPROTO
            )
        except OSError as error:
            os._exit(error.errno or errno.EPROTO)
    theirs.close()
    try:
        if (listener := _receive(ours)[0]) is not None:
            try:
                Judge(signal_first=False).answer(seccomp.Call(listener))
            finally:
                os.close(listener)
    except OSError as error:
        return f"its calls cannot be answered: {error.strerror}"
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return f"seccomp is not available: {os.strerror(abs(status))}" if status else ""


def hand_over(channel: _socket.socket) -> None:
    """Seal this process, and send the supervisor its listener."""
    listener, safe = seccomp.install()
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))
    try:
        channel.sendmsg([b"1" if safe else b"0"], [rights], seccomp.HANDOVER)
    finally:
        os.close(listener)  # While we hold it, our own calls would wait for us.


def _receive(channel: _socket.socket) -> tuple[int | None, bool]:
    safe, rights, *_ = channel.recvmsg(1, _socket.CMSG_SPACE(4))
    return int.from_bytes(rights[0][2], sys.byteorder) if rights else None, safe == b"1"


def _serve(listener: int, judge: Judge, stop: int | None) -> bool:
    """Returns False once no sealed process is left, and True when `stop` can be read."""
    while True:
        poll = select.poll()
        for source in (
            listener,
            *(trap.fileno() for trap in judge.traps.set),
            *([] if stop is None else [stop]),
        ):
            poll.register(source, select.POLLIN)
        events = dict(poll.poll())
        if stop in events:
            return True
        if events.keys() - {listener}:
            judge.spring_traps()
        if events.get(listener, 0) & select.POLLIN:
            _answer(listener, judge)
        elif listener in events:
            return False


def _answer(listener: int, judge: Judge) -> None:
    call = None
    try:
        judge.answer(call := seccomp.Call(listener))
    except Exception as error:  # The caller has gone, or did not give a socket.
        try:
            if call:
                call.finish(errno.EBADF if isinstance(error, FileNotFoundError) else errno.ENOTSOCK)
        except OSError:
            return


def _stand_for(child: int) -> tuple[int, list[int]]:
    """Pass signals on to the run, and reap its orphans. The pipe is readable once it has ended."""
    import _thread
    import signal

    reader, writer = os.pipe()
    ended: list[int] = []

    def wait() -> None:
        while not ended:
            received = signal.sigwaitinfo(signal.pthread_sigmask(signal.SIG_BLOCK, []))
            if received.si_signo != signal.SIGCHLD:
                if received.si_code <= 0:  # The terminal's own reach the run directly.
                    os.kill(child, received.si_signo)
                continue
            while not ended and (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == child:
                    ended.append(os.waitstatus_to_exitcode(reaped[1]))
        os.write(writer, b"1")

    seccomp.prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _thread.start_new_thread(wait, ())
    return reader, ended


def _end_as(status: int) -> None:
    if status < 0:
        import signal

        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    os._exit(status)


def main() -> None:
    channel, sealed = _socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])
    os.chdir("/")
    problem = _check()
    stop, ended = _stand_for(sealed) if sys.argv[3:] else (None, [])
    listener = None
    try:
        try:
            os.close(os.open(f"/proc/{sealed}/mem", os.O_RDONLY))
        except OSError:
            problem = problem or "this system lets no process read another's memory"
        channel.send(problem.encode() + b"\n")
        listener, safe = _receive(channel)
    except OSError:
        safe = False  # The run ended first.
    judge = Judge(signal_first=safe)
    if listener is not None:
        seccomp.wake_on_the_same_core(listener)
        _serve(listener, judge, stop)
    if stop is not None:
        os.read(stop, 1)
        if os.fork():  # The run's caller is waiting for us, and its orphans need an heir.
            _end_as(ended[0])
        os.setsid()
        os.closerange(0, 3)
        if listener is not None:
            _serve(listener, judge, None)
    for policy in judge.sandboxes.values():
        if os.path.exists(policy.folder):  # Its run was killed.
            import shutil

            shutil.rmtree(policy.folder, ignore_errors=True)
