"""Linux's seccomp user notifications, as linux/seccomp.h lays them out."""

import _socket
import ctypes
import errno
import fcntl
import os
import struct

CONNECT, SENDTO, SENDMSG, SENDMMSG = CALLS = ("connect", "sendto", "sendmsg", "sendmmsg")

# For each machine: its AUDIT_ARCH, the number of seccomp(2), and those of CALLS.
_MACHINES = {
    "x86_64": (0xC000003E, 317, (42, 44, 46, 307)),
    "aarch64": (0xC00000B7, 277, (203, 206, 211, 269)),
}
_IO_URING_SETUP = 425
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_SET_MODE_FILTER = 1
_ALL_THREADS, _NO_SLOWDOWN, _NEW_LISTENER, _WAIT_KILLABLY = 1 | 16, 4, 8, 32
_RECEIVE, _SEND, _ADD_FD, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NOTICE = struct.Struct("QII i I Q 6Q")
_PR_SET_NO_NEW_PRIVS = 38

# The listener has to be sent to the supervisor before anyone answers for sendmsg. These flags,
# which mean nothing on a unix socket, are let through.
HANDOVER = _socket.MSG_DONTROUTE | 0x800 | 0x8000

libc = ctypes.CDLL(None, use_errno=True)
machine = _MACHINES.get(os.uname().machine) if struct.calcsize("P") == 8 else None


def _program() -> bytes:
    assert machine is not None
    architecture, _, (connect, sendto, sendmsg, sendmmsg) = machine
    steps = [
        (_LOAD, 4, "", ""),
        (_IF_EQUAL, architecture, "", "allow"),
        (_LOAD, 0, "", ""),
        (_IF_EQUAL, connect, "notify", ""),
        (_IF_EQUAL, sendmmsg, "notify", ""),
        (_IF_EQUAL, _IO_URING_SETUP, "fail", ""),  # It connects without a system call.
        (_IF_EQUAL, sendmsg, "flags", ""),
        (_IF_EQUAL, sendto, "", "allow"),
        # Every query to Postgres is a sendto with no address. Its length is the sixth argument.
        (_LOAD, 16 + 5 * 8, "", ""),
        (_IF_EQUAL, 0, "allow", "notify"),
        (_LOAD, 16 + 2 * 8, "", ""),
        (_IF_EQUAL, HANDOVER, "allow", "notify"),
        (_RETURN, _NOTIFY, "", ""),
        (_RETURN, _ALLOW, "", ""),
        (_RETURN, _FAIL | errno.ENOSYS, "", ""),
    ]
    labels = {"flags": 10, "notify": 12, "allow": 13, "fail": 14}
    return b"".join(
        struct.pack("HBBI", code, *(labels[to] - at - 1 if to else 0 for to in jumps), value)
        for at, (code, value, *jumps) in enumerate(steps)
    )


def install() -> tuple[int, bool]:
    """Filter this process and all that it starts, for good.

    Returns the listener, and whether a call that waits for its answer is safe from signals.
    """
    assert machine is not None
    program = ctypes.create_string_buffer(code := _program())
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    wanted = _ALL_THREADS | _NO_SLOWDOWN | _NEW_LISTENER | _WAIT_KILLABLY
    for _ in range(3):
        listener = libc.syscall(*map(ctypes.c_long, (machine[1], _SET_MODE_FILTER, wanted)), header)
        if listener >= 0:
            return listener, bool(wanted & _WAIT_KILLABLY)
        number = ctypes.get_errno()
        if number == errno.EACCES:
            prctl(_PR_SET_NO_NEW_PRIVS, 1)
        elif number == errno.EINVAL:  # Before Linux 5.19.
            wanted &= ~_WAIT_KILLABLY
    raise OSError(number, os.strerror(number))


def prctl(option: int, argument: int) -> None:
    libc.prctl(option, *map(ctypes.c_ulong, (argument, 0, 0, 0)))


def knock(folder: str = "") -> int:
    """Connect in a way that only a supervisor answers, with EDOM. Returns the error number.

    With a folder, this process and its descendants belong to that sandbox from now on.
    """
    path = os.fsencode(folder)
    libc.connect(-1, path, len(path))
    return ctypes.get_errno()


class Call:
    """A system call that is waiting for its answer."""

    def __init__(self, listener: int) -> None:
        assert machine is not None
        self._listener = listener
        notice = bytearray(_NOTICE.size)
        fcntl.ioctl(listener, _RECEIVE, notice)
        self._id, self.thread, _, number, _, _, *self.arguments = _NOTICE.unpack(notice)
        self.name = CALLS[machine[2].index(number)]
        self.descriptor = ctypes.c_int(self.arguments[0]).value

    def read(self, address: int, size: int) -> bytes:
        """Raises PermissionError if the caller's memory is closed to us."""
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            return b""  # A bad pointer, which the kernel will turn down.
        finally:
            os.close(memory)

    def proceed(self) -> None:
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, 0, 1))

    def finish(self, error: int = 0) -> None:
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", self._id, 0, -error, 0))

    def replace_socket(self, descriptor: int, flags: int) -> None:
        request = struct.pack(
            "QIIII", self._id, 1, descriptor, self.descriptor, flags & os.O_CLOEXEC
        )
        fcntl.ioctl(self._listener, _ADD_FD, request)


def wake_on_the_same_core(listener: int) -> None:
    try:  # noqa: SIM105 (the supervisor imports little)
        fcntl.ioctl(listener, _SET_FLAGS, 1)
    except OSError:
        pass  # Before Linux 6.6.
