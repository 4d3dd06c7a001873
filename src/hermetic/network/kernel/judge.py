"""Answer each connect and addressed send of a process tree, by the policy of its nearest sandbox."""

import _socket
import errno
import os
import struct
from _signal import SIGURG  # type: ignore[import-not-found]

from hermetic import ledger
from hermetic.network import traps
from hermetic.network.kernel import seccomp
from hermetic.network.kernel.seccomp import Call
from hermetic.network.policy import DNS_PORT, Policy, numeric

# Through these, glibc has another process resolve a name. Turned away, it does so by itself.
_RESOLVERS = (b"/nscd/socket", b"/io.systemd.Resolve")
_KEEPER = b"/hermetic/postgres/keeper.py"
_MOST_MESSAGES = 1024


class Judge:
    def __init__(self, *, signal_first: bool) -> None:
        self.sandboxes: dict[int, Policy] = {}
        self.traps = traps.Traps()
        self._signal_first = signal_first

    def answer(self, call: Call) -> None:
        if call.name == seccomp.CONNECT and call.descriptor == -1:
            self._register(call)
            return
        try:
            destinations = _destinations(call)
        except PermissionError:
            self._unreadable(call)
            return
        for address, payload in destinations:
            family = int.from_bytes(address[:2], "little")
            if family == _socket.AF_UNIX and address[2:].partition(b"\0")[0].endswith(_RESOLVERS):
                call.finish(errno.ECONNREFUSED)
                return
            if (peer := _peer(family, address)) and not self._judge(call, family, *peer, payload):
                return
        call.proceed()

    def _register(self, call: Call) -> None:
        self.spring_traps()
        if call.arguments[2]:
            try:
                folder = os.fsdecode(call.read(call.arguments[1], min(call.arguments[2], 4096)))
            except PermissionError:
                call.finish(errno.EPERM)
                return
            first = next(iter(self.sandboxes), None)
            self.sandboxes = {p: s for p, s in self.sandboxes.items() if s.reload() or p == first}
            self.sandboxes[_lineage(call.thread)[0]] = Policy(folder)
        call.finish(errno.EDOM)

    def _sandbox(self, thread: int) -> tuple[int, Policy]:
        if thread in self.sandboxes and self.sandboxes[thread].reload():
            return thread, self.sandboxes[thread]
        for process in _lineage(thread):
            if process in self.sandboxes and self.sandboxes[process].reload():
                return process, self.sandboxes[process]
        variables = _proc(thread, "environ").split(b"\0")  # A daemon has lost its parents.
        for policy in self.sandboxes.values():
            if b"HERMETIC_SANDBOX=" + os.fsencode(policy.folder) in variables and policy.reload():
                return 0, policy
        policy = next(iter(self.sandboxes.values()), None) or Policy("")
        policy.reload()
        return 0, policy

    def _judge(self, call: Call, family: int, host: str, port: int, payload: bytes) -> bool:
        """True if it may go on. Otherwise it has been answered."""
        owner, policy = self._sandbox(call.thread)
        kind = os.getxattr(f"/proc/{call.thread}/fd/{call.descriptor}", "system.sockprotoname")
        protocol = "tcp" if b"TCP" in kind else "udp"
        if policy.passes(host, port, protocol):
            return True
        if port == DNS_PORT and policy.needs_a_resolver:
            asked = traps.question(payload)
            if asked is None or policy.may_look_up(asked[0]):
                return True
        name = [host, *policy.names_of(host)][-1]
        about = {"by": _program(call.thread, owner), "offline": policy.offline}
        if call.name == seccomp.CONNECT and kind.startswith(b"UDP"):
            self._divert(call, family, name, port, (owner, policy, about))
            return False
        attempt = {"kind": "tcp", "host": name, "port": port}
        if protocol == "udp":
            attempt = traps.datagram_attempt(name, port, payload)
        ledger.post(policy.folder, {"attempt": attempt | about})
        self._refuse(call, owner, errno.ENETUNREACH if policy.offline else errno.ECONNREFUSED)
        return False

    def _refuse(self, call: Call, owner: int, error: int) -> None:
        if self._signal_first:
            _ask_for_line(owner)
        call.finish(error)
        if not self._signal_first:
            _ask_for_line(owner)

    def _divert(
        self, call: Call, family: int, host: str, port: int, note: tuple[int, Policy, object]
    ) -> None:
        flags = int(
            _proc(call.thread, f"fdinfo/{call.descriptor}").split(b"flags:")[1].split()[0], 8
        )
        stand_in = _socket.socket(family, _socket.SOCK_DGRAM)
        stand_in.connect(traps.local_address(family, self.traps.add(host, port, (*note, stand_in))))
        stand_in.setblocking(not flags & os.O_NONBLOCK)
        ledger.post(note[1].folder, {"trap": "set"})
        call.replace_socket(stand_in.fileno(), flags)
        call.finish()

    def spring_traps(self) -> None:
        for attempt, (owner, policy, about, stand_in) in self.traps.sprung():
            ledger.post(policy.folder, {"attempt": attempt | about})
            _ask_for_line(owner)
            try:  # The trap is closed, so this leaves "refused" for the sender to read.
                stand_in.send(b"")
            except OSError:
                continue
            finally:
                stand_in.close()

    def _unreadable(self, call: Call) -> None:
        """As for a setuid program, or one that runs as another user. Our own servers do."""
        if any(_KEEPER in _proc(process, "cmdline") for process in _lineage(call.thread)):
            call.proceed()
            return
        owner, policy = self._sandbox(call.thread)
        if policy.open:
            call.proceed()
            return
        attempt = {"kind": "unreadable", "by": _program(call.thread, 0)}
        ledger.post(policy.folder, {"attempt": attempt})
        self._refuse(call, owner, errno.EACCES)


def _destinations(call: Call) -> list[tuple[bytes, bytes]]:
    """Each socket address that the call names, with the start of what goes there."""
    _, first, second, _, fourth, fifth = call.arguments
    if call.name == seccomp.CONNECT:
        return [(call.read(first, min(second & 0xFFFFFFFF, 128)), b"")]
    if call.name == seccomp.SENDTO:
        return [
            (call.read(fourth, min(fifth & 0xFFFFFFFF, 128)), call.read(first, min(second, 512)))
        ]
    count = 1 if call.name == seccomp.SENDMSG else min(second & 0xFFFFFFFF, _MOST_MESSAGES)
    headers, found = call.read(first, 64 * count - 8) if count else b"", []
    for at in range(0, len(headers) - 31, 64):
        name, size, vectors, parts = struct.unpack_from("QIxxxxQQ", headers, at)
        if name and size:
            vector = call.read(vectors, 16) if parts else b""
            start, length = struct.unpack("QQ", vector.ljust(16, b"\0"))
            found.append((call.read(name, min(size, 128)), call.read(start, min(length, 512))))
    return found


def _peer(family: int, address: bytes) -> tuple[str, int] | None:
    packed = {_socket.AF_INET: address[4:8], _socket.AF_INET6: address[8:24]}.get(family, b"")
    if len(packed) != (4 if family == _socket.AF_INET else 16):
        return None
    return numeric(_socket.inet_ntop(family, packed)) or "", int.from_bytes(address[2:4])


def _proc(process: int, name: str) -> bytes:
    try:
        with open(f"/proc/{process}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def _lineage(thread: int) -> list[int]:
    """Its process, and then each ancestor."""
    found = []
    while thread > 0 and (status := _proc(thread, "status")):
        process, thread = (int(status.split(key)[1].split()[0]) for key in (b"\nTgid:", b"\nPPid:"))
        found.append(process)
    return found or [thread]


def _program(thread: int, owner: int) -> str:
    """Only its name, since arguments hold secrets."""
    process = _lineage(thread)[0]
    return (
        "native code"
        if process == owner
        else _proc(process, "comm").decode(errors="replace").strip()
    )


def _ask_for_line(owner: int) -> None:
    """The sandbox notes where its main thread is. A process that has no handler ignores this."""
    try:
        if owner:
            os.kill(owner, SIGURG)
    except OSError:
        return
