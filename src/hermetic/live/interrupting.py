"""End a generator that waits in a thread, as closing it would. Its `finally` blocks run."""

import ctypes
import sys
import threading


def close(thread: threading.Thread) -> None:
    """At once if it waits on a queue, an event or a future. A wait in C, as on a socket, cannot be
    ended: the error is raised as that returns, before any more of the app's code."""
    if not (frame := sys._current_frames().get(thread.ident or 0)):
        return
    waits = frame.f_locals if frame.f_code is threading.Condition.wait.__code__ else {}
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread.ident or 0), ctypes.py_object(GeneratorExit)
    )
    if waiter := waits.get("waiter"):
        # As notify() does, but for this thread alone: others would take it for their signal.
        with (condition := waits["self"]):
            if waiter in condition._waiters:
                condition._waiters.remove(waiter)
                waiter.release()
