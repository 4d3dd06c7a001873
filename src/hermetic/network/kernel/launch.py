"""Start the supervisor, or join the one that this process already has."""

import _socket
import errno
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from hermetic.errors import HermeticError

_PR_SET_PDEATHSIG = 1
_CAP_SYS_PTRACE = 1 << 19
_SIGNALS = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "CHLD")
_KILLS = (signal.SIGKILL, signal.SIGTERM)
_RUN = (
    f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); "
    "from hermetic.network.kernel.supervisor import main; main()"
)


def lost() -> HermeticError:
    cause = "the seal's supervisor was killed, so no connection can be made any more"
    fix = "spare it where child processes are killed, or set kernel_seal = false"
    return HermeticError("X_TEST_SEAL_LOST", cause, fix)


class Supervisor:
    """It starts in the background, and `seal` waits for it."""

    def __init__(self, off: str | None = None) -> None:
        self.off = off
        """Why the kernel layer is not on."""
        self._channel: _socket.socket | None = None
        self._child = 0
        if off or sys.platform != "linux":
            self.off = off or "it needs Linux"
            return
        from hermetic.network.kernel import seccomp

        if seccomp.machine is None:
            self.off = "it needs x86-64 or arm64"
        elif seccomp.knock() != errno.EDOM:
            try:
                self._start()
            except OSError as error:
                self.off = f"its supervisor did not start: {error.strerror}"

    def _start(self) -> None:
        from hermetic.network.kernel import seccomp

        command = [sys.executable, "-I", "-S", "-W", "ignore", "-c", _RUN]
        as_parent = _only_ancestors_may_read()
        if as_parent and len(os.listdir("/proc/self/task")) > 1:  # noqa: PTH208
            self.off = "under Yama it has to fork, and this process already has threads"
            return
        self._channel, theirs = _socket.socketpair()
        os.set_inheritable(theirs.fileno(), True)
        command.append(str(theirs.fileno()))
        try:
            if as_parent:
                sys.stdout.flush()
                held = [getattr(signal, f"SIG{name}") for name in _SIGNALS]
                before = signal.pthread_sigmask(signal.SIG_BLOCK, held)
                if child := os.fork():
                    os.execv(command[0], [*command, str(child), "parent"])
                signal.pthread_sigmask(signal.SIG_SETMASK, before)
                seccomp.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
            else:
                quiet = [(os.POSIX_SPAWN_OPEN, n, os.devnull, os.O_RDWR, 0) for n in range(3)]
                arguments = [*command, str(os.getpid())]
                self._child = os.posix_spawn(
                    command[0], arguments, os.environ, file_actions=quiet, setpgroup=0
                )
        finally:
            theirs.close()

    def seal(self, folder: str) -> None:
        """From here on the kernel asks about each connection, by the policy in that folder."""
        if self.off:
            return
        from hermetic.network.kernel import seccomp, supervisor

        if self._channel:
            try:
                self._channel.settimeout(30)
                said = self._channel.recv(1000).decode()
                if not said and self._was_killed():
                    raise lost()
                self.off = (said or "its supervisor did not start").strip() or None
                if not self.off:
                    supervisor.hand_over(self._channel)
            except ConnectionError:
                raise lost() from None
            except OSError as error:
                self.off = f"seccomp is not available: {error.strerror or error}"
            finally:
                self._channel.close()
        if not self.off and (answer := seccomp.knock(folder)) != errno.EDOM:
            if answer == errno.ENOSYS:  # The kernel's word for a filter with no listener.
                raise lost()
            self.off = "its supervisor cannot read this process"

    def _was_killed(self) -> bool:
        """One that cannot run here leaves the seal to Python. One that was killed must not."""
        with suppress(ChildProcessError):
            return bool(self._child) and os.waitpid(self._child, 0)[1] in _KILLS
        return False

    def abandon(self) -> None:
        if self._channel:
            self._channel.close()

    def answers(self) -> bool:
        """It first posts whatever it has yet to."""
        if self.off:
            return True
        from hermetic.network.kernel import seccomp

        return seccomp.knock() == errno.EDOM


def _only_ancestors_may_read() -> bool:
    """As on Ubuntu. The supervisor then takes this process's place, and we go on as its child."""
    with suppress(OSError):
        if Path("/proc/sys/kernel/yama/ptrace_scope").read_text().strip() == "1":
            powers = Path("/proc/self/status").read_text().split("CapEff:")[1].split()[0]
            return not int(powers, 16) & _CAP_SYS_PTRACE
    return False
