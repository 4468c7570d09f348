"""The system's interface on Linux: fork, pipes and /proc."""

from __future__ import annotations

import functools
import os
import pickle
import select
import signal
import socket
import sys
import tempfile
import traceback
from typing import Callable, NoReturn

from torchfarm_cell.runner.events import Send
from torchfarm_cell.runner.system import posix, procfs
from torchfarm_cell.runner.system.child import FileChannel, flush_output, new_interpreter
from torchfarm_cell.runner.system.records import Ending, Limits, Work
from torchfarm_cell.runner.system.watching import Watch, last_captured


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
        flush_output()
        pid = fork()
        if pid == 0:
            os.close(events)
            os.close(output)
            _be_the_child(work, fresh, events_in, output_in, captures_in.fileno())
        os.close(events_in)
        os.close(output_in)

        pipes = _Pipes(events, output, Watch(receive, limits))
        try:
            ending = _until_the_end(pid, pipes, spare)
        finally:
            procfs.end_descendants(spare)
        ending.output = pipes.drain()
        ending.captured = last_captured(posix.received_captures(captures))
    if "SIGKILL" in ending.message and procfs.oom_kills() > oom_kills:
        ending.message = "out of memory: killed by the kernel at the container's memory limit"
    return ending


def can_fork() -> bool:
    """Tells whether it is safe to fork. A child hangs on thread pools that it did not inherit."""
    if procfs.thread_count() > 1:
        # Pools that know about fork (OpenBLAS) shut down for one. Only the threads that stay are a danger.
        pid = os.fork()
        if pid == 0:
            os._exit(0)
        os.waitpid(pid, 0)
    return procfs.thread_count() == 1 and not procfs.has_opened_a_gpu()


def end_children() -> None:
    procfs.end_descendants()


def _channel(events: int, captures: int) -> FileChannel:
    channel = FileChannel(open(events, "w", closefd=False), functools.partial(posix.send_captures, captures))  # noqa: SIM115
    posix.print_stacks_when_asked(channel.errors)
    return channel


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
        code = work(_channel(events, captures)) or 0
    except BaseException:
        traceback.print_exc()
    finally:
        flush_output()
        os._exit(code)


def _start_an_interpreter(work: Work, events: int, captures: int) -> NoReturn:
    with tempfile.TemporaryFile() as file:
        pickle.dump(work, file)
        file.seek(0)
        descriptors = [file.fileno(), events, captures]
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        os.execv(sys.executable, new_interpreter(__name__, *descriptors))


def resume(*descriptors: str) -> int | None:
    """The new interpreter's side of `_start_an_interpreter`."""
    pickled, events, captures = map(int, descriptors)
    for descriptor in (events, captures):
        os.set_inheritable(descriptor, False)
    with open(pickled, "rb") as file:
        work: Work = pickle.load(file)
    return work(_channel(events, captures))


def _until_the_end(pid: int, pipes: _Pipes, spare: dict[int, int]) -> Ending:
    ask_for_stacks = functools.partial(posix.ask_for_stacks, pid)
    uses_more_than = functools.partial(procfs.uses_more_than, spare=spare)
    while True:
        is_exiting = pipes.events not in pipes.open
        pipes.read(wait=0.002 if is_exiting else 0.05)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            return posix.ending_of(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
        if ending := pipes.watch.overrun(ask_for_stacks, uses_more_than):
            return ending


class _Pipes:
    def __init__(self, events: int, output: int, watch: Watch) -> None:
        self.events = events
        self.open = [events, output]
        self.watch = watch

    def drain(self) -> str:
        """Reads what is left in the pipes, closes them, and returns the output that was kept."""
        while self.open and self.read(0):
            pass
        for descriptor in self.open:
            os.close(descriptor)
        return self.watch.output.decode(errors="replace")

    def read(self, wait: float) -> bool:
        ready = select.select(self.open, [], [], wait)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 20)
            if not data:
                self.open.remove(descriptor)
                os.close(descriptor)
            elif descriptor == self.events:
                self.watch.add_events(data)
            else:
                self.watch.add_output(data)
        return bool(ready)
