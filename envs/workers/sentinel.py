"""The process that times another's calls. A thread could not: compiled code may hold the GIL.

It is run as a script, and imports nothing of Lookout, so that it starts quickly.
The two processes share a board: the call in progress, the call found overdue, and each row's step.
"""

import mmap
import os
import signal
import struct
import sys
import time
from contextlib import suppress

import psutil

CALL = struct.Struct("qd32s")  # Its number (0 for none), its time limit and the method's name
OVERDUE = struct.Struct("q")  # The number of a call
STEPS_OFFSET = CALL.size + OVERDUE.size

_TICK = 0.1  # Seconds
_SUSPENDED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
_INTERRUPTIONS = 5  # One a second, before the process is killed


def complaint(limit: float) -> str:
    """The cause of a timeout, worded alike by the parent and by the sentinel."""
    return f"it gave no answer for {limit:g} s, the limit that --step-timeout sets"


def _watch(board: mmap.mmap, parent: psutil.Process, task: str) -> None:
    watched, waited, interruptions = 0, 0.0, 0
    while os.getppid() == parent.pid:
        call, limit, method = CALL.unpack_from(board)
        if call != watched or not call:
            watched, waited, interruptions = call, 0.0, 0
        elif parent.status() not in _SUSPENDED:
            waited += _TICK  # Counting ticks keeps a suspended job from looking hung.
        if waited > limit + interruptions:
            if interruptions == _INTERRUPTIONS:
                _kill(parent, _last_words(board, task, method.rstrip(b"\0").decode(), limit))
                return
            OVERDUE.pack_into(board, CALL.size, call)
            parent.send_signal(signal.SIGURG)
            interruptions += 1
        time.sleep(_TICK)


def _last_words(board: mmap.mmap, task: str, method: str, limit: float) -> str:
    steps = memoryview(board)[STEPS_OFFSET:].cast("q")
    first, last = min(steps), max(steps)
    if method != "step":
        when = f"in {method}"
    elif first == last:
        when = f"at step {first} of an episode"
    else:
        when = f"in episodes at steps {first} to {last}"
    return (
        f"Error: The task {task} failed {when}: {complaint(limit)}. It cannot be interrupted, so "
        "this process is killed. What was saved before is intact.\n"
    )


def _kill(parent: psutil.Process, message: str) -> None:
    """With its descendants that are no older than this one, which the task may have started."""
    with suppress(OSError):
        os.write(2, message.encode(errors="backslashreplace"))
    own = psutil.Process()
    for child in parent.children(recursive=True):
        with suppress(psutil.Error):
            if child != own and child.create_time() >= own.create_time():
                child.kill()
    parent.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):  # The parent has ended.
        _watch(mmap.mmap(int(sys.argv[1]), 0), psutil.Process(int(sys.argv[2])), sys.argv[3])
