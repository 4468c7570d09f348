"""The system's interface on Linux: fork, pipes and /proc."""

from __future__ import annotations

import array
import contextlib
import faulthandler
import math
import os
import pickle
import select
import signal
import socket
import stat
import sys
import tempfile
import time
import traceback
from typing import Callable, NoReturn

from torchfarm_cell.runner.events import Event, Send
from torchfarm_cell.runner.records import decode, encode
from torchfarm_cell.runner.system import procfs
from torchfarm_cell.runner.system.records import Ending, Limits, Work

_OUTPUT_KEPT = 30_000
_MEMORY_POLL_SECONDS = 0.2
_STREAMS = array.array("i", [1, 2])
# Not `-m`, with which a project's tokenize.py or random.py would take the place of Python's own.
_START = f"""
import sys
sys.path[:] = filter(None, sys.path)
from {__name__} import resume
sys.exit(resume(*map(int, sys.argv[1:])))
"""


def isolate(
    work: Work, receive: Send, limits: Limits, fresh: bool = False, fork: Callable[[], int] = os.fork
) -> Ending:
    procfs.adopt_orphans()
    spare = procfs.descendants() if procfs.has_children() else {}
    oom_kills = procfs.oom_kills()
    events, events_in = os.pipe()
    output, output_in = os.pipe()
    captures, captures_in = socket.socketpair(type=socket.SOCK_DGRAM)
    with captures, captures_in:
        _flush()
        pid = fork()
        if pid == 0:
            os.close(events)
            os.close(output)
            _be_the_child(work, fresh, events_in, output_in, captures_in.fileno())
        os.close(events_in)
        os.close(output_in)

        watch = _Watch(pid, events, output, receive)
        try:
            ending = watch.until_the_end(limits, spare)
        finally:
            procfs.end_descendants(spare)
        ending.output = watch.drain()
        ending.captured = _last_captured(captures)
    if "SIGKILL" in ending.message and procfs.oom_kills() > oom_kills:
        ending.message = "out of memory: killed by the kernel at the container's memory limit"
    return ending


def can_fork() -> bool:
    """A child hangs on thread pools that it did not inherit."""
    if procfs.thread_count() > 1:
        # Pools that know about fork (OpenBLAS) shut down for one. Only the threads that stay are a danger.
        pid = os.fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    return procfs.thread_count() == 1 and not procfs.has_opened_a_gpu()


def end_children() -> None:
    procfs.end_descendants()


class _Channel:
    """A test's own forks send nothing."""

    def __init__(self, events: int, captures: int) -> None:
        self.file = open(events, "w", closefd=False)  # noqa: SIM115
        self.captures = captures
        self.owner = os.getpid()
        self.getpid = os.getpid  # a test may patch it
        errors = os.dup(2)  # pytest may redirect it
        faulthandler.enable(errors)
        faulthandler.register(signal.SIGUSR2, errors)

    def send(self, event: Event) -> None:
        if self.getpid() == self.owner:
            self.file.write(encode(event) + "\n")
            self.file.flush()

    def share_capture(self) -> None:
        with socket.socket(fileno=os.dup(self.captures)) as sender:
            sender.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _STREAMS)])


def _be_the_child(work: Work, fresh: bool, events: int, output: int, captures: int) -> NoReturn:
    code = 1
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        procfs.volunteer_for_oom_kill()
        if fresh:
            _start_an_interpreter(work, events, captures)
        code = work(_Channel(events, captures)) or 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(code)


def _start_an_interpreter(work: Work, events: int, captures: int) -> NoReturn:
    with tempfile.TemporaryFile() as file:
        pickle.dump(work, file)
        file.seek(0)
        descriptors = [file.fileno(), events, captures]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        os.execv(sys.executable, [sys.executable, "-c", _START, *map(str, descriptors)])


def resume(pickled: int, events: int, captures: int) -> int | None:
    """The new interpreter's side of `_start_an_interpreter`."""
    for descriptor in (events, captures):
        os.set_inheritable(descriptor, False)
    with open(pickled, "rb") as file:
        work: Work = pickle.load(file)
    return work(_Channel(events, captures))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a test may have closed or replaced it
            stream.flush()


class _Watch:
    def __init__(self, pid: int, events: int, output: int, receive: Send) -> None:
        self.pid = pid
        self.events = events
        self.open = [events, output]
        self.receive = receive
        self.output = b""
        self.partial_line = b""
        self.last_event = time.monotonic()

    def until_the_end(self, limits: Limits, spare: dict[int, int]) -> Ending:
        polled = time.monotonic()
        while True:
            is_exiting = self.events not in self.open
            self._read(wait=0.002 if is_exiting else 0.05)
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            if ended and os.WIFSIGNALED(status):
                return Ending("crashed", f"killed by {_describe_signal(os.WTERMSIG(status))}")
            if ended:
                code = os.WEXITSTATUS(status)
                return Ending("crashed", f"the process exited with code {code} before the test ended", code)
            if time.monotonic() - self.last_event > limits.seconds:
                os.kill(self.pid, signal.SIGUSR2)  # prints where it hangs
                time.sleep(0.1)
                return Ending("timeout", f"no result within {limits.seconds:g} s")
            if limits.memory < math.inf and time.monotonic() - polled > _MEMORY_POLL_SECONDS:
                polled = time.monotonic()
                if procfs.uses_more_than(limits.memory, spare):
                    return Ending("crashed", f"out of memory: used more than the limit of {limits.memory / 1e9:.3g} GB")

    def drain(self) -> str:
        """Gives the end of the output."""
        while self.open and self._read(0):
            pass
        for descriptor in self.open:
            os.close(descriptor)
        return self.output.decode(errors="replace")

    def _read(self, wait: float) -> bool:
        ready = select.select(self.open, [], [], wait)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 20)
            if not data:
                self.open.remove(descriptor)
                os.close(descriptor)
            elif descriptor == self.events:
                self._deliver(data)
            else:
                self.output = (self.output + data[-_OUTPUT_KEPT:])[-_OUTPUT_KEPT:]
        return bool(ready)

    def _deliver(self, data: bytes) -> None:
        *lines, self.partial_line = (self.partial_line + data).split(b"\n")
        for line in lines:
            self.receive(decode(line.decode()))
            self.last_event = time.monotonic()


def _last_captured(receiver: socket.socket) -> str | None:
    descriptors = array.array("i")
    try:
        _, attached, _, _ = receiver.recvmsg(1, socket.CMSG_SPACE(len(_STREAMS.tobytes())), socket.MSG_DONTWAIT)
    except BlockingIOError:
        return None
    _level, _kind, data = attached[0]
    descriptors.frombytes(data)
    tails = []
    for descriptor in descriptors:
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            tails.append(os.pread(descriptor, _OUTPUT_KEPT, max(0, status.st_size - _OUTPUT_KEPT)))
        os.close(descriptor)
    return b"".join(tails).decode(errors="replace") if tails else None


def _describe_signal(number: int) -> str:
    try:
        name = signal.Signals(number).name
    except ValueError:  # a real-time signal
        name = f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"
